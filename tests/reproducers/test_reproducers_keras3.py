"""On each framework, a reproducer exits 1 on a faulty layer and 0 on the mended one."""

import importlib
import os
import subprocess
import sys
from functools import partial

import keras
import numpy as np
import pytest
from keras import ops

from conformance import Target, Task, floats, ints
from conformance.core.settings import Settings
from conformance.runner import Runner
from tests.support.mendable import LOST_GRADIENT, Mendable, only_on
from tests.support.releasing import before_and_after, imports_of, own, releases
from tests.support.speed import slow_but_the_first_of_each
from tests.support.suite_targets import targets_of
from tests.zoo.keras3 import ENTRIES
from tests.zoo.keras3.children import TASK, Regression
from tests.zoo.keras3.parts import BACKEND, rows, wide
from tests.zoo.keras3.ranges import Opacity

F16, BF16 = "mixed_float16", "mixed_bfloat16"
layers = keras.layers
pytestmark = pytest.mark.usefixtures("without_workarounds")
project = pytest.fixture(scope="module")(releases)
slow = pytest.mark.slow


@pytest.mark.slow
@pytest.mark.parametrize(
    "entry",
    slow_but_the_first_of_each(
        lambda entry: (entry.check, entry.symptom), [e for e in ENTRIES if e.status == "fail"]
    ),
    ids=lambda entry: entry.name,
)
def test_each_kind_of_fault_is_shown_until_it_is_mended(project, entry):
    before_and_after(project, entry.faulty, entry.twin.build, entry.policies[0], entry.check)


class Squeezed(Mendable):
    def call(self, x):
        return x[0] if self.breaks() else x


class Ranks(Mendable):
    def call(self, x):
        return ops.argmax((x if self.breaks() else wide(x)) + 4000, axis=-1)


class Shapeless(Mendable):
    def call(self, x):
        return x

    def compute_output_shape(self, shape):
        return {"float32": shape}[self.dtype if self.mended else self.compute_dtype]


class Frozen(Mendable):
    def build(self, shape):
        self.gains = [self.add_weight(shape[-1:], "ones", regularizer="l2"), self.add_weight()]

    def call(self, x):
        return x * self.gains[0] * (ops.stop_gradient if self.breaks() else ops.copy)(self.gains[1])


class Fragile(Mendable):
    def call(self, x):
        @ops.custom_gradient
        def identity(x):
            def gradient(*arguments, upstream=None):
                assert not self.breaks()
                return arguments[0] if upstream is None else upstream

            return x * 1, gradient

        return identity(x)

    def compute_output_shape(self, shape):
        return shape


class Constrained(Mendable):
    def build(self, shape):
        def constraint(weight):
            assert not self.breaks()
            return weight

        self.gain = self.add_weight(shape[-1:], "ones")
        self.gain.constraint = type("C", (keras.constraints.Constraint,), {})()
        type(self.gain.constraint).__call__ = staticmethod(constraint)

    def call(self, x):
        return x * self.gain


class Peak(Mendable):
    def build(self, shape):
        self.peak = self.add_weight((), "zeros", trainable=False, autocast=False)

    def call(self, x, training=False):
        if training:
            self.peak.assign(ops.stop_gradient(ops.max(x if self.breaks() else wide(x)) * 6e4))
        return x


def narrow_function(mended=False):
    dense = layers.Dense(16)
    gain = keras.Variable(np.ones(16), dtype="float32" if mended else dense.compute_dtype)
    return lambda x: dense(x) * ops.cast(gain, x.dtype)


@pytest.mark.parametrize(
    ("build", "check", "words"),
    [
        (Squeezed, "forward", "shape"),
        (Ranks, "parity", "actual != expected"),
        (Shapeless, "forward", "keras.Model(inputs"),
        (Frozen, LOST_GRADIENT, "layer.gains[1]"),
        (Fragile, "gradient", "traceback.format_exc"),
        (Constrained, "gradient", "SGD"),
        (Peak, "forward", "layer.peak"),
        pytest.param(narrow_function, "dtypes", "keras.Variable", marks=slow),
    ],
)
def test_other_symptoms_are_shown(project, build, check, words):
    assert words in before_and_after(project, *own(build, [rows()]), F16, check)


class Noisy(Mendable):
    """1 - exp(-small) loses its digits, but only in training, where there is noise too."""

    def __init__(self, mended=False, draw=keras.random.normal, **options):
        super().__init__(mended, **options)
        self.draw, self.seeds = draw, keras.random.SeedGenerator()

    def call(self, x, training=False):
        noise = self.draw(x.shape, dtype=x.dtype, seed=self.seeds) if training else 0
        small = ops.abs(x + noise) * 2e-4
        return (1 - ops.exp(-small) if training and self.breaks() else -ops.expm1(-small)) * 1e3


@pytest.mark.parametrize(
    "draw", ["normal", *(pytest.param(d, marks=slow) for d in ("uniform", "truncated_normal"))]
)
def test_noise_is_shared_so_that_it_is_not_the_bug(project, draw):
    faulty = own(partial(Noisy, draw=getattr(keras.random, draw)), [rows()])
    assert "other noise in each dtype" in before_and_after(project, *faulty, F16, "parity")


def test_training_reaches_the_layers_of_a_call_and_a_loss_is_the_targets(project):
    faulty = own(Noisy, [rows()], call=lambda noisy, x: {"y": noisy(x)})
    assert "InTraining" in before_and_after(project, *faulty, F16, "parity")
    faulty = own(Frozen, [rows()], loss=lambda y: ops.square(y))
    assert "ops.square" in before_and_after(project, *faulty, F16, LOST_GRADIENT)


class Pooled(Mendable):
    def call(self, x):
        small = x * 2e-4
        opacity = 1 - ops.exp(-small) if self.breaks() else -ops.expm1(-small)
        return ops.average_pool(opacity * 1e3, (x.shape[1],), (1,))


class Lookup(Mendable):
    def build(self, shape):
        self.table = self.add_weight((2, 8))

    def call(self, ids):
        y = ops.take(self.table, ids, axis=0)
        return (y + ops.stop_gradient(y)) / 2 if self.breaks() else y


class Shifted(Mendable):
    def build(self, shape):
        self.bias = self.add_weight(shape[-1:], "zeros")

    def call(self, x):
        bias = (self.bias + ops.stop_gradient(self.bias)) / 2 if self.breaks() else self.bias
        return ops.mean(x + bias, (1, 2))


@slow
@pytest.mark.parametrize(
    "faulty",
    [
        pytest.param(own(Shifted, [floats(2, 32, 32, 2)]), marks=only_on("jax")),
        pytest.param(own(Pooled, [floats(2, 8192, 4, low=0)]), marks=only_on("tensorflow")),
        pytest.param(own(Lookup, [ints(16384, high=2)]), marks=only_on("torch")),
    ],
)
def test_the_cpus_16_bit_sums_are_not_the_bug(project, faulty):
    assert "As GPUs and TPUs do" in before_and_after(project, *faulty, BF16, "parity")


@only_on("torch")
@pytest.mark.parametrize("policy", [F16, pytest.param(BF16, marks=slow)])
def test_a_running_total_that_only_cuda_keeps_in_16_bits_is_shown(project, policy):
    class Elapsed(Mendable):
        def call(self, x):
            return ops.cumsum(x if self.breaks() else wide(x), axis=1)

    faulty = own(Elapsed, [floats(1, 4096, 2, low=0.25, high=1)])
    assert "CUDA keeps this op's running total" in before_and_after(
        project, *faulty, policy, "parity"
    )


@only_on("tensorflow")
def test_a_kernel_that_only_the_cpu_has_is_shown(project):
    import tensorflow as tf

    class Scores(Mendable):
        def call(self, x):
            return tf.matmul(x, wide(x) if self.breaks() else x, transpose_b=True)

    assert "SparseMatMul" in before_and_after(project, *own(Scores, [rows()]), BF16, "forward")


class Stalled(Regression):
    def __init__(self, mended=False):
        super().__init__()
        self.mended = mended

    def compile(self, optimizer, *arguments, **options):
        if not self.mended and self.compute_dtype != "float32":
            optimizer.learning_rate = 1e-6
        super().compile(optimizer, *arguments, **options)


@slow
def test_a_model_that_does_not_learn_is_shown(project):
    task = Task(
        TASK.data, TASK.metric, 0.03, loss=keras.losses.Huber(), learning_rate=0.025, steps=12
    )
    faulty = own(Stalled, [rows()], task=task)
    assert "shortfall" in before_and_after(project, *faulty, BF16, "training")


def test_what_a_test_file_holds_is_written_with_public_names(cells):
    shift, start = ops.ones(16, "bfloat16"), keras.initializers.Constant(0)
    target = Target(
        "T",
        lambda: keras.Sequential(
            [Opacity(), layers.Lambda(lambda x: wide(x) * wide(shift) + start(()))]
        ),
        [rows(low=1e-4, high=1e-3)],
    )
    reproducer = cells(target, F16, "parity").reproducer
    assert reproducer.script, reproducer.reason
    assert imports_of(reproducer.script) - {BACKEND} == {"os", "sys", "traceback", "keras", "numpy"}


@slow
@only_on("tensorflow")
def test_a_crash_that_only_xla_has_is_compiled(project):
    target = targets_of("keras")["UpSampling2D(bilinear)"]

    def mended():
        upsampling = layers.UpSampling2D(interpolation="bilinear", dtype="float32")
        return keras.Sequential([layers.Conv2D(4, 3, activation="relu"), upsampling])

    assert "jit_compile=True" in before_and_after(project, target, mended, F16, "gradient", "xla")


@slow
def test_in_a_new_interpreter_that_is_set_to_another_backend(tmp_path, monkeypatch):
    library = tmp_path / "squaring.py"
    source = "from keras import ops\ndef energy(x):\n    return ops.sum(ops.square({}))\n"
    library.write_text(source.format("x"))
    monkeypatch.syspath_prepend(tmp_path)
    energy = importlib.import_module("squaring").energy
    target = Target("T", lambda: energy, [rows(std=20)])
    cell = Runner(Settings(), tmp_path).cell(target, F16, "forward")
    (tmp_path / "repro.py").write_text(cell.reproducer.script)

    def status(term):
        library.write_text(source.format(term))
        environment = {**os.environ, "KERAS_BACKEND": "absent"}
        command = [sys.executable, "-B", "repro.py"]
        return subprocess.run(command, cwd=tmp_path, env=environment).returncode

    assert [status(term) for term in ("x", "ops.cast(x, 'float32')", "y")] == [1, 0, 2]
