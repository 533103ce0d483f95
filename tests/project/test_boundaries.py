"""Frameworks stay behind the backend protocol, and data moves one way through the packages."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import conformance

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
GIVERS = ("keras_module", "generation_module")  # in backends/selection.py
# Whoever imports one of these holds a framework, or code that is written for one.
WAYS_IN = (
    *(f"conformance.backends.{part}." for part in ALLOWED),
    *(f"conformance.backends.{home}{name}." for home in ("", "selection.") for name in GIVERS),
    "conformance.backends.keras.",  # all that is known of f"conformance.backends.keras{number}"
)
LOADERS = ("import_module", "__import__")
ENGINE = {"backends", "checks", "diagnosis", "engine", "numerics", "results", "stress"}
# The packages that each may import, also by way of the modules at the top.
BELOW = {
    "numerics": set(),
    "results": set(),
    "reporting": {"results"},
    "stress": {"numerics"},
    "backends": {"numerics", "results"},
    "checks": ENGINE - {"diagnosis"},
    "diagnosis": ENGINE - {"stress"},
    "engine": ENGINE - {"stress"},
    "discovery": {"backends", "diagnosis", "engine", "numerics", "reporting", "results"},
    "plugin": {"backends", "diagnosis", "discovery", "engine", "reporting", "results"},
    "cli": {"backends", "diagnosis", "discovery", "plugin", "reporting", "results"},
}
FREE = [
    path
    for path in sorted(PACKAGE.rglob("*.py"))
    if path.relative_to(PACKAGE).parts[0] not in ("backends", "suites", "__main__.py")
]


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
                yield from [str(text.value) for text in texts][:1]
        elif isinstance(node, ast.Attribute) and node.attr in GIVERS:
            yield f"conformance.backends.selection.{node.attr}"


def names_in(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    return set(loaded_by(path.read_text("utf-8"), package))


def frameworks_among(names):
    return FRAMEWORKS & {name.partition(".")[0] for name in names}


def ways_in(names):
    return frameworks_among(names) | {name for name in names if f"{name}.".startswith(WAYS_IN)}


def packages_used_by(paths):
    """Each with the file that imports it."""
    found, waiting, seen = {}, list(paths), set(paths)
    for path in waiting:
        for top in (n.split(".")[1] for n in names_in(path) if n.startswith("conformance.")):
            module = PACKAGE / f"{top}.py"
            if top in BELOW:
                found.setdefault(top, path.name)
            elif module.exists() and module not in seen:
                seen.add(module)
                waiting.append(module)
    return found


@pytest.mark.parametrize(
    "source",
    [
        "import numpy, jax.numpy as jnp",
        "def late():\n    from keras import ops",
        'importlib.import_module("keras")',
        'import_module(name=f"tensorflow.{part}")',
        '__import__("torch")',
        'import_module(f"conformance.backends.keras{generation()}.api")',
        "from conformance.backends.selection import keras_module as load",
        "selection.keras_module().layers",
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
        dialect = path.stem.partition("on_")[2]  # such as scripts/on_jax.py, loaded only for JAX
        assert frameworks_among(names_in(path)) <= {*ALLOWED[part], dialect}, path.name


def test_importing_everything_else_loads_no_framework():
    names = (".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in FREE)
    modules = ", ".join(name.replace(".__init__", "") for name in names)
    script = f"import sys, {modules}; print(sorted({FRAMEWORKS} & set(sys.modules)))"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stdout.strip() == "[]", ran.stderr


def test_every_package_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} - {"suites"} == set(BELOW)


@pytest.mark.parametrize("package", BELOW)
def test_data_moves_one_way(package):
    used = packages_used_by(sorted((PACKAGE / package).rglob("*.py")))
    assert {name: by for name, by in used.items() if name not in {package, *BELOW[package]}} == {}


def test_numerics_needs_only_numpy_and_the_vocabulary():
    names = set().union(*map(names_in, (PACKAGE / "numerics").rglob("*.py")))
    own = ("conformance.numerics.", "conformance.vocabulary.")
    tops = {name.partition(".")[0] for name in names if not name.startswith(own)}
    # Python lists its own modules only from 3.10 on, and before that this sees only ours.
    standard = getattr(sys, "stdlib_module_names", tops - {"conformance"})
    assert tops - set(standard) <= {"numpy"}
