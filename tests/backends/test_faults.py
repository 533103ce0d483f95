"""An error in the harness's hooks is never blamed on the target, and the target's own always is."""

import sys
import traceback
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import conformance
from conformance import Target, Task, floats
from conformance.backends import keras_adapter
from conformance.backends.faults import HarnessFault
from conformance.backends.observer import Observer, Recorder
from conformance.backends.protocol import CONFIG, Call, Stage, TargetRaised, Unavailable
from conformance.backends.selection import generation
from conformance.backends.trace import Trace
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER, MODES
from conformance.numerics.batches import draw_batch
from conformance.numerics.noise import NoiseSource
from tests.support.verdicts import backend

keras = keras_adapter().keras
FRAMEWORK = keras_adapter().framework_name
ITS_MODES = {"tensorflow": MODES, "jax": ("eager", "xla"), "torch": ("eager",)}[FRAMEWORK]
native = sys.modules[FRAMEWORK]

TORCH_COMPILE = [pytest.param("graph", marks=pytest.mark.slow)] * (FRAMEWORK == "torch")
in_each_mode = pytest.mark.parametrize("mode", [*ITS_MODES, *TORCH_COMPILE])


@pytest.fixture(autouse=True)
def isolated():
    with backend().isolated():
        yield


def prepared(build, mode=EAGER, **declaration):
    target = Target("target", build, [floats(4, 8)], **declaration)
    call = Call(draw_batch(target, 0), training=True, loss_scale=1.0, mode=mode)
    return backend().build(target, FLOAT32, 0), call


class Applying(keras.layers.Layer):
    """Its first call is sound, so that the function first runs in the mode under test."""

    def __init__(self, function):
        super().__init__()
        self.function, self.is_armed = function, False

    def call(self, x):
        return self.function(x) if self.is_armed else x


def error_of(function, mode=EAGER, trace=None, **declaration):
    instance, call = prepared(partial(Applying, function), mode, **declaration)
    instance.load(call)
    instance.obj.is_armed = True
    with pytest.raises(TargetRaised) as caught:
        instance.run(call, trace)
    return caught.value


class Noisy(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.dense, self.noise = keras.layers.Dense(8), keras.layers.GaussianNoise(0.5)

    def call(self, x, training=None):
        return self.noise(self.dense(x), training=training)


def broken(*arguments, **keywords):
    raise ZeroDivisionError("broken on purpose")


def assert_is_the_harness(work):
    with pytest.raises(HarnessFault, match="broken on purpose") as caught:
        work()
    text = "".join(traceback.format_exception(HarnessFault, caught.value, caught.tb))
    assert "in broken\n" in text


@in_each_mode
@pytest.mark.parametrize(("owner", "hook"), [(Observer, "count_product"), (NoiseSource, "adapt")])
def test_a_fault_in_a_hook_is_ours(monkeypatch, mode, owner, hook):
    instance, call = prepared(Noisy, mode)
    instance.load(call)
    monkeypatch.setattr(owner, hook, broken)
    assert_is_the_harness(lambda: instance.run(call))


def test_a_fault_in_the_tracer_is_ours(monkeypatch):
    instance, call = prepared(Noisy)
    monkeypatch.setattr(Recorder, "append", broken)
    assert_is_the_harness(lambda: instance.run(call, Trace()))


@pytest.mark.parametrize(
    "how", [*({"mode": mode} for mode in ITS_MODES), {"functional": True}], ids=str
)
def test_a_fault_in_the_observer_is_ours_however_keras_wraps_it(monkeypatch, how):
    instance, call = prepared(Noisy)
    instance.load(call)
    in_sublayers = property(lambda self: broken() if self.stack else {}, lambda self, value: None)
    monkeypatch.setattr(Observer, "called", in_sublayers, raising=False)
    assert_is_the_harness(lambda: instance.run(replace(call, **how)))


@in_each_mode
def test_a_hook_that_runs_out_of_memory_is_out_of_memory(monkeypatch, mode):
    instance, call = prepared(Noisy, mode)
    instance.load(call)
    monkeypatch.setattr(Observer, "count_product", lambda *arguments: bytearray(2**60))
    with pytest.raises(TargetRaised) as caught:
        instance.run(call)
    assert caught.value.out_of_memory


@in_each_mode
def test_what_this_machine_cannot_run_is_nobodys_fault(monkeypatch, mode):
    def refuse(*arguments):
        raise Unavailable("not here")

    instance, call = prepared(Noisy, mode)
    instance.load(call)
    monkeypatch.setattr(Observer, "count_product", refuse)
    with pytest.raises(Unavailable, match=r"^not here$"):
        instance.run(call)


def without_end(x):
    return without_end(x * 1)


def mistakes():
    """What a layer can get wrong, by way of each hook that stands in for the framework's code."""
    yield "python", broken
    yield "kernel", lambda x: x @ x
    yield "constructor", lambda x: keras.layers.Layer(no_such_argument=1)
    yield "constant", lambda x: x + "text"
    if FRAMEWORK == "tensorflow":
        random, ones = native.random, native.ones
        yield "value", lambda x: native.debugging.check_numerics(x / 0, "") @ x
        yield "negative-shape", lambda x: random.normal([-1, 2])
        yield "nested-shape", lambda x: random.uniform([[1, 2]])
        yield "empty-range", lambda x: random.uniform([2], 3, 3, "int32") + x
        yield (
            "groups",
            lambda x: native.nn.conv2d(ones((1, 4, 4, 7)), ones((1, 1, 2, 4)), 1, "SAME"),
        )
        yield "function", lambda x: native.function(lambda y: y @ y)(x)
    elif FRAMEWORK == "jax":
        random, key = native.random, native.random.PRNGKey(0)
        yield "negative-shape", lambda x: random.normal(key, (-1, 2))
        yield "no-shape", lambda x: random.normal(key, None)
        yield "no-dtype", lambda x: random.normal(key, (2,), "no such dtype")
        yield "integers", lambda x: random.uniform(key, (2,), "int32")
        yield "broadcast", lambda x: random.uniform(key, (3,), minval=x)
        yield "probability", lambda x: random.bernoulli(key, x, (3,))
        yield "bounds", lambda x: random.truncated_normal(key, x, x, (3,))
        yield "gamma", lambda x: random.gamma(key, x, (3,))
        yield "conversion", lambda x: native.numpy.asarray(2**40, "int8")
    else:
        yield "negative-shape", lambda x: native.randn(-1, 2)
        yield "empty-range", lambda x: native.randint(3, 3, (2,))
        yield "widened", lambda x: native.prod(x.half(), 7)


@pytest.mark.parametrize("mode", [*ITS_MODES, *TORCH_COMPILE, "traced"])
@pytest.mark.parametrize("mistake", [pytest.param(f, id=name) for name, f in mistakes()])
def test_a_mistake_in_a_call_is_the_targets(mode, mistake):
    raised = error_of(mistake, EAGER, Trace()) if mode == "traced" else error_of(mistake, mode)
    assert __file__ in [frame.file for frame in raised.frames]


def test_endless_recursion_is_the_targets():
    assert "without_end" in [frame.function for frame in error_of(without_end).frames]


def test_an_error_that_was_being_handled_before_does_not_count():
    try:
        NoiseSource(None)
    except AttributeError:
        assert isinstance(error_of(broken).error, ZeroDivisionError)


def with_broken_gradient(x):
    if FRAMEWORK == "jax":
        double = native.custom_vjp(lambda y: y * 2)
        double.defvjp(lambda y: (y * 2, None), broken)
        return double(x)
    if generation() == 2:
        return native.custom_gradient(lambda y: (y * 2, broken))(x)
    return keras.ops.custom_gradient(lambda y: (y * 2, broken))(x)


@in_each_mode
def test_an_error_in_the_backward_pass_is_the_targets(mode):
    raised = error_of(with_broken_gradient, mode)
    assert (raised.stage, raised.text) == (Stage.BACKWARD, "broken on purpose")


@in_each_mode
@pytest.mark.parametrize("loss", [broken, lambda y: None], ids=["raises", "returns-nothing"])
def test_an_error_in_the_users_loss_is_the_targets(mode, loss):
    assert error_of(lambda x: x, mode, loss=loss).stage is Stage.TRAINING


@pytest.mark.parametrize(
    "build",
    [
        broken,
        partial(keras.layers.Dense, 8, kernel_initializer=broken),
        partial(keras.layers.Dense, 8, kernel_regularizer=broken),
        lambda: conformance.in_float32(partial(keras.layers.Dense, 8, broken)),
        lambda: conformance.in_float32(lambda: broken),
        lambda: conformance.cast_inputs(keras.layers.Dense(8, broken)),
    ],
    ids=["build", "initializer", "regularizer", "in_float32", "proxy", "cast_inputs"],
)
def test_an_error_in_what_a_layer_was_given_is_the_targets(build):
    def run():
        instance, call = prepared(build)
        instance.run(call)

    with pytest.raises(TargetRaised) as caught:
        run()
    assert caught.value.text == "broken on purpose"


@pytest.mark.parametrize(
    ("method", "stage"), [("get_config", Stage.SAVE_CONFIG), ("from_config", Stage.LOAD_CONFIG)]
)
def test_an_error_in_a_round_trip_is_the_targets(method, stage):
    instance, call = prepared(type("Unsaved", (keras.layers.ReLU,), {method: broken}))
    with pytest.raises(TargetRaised) as caught:
        instance.saved(CONFIG, call)(FLOAT32)
    assert caught.value.stage is stage


@pytest.mark.parametrize("mode", ITS_MODES[:2])  # `fit()` takes XLA only from TensorFlow 2.8 on
@pytest.mark.parametrize("part", ["model", "metric", "loss"])
def test_an_error_in_a_task_is_the_targets(mode, part):
    data = (np.ones((32, 8), "float32"),) * 2
    task = Task(broken, lambda *_: 0.0, 1.0, lambda layer: keras.Sequential([layer]), "mse")
    instance, call = prepared(partial(keras.layers.Dense, 8), mode)
    with pytest.raises(TargetRaised, match="FIT"):
        instance.fit(replace(task, **{part: broken}), data, data, call)
