"""`make nightly` and the workflows. tox is replaced by a script, so that nothing is installed."""

import configparser
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import metadata
from pathlib import Path

import pytest
import yaml

from census.checking import save
from conformance.results.storage import read_results
from tests.support.samples import OVERFLOW, run, saved, target

ROOT = Path(__file__).parents[2]
FIRST_ON_NODE_24 = {
    "cache": 5,
    "checkout": 5,
    "setup-python": 6,
    "upload-artifact": 6,
    "download-artifact": 7,
    "upload-pages-artifact": 5,
    "deploy-pages": 5,
}
# For `tox run -e NAME`, hand out prepared results, or fail as an installation does.
TOX = """\
#!{python}
import json, os, pathlib, shutil, sys
here, words = pathlib.Path(__file__).parent, sys.argv
if words[-2:] == ["-m", "extras"]:
    sys.exit((here / "broken-extra").exists())
environment, arguments = words[words.index("-e") + 1], words[words.index("--") + 1 :]
if environment == "site":
    command = arguments[1:] if arguments[0] == "python" else ["-m", *arguments]
    os.execv(sys.executable, [sys.executable, *command])
if arguments[:3] == ["python", "-m", "census"]:
    with open(here / "census.log", "a") as log:
        sys.exit(print(environment, *arguments[3:], file=log))
(here / f"{{environment}}.json").write_text(json.dumps(arguments))
prepared = here / "prepared" / arguments[arguments.index("--name") + 1]
if prepared.exists():
    shutil.copytree(prepared, arguments[arguments.index("--out") + 1], dirs_exist_ok=True)
sys.exit(1)
"""


@pytest.fixture
def make(tmp_path):
    tox = tmp_path / "tox"
    tox.write_text(TOX.format(python=sys.executable))
    tox.chmod(0o755)

    def run_make(*words, prepared=(), cwd=ROOT):
        shutil.rmtree(tmp_path / "prepared", ignore_errors=True)
        for results in prepared:
            saved(results, tmp_path / "prepared" / results.environment.name)
        command = ["make", f"TOX={tox}", f"REPORTS={tmp_path}", "ENVIRONMENTS=old new", *words]
        command.append("CENSUS_ENVIRONMENTS=")
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True)

    return run_make


def git(directory, *words):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
    return subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def clone(make, tmp_path):
    """A fresh clone of a repository that has published one night, in which `old` fails."""
    origin = tmp_path / "origin"
    shutil.copytree(ROOT / ".ci", origin / ".ci")
    for name in ("Makefile", ".gitignore"):
        shutil.copy(ROOT / name, origin)
    saved(run(target("A", **OVERFLOW), name="old"), origin / "reports" / "old")
    saved(run(target("A"), name="new"), origin / "reports" / "new")
    assert make("site", "REPORTS=reports", cwd=origin).returncode == 0
    for words in (["init"], ["add", "--all"], ["commit", "-m", "Publish"]):
        git(origin, *words)
    git(tmp_path, "clone", "origin", "clone")
    return tmp_path / "clone"


def workflow(name):
    return yaml.safe_load((ROOT / ".github" / "workflows" / name).read_text())


def publishing_step(start):
    steps = workflow("nightly.yml")["jobs"]["publish"]["steps"]
    return next(step["run"] for step in steps if step.get("name", "").startswith(start))


def test_three_nights_publish_always_and_fail_on_bad_news(make, site):
    old, new = run(target("A", **OVERFLOW), name="old"), run(target("A"), name="new")
    assert make("nightly", prepared=[old, new]).returncode == 0
    assert site.badge("lib/new/mixed_float16") == ("100% compatible", "brightgreen")

    not_installed = make("nightly", prepared=[old])
    assert not_installed.returncode != 0
    assert site.badge("lib/new/mixed_float16") == ("no data", "lightgrey")

    regressed = make("nightly", prepared=[old, run(target("A", **OVERFLOW), name="new")])
    assert regressed.returncode != 0
    assert "A-mixed_float16-forward (lib): pass to fail" in regressed.stdout
    assert "1 regression," in (site.path / "diff.md").read_text()
    assert site.badge("lib/new/mixed_float16") == ("0% compatible", "red")


def test_a_fresh_clone_builds_what_git_ignores_and_changes_nothing(make, clone):
    built = (
        "site/index.html",
        "site/details/*",
        "site/results/*/results.json",
        "old/bugs/*.md",
        "old/repro/*.py",
    )
    assert not any(any(clone.glob(f"reports/{pattern}")) for pattern in built)
    assert make("site", "REPORTS=reports", cwd=clone).returncode == 0
    assert all(any(clone.glob(f"reports/{pattern}")) for pattern in built)
    assert (clone / "reports/site/diff.md").read_text().count(": first results") == 2
    assert git(clone, "status", "--porcelain") == ""


@pytest.mark.parametrize("reports", ["reports", "nightly"], ids=["locally", "in-the-workflow"])
def test_the_first_night_in_a_clone_is_compared_with_the_committed_results(make, clone, reports):
    if reports == "nightly":
        restore = publishing_step("Start from")
        variables = {**os.environ, "REPORTS": reports}
        subprocess.run(["bash", "-ec", restore], cwd=clone, env=variables, check=True)
    tonight = [run(target("A", **OVERFLOW), name=name) for name in ("old", "new")]
    assert make("nightly", f"REPORTS={reports}", prepared=tonight, cwd=clone).returncode != 0
    assert "1 regression," in (clone / reports / "site/diff.md").read_text()
    history = json.loads((clone / reports / "site/history.json").read_text())
    assert [len(entry["changes"]) for entry in history["entries"]] == [0, 0, 1]


def test_make_matrix_keeps_the_status_of_its_run_and_links_no_ignored_file(make, tmp_path):
    assert make("matrix", prepared=[run(target("A", **OVERFLOW), name="tf214")]).returncode != 0
    (report,) = (tmp_path / "tf214" / "bugs").iterdir()
    assert f": `bugs/{report.name}`" in (tmp_path / "tf214" / "matrix.md").read_text()


def test_the_published_matrices_link_to_no_file():
    matrices = list(ROOT.glob("reports/*/matrix.md"))
    assert matrices
    assert [path for path in matrices if "](bugs/" in path.read_text(encoding="utf-8")] == []


def test_an_extra_that_does_not_work_fails_the_night_and_the_site_is_published(
    make, site, tmp_path
):
    (tmp_path / "broken-extra").touch()
    sound = [run(target("A"), name=name) for name in ("old", "new")]
    assert make("nightly", prepared=sound).returncode != 0
    assert site.badge() == ("100% compatible", "brightgreen")


def test_one_environment_gets_the_modes_and_extra_arguments(make, tmp_path):
    words = ("nightly-new-gpu", "MODES=eager xla", "ARGS=-k 'A or B'")
    assert make(*words, prepared=[run(target("A"), name="new-gpu")]).returncode == 0
    assert json.loads((tmp_path / "new.json").read_text()) == [
        *("conformance", "run"),
        *("--name", "new-gpu", "--mode", "eager", "--mode", "xla"),
        *("--device", "gpu", "-k", "A or B", "--out", f"{tmp_path}/new-gpu"),
    ]


def test_every_mode_runs_by_default_and_keras_hub_runs_only_its_suite(make, tmp_path):
    assert make("nightly-keras-hub", prepared=[run(target("A"), name="keras-hub")]).returncode == 0
    arguments = " ".join(json.loads((tmp_path / "keras-hub.json").read_text()))
    assert "--mode eager --mode graph --mode xla keras-hub " in arguments


def test_the_census_is_published_with_the_suites_and_a_lost_share_shows(make, clone):
    shutil.copytree(ROOT / "census", clone / "census")
    entry = '[{}]\nenvironments = ["new"]\nscan = ["lib"]\n'
    (clone / "census/libraries.toml").write_text(entry.format("one") + entry.format("two"))
    badge = clone / "reports/site/badges/lib/new/mixed_float16.json"
    assert make("site", "REPORTS=reports", cwd=clone).returncode == 0
    assert "partial" not in badge.read_text()  # no census has been published that it could lack

    for name, cells in (("one", target("B", **OVERFLOW)), ("two", target("C"))):
        save(run(cells, name="new"), clone / "reports/census/new" / name, packed=True)
    assert make("site", "REPORTS=reports", cwd=clone).returncode == 0
    assert json.loads(badge.read_text())["message"] == "66% compatible"

    git(clone, "add", "--all")
    git(clone, "commit", "-m", "Publish the census")
    git(clone, "clean", "-fdx")
    assert make("site", "REPORTS=reports", cwd=clone).returncode == 0
    assert any(clone.glob("reports/census/new/one/repro/*.py"))
    assert git(clone, "status", "--porcelain") == ""

    assert make("census", "patches", "REPORTS=reports", "RESUME=1", cwd=clone).returncode == 0
    assert (clone.parent / "census.log").read_text().splitlines() == [
        f"{step} --reports reports --resume --"
        for step in (
            "new check new",
            "old patch-suites old",
            "new patch-suites new",
            "new patch new one two",
        )
    ]

    shutil.rmtree(clone / "reports/census/new/one")
    lost = make("site", "REPORTS=reports", cwd=clone)
    assert lost.returncode != 0
    assert "not finished in new: one" in lost.stderr
    assert json.loads(badge.read_text())["message"] == "100%, partial run"

    shutil.rmtree(clone / "reports/census")
    assert "not finished in new: one, two" in make("site", "REPORTS=reports", cwd=clone).stderr


@pytest.mark.parametrize(("name", "file"), [("new", "results.json"), ("tf25", "results.json.gz")])
def test_resuming_keeps_only_a_whole_run(make, tmp_path, name, file):
    whole, goal = run(target("A"), name=name), f"nightly-{name}"
    assert make(goal, prepared=[replace(whole, interrupted=True)]).returncode == 0
    assert make(goal, "RESUME=1", prepared=[whole]).returncode == 0
    assert make(goal, "RESUME=1").returncode == 0
    assert read_results(tmp_path / name / file) == whole


def test_tox_make_and_the_workflow_name_the_same_environments():
    tox = configparser.ConfigParser(interpolation=None)
    tox.read(ROOT / "tox.ini")
    in_tox = set(tox["tox"]["env_list"].split(", ")) - {"lint", "unit", "keras37-torch", "compiler"}
    assert all((ROOT / "requirements" / f"{name}.txt").is_file() for name in in_tox)
    (in_make,) = re.findall(r"^ENVIRONMENTS \?= ([\w -]+)", (ROOT / "Makefile").read_text(), re.M)
    jobs = workflow("nightly.yml")["jobs"]["run"]["strategy"]["matrix"]["include"]
    assert in_tox == set(in_make.split()) == {job["environment"] for job in jobs}


def test_tox_and_the_workflow_install_each_framework_extra():
    offered = set(metadata("keras-conformance").get_all("Provides-Extra")) - {"libraries"}
    (in_tox,) = re.findall(r"^\[testenv:extra-{(.+)}]", (ROOT / "tox.ini").read_text(), re.M)
    in_workflow = workflow("nightly.yml")["jobs"]["extras"]["strategy"]["matrix"]["extra"]
    assert offered == set(in_tox.split(",")) == set(in_workflow)


def test_the_workflow_carries_the_site_from_one_night_to_the_next(tmp_path):
    restore, keep = publishing_step("Start from"), publishing_step("Keep the site")

    def night(number, script):
        checkout = tmp_path / f"night-{number}"
        subprocess.run(["git", "clone", "-q", f"file://{tmp_path}/origin", checkout], check=True)
        variables = {**os.environ, "REPORTS": "nightly", "RUNNER_TEMP": str(checkout / ".git")}
        subprocess.run(["bash", "-ec", script], cwd=checkout, env=variables, check=True)
        return checkout / "nightly" / "site"

    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "origin"], check=True)
    report = "touch nightly/site/index.html; echo night >> nightly/site/history.json\n"
    for number in (1, 2):
        night(number, restore + report + keep)
    assert (night(3, restore) / "history.json").read_text() == "night\nnight\n"


@pytest.mark.parametrize(
    "path",
    [
        ".github/workflows/test.yml",
        ".github/workflows/nightly.yml",
        "action.yml",
        "docs/maintainers.md",
    ],
)
def test_runners_are_pinned_and_no_action_is_on_a_retired_node(path):
    text = (ROOT / path).read_text(encoding="utf-8")
    assert set(re.findall(r"runs-on: ([a-z].*)", text)) <= {"ubuntu-24.04"}  # it has Python 3.8
    for action, major in re.findall(r"uses: actions/([\w-]+)\S*@v(\d+)", text):
        assert int(major) >= FIRST_ON_NODE_24[action], action
