"""Named curves as inline SVG, for a notebook, where no script or style sheet of ours runs."""

from __future__ import annotations

import html
import math
from typing import Any, Callable, Mapping, Sequence

from conformance.reporting.escaping import one_line

_COLOURS = ("#2f81f7", "#e5484d", "#2da44e", "#bf8700", "#a371f7", "#8c959f")
_DASHES = ("none", "6 4", "1 4", "10 3 1 3")  # so that curves differ in more than colour
_LEFT, _RIGHT, _TOP, _BOTTOM, _LINE = 70, 550, 28, 168, 16


def draw_curves(
    title: str,
    curves: Mapping[str, Sequence[Any]],
    steps: Sequence[int] | None = None,
) -> str:
    """A value that is no finite number leaves a gap. Empty if there is nothing to draw."""

    def is_drawn(value: Any) -> bool:
        return isinstance(value, (int, float)) and math.isfinite(value)

    values = [value for curve in curves.values() for value in curve if is_drawn(value)]
    if not values:
        return ""
    steps = steps or range(1, max(map(len, curves.values())) + 1)
    low, high = min(values), max(values)
    x = _scale(steps[0], steps[-1], _LEFT, _RIGHT)
    y = _scale(low, high, _BOTTOM - 4, _TOP)
    parts = [
        _text(0, 14, title),
        f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" stroke="#8c959f"/>',
        *(_text(_LEFT - 6, y(value) + 4, f"{value:.3g}", "end") for value in sorted({low, high})),
        _text(_LEFT, _BOTTOM + _LINE, f"step {steps[0]:,}"),
        _text(_RIGHT, _BOTTOM + _LINE, f"step {steps[-1]:,}", "end"),
    ]
    row = _BOTTOM + _LINE
    for number, (name, curve) in enumerate(curves.items()):
        row += _LINE
        path, pen = f"M{_LEFT} {row - 4}h30", "M"
        for step, value in zip(steps, curve):
            if is_drawn(value):  # "h0" makes a lone point visible
                path += f"{pen}{x(step):.1f} {y(value):.1f}h0"
            pen = "L" if is_drawn(value) else "M"
        colour, dashes = _COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)]
        style = f'stroke="{colour}" stroke-dasharray="{dashes}" stroke-width="2"'
        gaps = "" if all(map(is_drawn, curve)) else " (no finite value in the gaps)"
        parts += [f'<path d="{path}" {style}/>', _text(_LEFT + 38, row, name + gaps)]
    size = f'viewBox="0 0 560 {row + 8}" width="560" style="max-width:100%;display:block"'
    look = 'fill="none" stroke-linecap="round" font-size="12" font-family="sans-serif"'
    return f'<svg role="img" aria-label="{_escaped(title)}" {size} {look}>{"".join(parts)}</svg>'


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    span = high - low
    return lambda value: start + (end - start) * ((value - low) / span if span else 0.5)


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="currentColor">{_escaped(text)}</text>'


def _escaped(text: str) -> str:
    return html.escape(one_line(text, 90))
