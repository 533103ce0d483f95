"""Frameworks stay behind the backends. import-linter holds the order of the packages."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest
import tomlkit

import conformance
from tests.support.manual import read

PACKAGE = Path(conformance.__file__).parent
FRAMEWORKS = {"tensorflow", "jax", "jaxlib", "torch", "keras", "tf_keras"}
# The parts of a backend, and the frameworks that each may load.
ALLOWED = {
    "tensorflow": {"tensorflow"},
    "jax": {"jax", "keras"},
    "torch": {"torch", "keras"},
    "keras2": {"tensorflow"},
    "keras3": {"keras"},
}
# Whoever imports one of these holds a framework, or code that is written for one.
WAYS_IN = (
    *(f"conformance.backends.{part}." for part in ALLOWED),
    "conformance.reproducers.runtime.",
    "conformance.backends.keras.",  # all that is known of f"conformance.backends.keras{number}"
)
LOADERS = ("import_module", "__import__")
# Reproducers carry copies of these functions, and the harness never imports them.
RUNTIME = PACKAGE / "reproducers" / "runtime"
FREE = [
    path
    for path in sorted(PACKAGE.rglob("*.py"))
    if path.relative_to(PACKAGE).parts[0] not in ("backends", "suites", "__main__.py")
    and RUNTIME not in path.parents
]
# The packages that see only arrays and plain values, and never a live layer.
ARRAYS_ONLY = ("core", "numerics", "results", "reporting", "execution", "checks", "diagnosis")
PRIVATE_MODULES = ("keras.src.", "tensorflow.python.", "jax._", "torch._", "torch.utils._")


def last_word(node):
    return getattr(node, "attr", getattr(node, "id", None))


def loaded_by(source, package="conformance"):
    """The dotted name of all that it imports, by a statement or by a name in a string."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and last_word(node.func) in LOADERS:
            for argument in (*node.args[:1], *(keyword.value for keyword in node.keywords)):
                texts = (part for part in ast.walk(argument) if isinstance(part, ast.Constant))
                yield from [re.sub("^keras_(?=conf)", "", str(t.value)) for t in texts][:1]


def names_in(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    return set(loaded_by(path.read_text("utf-8"), package))


def frameworks_among(names):
    return FRAMEWORKS & {name.partition(".")[0] for name in names}


def ways_in(names):
    return frameworks_among(names) | {name for name in names if f"{name}.".startswith(WAYS_IN)}


@pytest.mark.parametrize(
    "source",
    [
        "import numpy, jax.numpy as jnp",
        "def late():\n    from keras import ops",
        'importlib.import_module("keras")',
        'import_module(name=f"tensorflow.{part}")',
        '__import__("torch")',
        'import_module(f"conformance.backends.keras{generation()}.api")',
        'import_module("keras_conformance.backends.jax.framework")',
        "from conformance.backends.keras2.adapter import ADAPTER as load",
        "from conformance.reproducers.runtime import on_jax",
        "from conformance.backends import keras3",
        "from .backends.torch.ops import WIDENED",
    ],
)
def test_each_way_to_a_framework_is_seen(source):
    assert ways_in(set(loaded_by(source)))


def test_only_the_backends_reach_a_framework():
    assert len(FREE) > 50
    found = {str(path.relative_to(PACKAGE)): ways_in(names_in(path)) for path in FREE}
    assert {path: ways for path, ways in found.items() if ways} == {}


@pytest.mark.parametrize("part", ALLOWED)
def test_each_part_of_a_backend_loads_only_its_own(part):
    for path in (PACKAGE / "backends" / part).rglob("*.py"):
        assert frameworks_among(names_in(path)) <= ALLOWED[part], path.name


def test_importing_everything_else_loads_no_framework():
    names = (".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in FREE)
    modules = ", ".join(name.replace(".__init__", "") for name in names)
    script = f"import sys, {modules}; print(sorted({FRAMEWORKS} & set(sys.modules)))"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stdout.strip() == "[]", ran.stderr


@pytest.mark.parametrize("package", ARRAYS_ONLY)
def test_verdicts_are_made_without_keras(package):
    names = set().union(*map(names_in, (PACKAGE / package).rglob("*.py")))
    assert {n for n in names if n.endswith((".keras_adapter", ".framework_class"))} == set()


def test_private_modules_are_imported_only_by_hooks():
    paths = (path for path in PACKAGE.rglob("*.py") if RUNTIME not in path.parents)
    users = {p.stem for p in paths if any(n.startswith(PRIVATE_MODULES) for n in names_in(p))}
    assert {name.rpartition("_")[2] for name in users} == {"hooks"}


def test_the_order_of_the_packages_is_the_manuals_and_has_no_exception():
    (contract,) = tomlkit.parse(read("pyproject.toml"))["tool"]["importlinter"]["contracts"]
    table = re.findall(r"^\| `conformance/(\w+)/`", read("docs/architecture.md"), re.MULTILINE)
    assert contract["layers"] == ["__main__", *reversed(table)]
    assert contract["exhaustive"]
    assert "ignore_imports" not in contract


def test_numerics_needs_only_numpy_and_core():
    names = set().union(*map(names_in, (PACKAGE / "numerics").rglob("*.py")))
    own = ("conformance.numerics.", "conformance.core.")
    tops = {name.partition(".")[0] for name in names if not name.startswith(own)}
    # Python lists its own modules only from 3.10 on, and before that this sees only ours.
    standard = getattr(sys, "stdlib_module_names", tops - {"conformance"})
    assert tops - set(standard) <= {"numpy"}


def test_no_module_is_loaded_by_a_string_that_a_projects_own_package_would_answer():
    by_string = re.compile(r"(import_module\(|sys\.modules(\[|\.get\())\s*f?\"conformance\b")
    assert [p.name for p in PACKAGE.rglob("*.py") if by_string.search(p.read_text("utf-8"))] == []
