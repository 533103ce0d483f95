"""No selection, order, skip or interruption turns a failing target green.

The failing target is one variant of a test whose other variant is sound, and it fails under
mixed_float16 only. Each run is a real pytest run, in this process.
"""

import json
import random
import shutil
from unittest import mock

import pytest

from conformance.checks.registry import CHECKS
from conformance.cli import main
from conformance.core.policies import POLICIES
from conformance.results.cells import BROKEN, verdict
from conformance.results.storage import read_results
from conformance.runner.confirmation import Confirmation

SEED, RUNS, MERGES = 14, 30, 30
FAILING = "Layer[overflows]"

SOUND_FILE = """
import conformance

def cases(name, function):
    inputs = [conformance.floats(2, 3)]
    target = conformance.Target(name, lambda: function, inputs, library="lib")
    return conformance.parametrize(target)

@cases("Sound", lambda x: x * 2)
def test_sound(case):
    case.run()
"""

FAILING_FILE = """
import json, os, pathlib

import pytest
from keras import ops

from test_layers_sound import cases

plot = json.loads(pathlib.Path("plot.json").read_text())
if plot["file"] == "raises":
    raise ImportError("no such library")
if plot["file"] == "skips":
    pytest.skip("not here", allow_module_level=True)
factor = [1]

@pytest.mark.parametrize("size", [2, plot["factor"]], ids=["sound", "overflows"])
@cases("Layer", lambda x: ops.log((x * x + 1) * 300 * factor[0]))
def test_layer(case, size):
    factor[0], mishap = size, os.environ["MISHAP"]
    if mishap == "returns":
        return
    try:
        case.run()
    except pytest.fail.Exception:
        pathlib.Path("failed").touch()
        if mishap == "skips afterwards":
            pytest.skip("never mind")
        if mishap != "catches":
            raise
"""

# The test does not ask for the fixture, so the cases of a variant share their builds.
CONFTEST = """
import json, pathlib, random

import pytest

def plot():
    return json.loads(pathlib.Path("plot.json").read_text())

def strikes(item):
    return all(word in item.name for word in plot()["victims"])

def pytest_collection_modifyitems(items):
    if plot()["order"]:
        random.Random(plot()["order"]).shuffle(items)
    for item in filter(strikes, items):
        if plot()["mishap"] in ("skip", "xfail"):
            item.add_marker(plot()["mishap"])

@pytest.fixture(autouse=True)
def mishap(request, monkeypatch):
    kind = plot()["mishap"] if strikes(request.node) else None
    if kind == "set-up error":
        raise OSError("no disk")
    if kind == "interrupt":
        raise KeyboardInterrupt
    if kind == "exit":
        pytest.exit("enough", returncode=0)
    monkeypatch.setenv("MISHAP", str(kind))
"""
MISHAPS = (
    *("skip", "xfail", "set-up error", "interrupt", "exit"),
    *("returns", "catches", "skips afterwards"),
)
CALM = {"file": None, "mishap": None, "victims": [], "order": 0, "factor": 300}


def draw_options(rng):
    choices = [
        ["-k", rng.choice(["sound", "not overflows", "not mixed_float16", "not forward", "nix"])],
        [f"--conformance-shard={rng.randint(1, 3)}/3"],
        [f"--conformance-check={check}" for check in rng.sample(sorted({*CHECKS} - {"cost"}), 2)],
        [f"--conformance-policy={rng.choice(POLICIES)}"],
        ["--deselect", rng.choice(["test_layers_failing.py", "test_layers_sound.py"])],
        ["-x"],
        ["--lf"],
    ]
    return [word for words in rng.sample(choices, rng.choice([0, 1, 1, 2])) for word in words]


def draw_plot(rng, mishap):
    victims = rng.choice([["overflows"], ["overflows", "mixed_float16"], ["bfloat16"], []])
    return {**CALM, "mishap": mishap, "victims": victims, "order": rng.choice([0, rng.random()])}


@pytest.fixture
def run(project, monkeypatch):
    # Explanations take most of the time, and never change a status.
    monkeypatch.setattr("conformance.plugin.execution.explain", lambda found, *_, **__: found.cell)
    # A whole run then has three checks, which is enough for a green badge.
    kept = {name: CHECKS[name] for name in ("forward", "gradient", "parity")}
    few_checks = mock.patch.dict(CHECKS, kept, clear=True)  # which restores their order too
    monkeypatch.setattr(Confirmation, "confirmed", lambda _, found, before_step: found)
    project.pytester.makepyfile(test_layers_sound=SOUND_FILE, test_layers_failing=FAILING_FILE)
    project.pytester.makeconftest(CONFTEST)

    def run(plot, *options, out):
        (project.path / "plot.json").write_text(json.dumps(plot))
        (project.path / "failed").unlink(missing_ok=True)
        arguments = ["-m", "mixed_precision", f"--conformance-report={out}", "--tb=no", "-qq"]
        arguments += ["--continue-on-collection-errors", *options]
        return project.pytester.inline_run(*arguments, no_reraise_ctrlc=True).ret

    with few_checks:
        yield run


def test_a_failing_target_is_never_green(project, run, site):
    def badge(*reports):
        shutil.rmtree(site.path, ignore_errors=True)
        assert main(["report", *map(str, reports), "--out", str(site.path)]) in (0, 2)
        return site.badge()[1] if (site.path / "badges/lib").exists() else None

    # Each run starts on the green report of the mended layer, and must not leave it standing.
    green = project.path / "green"
    assert run({**CALM, "factor": 3}, out=green) == 0
    assert badge(green) == "brightgreen"

    rng = random.Random(SEED)
    trials = [(CALM, []), *(({**CALM, "file": how}, []) for how in ("raises", "skips"))]
    trials += [(CALM, [f"--conformance-shard={index}/2"]) for index in (1, 2)]
    trials += [({**CALM, "mishap": how, "victims": ["overflows"]}, []) for how in MISHAPS]
    while len(trials) < RUNS:
        trials.append((draw_plot(rng, rng.choice([None, None, *MISHAPS])), draw_options(rng)))
    reports, failures = [], 0
    for number, (plot, options) in enumerate(trials):
        out = shutil.copytree(green, project.path / f"out{number}")
        status = run(plot, *options, out=out)
        if (project.path / "failed").exists():
            failures += 1
            assert status != 0, (plot, options)
        if not (out / "results.json").exists():
            assert status != 0, (plot, options)
            continue
        results = read_results(out)
        own = [c for c in results.cells if (c.target, c.policy) == (FAILING, "mixed_float16")]
        assert results.partial or verdict(own) in BROKEN, (plot, options)
        assert all(cell.status != "pass" for cell in own if cell.check in ("forward", "parity"))
        assert badge(out) != "brightgreen", (plot, options)
        reports.append(out)
    assert 5 < failures < RUNS - 5  # or the draws would not try both sides

    for _ in range(MERGES):
        merged = rng.sample(reports, rng.randint(2, 5))
        assert badge(*merged) != "brightgreen", merged


def test_a_run_of_the_last_failures_is_partial(project, run):
    """Every case of one target failed last time, and --lf does not even open the other file."""
    run({**CALM, "mishap": "set-up error", "victims": ["Sound"]}, "-k", "Sound", out="out")
    assert run(CALM, "--lf", out="out") == 0
    assert {cell.target for cell in project.results.cells} == {"Sound"}
    assert project.results.partial
