import re
import shlex
import sys
from pathlib import Path

import pytest
from _pytest.pytester import SysModulesSnapshot

from conformance.results.storage import read_results

LIBRARY = """
from model_parts import layers, ops


class Square(layers.Layer):
    def __init__(self, root=False, **options):
        super().__init__(**options)
        self.root = root

    def call(self, x):
        if len(x.shape) != 2:
            raise ValueError("rank")
        return ops.sqrt(x * x) if self.root else x * x


class Shift(layers.Layer):
    def call(self, x):
        return x + self.offset
"""

TESTS = """
import gc
import weakref

import pytest
from captured_library import Shift, Square
from model_parts import BATCH, keras, layers, ops

X = ops.convert_to_tensor(BATCH)


@pytest.mark.parametrize("repeat", range(3))
def test_repeats(repeat):
    Square(True, name=f"square{repeat}")(X)
    Square(root=True, dtype="float32")(x=X)
    Square(root=True)(keras.Input((8,)))


def test_large():
    Square(root=True)(X * 1000)


def test_symbolic_only():
    keras.Sequential([keras.Input((8,)), Square(), layers.Dense(1)])


def test_raises():
    with pytest.raises(ValueError, match="rank"):
        Square()(X[None])


def test_prepared_by_hand():
    layer = Shift()
    layer.offset = 1.0
    layer(X)


def test_is_freed():
    layer = Square(root=True)
    layer(X)
    reference = weakref.ref(layer)
    del layer
    gc.collect()
    assert reference() is None


def test_fails():
    assert keras.mixed_precision.global_policy().name == "mixed_float16"
"""

RESIDUAL = """
from model_parts import layers


class Residual(layers.Layer):
    def __init__(self, branch, last=None, **options):
        super().__init__(**options)
        load = layers.deserialize if "class_name" in branch else layers.Dense.from_config
        self.branch, self.last = load(dict(branch)), last

    def call(self, x):
        return x + self.branch(x if self.last is None else self.last(x))
"""

CONFIG_TESTS = """
from captured_library import Residual
from model_parts import BATCH, layers, ops


def test_configs():
    x, dense = ops.convert_to_tensor(BATCH), layers.Dense(8)
    Residual(layers.serialize(dense))(x)
    Residual(dense.get_config())(x)
    Residual(layers.serialize(dense), layers.Dense(8))(x)
"""

CAPTURE = (
    "--conformance-capture",
    "--conformance-no-isolation",
    "--conformance-report=out",
    "--conformance-policy=mixed_float16",
    "--conformance-check=forward",
)


@pytest.fixture
def library(pytester, monkeypatch, without_workarounds):
    def forget_only_the_projects_modules(snapshot):
        for name in ("captured_library", "test_captured"):
            sys.modules.pop(name, None)

    # pytester would unload the framework too, which cannot be imported twice.
    monkeypatch.setattr(SysModulesSnapshot, "restore", forget_only_the_projects_modules)
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:randomly")
    pytester.makeini(f"[pytest]\npythonpath = . {Path(__file__).parents[1] / 'support'}")
    pytester.makepyfile(captured_library=LIBRARY, test_captured=TESTS)
    return pytester


def outcomes(run):
    reports = run.getreports("pytest_runtest_logreport")
    return {report.nodeid: report.outcome for report in reports if report.when == "call"}


def cells_of(library):
    return read_results(library.path / "out").cells


@pytest.mark.slow
def test_calls_are_checked_once_each_and_outcomes_stay(library, capsys):
    plain = outcomes(library.inline_run())
    captured = outcomes(library.inline_run(*CAPTURE))
    assert {test: captured[test] for test in plain} == plain
    assert sorted(plain.values()) == ["failed"] + ["passed"] * 8
    added = [outcome for test, outcome in captured.items() if test not in plain]
    assert sorted(added) == ["failed", "passed", "passed"]
    shown = capsys.readouterr().out
    assert "Distinct calls: 3 checked, 1 not." in shown
    assert "Not checked: Shift (1). It raises AttributeError" in shown
    (failure,) = (cell for cell in cells_of(library) if cell.status == "fail")
    assert re.fullmatch(r"Square\(root=True\)\[4x8\]\.[0-9a-f]{8}", failure.target)
    assert str(failure.location) == "captured_library.py:12"
    assert failure.reproducer.script or failure.reproducer.reason
    again = outcomes(library.inline_run(*shlex.split(failure.reproducer.command)[1:]))
    assert again == {
        "test_captured.py::test_large": "passed",
        f"conformance-capture::captured[{failure.id}]": "failed",
    }


def test_a_baseline_excuses_a_captured_failure(library):
    options = (*CAPTURE, "-k=large", "--conformance-baseline=known.toml")
    assert library.runpytest(*options, "--conformance-update-baseline").ret == 0
    library.runpytest(*options).assert_outcomes(passed=1, xfailed=1)

    baseline = library.path / "known.toml"
    as_in_release_0_1 = baseline.read_text().replace("Square(root=True)[4x8].", "Square.")
    assert as_in_release_0_1 != baseline.read_text()
    baseline.write_text(as_in_release_0_1)
    result = library.runpytest(*options)
    result.assert_outcomes(passed=1, xfailed=1)
    result.stdout.no_fnmatch_line("*not collected*")
    library.runpytest(*options, "--conformance-update-baseline")
    assert baseline.read_text() == as_in_release_0_1


def test_the_float32_in_a_nested_config_is_not_kept(library):
    library.makepyfile(captured_library=RESIDUAL, test_captured=CONFIG_TESTS)
    library.runpytest(*CAPTURE, "--conformance-check=dtypes")
    statuses = {(c.target.partition("[")[0], c.check, c.status) for c in cells_of(library)}
    names = ("(branch=Dense)", "(branch={...})", "(branch=Dense,last=Dense)")
    checks = ("forward", "dtypes")
    assert statuses == {(f"Residual{name}", check, "pass") for name in names for check in checks}


def test_a_run_without_layers_says_so(library):
    result = library.runpytest(*CAPTURE, "-k=raises")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["Nothing was captured.*"])


@pytest.mark.slow
def test_workers_give_the_cells_of_one_process(library):
    library.runpytest(*CAPTURE)
    alone = [(cell.id, cell.status, cell.message) for cell in cells_of(library)]
    isolated = [option for option in CAPTURE if "isolation" not in option]
    library.runpytest_subprocess(*isolated, "-n2").assert_outcomes(passed=10, failed=2)
    assert [(cell.id, cell.status, cell.message) for cell in cells_of(library)] == alone


def test_a_stand_in_for_a_missing_class_does_not_end_the_run(library):
    stand_in = (
        "class Missing(type):\n"
        "    def __getattr__(cls, name):\n"
        "        raise ImportError('It needs another package.')\n"
        "class Optional(metaclass=Missing):\n"
        "    pass\n"
    )
    library.makepyfile(captured_library=f"{LIBRARY}\n{stand_in}")
    assert library.runpytest(*CAPTURE, "-k=raises").ret == 0
