"""A project that has its own `conformance` runs its tests as if we were not installed."""

import subprocess
import sys

import pytest

OWN = "WHOSE = 'theirs'\n\ndef check(x):\n    assert x, 'plain'\n"
TEST = """
import pytest

import conformance

def test_own():
    assert conformance.WHOSE == "theirs"
    with pytest.raises(AssertionError, match="^plain$"):
        conformance.check(0)
"""
INNER = "from conformance.core import WHOSE\n\ndef test_inner():\n    assert WHOSE == 'theirs'\n"
PACKAGE = {"conformance/__init__": OWN, "conformance/core": OWN}
LAYOUTS = {
    "package at the top": {**PACKAGE, "test_own": TEST, "conformance/test_inner": INNER},
    "module at the top": {"conformance": OWN, "test_own": TEST, "test_again": TEST},
    "package under tests": {
        **{f"tests/{name}": text for name, text in PACKAGE.items()},
        "tests/test_own": TEST,
        "tests/conformance/test_inner": INNER,
    },
    "no __init__.py": {"conformance/core": OWN, "test_own": INNER, "test_again": INNER},
}
PYTEST = [f"{sys.prefix}/bin/pytest"]
MODULE = [sys.executable, "-m", "pytest"]


@pytest.fixture(autouse=True)
def _few_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:randomly -p no:hypothesispytest")


@pytest.mark.parametrize("command", [PYTEST, [*MODULE, "-n1"]], ids=["pytest", "module and xdist"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_its_tests_get_their_own(pytester, layout, command):
    pytester.makepyfile(**LAYOUTS[layout])
    pytester.run(*command, "-Werror").assert_outcomes(passed=2)


def test_it_may_come_after_us_on_the_path_as_an_editable_install_does(pytester):
    pytester.makepyfile(
        **{f"src/{name}": text for name, text in PACKAGE.items()},
        conftest=f"import sys; sys.path.append({str(pytester.path / 'src')!r})",
        test_own=TEST,
        test_inner=INNER,
    )
    pytester.run(*PYTEST).assert_outcomes(passed=2)


def test_targets_that_import_the_wrong_one_are_told_what_to_write(pytester):
    pytester.makepyfile(**PACKAGE, test_layers="from conformance import Target")
    result = pytester.run(*PYTEST)
    assert result.ret == 2
    result.stdout.fnmatch_lines(["*project's own*`import keras_conformance as conformance`*"])


@pytest.mark.parametrize(
    ("autoload", "options", "is_on"),
    [
        (True, ["-p", "no:conformance"], False),
        (True, ["-p", "conformance.plugin"], True),
        (False, [], False),
        (False, ["-p", "conformance.plugin"], True),
        (False, ["-p", "conformance"], True),
    ],
)
def test_the_plugin_keeps_its_names(pytester, monkeypatch, autoload, options, is_on):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "" if autoload else "1")
    pytester.makepyfile(
        f"def test_it(pytestconfig): assert ('conformance_seed' in pytestconfig.option) is {is_on}"
    )
    pytester.run(*PYTEST, "-Werror", *options).assert_outcomes(passed=1)


@pytest.mark.parametrize("first", ["conformance", "keras_conformance"])
def test_both_names_give_the_same_classes(first):
    script = (
        f"import {first}.core.targets\n"
        "import conformance.core.targets as one, keras_conformance.core.targets as other\n"
        "import conformance, keras_conformance\n"
        "assert one is other and conformance.Target is keras_conformance.Target is one.Target"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
