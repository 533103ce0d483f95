"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# UnitNormalization(std=0.005) breaks under mixed_float16: value-overflow at
# keras/src/layers/normalization/unit_normalization.py:44
# The gradient of inputs[0] is inf in 432 of 512 entries, where float32 gives up to 0.875 in
# magnitude. No loss scale mends it, so every step is skipped.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np

x = keras.ops.convert_to_tensor(
    np.random.RandomState(2687563796).normal(0, 0.005, (32, 16)), "float32"
)


def loss_of(*outputs):
    """A fixed random projection: a plain sum has no gradient through a normalization."""
    loss = 0.0
    for index, y in enumerate(keras.tree.flatten(outputs)):
        if keras.ops.is_tensor(y) and "float" in str(y.dtype):
            size = max(np.prod(tuple(y.shape)), 1)
            steps = np.random.RandomState(index).randint(-8, 25, tuple(y.shape)) if size > 1 else 16
            total = keras.ops.sum(keras.ops.cast(y, "float32") * keras.ops.cast(steps, "float32"))
            loss += total / 2 ** round(7 + np.log2(size) / 2)
    return loss


def run(policy, dtype):
    keras.mixed_precision.set_global_policy(policy)
    keras.utils.set_random_seed(0)
    layer = keras.layers.UnitNormalization()
    # The first call makes the variables.
    layer(keras.ops.cast(x, dtype))
    variables = layer.variables
    values = [v.value for v in variables]

    def step(values, x):
        with keras.StatelessScope(zip(variables, values), collect_losses=True):
            output = layer(keras.ops.cast(x, dtype))
            return loss_of(output, layer.losses)

    gradient = jax.grad(step, argnums=1)(values, x)
    return gradient


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
jax.config.update("jax_disable_jit", True)  # op by op, since fused ops round less often

expected = keras.ops.convert_to_numpy(run("float32", dtype="float32")).astype("float32")
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = keras.ops.convert_to_numpy(run("mixed_float16", dtype="float16")).astype("float32")
print("mixed_float16:", actual)
sys.exit(int(np.any(np.isfinite(expected) & ~np.isfinite(actual)) or (expected.any() and not actual.any())))
