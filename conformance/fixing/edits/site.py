"""The place of a fault, as the edits see it, and how its file spells a cast."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

import libcst as cst

from conformance.backends import keras_adapter
from conformance.fixing.changes import Source
from conformance.fixing.dataflow import Dataflow
from conformance.fixing.edits.dtype_sources import DtypeSources
from conformance.fixing.probe import FUNCTION, LAYER, TENSOR, Probe
from conformance.fixing.syntax import Code, Node, Rewrite, callee, is_plain, parameters
from conformance.fixing.wrapping import width_of

# The order in which edits are tried. From `SMALL` on, a later one does more work in float32.
WHOLE_LOSS, SMALL, SPAN, LAST_RESORT = range(4)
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
    operands: frozenset[str] = frozenset()  # that it casts, if that is all that it does
    needs_import: str | None = None  # besides the idiom's

    def reaching(self, untried: Sequence[Node]) -> Candidate:
        """For an edit that hands float32 to code which it neither edits nor can prove."""
        if not untried:
            return self
        line = self.site.shown(self.site.code.statement_of(untried[0]))
        summary = f"{self.summary} Check {line}, which may now get float32 and was not run."
        return self._replace(summary=summary, rank=LAST_RESORT)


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
        if usual is None and keras_adapter().generation == 3:
            usual = Idiom("keras.ops.cast", '"float32"', "import keras")
        usual = usual or Idiom("tf.cast", "tf.float32", "import tensorflow as tf")
        return usual._replace(float32=self.quoted(usual.float32))

    def quoted(self, text: str) -> str:
        """With the quotes that the file prefers."""
        single, double = (len(re.findall(rf"{q}\w+{q}", self.code.text)) for q in "'\"")
        return text.replace('"', "'") if single > double else text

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
        """Never a cast of a cast."""
        given = self.code.parents[node]
        if isinstance(given, cst.Arg) and callee(self.code.parents[given]) == "cast":
            return
        if isinstance(node, cst.Call) and callee(node) == "cast" and len(node.args) == 2:
            rewrite.replace(node.args[1].value, dtype)
        elif self.code.text_of(node).partition("\n")[0].endswith("("):
            rewrite.wrap_lines(node, self.idiom.cast, dtype)
        else:
            rewrite.drop_parentheses(node)
            rewrite.wrap(node, f"{self.idiom.cast}(", f", {dtype})")

    def cast_line(self, name: str, value: str, dtype: str) -> str:
        return f"{name} = {self.idiom.cast}({value}, {dtype})"

    def untried(self, reads: Iterable[cst.Name]) -> list[cst.Name]:
        """Those that compute with a value in a branch which the target does not take."""
        return [
            read
            for read in reads
            if not self.probe.was_seen(read) and not self.is_only_measured(read)
            if self.code.around(cst.Raise, read) is None
        ]

    def is_crowded(self, statement: Node, added: int) -> bool:
        """Whether that many more characters would take one of its lines beyond the file's width."""
        lines = (self.code.lines[line - 1] for line in self.code.lines_at(statement))
        return max(len(line.rstrip()) for line in lines) + added > width_of(self.source.lines)

    def has_own_lines(self, statement: Node) -> bool:
        """Unlike the second half of `a; b` or of `if a: b`."""
        line = self.code.parents[statement]
        return isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1

    def is_added_cast(self, node: Node) -> bool:
        """Whether an earlier edit wrote it."""
        if not isinstance(node, cst.Call) or callee(node) != "cast" or not node.args:
            return False
        opening = f"{self.code.text_of(node.func)}({self.code.text_of(node.args[0].value)},"
        return opening not in "".join(self.source.lines)

    def is_of_the_framework(self, call: cst.Call) -> bool:
        return _is_framework(self.names.get(self.code.text_of(call.func).partition(".")[0]))

    def dtype_of_a_name_at(self, place: Node) -> str | None:
        """That of any 16-bit tensor which can be asked for it there."""
        for read in self.flow.reads:
            is_usable = self.probe.is_narrow(read) and self.tells_dtype(read)
            is_usable &= not self.flow.is_in_a_further_branch(read, place)
            is_usable &= not (self.is_only_measured(read) and self.dtype_sources.is_argument(read))
            if is_usable and self.dtype_sources.is_reliable_at(read, place):
                return f"{read.value}.dtype"
        return None

    def shown(self, node: Node) -> str:
        """For a summary."""
        text = " ".join(self.code.text_of(node).split())
        return f"`{text if len(text) <= 50 else text[:47] + '...'}`"

    def operands(self, node: Node | None) -> list[cst.BaseExpression]:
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

    def floats(self, node: Node) -> list[cst.BaseExpression]:
        return list(filter(self.probe.is_float, self.operands(node)))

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
        is_tensor = is_plain(node) and not self.probe.latest(node).is_variable
        return is_tensor and self.dtype_sources.is_reliable(node)


def entries(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    if isinstance(node, (cst.List, cst.Tuple)):
        return [entry for element in node.elements for entry in entries(element.value)]
    return [node]


def _is_framework(value: Any) -> bool:
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _FRAMEWORKS


def _idioms(names: Mapping[str, Any]) -> Iterator[Idiom]:
    """Only `keras.ops` works on every backend, so it comes first."""
    modules = {name: value for name, value in names.items() if _is_framework(value)}
    for name, module in sorted(modules.items(), key=lambda item: "ops" not in item[1].__name__):
        if hasattr(module, "cast"):
            yield Idiom(
                f"{name}.cast", f"{name}.float32" if hasattr(module, "float32") else '"float32"'
            )
        elif module.__name__.endswith("keras") or module.__name__.endswith("keras.api"):
            part = "ops" if keras_adapter().generation == 3 else "backend"
            yield Idiom(f"{name}.{part}.cast", '"float32"')
