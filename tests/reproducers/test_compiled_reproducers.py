"""The reproducer of a fault that only a compiled call has compiles too."""

from importlib import import_module

import pytest

from conformance import Task, floats
from conformance.backends.selection import generation
from tests.support.mendable import (
    FRAMEWORK,
    LOST_GRADIENT,
    Mendable,
    keras,
    only_on,
    zeros,
)
from tests.support.releasing import before_and_after, own, releases

F16, BF16 = "mixed_float16", "mixed_bfloat16"
native = import_module(FRAMEWORK)
ops = keras.ops if generation() == 3 else native
X = [floats(32, 16)]
project = pytest.fixture(scope="module")(releases)
slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("without_workarounds")
JIT = "graph" if FRAMEWORK == "torch" else "xla"  # what `jit_compile=True` gives
each_mode = pytest.mark.parametrize(
    "mode", [JIT, pytest.param("graph", marks=[slow, only_on("tensorflow")], id="tf.function")]
)
COMPILING = {
    "xla": "jax.jit" if FRAMEWORK == "jax" else "jit_compile=True",
    "graph": "torch.compile(lambda" if FRAMEWORK == "torch" else "function\n",
}


def is_traced():
    if FRAMEWORK == "jax":
        return isinstance(native.lax.neg(1.0), native.core.Tracer)
    return (
        native.compiler.is_compiling() if FRAMEWORK == "torch" else not native.executing_eagerly()
    )


class Traced(Mendable):
    """It breaks only while it is traced."""

    def build(self, shape):
        self.gain = self.add_weight(name="gain", shape=shape[-1:], initializer="ones")

    def compute_output_shape(self, shape):
        return shape

    def breaks(self):
        return super().breaks() and is_traced()


class Crashing(Traced):
    def call(self, x):
        if self.breaks() and FRAMEWORK == "torch":  # Dynamo runs a `raise` again, eagerly
            return native.linalg.vecdot(x, x.float())
        if self.breaks():
            raise TypeError("The values of a traced tensor are not known.")
        return x * self.gain


class Frozen(Traced):
    def call(self, x):
        return x * (ops.stop_gradient(self.gain) if self.breaks() else self.gain)


class Noisy(Traced):
    def __init__(self, mended=False, **options):
        super().__init__(mended, **options)
        self.noise = keras.layers.GaussianNoise(1.0)

    def call(self, x, training=None):
        return self.noise(x, training=training) * (1.2 if training and self.breaks() else 1)


class Pooled(Traced):
    def call(self, x):
        return native.nn.avg_pool1d(x * self.gain * (1.2 if self.breaks() else 1), 4096, 1, "VALID")


class Scores(Traced):
    def call(self, x):
        other = native.cast(x, "float32") if self.breaks() else x
        return native.matmul(x, other, transpose_b=True)


@each_mode
@pytest.mark.parametrize(
    ("build", "check"), [(Crashing, "forward"), pytest.param(Frozen, LOST_GRADIENT, marks=slow)]
)
def test_the_script_compiles(project, build, check, mode):
    assert COMPILING[mode] in before_and_after(project, *own(build, X), BF16, check, mode)


def test_a_fault_that_eager_mode_has_too_needs_no_compiling(project):
    class Always(Crashing):
        breaks = Mendable.breaks

    assert COMPILING[JIT] not in before_and_after(project, *own(Always, X), F16, "forward", JIT)


@slow
def test_noise_is_shared_in_a_compiled_script(project):
    mode = JIT if generation() == 3 else "graph"
    assert "draw_in_float32" in before_and_after(project, *own(Noisy, X), F16, "parity", mode)


@slow
@only_on("tensorflow")
@pytest.mark.parametrize(
    ("faulty", "policy", "check", "words"),
    [
        # On a CPU with bfloat16 instructions, oneDNN pools that dtype in float32 by itself.
        (own(Pooled, [floats(1, 4096, 4, mean=1)]), F16, "parity", "accumulate_in_float32"),
        (own(Scores, X), BF16, "forward", "SparseMatMul"),
    ],
)
def test_the_ops_of_a_graph_are_reached(project, faulty, policy, check, words):
    assert words in before_and_after(project, *faulty, policy, check, "graph")


class Unscaled(keras.Model):
    def __init__(self, mended=False):
        super().__init__()
        self.mended, self.dense = mended, keras.layers.Dense(1, kernel_initializer="ones")

    def call(self, x):
        return self.dense(x)

    def compile(self, *arguments, **options):
        super().compile(*arguments, **options)
        if options.get("jit_compile") and not self.mended:
            self.optimizer = getattr(self.optimizer, "inner_optimizer", self.optimizer)


def squared_error(model, x, y):
    return float((model.predict_on_batch(x).astype("float32") ** 2).mean())


@slow
def test_a_fit_is_compiled(project):
    task = Task(zeros, squared_error, 2.5, loss="mse", steps=12, learning_rate=0.1)
    faulty = own(Unscaled, [floats(4, 4)], task=task)
    assert "jit_compile=True" in before_and_after(project, *faulty, F16, "training", JIT)
