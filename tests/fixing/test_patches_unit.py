"""Patches for files as people save them, and the copy that a library's own tests run on."""

import shlex
import subprocess
import sys

import pytest

from conformance.core.errors import ConformanceError
from conformance.fixing import patches
from conformance.fixing.changes import Changes, Edit, Question, Source, Splice
from conformance.fixing.library_tests import LibraryTests
from conformance.fixing.proof import culprits
from conformance.fixing.wrapping import laid_out, width_of, wrapped

QUESTION = Question("mixed_float16", "forward", "eager")
OLD = '"""Caf\xe9."""\n\n\ndef scale(x):\n    return x * 2  # twice\n'
NEW = '"""Caf\xe9."""\n\n\ndef scale(x):\n    y = x\n    return y * 2  # twice\n'
SAVED = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no final newline": lambda text: text[:-1].encode(),
    "coding line": lambda text: f"# -*- coding: latin-1 -*-\n{text}".encode("latin-1"),
    "form feed": lambda text: text.replace("\n\n\n", "\n\x0c\n\n").encode(),
    "all at once": lambda t: t[:-1].replace("    ", "\t").replace("\n", "\r\n").encode("utf-8-sig"),
}


def source_at(path, content, module="lib"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return Source.read(str(path), module)


def replaced(source, old, new, changes=None, needs_import=None):
    changes = changes or Changes()
    start = changes.text(source).index(old)
    edit = Edit(new, "target", QUESTION, "unknown", "", None, "scale", needs_import)
    return changes.with_edit(source, [Splice(start, start + len(old), new)], edit)


def with_a_new_line(source):
    indent = "\t" if b"\t" in source.content else "    "
    return replaced(source, "return x", f"y = x\n{indent}return y")


def git_apply(changes, directory):
    ((root, diff),) = patches.diffs_by_root(changes, directory).items()
    subprocess.run(["git", "apply"], input=diff, cwd=root.path, check=True)
    return root


@pytest.mark.parametrize("way", SAVED)
def test_git_applies_the_patch_and_the_file_stays_as_it_was_saved(tmp_path, way):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    source = source_at(tmp_path / "lib.py", SAVED[way](OLD))
    git_apply(with_a_new_line(source), tmp_path)
    assert (tmp_path / "lib.py").read_bytes() == SAVED[way](NEW)


@pytest.mark.parametrize("way", SAVED)
def test_apply_writes_the_same_bytes(tmp_path, way):
    source = source_at(tmp_path / "lib.py", SAVED[way](OLD))
    patches.apply(with_a_new_line(source), tmp_path)
    assert (tmp_path / "lib.py").read_bytes() == SAVED[way](NEW)


@pytest.mark.parametrize("folder", ["my layers", "caf\xe9", 'a"b\tc'])
def test_any_path_will_do(tmp_path, folder):
    source = source_at(tmp_path / folder / "lib.py", OLD.encode())
    git_apply(with_a_new_line(source), tmp_path)
    assert (tmp_path / folder / "lib.py").read_bytes() == NEW.encode()


@pytest.mark.parametrize(
    ("start", "root"), [("repo/a", "repo/a"), ("repo/b", "repo"), (".", "repo")]
)
def test_the_root_is_the_projects(tmp_path, start, root):
    source = source_at(tmp_path / "repo/a/src/lib.py", OLD.encode())
    (tmp_path / "repo/b").mkdir()
    subprocess.run(["git", "init", "-q"], cwd=tmp_path / "repo", check=True)
    assert git_apply(with_a_new_line(source), tmp_path / start).path == tmp_path / root
    assert (tmp_path / "repo/a/src/lib.py").read_bytes() == NEW.encode()


def test_installed_code_has_its_own_patch_and_is_never_changed(tmp_path):
    installed = source_at(tmp_path / "venv/site-packages/pkg/lib.py", OLD.encode(), "pkg.lib")
    own = source_at(tmp_path / "lib.py", OLD.encode())
    changes = replaced(installed, "2", "3", replaced(own, "2", "3"))
    first, second = patches.diffs_by_root(changes, tmp_path).values()
    assert first.startswith(b"--- a/lib.py\n")
    assert second.startswith(b"--- a/pkg/lib.py\n")
    assert patches.apply(changes, tmp_path) == [own]
    assert (tmp_path / "venv/site-packages/pkg/lib.py").read_bytes() == OLD.encode()


def test_a_file_that_was_edited_meanwhile_is_not_overwritten(tmp_path):
    changes = with_a_new_line(source_at(tmp_path / "lib.py", OLD.encode()))
    (tmp_path / "lib.py").write_text("mine")
    with pytest.raises(ConformanceError, match="source-changed"):
        patches.apply(changes, tmp_path)
    assert (tmp_path / "lib.py").read_text() == "mine"


def test_an_import_goes_after_the_docstring_and_the_future(tmp_path):
    text = '"""Doc."""\nfrom __future__ import annotations\nimport os\nx = 2\n'
    source = source_at(tmp_path / "lib.py", text.encode())
    content = replaced(source, "2", "3", needs_import="import keras").content(source).decode()
    assert content == text.replace("import os", "import keras\nimport os").replace("2", "3")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("  y = cast(first, second)  # why", "  y = cast(\n    first, second\n  )  # why"),
        (
            "  y = cast(g(a, b), ', (', last_one)",
            "  y = cast(\n    g(a, b),\n    ', (',\n    last_one,\n  )",
        ),
        ("  y = -(a ** 2) * log(b)", "  y = (\n    -(a ** 2)\n    * log(b)\n  )"),
        ("  return f(a) + g(b) * 2", "  return (\n    f(a) + g(b) * 2\n  )"),
        ("  y = f(first, cast(a, b),", "  y = f(first,\n        cast(a, b),"),
        ("    first, cast(a, b), last=1)", "    first,\n    cast(a, b),\n    last=1)"),
        ("  a_long_name = another_long_name", "  a_long_name = another_long_name"),
    ],
)
def test_a_long_line_is_broken_at_its_brackets(line, expected):
    assert wrapped(f"{line}\n", 20, "  ") == f"{expected}\n"


def test_a_line_of_arguments_is_broken_between_them():
    assert wrapped("  first, key=cast(a, b)\n", 20, "  ", "f(\n") == "  first,\n  key=cast(a, b)\n"


def test_arguments_stay_under_their_bracket():
    lines = ["y = mean(x,\n", "         axis=1)\n", "z = y\n"]
    laid = laid_out(lines, {0: "y = g(mean(x,\n", 1: "         axis=1))\n"})
    assert laid == {0: "y = g(mean(x,\n", 1: "           axis=1))\n"}


def test_the_width_is_the_files():
    assert [width_of(["x" * n] * 200) for n in (70, 85, 99, 200)] == [80, 88, 100, 120]


def test_a_line_is_not_broken_where_that_would_change_the_code(tmp_path):
    source = source_at(tmp_path / "lib.py", b"first = 0,\nrest = 1, 2, 3\n")
    changes = replaced(source, "2", "2" * 100)
    assert changes.content(source).decode() == changes.text(source)


def test_bisection_finds_the_hunk_to_blame(tmp_path):
    source = source_at(tmp_path / "lib.py", b"a\nb\nc\nd\ne\n")
    changes = Changes()
    for name in "abcde":
        changes = replaced(source, name, name.upper(), changes)
    for line, name in enumerate("ABCDE"):
        (guilty,) = culprits(changes, lambda some, name=name: name in some.text(source))
        assert guilty.lines == {line}
    assert culprits(changes, lambda some: True) == []


@pytest.mark.parametrize("home", ["src", "venv/site-packages"])
def test_a_librarys_tests_see_the_changed_copy(tmp_path, monkeypatch, home):
    source = source_at(tmp_path / home / "pkg/lib.py", OLD.encode(), "pkg.lib")
    (tmp_path / home / "pkg/__init__.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / home))  # as an installation would do
    script = "from pkg.lib import scale; assert scale(1) == 2"
    tests = LibraryTests(shlex.join([sys.executable, "-c", script]), tmp_path)
    assert tests.are_broken_by([source], replaced(source, "2", "3"))
    assert not tests.are_broken_by([source], with_a_new_line(source))
    assert (tmp_path / home / "pkg/lib.py").read_bytes() == OLD.encode()


def test_a_test_that_failed_before_does_not_hide_a_new_failure(tmp_path):
    source = source_at(tmp_path / "lib.py", OLD.encode())
    (tmp_path / "test_lib.py").write_text(
        "import lib\ndef test_old(): assert False\ndef test_scale(): assert lib.scale(1) == 2\n"
    )
    tests = LibraryTests("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest", tmp_path)
    assert tests.are_broken_by([source], replaced(source, "2", "3"))
    assert not tests.are_broken_by([source], with_a_new_line(source))
