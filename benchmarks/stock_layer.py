"""Every check on small stock layers of Keras 3, against Keras's own `run_layer_test`.

Run as a module, it times one side in this process, after a layer of another size has warmed it up.
"""

from __future__ import annotations

import statistics
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any, Callable, Mapping

from benchmarks.measuring import ROOT, Row, timed

_REPEATS = 3
_BARS = {"tensorflow": 2, "jax": 1.5, "torch": 8}
# JAX compiles each op for each shape, so no two of them share one.
_WARM_UP = ("Dense", {"units": 3}, (2, 5))
_LAYERS: tuple[tuple[str, dict[str, Any], tuple[int, ...]], ...] = (
    ("Dense", {"units": 8}, (4, 16)),
    ("Conv2D", {"filters": 4, "kernel_size": 3}, (2, 8, 8, 3)),
    ("LayerNormalization", {}, (6, 12)),
)


def measure(pythons: Mapping[str, str]) -> list[Row]:
    """`pythons` has an interpreter for each backend."""
    rows = []
    for backend, python in pythons.items():
        pairs = [[_seconds(python, backend, side) for side in _SIDES] for _ in range(_REPEATS)]
        ours, theirs = map(statistics.median, zip(*pairs))
        work = f"All checks on a small stock layer, on {backend}"
        rows.append(Row(work, ours, theirs, "s", _BARS[backend]))
    return rows


def _seconds(python: str, backend: str, side: str) -> float:
    printed = timed([python, "-m", __name__, side], ROOT, {"KERAS_BACKEND": backend}).output
    return float(printed.rpartition("mean ")[2].split()[0])


def _with_the_harness() -> Callable[..., None]:
    from conformance import Target, floats
    from conformance.checks.registry import USUAL_CHECKS
    from conformance.core.policies import POLICIES
    from conformance.core.settings import Settings
    from conformance.runner import Runner

    runner = Runner(Settings(), Path.cwd())

    def check(layer: Any, options: dict[str, Any], shape: tuple[int, ...]) -> None:
        target = Target(layer.__name__, partial(layer, **options), [floats(*shape)])
        cells = [runner.cell(target, policy, name) for policy in POLICIES for name in USUAL_CHECKS]
        if any(cell.status in ("fail", "error") for cell in cells):
            raise RuntimeError(f"{target.name} does not pass, so this would time its diagnosis.")

    return check


def _with_keras() -> Callable[..., None]:
    from keras.src.testing import TestCase

    def check(layer: Any, options: dict[str, Any], shape: tuple[int, ...]) -> None:
        TestCase().run_layer_test(layer, options, input_shape=shape)

    return check


_SIDES = {"harness": _with_the_harness, "keras": _with_keras}


def main(side: str) -> None:
    import keras

    check = _SIDES[side]()
    times = []
    for name, options, shape in (_WARM_UP, *_LAYERS):
        start = time.perf_counter()
        check(getattr(keras.layers, name), options, shape)
        times.append(time.perf_counter() - start)
        print(name, times[-1])
    print("mean", statistics.mean(times[1:]))


if __name__ == "__main__":
    main(sys.argv[1])
