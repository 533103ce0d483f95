"""The place of a fault, as the edits see it, and how its file spells a cast."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Iterator, Mapping, NamedTuple

import libcst as cst

from conformance.backends import keras_adapter
from conformance.fixing.changes import Source
from conformance.fixing.dataflow import Dataflow
from conformance.fixing.edits.dtype_sources import DtypeSources
from conformance.fixing.probe import FUNCTION, LAYER, TENSOR, Probe
from conformance.fixing.syntax import Code, Node, Rewrite, callee, parameters

# The order in which edits are tried. A later one does more of the work in float32.
SMALL, SPAN, LAST_RESORT = range(3)
_PRODUCT = re.compile(r"matmul|matvec|einsum|(batch_|tensor|v)?dot|\w*conv(\dd|olution)?(_\w+)?")
_FRAMEWORKS = ("tensorflow", "keras", "tf_keras")


class Idiom(NamedTuple):
    cast: str  # such as "tf.cast"
    float32: str
    needs_import: str | None = None

    @property
    def is_tensorflow(self) -> bool:
        return self.float32.endswith(".float32")


class Candidate(NamedTuple):
    site: Site
    rewrite: Rewrite
    summary: str
    rank: int = SMALL
    may_raise: bool = False  # it changes a dtype that other lines may have to follow
    casts: bool = True  # whether it uses the file's idiom
    widest: Candidate | None = None  # does all that this one does in float32, and more


@dataclass(frozen=True, eq=False)
class Site:
    source: Source
    code: Code
    probe: Probe
    statement: Node
    function: cst.FunctionDef
    names: Mapping[str, Any]  # the globals that the module was imported with

    @cached_property
    def flow(self) -> Dataflow:
        return Dataflow(self.code, self.function)

    @cached_property
    def dtype_sources(self) -> DtypeSources:
        return DtypeSources(self)

    @cached_property
    def idiom(self) -> Idiom:
        """That of the module which this function, or else this file, uses most."""
        own = self.code.text_of(self.function)

        def uses(idiom: Idiom) -> tuple[int, int]:
            prefix = re.compile(rf"(?<![\w.]){re.escape(idiom.cast[: -len('cast')])}")
            return len(prefix.findall(own)), len(prefix.findall(self.code.text))

        usual = max(_idioms(self.names), key=uses, default=None)
        if usual is not None:
            return usual
        if keras_adapter().generation == 3:
            return Idiom("keras.ops.cast", '"float32"', "import keras")
        return Idiom("tf.cast", "tf.float32", "import tensorflow as tf")

    @property
    def layer(self) -> cst.Param | None:
        """The `self` of the method that this is, or is inside, if that is a layer."""
        for function in (self.function, *self.code.ancestors(self.function)):
            for first in parameters(function)[:1] if isinstance(function, cst.FunctionDef) else ():
                if first.name.value == "self" and self.probe.value(first).kind == LAYER:
                    return first
        return None

    @property
    def compute_dtype(self) -> str | None:
        """The layer's, if that has 16 bits."""
        is_narrow = self.layer is not None and self.probe.latest(self.layer).is_narrow
        return "self.compute_dtype" if is_narrow else None

    def cast(self, rewrite: Rewrite, node: cst.BaseExpression, dtype: str) -> None:
        given = self.code.parents[node]
        if not (isinstance(given, cst.Arg) and callee(self.code.parents[given]) == "cast"):
            rewrite.drop_parentheses(node)
            rewrite.wrap(node, f"{self.idiom.cast}(", f", {dtype})")

    def shown(self, node: Node) -> str:
        """For a summary."""
        text = " ".join(self.code.text_of(node).split())
        return f"`{text if len(text) <= 50 else text[:47] + '...'}`"

    def operands(self, node: Node) -> list[cst.BaseExpression]:
        """What an op is given, with the entries of any list that is written out."""
        given: list[cst.BaseExpression] = []
        if isinstance(node, cst.Call):
            owner = node.func.value if isinstance(node.func, cst.Attribute) else None
            given = [owner] if owner and self.probe.value(owner).kind == TENSOR else []
            given += [arg.value for arg in node.args]
        elif isinstance(node, cst.BinaryOperation):
            given = [node.left, node.right]
        elif isinstance(node, cst.AugAssign):
            given = [node.target, node.value]
        elif isinstance(node, cst.Comparison):
            given = [node.left, *(other.comparator for other in node.comparisons)]
        elif isinstance(node, cst.UnaryOperation):
            given = [node.expression]
        elif isinstance(node, cst.IfExp):
            given = [node.body, node.orelse]
        elif isinstance(node, cst.Subscript) and self.probe.value(node.value).kind == TENSOR:
            given = [node.value]
        return [entry for operand in given for entry in entries(operand)]

    def is_product(self, node: Node) -> bool:
        operator = getattr(node, "operator", None)
        return isinstance(operator, cst.MatrixMultiply) or bool(_PRODUCT.fullmatch(callee(node)))

    def calls_a_layer(self, node: Node) -> bool:
        return isinstance(node, cst.Call) and self.probe.value(node.func).kind == LAYER

    def takes_dtype(self, node: Node) -> bool:
        function = self.probe.value(node.func) if isinstance(node, cst.Call) else None
        return function is not None and function.kind == FUNCTION and function.takes_dtype

    def upstream(self, node: Node) -> list[Node]:
        """The statements whose tensors and numbers reach a node, nearest first."""
        found: list[Node] = []
        for current in (pending := [node]):
            for read in self.flow.reads_in(current):
                if self.is_only_measured(read):
                    continue
                sources = sorted(self.flow.sources[read], key=self.code.span, reverse=True)
                new = [s for s in sources if isinstance(s, cst.BaseSmallStatement)]
                new = [source for source in new if source not in found and source is not node]
                found += new
                pending += new
        return found

    def is_only_measured(self, read: Node) -> bool:
        """Whether the code asks for nothing but its shape or its dtype."""
        parent = self.code.parents[read]
        if isinstance(parent, cst.Attribute):
            return parent.attr.value in ("shape", "dtype", "ndim", "get_shape")
        is_argument = isinstance(parent, cst.Arg)
        return is_argument and callee(self.code.parents[parent]).startswith(("shape", "rank"))

    def tells_dtype(self, node: Node) -> bool:
        """Whether `.dtype` can be asked of it again, and gives the dtype that it computes in."""
        is_plain = isinstance(node, cst.Name) or (
            isinstance(node, cst.Attribute) and isinstance(node.value, cst.Name)
        )
        is_tensor = is_plain and not self.probe.latest(node).is_variable
        return is_tensor and self.dtype_sources.is_reliable(node)


def entries(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    if isinstance(node, (cst.List, cst.Tuple)):
        return [entry for element in node.elements for entry in entries(element.value)]
    return [node]


def _idioms(names: Mapping[str, Any]) -> Iterator[Idiom]:
    """Only `keras.ops` works on every backend, so it comes first."""
    modules = {
        name: value
        for name, value in names.items()
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _FRAMEWORKS
    }
    for name, module in sorted(modules.items(), key=lambda item: "ops" not in item[1].__name__):
        if hasattr(module, "cast"):
            yield Idiom(
                f"{name}.cast", f"{name}.float32" if hasattr(module, "float32") else '"float32"'
            )
        elif module.__name__.endswith("keras") or module.__name__.endswith("keras.api"):
            part = "ops" if keras_adapter().generation == 3 else "backend"
            yield Idiom(f"{name}.{part}.cast", '"float32"')
