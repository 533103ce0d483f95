"""`conformance fix` in a project, on any Keras."""

import subprocess
import textwrap

import pytest

from conformance.backends.selection import generation
from tests.support.installed import assert_refused, command

IMPORTS = {
    2: "import tensorflow as tf\nfrom tensorflow import keras",
    3: "import keras\nfrom keras import ops",
}
LIBRARY = """
{imports}


class Opacity(keras.layers.Layer):
    def call(self, density):
        # Of a thin slab.
        return 1 - {ops}.exp(-density)


class Stubborn(keras.layers.Layer):
    def call(self, x):
        if self.compute_dtype != "float32":
            raise ValueError("not today")
        return x
"""
TESTS = """
import conformance
import mylib

THIN = [conformance.floats(8, 16, low=1e-4, high=1e-3)]


@conformance.parametrize([conformance.Target(n, getattr(mylib, n), THIN) for n in {names}])
def test_it(case):
    case.run()
"""
QUICK = ("-n0", "--check=forward", "--check=parity")
OPS = {2: "tf", 3: "ops"}[generation()]


def project(folder, *names):
    """As an editor on Windows saves it."""
    text = LIBRARY.format(imports=IMPORTS[generation()], ops=OPS).strip()
    saved = text.replace("    ", "\t").replace("\n", "\r\n").encode("utf-8-sig")
    (folder / "mylib.py").write_bytes(saved)
    (folder / "test_layers.py").write_text(TESTS.format(names=names))
    return saved


def run(folder, name, *arguments, status):
    done = command(folder, "conformance", name, "test_layers.py", *QUICK, *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.slow
def test_the_patch_applies_and_mends_and_the_rest_is_listed(tmp_path):
    saved = project(tmp_path, "Opacity", "Stubborn")
    printed = run(tmp_path, "fix", "--out=out", status=1)
    assert (tmp_path / "mylib.py").read_bytes() == saved
    assert "mended Opacity" in printed
    assert "Not mended: Stubborn fails" in printed
    assert "holds Stubborn" not in printed
    assert "1 target still fails with it: Stubborn." in printed
    assert "conformance fix test_layers.py" not in printed
    description = (tmp_path / "out/fixes.md").read_text("utf-8")
    assert "| Opacity-mixed_float16-parity | fail (lost-precision) | pass |" in description
    assert "on 2 targets (Opacity, Stubborn). The checks were: forward, parity." in description
    assert "Stubborn" in description.partition("## Not mended")[2]
    reports = {path.name[:4]: path.read_text("utf-8") for path in tmp_path.glob("out/bugs/*")}
    assert f"+\t\treturn {OPS}.cast(" in reports["opac"]
    assert "## Patch" not in reports["stub"]
    subprocess.run(["git", "apply", "out/fixes.patch"], cwd=tmp_path, check=True)
    patched = (tmp_path / "mylib.py").read_bytes()
    assert b"\t\t# Of a thin slab.\r\n" in patched
    assert patched.count(b"\n") == patched.count(b"\r\n")
    printed = run(tmp_path, "run", status=1)
    assert "[1/2] float32: pass float16: pass bfloat16: pass Opacity" in printed
    assert "run: conformance fix test_layers.py" in printed


@pytest.mark.slow
def test_apply_changes_the_source_and_then_there_is_nothing_to_mend(tmp_path):
    saved = project(tmp_path, "Opacity")
    printed = run(tmp_path, "fix", "--apply", "--test=python -m py_compile mylib.py", status=0)
    assert "passes on a copy with the patch" in printed
    assert (tmp_path / "mylib.py").read_bytes() != saved
    assert "nothing to mend" in run(tmp_path, "fix", status=0)
    assert (tmp_path / "fixes/fixes.patch").read_bytes() == b""


@pytest.mark.slow
def test_an_edit_that_the_librarys_tests_reject_is_not_in_the_patch(tmp_path):
    saved = project(tmp_path, "Opacity")
    printed = run(tmp_path, "fix", "--apply", "--test=! grep -q cast mylib.py", status=1)
    assert "make the library's own tests fail" in printed
    assert (tmp_path / "fixes/fixes.patch").read_bytes() == b""
    assert (tmp_path / "mylib.py").read_bytes() == saved


@pytest.mark.slow
def test_a_layer_in_the_test_file_is_mended_under_its_tests_fixtures(tmp_path):
    tests = f"""
        import pytest
        import conformance

        class Opacity(keras.layers.Layer):
            thickness = 1.0

            def call(self, density):
                return 1 - {OPS}.exp(-density * self.thickness)

        @conformance.parametrize(
            conformance.Target("Opacity", Opacity, [conformance.floats(8, 16, low=1, high=2)])
        )
        @pytest.mark.parametrize("thickness", [1.0, 3e-4])
        def test_it(case, thickness, monkeypatch):
            monkeypatch.setattr(Opacity, "thickness", thickness)
            case.run()
    """
    (tmp_path / "test_layers.py").write_text(IMPORTS[generation()] + textwrap.dedent(tests))
    assert "mends 1 of 1 finding" in run(tmp_path, "fix", status=0)


@pytest.mark.slow
def test_a_fault_in_an_installed_sublayer_is_found_there_and_not_applied(tmp_path):
    installed = tmp_path / "site-packages"
    installed.mkdir()
    saved = project(installed, "Opacity")
    (installed / "test_layers.py").rename(tmp_path / "test_layers.py")
    (installed / "mylib.py").rename(installed / "slabs.py")
    library = """
        import sys
        sys.path.insert(0, __file__.replace("mylib.py", "site-packages"))
        import slabs

        class Opacity(keras.layers.Layer):
            def call(self, density):
                return slabs.Opacity(dtype=self.dtype_policy)(density)
    """
    (tmp_path / "mylib.py").write_text(IMPORTS[generation()] + textwrap.dedent(library))
    printed = run(tmp_path, "fix", "--apply", "--policy=mixed_float16", status=0)
    assert "is for an installed library, and was not applied" in printed
    assert b"--- a/slabs.py" in (tmp_path / "fixes/fixes.patch").read_bytes()
    assert (installed / "slabs.py").read_bytes() == saved


def test_a_users_own_patch_is_not_replaced(tmp_path):
    (tmp_path / "fixes.patch").write_text("--- a/mine\n")
    assert_refused(command(tmp_path, "conformance", "fix", "--out=."), "Will not replace")
    assert (tmp_path / "fixes.patch").read_text() == "--- a/mine\n"
