"""Write the casts into a float32 span and out of it, where they read best."""

from __future__ import annotations

from collections import defaultdict
from typing import Collection, Sequence

import libcst as cst

from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits.site import Site
from conformance.fixing.syntax import Node, Rewrite, callee, is_plain, name_for

_MOST_CASTS = 2  # in one statement


class Boundary:
    """`chosen` are the span's statements, and `kept` those whose results stay float32."""

    def __init__(self, site: Site, chosen: Sequence[Node], kept: set[Node]) -> None:
        self._site, self._code, self._probe, self._flow = site, site.code, site.probe, site.flow
        self._chosen, self._kept = chosen, kept
        self.rewrite = Rewrite(site.code)
        self.inputs: list[cst.BaseExpression] = []  # to be cast to float32
        self.replaced: list[cst.BaseExpression] = []  # 16-bit dtypes that became float32
        self.outputs: list[cst.BaseExpression] = []  # to be cast back
        self.after: list[cst.AugAssign] = []  # whose targets are cast back on the next line
        self._saved: str | None = None
        self._rebound: set[str] = set()  # names that a line of their own makes float32
        self._awkward = 0  # casts around several lines

    @property
    def effort(self) -> int:
        """The casts that were written. An awkward one, or a second cast back, counts twice."""
        texts = [splice.text for splice in self.rewrite.splices()]
        casts = sum(text.count(f"{self._site.idiom.cast}(") for text in texts)
        return casts + max(len(self.outputs) - 1, 0) + self._awkward

    def written(self, is_needed: bool) -> Rewrite | None:
        """None without a way back to 16 bits, or with nothing to cast unless it `is_needed`."""
        # A result that the code itself casts to 16 bits needs no second cast.
        for cast in [node for node in self.outputs if callee(node) == "cast"]:
            own = [given for given in self.replaced if given in self._site.operands(cast)]
            for given in own[:1]:
                self.replaced.remove(given)
                self.outputs.remove(cast)
        if not (self.inputs or self.replaced or is_needed):
            return None
        site, rewrite = self._site, self.rewrite
        for given in self.replaced:
            rewrite.replace(given, site.idiom.float32)
        self._cast_inputs()
        for node in (*self.outputs, *(statement.target for statement in self.after)):
            dtype, statement = self._narrow_dtype_at(node), self._code.statement_of(node)
            if dtype is None:
                return None
            name = self._code.text_of(node)
            if isinstance(statement, cst.AugAssign) and node is statement.target:
                add = rewrite.line_after if statement in self.after else rewrite.line_before
                add(statement, site.cast_line(name, name, dtype))
            elif site.is_only_measured(node):  # for its dtype
                rewrite.replace(self._code.parents[node], dtype)
            elif not self._cast_on_the_next_line(node, statement, dtype):
                self._awkward += len(self._code.lines_at(node)) > 1
                site.cast(rewrite, node, dtype)
        return rewrite

    def _is_crowded(self, statement: Node, casts: int) -> bool:
        """Whether that many casts would make it hard to read."""
        idiom = self._site.idiom
        added = casts * len(f"{idiom.cast}(, {idiom.float32})")
        return casts > _MOST_CASTS or self._site.is_crowded(statement, added)

    def _casts_in(self, statement: Node) -> int:
        return sum(self._code.statement_of(n) is statement for n in self.inputs + self.outputs)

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
        for node in sorted(self.inputs, key=code.span):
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
            read in reads or code.parents[read] in self.replaced or self._is_for_its_shape(read)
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
        changed = self._rebound | {self._code.text_of(one.target) for one in self.after}

        def is_intact(name: str, sources: Collection[Node]) -> bool:
            is_same = flow.definitions_at(name, place) == frozenset(sources)
            is_narrow = name not in changed and self._kept.isdisjoint(sources)
            return is_same and is_narrow and flow.is_bound_at(name, place)

        # Another caller may give a layer integers, such as pixels, and still expect floats back.
        if site.compute_dtype is not None:
            return site.compute_dtype
        main = site.dtype_sources.main_input
        if main is not None and probe.is_narrow(main) and is_intact(main.name.value, [main]):
            return f"{main.name.value}.dtype"
        names = [n for n in self.inputs if isinstance(n, cst.Name) and site.tells_dtype(n)]
        for name in names:
            if is_intact(name.value, flow.sources.get(name, ())):
                return f"{name.value}.dtype"
        for given in filter(site.dtype_sources.names_a_reliable_dtype, self.replaced):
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
