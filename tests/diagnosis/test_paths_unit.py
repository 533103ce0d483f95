import sys
from types import SimpleNamespace

import pytest

from conformance.backends.trace import Frame
from conformance.diagnosis.locations import SourceLocator


@pytest.mark.parametrize(("marker", "shown"), [("notes", "lib.py"), (".git", "project/lib.py")])
def test_a_path_starts_at_pytests_root_only_if_that_is_a_project(
    tmp_path, monkeypatch, marker, shown
):
    for name in ("project", marker):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    locator = SourceLocator(tmp_path, "lib", None, ())
    assert locator.relative(str(tmp_path / "project" / "lib.py")) == shown


@pytest.mark.parametrize(
    ("functions", "blamed"),
    [(["Inner.call"], "Inner.call"), (["call", "helper"], "helper"), (["helper"], "Outer.call")],
)
def test_another_packages_layer_answers_for_itself_and_its_function_does_not(
    tmp_path, monkeypatch, functions, blamed
):
    own, other = (str(tmp_path / name / "__init__.py") for name in ("lib", "other"))
    monkeypatch.setitem(sys.modules, "lib", SimpleNamespace(__file__=own))
    frames = [Frame(other, 1, "Wrapper.call"), Frame(own, 2, "Outer.call")]
    frames += [Frame(other, 3, function) for function in functions]
    assert SourceLocator(tmp_path, "lib", None, ()).frame(frames).function == blamed
