"""Walk nested lists, tuples and dicts, naming each leaf as Python code would index it."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping


def leaves(tree: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(tree, Mapping):
        for key, item in tree.items():
            yield from leaves(item, f"{name}[{key!r}]")
    elif isinstance(tree, (list, tuple)):
        for index, item in enumerate(tree):
            yield from leaves(item, f"{name}[{index}]")
    else:
        yield name, tree


def map_leaves(change: Callable[[str, Any], Any], tree: Any, name: str = "") -> Any:
    if isinstance(tree, Mapping):
        return {key: map_leaves(change, item, f"{name}[{key!r}]") for key, item in tree.items()}
    if isinstance(tree, (list, tuple)):
        items = [map_leaves(change, item, f"{name}[{index}]") for index, item in enumerate(tree)]
        if hasattr(tree, "_fields"):
            return type(tree)(*items)
        return items if isinstance(tree, list) else tuple(items)
    return change(name, tree)
