import pytest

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
