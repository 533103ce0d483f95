"""Rewrite some statements to compute in float32, and to hand on 16 bits again."""

from __future__ import annotations

from typing import Collection

import libcst as cst

from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits.boundary import Boundary
from conformance.fixing.edits.operands import dtype_arguments
from conformance.fixing.edits.site import Site, entries
from conformance.fixing.probe import TENSOR, TENSORS
from conformance.fixing.syntax import Node, Rewrite, callee, is_plain

# Keras takes a loss in float32, and a total that is cast back may overflow again.
TAKE_FLOAT32 = ("add_loss", "add_metric")


def in_words(what: str, stays_wide: bool) -> str:
    ending = "keep the result in float32" if stays_wide else "cast the result back"
    return f"Compute {what} in float32, and {ending}."


class Widening:
    """`with_products` takes matrix products along. With `stays_wide`, results are not cast back.

    With `leaves_early`, a later statement casts back the parts of it that are float32, and so
    does not widen the rest.
    """

    def __init__(
        self,
        site: Site,
        statements: Collection[Node],
        with_products: bool = False,
        stays_wide: bool = False,
        leaves_early: bool = False,
        wide: Collection[Node] = (),  # what another part of the edit makes float32
    ) -> None:
        self._wide = wide
        self._site, self._code, self._probe, self._flow = site, site.code, site.probe, site.flow
        self._chosen = sorted(statements, key=site.code.span)
        self._with_products, self._stays_wide = with_products, stays_wide
        self._leaves_early = leaves_early
        self._kept = set(filter(self._hands_on_float32, self._chosen))
        wide_from = self._chosen if stays_wide else self._kept
        reads = [read for one in wide_from for read in self._flow.readers_of(one)]
        self.untried = site.untried(reads)  # these get float32, and are left as they are
        self._edge = Boundary(site, self._chosen, self._kept)
        self._unwrapped = False

    @property
    def effort(self) -> float:
        """What the finished edit asks of its reader, and of the accelerator."""
        return self._edge.effort + len(self._chosen) / 2

    def of_statements(self) -> Rewrite | None:
        """None if there is nothing to do, or no sound way to do it."""
        if self._stays_wide and not self._wide and self._flow.depends_on_a_branch(self._chosen):
            return None
        for statement in self._chosen:
            self._statement(statement)
        for read in self._flow.reads:
            if not self._is_chosen(read) and self._flow.sources[read] & self._kept:
                self._read_outside(read)
        return self._edge.written(bool(self._wide) or self._unwrapped)

    def of_expression(self, node: cst.BaseExpression) -> Rewrite | None:
        self._kept.clear()
        self._result(node)
        return self._edge.written(bool(self._wide) or self._unwrapped)

    def _is_chosen(self, node: Node) -> bool:
        return self._code.statement_of(node) in self._chosen

    def _hands_on_float32(self, statement: Node) -> bool:
        """Whether the names that it assigns stay float32, until a line outside reads them."""
        target, value = target_of(statement), value_of(statement)
        if value is None or isinstance(target, (type(None), cst.Attribute, cst.Subscript)):
            return False
        if not isinstance(statement, cst.AugAssign) and self._is_opaque(value):
            return False
        readers = self._flow.readers_of(statement)
        is_used_here = any(
            self._is_chosen(r) and not self._site.is_only_measured(r) for r in readers
        )
        return is_used_here or (isinstance(target, cst.Tuple) and not isinstance(value, cst.Tuple))

    def _is_opaque(self, node: Node) -> bool:
        """Whether it keeps computing in 16 bits."""
        is_kept_product = self._site.is_product(node) and not self._with_products
        return is_kept_product or self._site.calls_a_layer(node)

    def _statement(self, statement: Node) -> None:
        value = value_of(statement)
        assert value is not None
        if isinstance(statement, cst.AugAssign):
            self._widen(statement.target)
            self._widen(value)
            if statement not in self._kept and not self._stays_wide:
                self._edge.after += (
                    [statement] if self._probe.may_be_narrow(statement.target) else []
                )
            return
        for entry in entries(value):
            if statement in self._kept:
                self._widen(entry)
            elif self._leaves_early and statement is not self._site.statement:
                self._leave(entry)
            else:
                self._result(entry)

    def _result(self, node: cst.BaseExpression) -> None:
        """Compute it in float32, and leave it the dtype that it had."""
        probe = self._probe
        if self._is_opaque(node):
            return self._feed(node)
        if not self._site.operands(node) and not self._is_wide_name(node):
            return None
        if isinstance(node, cst.Call) and probe.value(node).dtype is None and self._is_sink(node):
            add = self._widen if callee(node) in TAKE_FLOAT32 else self._result
            for operand in self._site.operands(node):
                add(operand)
            return None
        self._widen(node)
        if probe.is_float(node) and probe.may_be_narrow(node) and not self._stays_wide:
            self._edge.outputs.append(node)
        return None

    def _leave(self, node: cst.BaseExpression) -> None:
        site = self._site
        leaves = [n for n in self._code.values(node) if is_plain(n) and self._holds_floats(n)]
        leaves = [leaf for leaf in leaves if not site.is_only_measured(leaf)]
        if all(map(self._is_wide_name, leaves)) and leaves:
            self._result(node)
        elif any(map(self._is_wide_name, leaves)):
            for operand in site.operands(node):
                self._leave(operand)

    def _is_sink(self, call: cst.Call) -> bool:
        """Such as `add_loss` or `append`, unlike an op that gives integers."""
        return self._probe.was_reached(call) and self._probe.value(call).kind != TENSOR

    def _feed(self, opaque: Node) -> None:
        """Give an op that stays in 16 bits its operands in 16 bits."""
        for operand in self._site.operands(opaque):
            reads = self._flow.reads_in(operand)
            is_fed_wide = any(self._flow.sources[read] & self._kept for read in reads)
            if self._is_opaque(operand):
                self._feed(operand)
            elif is_fed_wide or (len(self._chosen) == 1 and self._is_arithmetic(operand)):
                self._widen(operand)
                is_narrow = self._probe.is_float(operand) and self._probe.may_be_narrow(operand)
                self._edge.outputs += [operand] if is_narrow else []

    def _is_arithmetic(self, node: Node) -> bool:
        return any(self._site.operands(operand) for operand in self._site.operands(node))

    def _is_wide_name(self, node: Node) -> bool:
        sources = self._flow.sources.get(node, frozenset())
        return node in self._wide or (bool(sources) and all(map(self._gives_float32, sources)))

    def _gives_float32(self, source: Node) -> bool:
        if source in self._kept or source in map(self._code.statement_of, self.untried):
            return True
        value = value_of(source) if isinstance(source, cst.Assign) else None
        return bool(value and self._probe.is_wide(value) and not self._probe.may_be_narrow(value))

    def _widen(self, node: cst.BaseExpression) -> None:
        """Make every float in it float32."""
        site, probe = self._site, self._probe
        if isinstance(node, (cst.ListComp, cst.GeneratorExp)):
            return self._widen(node.elt)
        operands = site.operands(node)
        dtypes = [given for given in dtype_arguments(site, node) if probe.may_be_narrow(given)]
        dtypes = [given for given in dtypes if self._code.text_of(given) != site.idiom.float32]
        is_narrow = probe.is_float(node) and probe.may_be_narrow(node)
        if self._is_opaque(node):
            self._feed(node)
        elif isinstance(node, cst.Call) and dtypes and self._is_needless_cast(node):
            self._edge.rewrite.remove_cast(node)
            self._unwrapped = True
            return self._widen(operands[0])
        elif operands:
            for given in dtypes:
                if not (isinstance(given, cst.Attribute) and self._is_wide_name(given.value)):
                    self._edge.replaced.append(given)
            is_cast = callee(node) == "cast" or (len(operands) == 1 and probe.is_wide(node))
            for operand in operands:
                is_whole = not site.operands(operand) or not self._needs_widening(operand)
                if operand not in dtypes and not (is_cast and is_whole):
                    self._widen(operand)
            if dtypes or any(map(self._holds_floats, operands)):
                return None
        if is_narrow and not self._is_wide_name(node):
            self._edge.inputs.append(node)
        return None

    def _needs_widening(self, node: Node) -> bool:
        """An index or a comparison does not, unless a part of it has become float32."""
        return self._probe.is_float(node) or any(map(self._is_wide_name, self._code.values(node)))

    def _is_needless_cast(self, call: cst.Call) -> bool:
        """Such as a cast back that now lies inside the span."""
        site = self._site
        if callee(call) != "cast" or not self._probe.is_float(operand := call.args[0].value):
            return False
        is_computed_here = bool(site.operands(operand)) and not self._is_opaque(operand)
        was_wide = site.is_added_cast(call) and self._probe.is_wide(operand)
        return is_computed_here or was_wide or self._is_wide_name(operand)

    def _holds_floats(self, node: Node) -> bool:
        value = self._probe.value(node)
        is_list = value.kind == TENSORS and self._is_wide_name(node)
        is_comprehension = isinstance(node, (cst.ListComp, cst.GeneratorExp))
        return is_list or is_comprehension or (value.kind == TENSOR and value.dtype is not None)

    def _read_outside(self, read: cst.Name) -> None:
        parent = self._code.parents[read]
        asks_dtype = isinstance(parent, cst.Attribute) and parent.attr.value == "dtype"
        if not self._probe.was_seen(read):
            return
        is_compared = isinstance(parent, cst.Comparison) and "None" in self._code.text_of(parent)
        is_tensor = self._probe.is_float(read) or not self._probe.was_reached(read)
        if is_tensor and not is_compared and (asks_dtype or not self._site.is_only_measured(read)):
            was_wide = self._probe.is_float(read) and not self._probe.may_be_narrow(read)
            self._edge.outputs += [] if was_wide else [read]
