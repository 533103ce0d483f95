"""The matrix and its findings as HTML, for a notebook."""

from __future__ import annotations

import html
import math
from typing import Iterable

from conformance.core.policies import FLOAT32
from conformance.reporting.curves import draw_curves
from conformance.reporting.explanation import describe_run, explain_finding, policies_of, table_rows
from conformance.results.cells import ERROR, FAIL, PASS, SKIP, WARN, Cell
from conformance.results.findings import group_findings
from conformance.results.run import Results

_MOST_LAYERS = 6
_COLOURS = {PASS: "#2da44e", WARN: "#bf8700", FAIL: "#e5484d", ERROR: "#a371f7", SKIP: "#8c959f"}


def render(results: Results, answers: str) -> str:
    policies = policies_of(results)
    rows = [[_element("th", name) for name in ("Target", *policies)]]
    for targets in table_rows(results).values():
        for name, entries in targets.items():
            shown = map(entries.get, policies)
            cells = (_element("td", str(one or ""), one.status if one else None) for one in shown)
            rows.append([_element("td", name), *cells])
    table = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    findings = map(explain_finding, group_findings(results))
    text = "\n\n".join(["\n".join(describe_run(results)), *findings, answers])
    return f"<table>{table}</table><pre>{html.escape(text)}</pre>{plots(results.cells)}"


def plots(cells: Iterable[Cell]) -> str:
    drawn = []
    for cell in (cell for cell in cells if cell.policy != FLOAT32):
        measured = cell.measurements
        losses = {cell.policy: measured.get("curve"), FLOAT32: measured.get("reference_curve")}
        curves = {name: curve for name, curve in losses.items() if curve}
        drawn.append(draw_curves(f"Training loss of {cell.target}", curves))
        for key, what in (("headroom", "activations"), ("gradient_headroom", "scaled gradients")):
            rooms, steps = measured.get(key, {}), measured.get("steps_measured")
            tightest = sorted(rooms, key=lambda name: _least(rooms[name]))[:_MOST_LAYERS]
            title = f"Headroom of the {what}, in doublings"
            drawn.append(draw_curves(title, {n: rooms[n] for n in tightest}, steps))
    return "".join(drawn)


def _least(values: Iterable[float | None]) -> float:
    return min((value for value in values if value is not None), default=math.inf)


def _element(tag: str, text: str, status: str | None = None) -> str:
    colour = f";color:{_COLOURS[status]}" if status else ""
    return f'<{tag} style="text-align:left{colour}">{html.escape(text)}</{tag}>'
