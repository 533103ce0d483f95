"""Run the benchmarks, and print their table. Exits 1 if a bar is missed."""

from __future__ import annotations

import argparse
import math
import os
import sys
import tempfile
from pathlib import Path
from typing import Callable

from benchmarks import (
    fixing,
    large_site,
    libraries,
    many_targets,
    scanning,
    start_up,
    stock_layer,
    training,
    watching,
)
from benchmarks.measuring import Row


def main() -> int:
    benchmarks: dict[str, Callable[[Path], list[Row]]] = {
        "libraries": libraries.measure,
        "small-layers": libraries.measure_small,
        "pretrained": libraries.measure_pretrained,
        "scan": scanning.measure,
        "stock-layer": lambda _: stock_layer.measure(dict(options.keras3)),
        "fix": fixing.measure,
        "training": lambda _: training.measure(dict(options.keras3)),
        "watch": lambda _: watching.measure(dict(options.keras3)),
        "start-up": start_up.measure,
        "many-targets": many_targets.measure,
        "compiled-targets": many_targets.measure_compiled,
        "large-site": large_site.measure,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(benchmarks)}")
    parser.add_argument(
        "--keras3",
        nargs=2,
        action="append",
        default=[],
        metavar=("BACKEND", "PYTHON"),
        help="an environment for stock-layer, training and watch; repeatable",
    )
    options = parser.parse_args()
    names = options.names or list(benchmarks)
    if not benchmarks.keys() >= set(names):
        parser.error(f"the benchmarks are {', '.join(benchmarks)}")
    if {"stock-layer", "watch"} & set(names) and not options.keras3:
        parser.error("stock-layer and watch need --keras3 BACKEND PYTHON")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| Work | Measured | Against | Ratio | Bar | |\n|---|---|---|---|---|---|")
    missed = False
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            for row in benchmarks[name](Path(scratch)):
                print(_line(row), flush=True)
                missed |= not row.is_met
    return int(missed)


def _line(row: Row) -> str:
    rounded = (float(f"{value:.3g}") for value in (row.ours, row.baseline))
    ours, baseline = (f"{value:,g} {row.unit}".strip() for value in rounded)
    if math.isinf(row.bar):  # another tool, for comparison
        return f"| {row.work} | {ours} | {baseline} | {row.ratio:.2f} | | |"
    cells = (row.work, ours, baseline, f"{row.ratio:.2f}", f"{row.bar:g}")
    return f"| {' | '.join(cells)} | {'met' if row.is_met else '**missed**'} |"


if __name__ == "__main__":
    sys.exit(main())
