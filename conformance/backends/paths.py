"""Name the parts of an object by attribute path, which every build of it shares."""

from __future__ import annotations

from collections import deque
from typing import Any, Callable, Container, Iterable, Iterator, Mapping, Sequence

Children = Callable[[Any], Iterable["tuple[str, Any]"]]


def items_of(container: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(container, Mapping):
        yield from ((str(key), value) for key, value in container.items())
    elif isinstance(container, (list, tuple)):
        yield from ((str(index), value) for index, value in enumerate(container))


def attributes_of(obj: Any, left_out: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """Public ones first, so that they give their names to what private ones hold too."""
    for name, value in sorted(vars(obj).items(), key=lambda item: item[0].startswith("_")):
        if not name.startswith(left_out):
            yield name, value


def walk(root: Any, children: Children, kinds: tuple[type, ...]) -> Iterator[tuple[str, Any]]:
    """Each object of these kinds below `root`, once, by its shortest path."""
    queue, seen = deque([("", root)]), {id(root): root}
    while queue:
        path, obj = queue.popleft()
        if isinstance(obj, kinds):
            yield path, obj
        for name, child in children(obj):
            if id(child) not in seen:
                seen[id(child)] = child
                queue.append((f"{path}.{name}" if path else name, child))


def named(
    variables: Iterable[Any], paths: Iterable[tuple[str, Any]], key: Callable[[Any], int]
) -> list[tuple[str, Any]]:
    """The variables without repeats, each by its path or else by its place."""
    known = {key(variable): (path, variable) for path, variable in paths}
    found: dict[int, tuple[str, Any]] = {}
    for variable in variables:
        found.setdefault(
            key(variable), known.get(key(variable), (f"variables.{len(found)}", variable))
        )
    return list(found.values())


def is_within(path: str, ancestor: str) -> bool:
    return not ancestor or path == ancestor or path.startswith(f"{ancestor}.")


def innermost_known(path: str, known: Container[str]) -> str:
    """A layer that is made during a call has no path of its own, so the one around it stands in."""
    while path and path not in known:
        path = path.rpartition(".")[0]
    return path


def outermost(paths: Sequence[str]) -> list[str]:
    """Without those that another one holds."""
    return [p for p in paths if not any(p != other and is_within(p, other) for other in paths)]
