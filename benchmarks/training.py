"""The check of a sound training against one float32 `fit()`, and the wait for a first answer.

Run as a module, it prints the processor time of one of them in a process that has loaded Keras.
"""

from __future__ import annotations

import sys
import time
from contextlib import redirect_stderr, suppress
from typing import Any, Mapping

import numpy as np

from benchmarks.measuring import ROOT, Row, timed

_STEPS, _BATCH = 200, 32


def measure(pythons: Mapping[str, str]) -> list[Row]:
    """`pythons` has an interpreter for each backend of Keras 3. This one has Keras 2."""
    rows = []
    for name, python in {**pythons, "Keras 2": sys.executable}.items():
        ours, plain = (_run(python, name, side) for side in ("check", "fit"))
        rows.append(Row(f"Checking a small CNN's training, on {name}", ours, plain, "s", 5))
    first = _run(sys.executable, "Keras 2", "first-answer")
    return [*rows, Row("MobileNetV2 without data: the first answer", first, 30, "s", 1)]


def _run(python: str, name: str, side: str) -> float:
    backend = "tensorflow" if name == "Keras 2" else name
    printed = timed([python, "-m", __name__, side], ROOT, {"KERAS_BACKEND": backend}).output
    return float(printed.rpartition("measured ")[2].split()[0])


def _cnn(keras: Any) -> Any:
    layers = keras.layers
    model = keras.Sequential([keras.Input((16, 16, 3)), layers.Conv2D(16, 3, activation="relu")])
    for layer in (layers.MaxPooling2D(), layers.Conv2D(32, 3, activation="relu"), layers.Flatten()):
        model.add(layer)
    model.add(layers.Dense(10, activation="softmax", dtype="float32"))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


class _StopAtFirstAnswer:
    """Stands in for a terminal, on which `check` shows its progress."""

    def isatty(self) -> bool:
        return True

    def flush(self) -> None: ...

    def write(self, text: str) -> None:
        if "the whole model" in text and text.startswith("mixed"):
            raise KeyboardInterrupt


def main(side: str) -> None:
    import conformance
    from conformance.backends import keras_adapter

    keras, draw = keras_adapter().keras, np.random.default_rng(0)
    keras.utils.set_random_seed(0)
    y = draw.integers(0, 10, _STEPS * _BATCH)
    x = (draw.normal(size=(10, 16, 16, 3))[y] + 4 * draw.normal(size=(len(y), 16, 16, 3))) / 4
    model = _cnn(keras)
    if side == "first-answer":
        model = keras.applications.MobileNetV2((32, 32, 3), 0.35, weights=None, classes=10)
    start = time.process_time()
    if side == "fit":
        model.fit(x, y, batch_size=_BATCH, verbose=0)
    elif side == "check":
        result = conformance.check(model, data=(x, y), batch_size=_BATCH, steps=_STEPS)
        if not result.safe:
            raise RuntimeError(f"This would not time a sound model:\n{result}")
    else:
        with redirect_stderr(_StopAtFirstAnswer()), suppress(KeyboardInterrupt):  # type: ignore[type-var]
            conformance.check(model, draw.normal(size=(8, 32, 32, 3)))
    print("measured", time.process_time() - start)


if __name__ == "__main__":
    main(sys.argv[1])
