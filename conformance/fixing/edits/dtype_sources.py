"""Which values an edit may take its dtype from.

A target gives labels and masks as floats of the compute dtype. Another caller gives a list,
integers or float64. A cast to their dtype would pass the proof and break that caller in float32.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

import libcst as cst

from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.probe import DTYPE, TENSOR, TENSORS
from conformance.fixing.syntax import Node, callee, parameters

if TYPE_CHECKING:
    from conformance.fixing.edits.site import Site

_SIDE_INPUT = re.compile(r"(\w*_)?(labels?|true|truth|gt|targets?|masks?|weights?)", re.IGNORECASE)


class DtypeSources:
    def __init__(self, site: Site) -> None:
        self._site, self._probe = site, site.probe
        self._known: dict[Node, bool] = {}

    @cached_property
    def main_input(self) -> cst.Param | None:
        """The function's first float argument that holds no labels, mask or weights."""
        probe = self._probe
        given = [p for p in parameters(self._site.function) if self._holds_floats(p)]
        given = [p for p in given if not self._is_side_input(p.name.value, p)]
        given = [p for p in given if not probe.value(p).is_variable]
        narrow = [] if self._site.compute_dtype else filter(probe.is_narrow, given)
        return next(iter([*narrow, *given]), None)

    def is_reliable(self, node: Node) -> bool:
        """Whether its dtype follows the main input's or the policy's, whoever the caller is."""
        if node not in self._known:
            count = len(self._known)
            self._known[node] = True  # a loop leads back here, and its other sources decide
            if not self._decide(node):
                for later in [one for one in list(self._known)[count:] if self._known[one]]:
                    del self._known[later]  # it may rest on that assumption
                self._known[node] = False
        return self._known[node]

    def is_reliable_at(self, read: cst.Name, place: Node) -> bool:
        """For the same name at another place, where it may not have been cast yet."""
        flow = self._site.flow
        sources = flow.definitions_at(read.value, place)
        is_bound = flow.is_bound_at(read.value, place)
        return is_bound and all(self._is_assigned_reliably(read, one) for one in sources)

    def _decide(self, node: Node) -> bool:
        site = self._site
        if isinstance(node, cst.Name):
            sources = site.flow.sources.get(node)
            if sources:
                return all(self._is_assigned_reliably(node, source) for source in sources)
            return self._holds_floats(node) and not self._is_side_input(node.value, node)
        if isinstance(node, cst.Attribute):
            if site.code.text_of(node.value) == "self":
                return self._holds_floats(node)
            return not self._is_side_input(node.attr.value, node) and self.is_reliable(node.value)
        if isinstance(node, cst.Subscript):
            is_later = site.code.text_of(node.slice[0]) != "0" and not site.operands(node)
            return not (is_later and self.is_argument(node.value)) and self.is_reliable(node.value)
        if isinstance(node, (cst.ListComp, cst.GeneratorExp)):
            return self.is_reliable(node.elt)
        if isinstance(node, (cst.List, cst.Tuple)):
            return any(self.is_reliable(element.value) for element in node.elements)
        if isinstance(node, cst.IfExp):
            return self.is_reliable(node.body) and self.is_reliable(node.orelse)
        if site.calls_a_layer(node):
            return True
        operands = site.operands(node)
        dtypes = [given for given in operands if self._probe.value(given).kind == DTYPE]
        if dtypes:
            return self.names_a_reliable_dtype(dtypes[0])
        if callee(node) == "cast" and len(operands) == 2:  # in a branch that did not run
            return self.names_a_reliable_dtype(operands[1])
        # An op on a float tensor gives a float tensor, whatever its other operands were.
        return any(self._may_hold_floats(one) and self.is_reliable(one) for one in operands)

    def names_a_reliable_dtype(self, node: Node) -> bool:
        """For an expression whose value is a dtype."""
        site = self._site
        if isinstance(node, cst.Attribute) and node.attr.value == "dtype":
            is_layer = site.code.text_of(node.value) == "self"
            return is_layer or self.is_reliable(node.value)
        if isinstance(node, cst.Call) and callee(node) == "dtype" and node.args:
            return self.is_reliable(node.args[0].value)
        sources = site.flow.sources.get(node, ()) if isinstance(node, cst.Name) else ()
        is_earlier = (one for one in sources if site.code.span(one)[1] <= site.code.span(node)[0])
        return all(map(self.names_a_reliable_dtype, filter(None, map(value_of, is_earlier))))

    def _is_assigned_reliably(self, read: cst.Name, source: Node) -> bool:
        if isinstance(source, cst.Param):
            # Without a float input, one that was left out stands in for it: `embeds` for `ids`.
            stands_in = self.main_input is None and not self._holds_floats(source)
            is_optional = source.default is not None and not self._is_side_input(read.value, source)
            return source is self.main_input or (stands_in and is_optional)
        if isinstance(source, cst.AugAssign):
            return self.is_reliable(source)
        is_loop = isinstance(source, cst.For)
        target = source.target if isinstance(source, cst.For) else target_of(source)
        value = source.iter if isinstance(source, cst.For) else value_of(source)
        if value is None:
            return False
        if not isinstance(target, (cst.Tuple, cst.List)):
            return self.is_reliable(value)
        names = [self._site.code.text_of(element.value) for element in target.elements]
        if isinstance(value, cst.Tuple) and not is_loop and len(value.elements) == len(names):
            pairs = zip(names, value.elements)
            return any(name == read.value and self.is_reliable(e.value) for name, e in pairs)
        is_later_input = self.is_argument(value) and names[0] != read.value
        is_side_input = is_later_input or self._is_side_input(read.value, read)
        return not is_side_input and self.is_reliable(value)

    def is_argument(self, node: Node) -> bool:
        sources = self._site.flow.sources.get(node, ()) if isinstance(node, cst.Name) else ()
        return any(isinstance(source, cst.Param) for source in sources)

    def _is_side_input(self, name: str, node: Node) -> bool:
        return self._probe.held_labels(node) or bool(_SIDE_INPUT.fullmatch(name))

    def _holds_floats(self, node: Node) -> bool:
        value = self._probe.value(node)
        return value.kind in (TENSOR, TENSORS) and value.dtype is not None

    def _may_hold_floats(self, node: Node) -> bool:
        if self._site.is_only_measured(node):
            return False
        is_a_measure = isinstance(node, cst.Attribute) and self._site.is_only_measured(node.value)
        is_comprehension = isinstance(node, (cst.ListComp, cst.GeneratorExp))
        is_unknown = is_comprehension or not self._probe.was_seen(node)
        return self._holds_floats(node) or (is_unknown and not is_a_measure)
