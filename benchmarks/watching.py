"""What `Watch` adds to a `fit()` of a minute, beside the two tools that Keras's users have.

Run as a module, it trains for a minute of processor time, compiling included, with one of them.
"""

from __future__ import annotations

import math
import resource
import sys
import time
from typing import Any, Mapping

import numpy as np

from benchmarks.measuring import ROOT, Row, timed

_SECONDS, _STEPS = 60, 250  # the latter in an epoch
_OTHERS = ("TerminateOnNaN", "enable_check_numerics")


def measure(pythons: Mapping[str, str]) -> list[Row]:
    """`pythons` has an interpreter for each backend of Keras 3. This one has Keras 2."""
    rows = []
    for name, python in {**pythons, "Keras 2": sys.executable}.items():
        plain, *_ = _run(python, name, "nothing")
        ours, early, late = _run(python, name, "Watch")
        rows.append(Row(f"A step with `Watch`, on {name}", ours, plain, "ms", 1.05))
        work = f"Its peak memory after 60 s against 15 s, on {name}"
        rows.append(Row(work, late, early, "MiB", 1.05))
        if name == "tensorflow":
            for other in _OTHERS:
                theirs, *_ = _run(python, name, other)
                rows.append(Row(f"A step with `{other}`, on {name}", theirs, plain, "ms", math.inf))
    return rows


def _run(python: str, name: str, side: str) -> list[float]:
    backend = "tensorflow" if name == "Keras 2" else name
    printed = timed([python, "-m", __name__, side], ROOT, {"KERAS_BACKEND": backend}).output
    return [float(word) for word in printed.rpartition("measured ")[2].split()[:3]]


def _model(keras: Any) -> Any:
    keras.utils.set_random_seed(0)
    keras.mixed_precision.set_global_policy("mixed_float16")
    layers = [keras.Input((32,))]
    for _ in range(3):
        layers += [keras.layers.Dense(128, "relu"), keras.layers.Dropout(0.1)]
    model = keras.Sequential([*layers, keras.layers.Dense(10, dtype="float32")])
    # The usual scale is meant to overflow at first, and `enable_check_numerics` then raises.
    optimizer = keras.mixed_precision.LossScaleOptimizer(
        keras.optimizers.Adam(), initial_scale=256.0, dynamic_growth_steps=10**9
    )
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def main(side: str) -> None:
    import conformance
    from conformance.backends import keras_adapter

    keras, peaks = keras_adapter().keras, []
    if side == "enable_check_numerics":
        sys.modules["tensorflow"].debugging.enable_check_numerics()
    model = _model(keras)
    draw = np.random.default_rng(0)
    x, y = draw.normal(size=(64 * _STEPS, 32)).astype("float32"), draw.integers(0, 10, 64 * _STEPS)

    def after_epoch(epoch: int, logs: Any) -> None:
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        model.stop_training = time.process_time() - start >= _SECONDS

    start = time.process_time()
    tools = {"Watch": lambda: conformance.Watch(), "TerminateOnNaN": keras.callbacks.TerminateOnNaN}
    callbacks = [tools[side]()] if side in tools else []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=after_epoch)
    model.fit(x, y, batch_size=64, epochs=10**6, verbose=0, callbacks=[*callbacks, clock])
    seconds = time.process_time() - start
    if side == "Watch" and any(cell.status != "pass" for cell in callbacks[0].cells):
        raise RuntimeError(f"This would not time a whole watch:\n{callbacks[0]}")
    print("measured", 1000 * seconds / (_STEPS * len(peaks)), peaks[len(peaks) // 4], peaks[-1])


if __name__ == "__main__":
    main(sys.argv[1])
