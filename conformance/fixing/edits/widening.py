"""Rewrite some statements to compute in float32, and to hand on 16 bits again."""

from __future__ import annotations

from collections import defaultdict
from typing import Collection, Sequence

import libcst as cst

from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits.operands import dtype_arguments
from conformance.fixing.edits.site import Site, entries
from conformance.fixing.probe import TENSOR, TENSORS
from conformance.fixing.syntax import Node, Rewrite, callee, is_plain, name_for
from conformance.fixing.wrapping import width_of

_MOST_CASTS = 2  # in one statement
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
        self.rewrite = Rewrite(site.code)
        self._kept = set(filter(self._hands_on_float32, self._chosen))
        wide_from = self._chosen if stays_wide else self._kept
        reads = [read for one in wide_from for read in self._flow.readers_of(one)]
        self.untried = site.untried(reads)  # these get float32, and are left as they are
        self._inputs: list[cst.BaseExpression] = []  # to be cast to float32
        self._replaced: list[cst.BaseExpression] = []  # 16-bit dtypes that became float32
        self._outputs: list[cst.BaseExpression] = []  # to be cast back
        self._after: list[cst.AugAssign] = []  # whose targets are cast back on the next line
        self._saved: str | None = None
        self._rebound: set[str] = set()  # names that a line of their own makes float32
        self._unwrapped = False
        self._awkward = 0  # casts around several lines

    @property
    def effort(self) -> float:
        """What the finished edit asks of its reader, and of the accelerator."""
        texts = [splice.text for splice in self.rewrite.splices()]
        casts = sum(text.count(f"{self._site.idiom.cast}(") for text in texts)
        further_casts_back = max(len(self._outputs) - 1, 0)
        return casts + further_casts_back + self._awkward + len(self._chosen) / 2

    def of_statements(self) -> Rewrite | None:
        """None if there is nothing to do, or no sound way to do it."""
        if self._stays_wide and not self._wide and self._flow.depends_on_a_branch(self._chosen):
            return None
        for statement in self._chosen:
            self._statement(statement)
        for read in self._flow.reads:
            if not self._is_chosen(read) and self._flow.sources[read] & self._kept:
                self._read_outside(read)
        return self._finish()

    def of_expression(self, node: cst.BaseExpression) -> Rewrite | None:
        self._kept = set()
        self._result(node)
        return self._finish()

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
                self._after += [statement] if self._probe.may_be_narrow(statement.target) else []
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
            self._outputs.append(node)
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
                self._outputs += [operand] if is_narrow else []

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
            self.rewrite.remove_cast(node)
            self._unwrapped = True
            return self._widen(operands[0])
        elif operands:
            for given in dtypes:
                if not (isinstance(given, cst.Attribute) and self._is_wide_name(given.value)):
                    self._replaced.append(given)
            is_cast = callee(node) == "cast" or (len(operands) == 1 and probe.is_wide(node))
            for operand in operands:
                is_whole = not site.operands(operand) or not self._needs_widening(operand)
                if operand not in dtypes and not (is_cast and is_whole):
                    self._widen(operand)
            if dtypes or any(map(self._holds_floats, operands)):
                return None
        if is_narrow and not self._is_wide_name(node):
            self._inputs.append(node)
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
            self._outputs += [] if was_wide else [read]

    def _finish(self) -> Rewrite | None:
        # A result that the code itself casts to 16 bits needs no second cast.
        for cast in [node for node in self._outputs if callee(node) == "cast"]:
            own = [given for given in self._replaced if given in self._site.operands(cast)]
            for given in own[:1]:
                self._replaced.remove(given)
                self._outputs.remove(cast)
        if not (self._inputs or self._replaced or self._wide or self._unwrapped):
            return None
        site, rewrite = self._site, self.rewrite
        for given in self._replaced:
            rewrite.replace(given, site.idiom.float32)
        self._cast_inputs()
        for node in (*self._outputs, *(statement.target for statement in self._after)):
            dtype, statement = self._narrow_dtype_at(node), self._code.statement_of(node)
            if dtype is None:
                return None
            name = self._code.text_of(node)
            if isinstance(statement, cst.AugAssign) and node is statement.target:
                add = rewrite.line_after if statement in self._after else rewrite.line_before
                add(statement, site.cast_line(name, name, dtype))
            elif site.is_only_measured(node):  # for its dtype
                rewrite.replace(self._code.parents[node], dtype)
            elif not self._cast_on_the_next_line(node, statement, dtype):
                self._awkward += len(self._code.lines_at(node)) > 1
                site.cast(rewrite, node, dtype)
        return rewrite

    def _is_crowded(self, statement: Node, casts: int) -> bool:
        """Whether that many casts would make it hard to read."""
        site, code = self._site, self._code
        longest = max(len(code.lines[line - 1].rstrip()) for line in code.lines_at(statement))
        longest += casts * len(f"{site.idiom.cast}(, {site.idiom.float32})")
        return casts > _MOST_CASTS or longest > width_of(site.source.lines)

    def _casts_in(self, statement: Node) -> int:
        return sum(self._code.statement_of(n) is statement for n in self._inputs + self._outputs)

    def _cast_on_the_next_line(self, node: Node, statement: Node, dtype: str) -> bool:
        """A long statement keeps its shape. The result says whether this is one."""
        site, code, target = self._site, self._code, target_of(statement)
        is_long = self._is_crowded(statement, self._casts_in(statement))
        if node is not value_of(statement) or callee(node) == "cast":
            return False
        if not (is_long or len(code.lines_at(statement)) > 1) or not site.has_own_lines(statement):
            return False
        if isinstance(statement, cst.Return):
            name = self._flow.unused_name("result")
            self.rewrite.name_result(statement, name)
            self.rewrite.line_after(statement, f"return {site.idiom.cast}({name}, {dtype})")
        elif isinstance(target, cst.Name) and dtype != f"{target.value}.dtype":
            self.rewrite.line_after(statement, site.cast_line(target.value, target.value, dtype))
        else:
            return False
        return True

    def _cast_inputs(self) -> None:
        """A name that is read more than once, or that a loop adds to, is cast on its own line."""
        site, code, flow, float32 = self._site, self._code, self._flow, self._site.idiom.float32
        groups: dict[object, list[cst.BaseExpression]] = defaultdict(list)
        for node in sorted(self._inputs, key=code.span):
            sources = flow.sources.get(node)
            is_named = sources is not None or (is_plain(node) and "self." in code.text_of(node))
            groups[(code.text_of(node), sources) if is_named else node].append(node)
        for key, (first, *others) in groups.items():
            name, statement = code.text_of(first), code.statement_of(first)
            loop, group = self._loop_that_updates(first), [first, *others]
            is_updated = isinstance(statement, cst.AugAssign) and first is statement.target
            has_a_line = bool(others) or self._is_crowded(statement, self._casts_in(statement))
            has_a_line &= key is not first and site.has_own_lines(statement)
            has_a_line &= all(flow.always_precedes(statement, node) for node in others)
            if loop is not None or is_updated:
                self._rebound.add(name)
                self.rewrite.line_before(loop or statement, site.cast_line(name, name, float32))
            elif has_a_line and not code.around(cst.IfExp, first):
                place = self._before_its_loops(first, statement)
                wide = name if self._has_no_other_use(group, place) else self._new_name(first)
                self._rebound.add(wide)
                self.rewrite.line_before(place, site.cast_line(wide, name, float32))
                for node in group:
                    self.rewrite.replace(node, wide)
            else:
                for node in group:
                    site.cast(self.rewrite, self._slice_of(node), float32)

    def _new_name(self, node: Node) -> str:
        return self._flow.unused_name(f"{name_for(node)}32")

    def _slice_of(self, node: cst.BaseExpression) -> cst.BaseExpression:
        """A loop must not cast a whole sequence for each of its steps."""
        parent = self._code.parents[node]
        return self._slice_of(parent) if isinstance(parent, cst.Subscript) else node

    def _before_its_loops(self, node: Node, statement: Node) -> Node:
        code = self._code
        sources = self._flow.sources.get(node) if isinstance(node, cst.Name) else None
        outer = code.around(cst.BaseCompoundStatement, statement)  # type: ignore[type-abstract]
        if not sources or not isinstance(outer, (cst.For, cst.While)):
            return statement
        is_changed = any(code.is_within(source, outer) for source in sources)
        return statement if is_changed else self._before_its_loops(node, outer)

    def _has_no_other_use(self, reads: Sequence[Node], place: Node) -> bool:
        """Whether the name can be float32 from that place on, and its lines stay as they are."""
        code, flow, first = self._code, self._flow, reads[0]
        if not isinstance(first, cst.Name) or not flow.sources[first]:
            return False
        loops = [n for n in code.ancestors(place) if isinstance(n, (cst.For, cst.While))]
        start = code.span(loops[-1] if loops else place)[0]
        return all(
            read in reads or code.parents[read] in self._replaced or self._is_for_its_shape(read)
            for read in flow.reads
            if read.value == first.value and flow.sources[read] & flow.sources[first]
            if code.span(read)[0] >= start
        )

    def _is_for_its_shape(self, read: Node) -> bool:
        asks_dtype = self._code.text_of(self._code.parents[read]).endswith(".dtype")
        return self._site.is_only_measured(read) and not asks_dtype

    def _loop_that_updates(self, node: Node) -> Node | None:
        sources = self._flow.sources.get(node, frozenset()) if isinstance(node, cst.Name) else ()
        loops = [n for n in self._code.ancestors(node) if isinstance(n, (cst.For, cst.While))]
        for loop in reversed(loops):
            inside = {one for one in sources if self._code.is_within(one, loop)}
            if inside and inside <= self._kept and len(inside) < len(sources):
                return loop
        return None

    def _narrow_dtype_at(self, place: Node) -> str | None:
        """An expression that gives the 16-bit dtype there, and float32 under float32."""
        site, flow, probe = self._site, self._flow, self._probe
        changed = self._rebound | {self._code.text_of(one.target) for one in self._after}

        def is_intact(name: str, sources: Collection[Node]) -> bool:
            is_same = flow.definitions_at(name, place) == frozenset(sources)
            is_narrow = name not in changed and self._kept.isdisjoint(sources)
            return is_same and is_narrow and flow.is_bound_at(name, place)

        main = site.dtype_sources.main_input
        if main is not None and probe.is_narrow(main) and is_intact(main.name.value, [main]):
            return f"{main.name.value}.dtype"
        if site.compute_dtype is not None:
            return site.compute_dtype
        names = [n for n in self._inputs if isinstance(n, cst.Name) and site.tells_dtype(n)]
        for name in names:
            if is_intact(name.value, flow.sources.get(name, ())):
                return f"{name.value}.dtype"
        for given in filter(site.dtype_sources.names_a_reliable_dtype, self._replaced):
            reads = [read for read in flow.reads_in(given) if flow.sources[read]]
            if all(is_intact(read.value, flow.sources[read]) for read in reads):
                return self._code.text_of(given)
        # The span may read only labels, as in a sum over them.
        others = [read for read in flow.reads if probe.is_narrow(read) and site.tells_dtype(read)]
        for name in () if names else others:
            if is_intact(name.value, flow.sources[name]):
                return f"{name.value}.dtype"
        return self._save_dtype(names)

    def _save_dtype(self, names: list[cst.Name]) -> str | None:
        first = self._chosen[0]
        loops = [n for n in self._code.ancestors(first) if isinstance(n, (cst.For, cst.While))]
        first = loops[-1] if loops else first
        for name in names if self._saved is None else ():
            if self._site.dtype_sources.is_reliable_at(name, first):
                self._saved = self._flow.unused_name("dtype")
                self.rewrite.line_before(
                    first, f"{self._saved} = {name.value}.dtype", is_first=True
                )
                break
        return self._saved
