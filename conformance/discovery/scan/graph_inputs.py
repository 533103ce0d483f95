"""Inputs that describe a graph: its adjacency matrix, its edges, and the group of each node."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Iterator

from conformance.discovery.scan import docstrings
from conformance.discovery.scan.description import Parameter
from conformance.discovery.scan.guesses import WIDTH, Guess, Shape, Tensor

_MATRIX = r"as?|a_(sparse|dense|hat|norm)|(.*_)?adj(acency|s)?(_.*)?|(.*_)?laplacian|fltr|support"
_EDGES = r"edge_(index|indices|list)|edges"
_EDGE_VALUES = r"e|edge_\w+"
_GROUPS = r"i|batch|(segment|graph|batch)_(ids?|index|indices|idx)|.*graph_(index|indicator)"
_NORMALIZED = re.compile(r"(?i)(?<!un)normali[sz]ed|laplacian")
# With these names, a parameter is taken for a part of a graph only after other guesses.
_AMBIGUOUS = r"\w|support|batch|segment_ids?"


def is_matrix(part: Parameter) -> bool:
    return part.is_named(_MATRIX) or bool(re.search(r"(?i)adjacency|laplacian", part.doc[:80]))


def describes_a_graph(part: Parameter) -> bool:
    if part.is_named(_AMBIGUOUS) and not part.is_named("a"):
        part = replace(part, name="")
    return is_matrix(part) or part.is_named(_EDGES)


def graph_values(part: Parameter, features: Shape, documented: list[Shape]) -> Iterator[Tensor]:
    """For a graph whose nodes have these features, in a ring."""
    if len(features) < 2:
        return
    *batch, nodes, _ = features
    edges, opening = 2 * nodes, part.doc[:80]
    if is_matrix(part):
        squares = [shape for shape in documented if len(shape) > 1 and shape[-1] == shape[-2]]
        shapes = [*squares[:1], (*batch, nodes, nodes), (nodes, nodes)]
        # A node has two neighbours. Powers of a matrix that should be normalized would blow up.
        details = "weight=0.5" * bool(_NORMALIZED.search(f"{part.name} {part.doc}"))
        yield from (Tensor("ring", shape, details) for shape in shapes if shape[-1] > 2)
    if part.is_named(_EDGES) or re.search(r"(?i)edge (ind|list)", opening):
        shapes = [(2, edges), (edges, 2)]
        is_tall = any(words[-1] == "2" for words in docstrings.shapes(part.doc))
        yield from (Tensor("ring_edges", shape) for shape in shapes[:: -1 if is_tall else 1])
    elif part.is_named(_EDGE_VALUES) and not documented:
        per_edge = [(*batch, nodes, nodes, WIDTH)] if batch else [(edges, WIDTH), (edges,)]
        is_weight = "weight" in part.name
        for shape in per_edge[:: -1 if is_weight else 1]:
            yield Tensor("floats", shape, "low=0.5, high=1.5" * is_weight)
    is_group = part.is_named(_GROUPS) or re.search(r"(?i)(graph|batch) (ids|ind)", opening)
    if is_group and not batch:
        yield Tensor("two_segments", (nodes,))


def without_edges_between_groups(guess: Guess) -> Guess:
    """Nodes in two groups are two graphs, so each group gets a ring of its own."""
    if not any(tensor.function == "two_segments" for _, tensor in guess.tensors):
        return guess
    return guess.map_tensors(
        lambda _, t: t.with_detail("count=2") if t.function.startswith("ring") else t
    )
