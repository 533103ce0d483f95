"""What `conformance scan` reads: packages, docstrings and errors."""

import pytest

from conformance.core.errors import ConformanceError
from conformance.core.wording import describe_cause
from conformance.discovery.importing import find_layer_classes
from conformance.discovery.scan import docstrings


class Layer:
    def call(self):
        pass


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Writes a package, under a name that no other test imports."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(files):
        name = tmp_path.name
        for relative, text in files.items():
            path = tmp_path / name / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"from {__name__} import Layer\n{text}")
        return name

    return write


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("import absent_helper", "Install the package that provides absent_helper"),
        ("1 / 0", "does not import: ZeroDivisionError"),
        ("raise SystemExit(3)", "does not import: SystemExit"),
        ("def broken(:", "does not import: SyntaxError"),
        ("", "defines no public layer class"),
        ("class Layer:\n call = None\nclass Other(Layer): pass", "another Keras"),
    ],
)
def test_a_module_without_usable_layers_says_why(package, source, text):
    with pytest.raises(ConformanceError, match=text):
        find_layer_classes(package({"__init__.py": source}), Layer)


def test_the_classes_found_are_those_that_a_package_makes_public(package):
    two = "class Block(Layer): pass\nclass Helper(Layer): pass\n"
    name = package(
        {
            "__init__.py": "",
            "chosen/__init__.py": "from .detail import Block",
            "chosen/detail.py": two,
            "listed.py": two + "__all__ = ['Block']",
            "plain.py": "class Target(Layer): pass\nclass Last(Layer): pass\nAlias = Last",
            "_private.py": two,
            "tests/__init__.py": "raise AssertionError",
        }
    )
    contents = find_layer_classes(name, Layer)
    assert [c.name for c in contents.classes] == [
        "Last",
        "chosen_Block",
        "listed_Block",
        "plain_Target",
    ]
    assert not contents.unreadable


def test_an_excluded_module_is_not_even_imported(package):
    layers = "class Kept(Layer): pass\nclass OldConv(Layer): pass"
    name = package({"__init__.py": "", "layers.py": layers, "extras/__init__.py": "1 / 0"})
    contents = find_layer_classes(name, Layer, ["Old*", f"{name}.extras"])
    assert [c.name for c in contents.classes] == ["Kept"]
    assert (contents.unreadable, contents.excluded) == ({}, ["OldConv", f"{name}.extras"])


@pytest.mark.parametrize(("pattern", "text"), [("Typo", "matches nothing"), ("*", "leaves no")])
def test_an_exclusion_that_cannot_be_meant_is_an_error(package, pattern, text):
    with pytest.raises(ConformanceError, match=text):
        find_layer_classes(package({"__init__.py": "class Kept(Layer): pass"}), Layer, [pattern])


DOCSTRING = """Attends.

Call arguments:
    query: A tensor of shape
        `(batch, T, dim)`.
    mask (optional): A 2D tensor, or a 1D one.

```python
width = 8
x = np.ones((2, 5, width))
Attend(width, [0.5, width], inner=Dense(3), mode="fast")(keras.Input(shape=(7,)))
```
"""


def test_docstrings_give_shapes():
    assert docstrings.shapes(docstrings.entry(DOCSTRING, "query")) == [("batch", "T", "dim")]
    assert docstrings.ranks(docstrings.entry(DOCSTRING, "mask")) == [2, 1]
    assert list(docstrings.example_shapes(DOCSTRING)) == [(2, 5, 8), (None, 7)]


def test_a_reason_is_one_line_that_is_the_same_on_every_machine():
    error = ValueError(
        "Exception encountered when calling Probe.call().\n\n\x1b[1mLayer 'probe_12' cannot read "
        "/home/me/lib/table.txt with <Reader at 0x7f3a>\x1b[0m\n\nArguments received by Probe: x"
    )
    assert describe_cause(error) == "ValueError: Layer cannot read table.txt with <Reader>."
