"""Frameworks stay behind the backend protocol, and each backend needs only its own."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import conformance

PACKAGE = Path(conformance.__file__).parent
FRAMEWORKS = {"tensorflow", "jax", "jaxlib", "torch", "keras", "tf_keras"}
ALLOWED = {
    "tensorflow": {"tensorflow"},
    "jax": {"jax", "keras"},
    "torch": {"torch", "keras"},
    "keras2": {"tensorflow"},
    "keras3": {"keras"},
}
FREE = [
    path.relative_to(PACKAGE.parent)
    for path in sorted(PACKAGE.rglob("*.py"))
    if path.relative_to(PACKAGE).parts[0] not in ("backends", "suites", "__main__.py")
]


def frameworks_in(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return FRAMEWORKS & {name.partition(".")[0] for name in names}


def test_only_the_backends_name_a_framework():
    assert len(FREE) > 50
    assert [str(path) for path in FREE if frameworks_in(PACKAGE.parent / path)] == []


@pytest.mark.parametrize("part", ALLOWED)
def test_each_part_of_a_backend_names_only_its_own(part):
    for path in (PACKAGE / "backends" / part).rglob("*.py"):
        dialect = path.stem.partition("on_")[2]  # such as scripts/on_jax.py, loaded only for JAX
        assert frameworks_in(path) <= {*ALLOWED[part], dialect}, path.name


def test_importing_everything_else_loads_no_framework():
    modules = [".".join(path.with_suffix("").parts).replace(".__init__", "") for path in FREE]
    script = f"import sys, {', '.join(modules)}; print(sorted({FRAMEWORKS} & set(sys.modules)))"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stdout.strip() == "[]", ran.stderr
