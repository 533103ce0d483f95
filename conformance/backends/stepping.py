"""Train a model whose gradients are exact in every dtype, so that only the optimizer can differ.

Reproducers carry a copy of these functions, so they are given Keras and use only NumPy besides.
"""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np


def exact_model(keras: Any, sparse: bool) -> Any:
    """With `sparse`, one of its layers is an embedding, whose gradient has only some rows."""
    layers = keras.layers
    features = keras.Input((8,))
    item = keras.Input((1,), dtype="int32") if sparse else keras.Input((4,))
    table = layers.Embedding(4, 4, name="table") if sparse else layers.Dense(4, name="table")
    parts = [layers.Dense(4, name="dense")(features), layers.Flatten()(table(item))]
    model = keras.Model([features, item], layers.Concatenate()(parts))
    rng = np.random.RandomState(0)
    model.set_weights([rng.uniform(2, 4, w.shape) for w in model.get_weights()])
    return model


def exact_batches(sparse: bool, overflows: Any) -> Iterator[tuple[Any, Any, bool]]:
    """Twelve batches, and one that overflows float16 before each step that `overflows` lists."""
    rng = np.random.RandomState(1)
    signs, drift = rng.choice([-1, 1], (1, 8)), rng.choice([-1, 1], (1, 8))
    for step in range(12):
        item = np.array([[step % 3]], "int32") if sparse else np.eye(4, dtype="f")[[step % 3]]
        x = [np.float32(signs * rng.choice([0.5, 1], (1, 8))), item]
        y = np.float32(drift + rng.randint(-6, 7, (1, 8)) / 8)
        if step in overflows:
            yield x, 4096 * y, True
        yield x, y, False


def optimizer_steps(model: Any, optimizer: Any, batches: Any, **options: Any) -> tuple[Any, Any]:
    """How far the weights have moved after each step, and which variables skipped ones change."""
    model.compile(optimizer, lambda y, output: y * output, **options)
    start, path, changed = flat_weights(model), [], []
    for x, y, overflows in batches:
        if not overflows:
            model.train_on_batch(x, y)
            path.append(flat_weights(model) - start)
        elif model.compute_dtype == "float16":  # only loss scaling skips a step
            before = training_state(model, optimizer)
            model.train_on_batch(x, y)
            changed += [v.name for v, old in before if not np.array_equal(old, v.numpy())]
    return np.array(path), np.array(changed)


def flat_weights(model: Any) -> Any:
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


def training_state(model: Any, optimizer: Any) -> list[tuple[Any, Any]]:
    """Each variable with its values, but for `iterations`: Keras 2 counts a skipped step too."""
    if hasattr(optimizer, "initial_scale"):  # it is the wrapper, whose scale has to change
        optimizer = optimizer.inner_optimizer
    own = optimizer.variables() if callable(optimizer.variables) else optimizer.variables
    kept = (v for v in (*model.weights, *own) if v is not optimizer.iterations)
    return [(variable, np.array(variable.numpy())) for variable in kept]
