"""Which assignments in a function can give a name the value that is read at some place."""

from __future__ import annotations

from collections import defaultdict
from typing import Collection

import libcst as cst

from conformance.fixing.syntax import Code, Node, parameters

_LOOPS = (cst.For, cst.While)


class Dataflow:
    """A definition is a statement, or a parameter."""

    def __init__(self, code: Code, function: cst.FunctionDef) -> None:
        self.code, self.function = code, function
        self._definitions: dict[str, list[Node]] = defaultdict(list)
        for parameter in parameters(function):
            self._definitions[parameter.name.value].append(parameter)
        for node in code.walk(function.body):
            if isinstance(node, (cst.AssignTarget, cst.AugAssign, cst.AnnAssign, cst.For)):
                for name in _names_in(node.target):
                    if code.around(cst.FunctionDef, node) is function:
                        self._definitions[name].append(code.statement_of(node))
        self.reads = [
            node
            for node in code.values(function.body)
            if isinstance(node, cst.Name) and not self._is_shadowed(node)
        ]
        self.sources: dict[Node, frozenset[Node]] = {
            read: self.definitions_at(read.value, read) for read in self.reads
        }
        self.returns = [
            statement
            for statement in code.all(cst.Return, function)
            if code.around(cst.FunctionDef, statement) is function
            if statement.value is not None and code.text_of(statement.value) != "None"
        ]

    def _is_shadowed(self, read: cst.Name) -> bool:
        for outer in self.code.ancestors(read):
            if outer is self.function:
                return False
            if isinstance(outer, (cst.FunctionDef, cst.Lambda)):
                bound = [parameter.name for parameter in self.code.all(cst.Param, outer.params)]
                targets = [each.target for each in self.code.all(cst.AssignTarget, outer)]
            elif isinstance(outer, cst.BaseComp):
                bound, targets = [], [each.target for each in self.code.all(cst.CompFor, outer)]
            else:
                continue
            if any(read.value in _names_in(target) for target in (*bound, *targets)):
                return True
        return False

    def definitions_at(self, name: str, place: Node) -> frozenset[Node]:
        code, statement = self.code, self.code.statement_of(place)
        start, found = code.span(statement)[0], set()
        earlier = [one for one in self._definitions[name] if code.span(one)[0] < start]
        certain: Node = self.function
        for definition in reversed(earlier):
            found.add(definition)
            if self.always_precedes(definition, statement):
                certain = definition
                break
        for loop in code.ancestors(statement):
            if isinstance(loop, _LOOPS) and not code.is_within(certain, loop):
                found.update(one for one in self._definitions[name] if code.is_within(one, loop))
        return frozenset(found)

    def always_precedes(self, earlier: Node, later: Node) -> bool:
        """Whether no path reaches `later` without passing a statement that is written above it."""
        if isinstance(earlier, cst.Param):
            return True
        if isinstance(earlier, cst.For):
            return self.code.is_within(later, earlier)
        block = self.code.around(cst.BaseSuite, earlier)  # type: ignore[type-abstract]
        while block is not None and isinstance(self.code.parents[block], cst.With):
            block = self.code.around(cst.BaseSuite, block)  # type: ignore[type-abstract]
        return block is not None and self.code.is_within(later, block)

    def is_in_a_further_branch(self, node: Node, place: Node) -> bool:
        """Whether it takes a condition to get to the node that it does not take for the place."""
        code = self.code
        for outer in code.ancestors(node):
            if isinstance(outer, (cst.If, cst.IfExp)) and not code.is_within(node, outer.test):
                arm = outer.body if code.is_within(node, outer.body) else outer.orelse
                if arm is not None and arm is not place and not code.is_within(place, arm):
                    return True
        start, end = code.span(place)[0], code.span(code.statement_of(node))[0]
        return any(start < code.span(early)[0] < end for early in self.returns)

    def is_bound_at(self, name: str, place: Node) -> bool:
        start = self.code.span(self.code.statement_of(place))[0]
        return any(
            self.code.span(one)[0] < start and self.always_precedes(one, place)
            for one in self.definitions_at(name, place)
        )

    def reads_in(self, node: Node) -> list[cst.Name]:
        start, end = self.code.span(node)
        return [read for read in self.reads if start <= self.code.span(read)[0] < end]

    def readers_of(self, definition: Node) -> list[cst.Name]:
        return [read for read in self.reads if definition in self.sources[read]]

    def depends_on_a_branch(self, changed: Collection[Node]) -> bool:
        """Whether a path gets round these statements, and so would not get their new dtype."""
        code = self.code
        for statement in changed:
            branch = code.around(cst.If, statement)
            if isinstance(statement, cst.Return):
                rivals: set[Node] = {*self.returns}
            elif branch is not None and code.is_within(branch, self.function):
                rivals = {one for read in self.readers_of(statement) for one in self.sources[read]}
            else:
                continue
            if not rivals.issubset(changed):
                return True
        return False

    def unused_name(self, wanted: str) -> str:
        parents = self.code.parents
        taken = {
            name.value
            for name in self.code.all(cst.Name, self.function)
            if all(name is not getattr(parents[name], role, None) for role in ("attr", "keyword"))
        }
        while wanted in taken:
            wanted += "_"
        return wanted


def _names_in(target: Node) -> list[str]:
    if isinstance(target, (cst.Tuple, cst.List)):
        return [name for element in target.elements for name in _names_in(element.value)]
    return [target.value] if isinstance(target, cst.Name) else []


def target_of(statement: Node) -> Node | None:
    """What an assignment assigns to. Of `a = b = 1`, that is `a`."""
    if isinstance(statement, cst.Assign):
        return statement.targets[0].target
    return statement.target if isinstance(statement, (cst.AugAssign, cst.AnnAssign)) else None


def value_of(statement: Node) -> cst.BaseExpression | None:
    kinds = (cst.Assign, cst.AugAssign, cst.AnnAssign, cst.Return, cst.Expr)
    return statement.value if isinstance(statement, kinds) else None
