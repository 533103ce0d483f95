"""What the engine may rely on, from every backend and in each mode that it has."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from conformance import Target, Task, floats
from conformance.backends import keras_adapter
from conformance.backends.protocol import TargetRaised
from conformance.backends.selection import generation
from conformance.backends.trace import Trace
from conformance.core.policies import FLOAT32, MIXED_BFLOAT16, MIXED_FLOAT16
from conformance.core.settings import EAGER, MODES, Settings
from conformance.execution.builds import Builds
from conformance.execution.invocations import Setup, in_float32
from conformance.execution.session import TargetSession
from conformance.numerics.batches import AS_DECLARED
from tests.support.verdicts import backend, outcome

keras = keras_adapter().keras
FRAMEWORK = keras_adapter().framework_name
ITS_MODES = {"tensorflow": MODES, "jax": ("eager", "xla"), "torch": ("eager", "graph")}[FRAMEWORK]
X = floats(32, 16)
DENSE = partial(keras.layers.Dense, 16)

TORCH_COMPILE = "graph" if FRAMEWORK == "torch" else None
in_each_mode = pytest.mark.parametrize(
    "mode", [pytest.param(m, marks=[pytest.mark.slow] * (m == TORCH_COMPILE)) for m in ITS_MODES]
)


@pytest.fixture
def session_of():
    def make(build, *inputs, mode=EAGER, **declaration):
        target = Target("target", build, list(inputs or [X]), **declaration)
        return TargetSession(Builds(target, backend(), Settings())).in_mode(mode)

    with backend().isolated():
        yield make


def run(session, policy, **changes):
    return session.instance(Setup(policy)).run(replace(session.call(policy), **changes))


def test_the_environment_names_the_framework_and_the_device():
    environment = backend().environment()
    assert (environment.backend, environment.device) == (FRAMEWORK, "cpu")
    assert environment.keras.startswith(f"{generation()}.")
    assert FRAMEWORK in " ".join(environment.packages)


def test_only_a_mode_that_the_framework_lacks_is_skipped(cells):
    target = Target("target", keras.layers.ReLU, [X])
    for mode in MODES:
        cell = cells(target, MIXED_FLOAT16, "forward", mode)
        if mode in ITS_MODES:
            assert (cell.status, cell.measurements["devices"]) == ("pass", ["cpu"])
        else:
            assert cell.status == "skip"
            assert FRAMEWORK in cell.message.lower()


def test_isolation_restores_the_policy_and_the_layer_class():
    call = keras.layers.Layer.__call__
    assert outcome(Target("target", DENSE, [X]), "forward", MIXED_FLOAT16).status == "pass"
    assert keras.mixed_precision.global_policy().name == FLOAT32
    assert keras.layers.Layer.__call__ is call


@in_each_mode
@pytest.mark.parametrize(("policy", "tolerance"), [(FLOAT32, 1e-5), (MIXED_FLOAT16, 1e-2)])
def test_outputs_and_unscaled_gradients_are_numpys(session_of, mode, policy, tolerance):
    session = session_of(DENSE, mode=mode, loss=lambda y: y * y)
    state = session.state.map(lambda values: values + 0.125)
    found = run(session, policy, state=state, loss_scale=64.0)
    (x,), (kernel, bias) = session.batch(policy).inputs, state.variables
    y = x.values @ kernel.values + bias.values
    dy = 2 * y / y.size
    wanted = [y, x.values.T @ dy, dy.sum(0), dy @ kernel.values.T]
    for values, right in zip([found.outputs["output"], *found.gradients.values()], wanted):
        assert np.linalg.norm(values - right) < tolerance * np.linalg.norm(right)
    assert list(found.input_gradients) == ["gradient of inputs[0]"]
    assert len(found.weight_gradients) == 2


@in_each_mode
def test_products_are_counted_in_their_dtype(session_of, mode):
    session = session_of(DENSE, mode=mode)
    # On a CPU, Keras widens torch's float16 products, and only eager mode can tell that it did.
    policy, dtype = (
        (MIXED_BFLOAT16, "bfloat16") if mode == TORCH_COMPILE else (MIXED_FLOAT16, "float16")
    )
    assert run(session, policy).matmul_work == {dtype: 32 * 16 * 16}
    assert run(session, FLOAT32).matmul_work == {"float32": 32 * 16 * 16}


class Counting(keras.layers.Layer):
    calls = 0

    def call(self, x):
        Counting.calls += 1
        return x + x


@in_each_mode
def test_only_eager_mode_runs_python_at_each_call(session_of, mode):
    session = session_of(Counting, mode=mode)
    run(session, MIXED_FLOAT16)
    before = Counting.calls
    other = session.batch(MIXED_FLOAT16, draw=1)
    found = run(session, MIXED_FLOAT16, batch=other)
    # torch.compile repeats the side effects that it saw.
    assert Counting.calls - before == (mode in (EAGER, TORCH_COMPILE))
    np.testing.assert_allclose(found.outputs["output"], 2 * other.inputs[0].values, 1e-3, 1e-6)


@in_each_mode
@pytest.mark.parametrize(
    ("layer", "spec"),
    [("GaussianNoise", X), ("Dropout", X), ("GaussianNoise", floats(32, 1024))],
    ids=["normal", "uniform", "many"],
)
def test_noise_is_shared_between_dtypes_and_not_between_draws(session_of, mode, layer, spec):
    session = session_of(partial(getattr(keras.layers, layer), 0.5), spec, mode=mode)
    call, other = (session.rounded_call(MIXED_BFLOAT16, True, AS_DECLARED, draw) for draw in (0, 1))
    wanted = session.run(in_float32(call)).outputs["output"]
    mixed = session.instance(Setup(MIXED_BFLOAT16))
    assert np.abs(mixed.run(call).outputs["output"] - wanted).max() < 0.05
    assert np.std(mixed.run(replace(call, noise=other.noise)).outputs["output"] - wanted) > 0.5
    assert np.std(wanted - call.batch.inputs[0].values) > 0.4


@in_each_mode
def test_statistics_move_in_training_and_start_afresh(session_of, mode):
    session = session_of(partial(keras.layers.BatchNormalization, momentum=0.5), mode=mode)
    mean = session.batch(FLOAT32).inputs[0].values.mean(0)
    (start,) = (v.values for v in session.state.variables if v.name == "moving_mean")
    for scale in (None, 1.0):
        found = run(session, FLOAT32, training=True, loss_scale=scale)
        np.testing.assert_allclose(
            found.outputs["variable moving_mean"], (start + mean) / 2, atol=1e-5
        )
    np.testing.assert_array_equal(run(session, FLOAT32).outputs["variable moving_mean"], start)


@in_each_mode
def test_a_step_that_overflows_is_skipped_and_halves_the_scale(session_of, mode):
    session = session_of(DENSE, mode=mode, loss=lambda y: y * 4096)
    call = replace(session.call(MIXED_FLOAT16, True), loss_scale=1.0)
    instance = session.instance(Setup(MIXED_FLOAT16))
    steps = instance.steps([call], ["gradient of bias"], 1e-3)
    taken = list(itertools.islice(steps, 9))
    # The bias's gradient is 256 times the scale, and float16 ends below 2**16.
    assert [step.loss_scale for step in taken] == [2.0**n for n in range(15, 6, -1)]
    assert [step.applied for step in taken] == [False] * 8 + [True]
    np.testing.assert_allclose(instance.state().variables[1].values, -0.256, 1e-3)


def regression(rng, count):
    x = rng.normal(size=(count, 16)).astype("float32")
    return x, x[:, ::-1].copy()


def squared_error(model, x, y):
    return float(np.mean((backend().framework.to_numpy(model(x)) - y) ** 2))


@pytest.mark.slow
@in_each_mode
def test_fit_scales_the_loss_and_takes_the_scale_out(session_of, mode):
    task = Task(regression, squared_error, 1.0, lambda layer: keras.Sequential([layer]), "mse")
    session = session_of(DENSE, mode=mode, task=task)
    data = regression(np.random.RandomState(0), 32 * 6)
    wide, narrow = (
        session.instance(Setup(policy)).fit(task, data, data, session.call(policy))
        for policy in (FLOAT32, MIXED_FLOAT16)
    )
    assert (wide.loss_was_scaled, narrow.loss_was_scaled) == (False, True)
    kernel = session.state.variables[0].values
    x, y = (part[:32] for part in data)
    dy = 2 * (x @ kernel - y) / y.size
    norm = np.hypot(np.linalg.norm(x.T @ dy), np.linalg.norm(dy.sum(0)))
    assert wide.first_gradient_norm == pytest.approx(norm, 1e-3)
    assert narrow.first_gradient_norm == pytest.approx(norm, 0.02)
    assert narrow.curve == pytest.approx(wide.curve, 0.02)
    assert len(narrow.curve) == 6
    assert narrow.trained < narrow.untrained


class Raising(keras.layers.Layer):
    def call(self, x):
        return x[..., 99999, 0, 0]


class Outer(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.parts = [Counting(), Raising()]

    def call(self, x):
        return self.parts[1](self.parts[0](x))


@in_each_mode
def test_a_crash_has_its_line_and_its_sublayer(mode):
    with backend().isolated():
        target = Target("target", Outer, [X])
        instance = backend().build(target, FLOAT32, 0)
        call = TargetSession(Builds(Target("other", Counting, [X]), backend(), Settings())).call(
            FLOAT32
        )
        with pytest.raises(TargetRaised) as caught:
            instance.run(replace(call, mode=mode))
    lines = [frame.line for frame in caught.value.frames if frame.file == __file__]
    assert lines[-1] == Raising.call.__code__.co_firstlineno + 1
    assert caught.value.sublayer == ("" if mode == TORCH_COMPILE else "parts.1")


class Squaring(keras.layers.Layer):
    def call(self, x):
        return x * x


def test_a_trace_links_values_lines_and_gradients(session_of):
    session, trace = session_of(Squaring), Trace()
    call = replace(session.call(MIXED_FLOAT16), loss_scale=1.0)
    found = session.instance(Setup(MIXED_FLOAT16)).run(call, trace)
    producers = {tensor.id: (op, tensor) for op in trace.ops for tensor in op.outputs}
    product, output = producers[trace.results["output"]]
    line = (__file__, Squaring.call.__code__.co_firstlineno + 1)
    assert line in [frame[:2] for frame in product.frames]
    assert output.dtype == "float16"
    np.testing.assert_array_equal(output.sample, found.outputs["output"].ravel())
    assert {trace.arguments[tensor] for tensor in product.inputs} == {"inputs[0]"}
    assert trace.results["gradient of inputs[0]"] in producers
    assert any(op.forward and line in [f[:2] for f in op.forward.frames] for op in trace.ops)


@pytest.mark.parametrize("route", ["config", ".keras file"])
def test_a_saved_layer_comes_back_with_its_policy_and_weights(session_of, route):
    session = session_of(DENSE)
    loaded = session.instance(Setup(MIXED_FLOAT16, reload=(route, FLOAT32)))
    assert loaded.policy == MIXED_FLOAT16
    found = loaded.run(replace(session.call(MIXED_FLOAT16), state=None))
    np.testing.assert_array_equal(
        found.outputs["output"], run(session, MIXED_FLOAT16).outputs["output"]
    )


@in_each_mode
def test_a_long_sum_in_a_sound_layer_is_no_fault(mode):
    target = Target("target", keras.layers.GlobalAveragePooling1D, [floats(2, 1024, 4, mean=1)])
    assert outcome(target, "parity", MIXED_BFLOAT16, mode=mode).status == "pass"


@pytest.mark.skipif(FRAMEWORK == "torch", reason="It has no XLA.")
@pytest.mark.parametrize(("kernels", "status"), [("accelerator", "fail"), ("native", "pass")])
def test_xla_keeps_no_excess_precision_that_an_h100_would_drop(kernels, status):
    cast = backend().framework.cast
    target = Target("target", lambda: lambda x: cast(x + 256, FLOAT32) - 256, [X])
    assert outcome(target, "parity", MIXED_BFLOAT16, mode="xla", kernels=kernels).status == status


@pytest.mark.parametrize("setting", ["0", "1"])
def test_a_library_that_asks_for_another_keras_too_late_changes_nothing(monkeypatch, setting):
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", setting)
    assert generation() == (3 if hasattr(keras, "ops") else 2)
