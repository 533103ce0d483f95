"""Every shape of test gets its own verdicts, and passes only if its case did."""

import os
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from conformance.results.storage import read_results

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("variants")]

LAYERS = """
import os

import conformance


def sound(x):
    return x * 2


def broken(x):
    raise ValueError("broken")


def overflows(x):
    from keras import ops

    return ops.log(ops.exp(x + 20))


def aborts(x):
    os.abort()


body = sound


def call(x):
    return body(x)


def cases(name, build=lambda: call, **options):
    target = conformance.Target(name, build, [conformance.floats(2, 3)], library="lib", **options)
    return conformance.parametrize(target)
"""

TESTS = """
import contextlib
import io
import unittest
from unittest import mock

import pytest
from absl.testing import absltest, parameterized

import layers
from layers import aborts, broken, cases, overflows, sound


@pytest.fixture(params=[sound, overflows])
def patched(request, monkeypatch):
    monkeypatch.setattr(layers, "body", request.param)


@cases("Fixture", lambda: layers.call)
def test_fixture(case, patched):
    case.run()


@pytest.mark.parametrize("body", [sound, broken])
@cases("Größe")
def test_parameter(case, body):
    with mock.patch("layers.body", body):
        case.run()


@pytest.mark.parametrize("body", [aborts, sound], ids=["xla", "eager"])
@cases("Crash")
def test_ids_that_look_like_modes(case, body):
    with mock.patch("layers.body", body):
        case.run()


@pytest.fixture
def file(monkeypatch):
    with io.StringIO() as file:
        monkeypatch.setattr(layers, "file", file, raising=False)
        yield


def holding_the_file():
    file = layers.file
    return lambda x: x * file.write("ab")


@cases("TornDown", holding_the_file)
def test_torn_down(case, file):
    case.run()


@cases("Loop")
def test_loop(case):
    for body in (sound, broken):
        with mock.patch("layers.body", body):
            case.run()


class Shared:
    @cases("Inherited")
    def test_it(self, case):
        with mock.patch("layers.body", type(self).body):
            case.run()


class TestSound(Shared):
    body = sound


class TestBroken(Shared):
    body = broken


class Mixin:
    @cases("InheritedOnce")
    def test_it(self, case):
        case.run()


class TestOnly(Mixin):
    pass


@cases("NeverRun")
def test_never_run(case):
    pass


@cases("Caught", lambda: broken)
def test_caught(case):
    with contextlib.suppress(BaseException):
        case.run()


@pytest.mark.xfail
@cases("Xfail", lambda: broken)
def test_xfail(case):
    case.run()


class Plain(unittest.TestCase):
    body = sound

    def setUp(self):
        layers.body = type(self).body

    def tearDown(self):
        layers.body = sound
        with open("torn-down", "a") as log:
            print(self.id(), file=log)

    @cases("Unittest")
    def test_it(self, case):
        case.run()


class Derived(Plain):
    body = broken


class Absl(absltest.TestCase):
    @cases("Subtest")
    def test_subtests(self, case):
        with self.subTest("before"):
            pass
        with self.subTest("the case"):
            case.run()

    @unittest.expectedFailure
    @cases("ExpectedFailure", lambda: broken)
    def test_expected(self, case):
        case.run()

    @unittest.skip("not today")
    @cases("Skipped")
    def test_skipped(self, case):
        case.run()

    @cases("OwnAssertion")
    def test_own_assertion(self, case):
        case.run()
        self.assertEqual("apples", "pears")


class Parameterized(parameterized.TestCase):
    @parameterized.named_parameters(("sound", sound), ("broken", broken))
    @cases("Absl")
    def test_it(self, case, body):
        with mock.patch("layers.body", body):
            case.run()
"""
OPTIONS = ["policy=mixed_float16", "check=forward", "check=gradient"]


def run(directory, *words, **environment):
    return subprocess.run(
        [sys.executable, "-m", *words],
        cwd=directory,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("variants")
    (path / "layers.py").write_text(LAYERS)
    (path / "test_all.py").write_text(TESTS, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def whole(directory):
    words = ["conformance", "run", "test_all.py", "-n1", *(f"--{option}" for option in OPTIONS)]
    return run(directory, *words, PYTEST_ADDOPTS="--junitxml=junit.xml")


@pytest.fixture(scope="module")
def cells(directory, whole):
    assert whole.returncode == 1, whole.stdout
    return {cell.id: cell for cell in read_results(directory / "conformance-report").cells}


def test_each_variant_has_its_own_cells(cells):
    statuses = {}
    for cell in cells.values():
        statuses.setdefault(cell.target, []).append(cell.status)
    passes, errors = ["pass", "pass"], ["error", "error"]
    assert statuses == {
        "Fixture[sound]": passes,
        "Fixture[overflows]": ["fail", "skip"],
        "Größe[sound]": passes,
        "Größe[broken]": errors,
        "Crash[xla]": errors,
        "Crash[eager]": passes,
        "TornDown": passes,
        "Loop": errors,
        "Inherited[TestSound]": passes,
        "Inherited[TestBroken]": errors,
        "InheritedOnce": passes,
        "NeverRun": errors,
        "Caught": errors,
        "Xfail": errors,
        "Unittest": passes,
        "Unittest[Derived]": errors,
        "Subtest": passes,
        "ExpectedFailure": errors,
        "OwnAssertion": passes,
        "Absl[sound]": passes,
        "Absl[broken]": errors,
    }


def test_a_fault_that_a_fixture_makes_gets_no_script(cells):
    reproducer = cells["Fixture[overflows]-mixed_float16-forward"].reproducer
    assert reproducer.script is None
    assert "without the test's set-up" in reproducer.reason


def test_a_crash_decides_the_cases_of_its_own_variant(cells, whole):
    assert cells["Crash[xla]-mixed_float16-gradient"].cause == "process-crash"
    assert whole.stdout.count("node down") == 1


@pytest.mark.parametrize("name", ["NeverRun", "Caught", "Xfail", "ExpectedFailure"])
def test_a_test_cannot_hide_that_its_case_did_not_pass(directory, whole, name):
    tests = ElementTree.parse(directory / "junit.xml").iter("testcase")
    outcomes = [[child.tag for child in test] for test in tests if f"[{name}-" in test.get("name")]
    assert outcomes == [["failure"], ["failure"]]


@pytest.mark.parametrize(
    "text",
    [
        "test_all.py::test_never_run ended without a result from case.run()",
        "xfail marker: test_all.py::Absl::test_expected, test_all.py::test_caught, test_all.py::",
        "Skipped by pytest: Skipped. not today.",
        'self.assertEqual("apples", "pears")',
    ],
)
def test_the_output_names_the_cause(whole, text):
    assert text in " ".join(whole.stdout.split())


def test_each_case_of_a_unittest_method_is_torn_down(directory, whole):
    assert (directory / "torn-down").read_text().split()[:4] == [
        f"test_all.{cls}.test_it[Unittest-mixed_float16-{check}]"
        for cls in ("Plain", "Derived")
        for check in ("forward", "gradient")
    ]


def test_the_commands_of_variants_run_them_under_the_same_names(directory, cells):
    names = ("Fixture[overflows]", "Größe[broken]", "Inherited[TestBroken]", "Absl[broken]")
    failing = [cells[f"{name}-mixed_float16-forward"] for name in names]
    tests = [shlex.split(cell.reproducer.command)[1] for cell in failing]
    (directory / "known.toml").write_text(f'[known."{failing[0].id}"]\nreason = "It is known."')
    ordinary = run(
        directory,
        *("pytest", "-q", "-rf", "--conformance-baseline=known.toml", *tests),
        "test_all.py::test_xfail[Xfail-float32-forward]",
        "test_all.py::test_caught[Caught-float32-forward]",
    )
    assert "4 failed, 2 xfailed" in ordinary.stdout, ordinary.stdout
    assert all(f"  {name}  " in ordinary.stdout for name in names)


def test_keywords_and_shards_select_a_variant_by_its_name(directory):
    options = [f"--conformance-{option}" for option in OPTIONS]
    chosen = ["-k", "Fixture[overflows] or Absl[broken] or Absl[sound]", "--conformance-shard=1/22"]
    listed = run(directory, "pytest", "--collect-only", "-q", "-pno:randomly", *options, *chosen)
    assert [line for line in listed.stdout.splitlines() if "::" in line] == [
        f"test_all.py::Parameterized::test_it_broken[Absl-mixed_float16-{check}]"
        for check in ("forward", "gradient")
    ]


def test_unittest_itself_says_what_to_run(directory):
    plain = run(directory, "unittest", "test_all.Parameterized")
    assert plain.returncode == 1
    assert plain.stdout.count("Run this file with `pytest` or `conformance run`.") == 2
