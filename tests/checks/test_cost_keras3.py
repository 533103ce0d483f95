"""The `cost` check, with XLA's real GPU compiler. The models have few ops, which compile fast."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers

import conformance
from conformance import Target, floats, ints
from conformance.backends.fitting import Trainee
from conformance.backends.gpu_steps import step_compiler
from conformance.cli import main
from conformance.core.settings import Settings
from conformance.execution.invocations import Setup
from conformance.runner import Runner

pytestmark = pytest.mark.compiler
F16, BF16 = "mixed_float16", "mixed_bfloat16"
MIB = 2**20


def runner(gpu="h100", batch_size=None):
    return Runner(Settings(compile_for=gpu, batch_size=batch_size), Path.cwd())


def cost(target, policy=BF16, **settings):
    return runner(**settings).verdict(target, policy, "cost").cell


def compiled(target, policy, gpu="h100", batch_size=None):
    own = runner(gpu)
    session = own.judge(target, "eager").session
    with own.backend.isolated():
        instance, call = session.instance(Setup(policy)), session.call(policy)
        instance.load(call)
        return step_compiler().compile_call(instance, call.batch, None, gpu, batch_size)


def stack(dtype=None):
    wide = layers.Dense(512, activation="relu", use_bias=False, dtype=dtype, name="wide")
    return keras.Sequential([keras.Input((32,)), wide, layers.Dense(8, use_bias=False)])


def source_of(cell):
    return Path(cell.location.file).read_text().splitlines()[cell.location.line - 1]


@pytest.mark.parametrize("gpu", ["t4", "h100"], ids=["cuBLAS", "Triton"])
def test_each_product_of_a_dense_layer_counts_once_in_its_dtype(gpu):
    target = Target("Dense", lambda: layers.Dense(256, use_bias=False), [floats(4, 128)])
    step = compiled(target, F16, gpu, batch_size=4096)
    assert step.work == {"float16": 3 * 4096 * 128 * 256}  # the output and two gradients


def test_each_call_of_cudnn_counts_as_the_convolution_does():
    target = Target("Conv", lambda: layers.Conv2D(32, 3, strides=2), [floats(2, 17, 17, 16)])
    step = compiled(target, BF16, batch_size=64)
    assert step.work == {"bfloat16": 3 * (64 * 8 * 8 * 32) * (3 * 3 * 16)}


def test_a_loop_counts_for_each_of_its_steps():
    def build():
        import jax

        return lambda xs, w: jax.lax.scan(lambda x, _: (jax.numpy.tanh(x @ w), ()), xs, length=7)[0]

    step = compiled(Target("Loop", build, [floats(256, 64), floats(64, 64)]), BF16, "t4")
    assert sum(step.work.values()) == 7 * 3 * 256 * 64 * 64


def test_no_hook_of_the_harness_is_compiled_in(monkeypatch):
    from conformance.backends.jax import gpu_compiler

    def build():
        import jax

        def call(x, w):
            pooled = jax.lax.reduce_window(x @ w, 0.0, jax.lax.add, (2, 2), (1, 1), "VALID")
            return pooled + keras.random.normal((1,), seed=1, dtype=x.dtype)

        return call

    traces, native = [], gpu_compiler.compiled
    monkeypatch.setattr(gpu_compiler, "compiled", lambda t: traces.append(t) or native(t))
    compiled(Target("Hooked", build, [floats(4, 4), floats(4, 4)]), BF16)
    text = str(traces[-1].jaxpr)
    assert "bf16[3,3] = reduce_window_sum" in text
    assert "_normal" in text
    assert "HIGHEST" not in text


def test_the_memory_ratio_is_that_of_the_batch_size():
    target = Target("Stack", stack, [floats(4, 32)])
    large, toy = cost(target, batch_size=2**15), cost(target)
    assert (large.status, toy.status) == ("pass", "pass")
    assert 0.45 < large.measurements["memory_ratio"] < 0.6
    assert large.measurements["memory_bytes"] > 2**15 * 512 * 2
    assert toy.measurements["memory_ratio"] > 0.8
    assert "too small to show a saving" in toy.message
    assert large.is_note


def test_a_float32_layer_is_named():
    cell = cost(Target("Stack", lambda: stack("float32"), [floats(4, 32)]), batch_size=2**15)
    assert (cell.status, cell.cause) == ("warn", "little-gain")
    assert cell.measurements["matmul_share_16bit"] < 0.5
    assert "stays float32, in layers.0 (wide)." in cell.message
    assert 'name="wide"' in source_of(cell)


def test_a_float32_layer_is_placed_in_the_function_that_a_target_is_declared_with():
    def build():
        return keras.Sequential([keras.Input((32,)), layers.Dense(32, dtype="float32")])

    assert 'dtype="float32"' in source_of(cost(Target("Stack", build, [floats(64, 32)])))


class Spectral(layers.Layer):
    def build(self, shape):
        self.parts = self.add_weight(shape=(2, 64, 64), autocast=False)

    def call(self, x):
        product = x.astype("complex64") @ (self.parts[0] + 1j * self.parts[1])
        return product.real.astype(self.compute_dtype)


def test_complex_products_count_as_work_that_is_not_in_16_bits():
    def build():
        return keras.Sequential([Spectral(), layers.Dense(64, use_bias=False)])

    cell = cost(Target("Spectral", build, [floats(256, 64)]))
    assert (cell.status, cell.measurements["layers"]) == ("warn", ["layers.0"])
    assert cell.measurements["matmul_share_16bit"] == pytest.approx(3 / (3 + 2 * 4))


def test_a_model_gets_its_data_in_float32_and_a_layer_gets_16_bits():
    def layer():
        return layers.Dense(8, use_bias=False)

    alone, model = (
        cost(Target("Wide", build, [floats(2, 4096)]), gpu="t4", policy=F16, batch_size=4096)
        for build in (layer, lambda: keras.Sequential([layer()]))
    )
    assert (alone.status, model.status) == ("pass", "warn")
    assert alone.measurements["memory_ratio"] < 0.6 < 1 < model.measurements["memory_ratio"]
    assert model.message.startswith("It saves no memory: the batch itself takes 64 MiB.")


class OwnKernel(keras.Model):
    def build(self, shape):
        self.kernel = self.add_weight(shape=(64, 64))

    def call(self, x):
        return x @ self.kernel


def test_a_model_is_called_as_fit_calls_it_which_leaves_its_own_variables_in_float32():
    cell = cost(Target("Own", OwnKernel, [floats(256, 64)]))
    assert (cell.status, cell.measurements["matmul_share_16bit"]) == ("warn", 0)
    assert "stays float32, in OwnKernel itself." in cell.message


def test_a_model_without_data_takes_the_memory_of_the_step_that_fit_compiles():
    backend, batch = runner().backend, (np.zeros((32, 4), "int32"), np.zeros((32, 1), "float32"))
    with backend.isolated():
        fitted = step_compiler().compile_fit(
            Trainee(backend, table, BF16, [batch]), batch, "h100", 32
        )
    target = Target("Table", table, [ints(32, 4)])
    found = cost(target).measurements
    assert found["memory_bytes"] == pytest.approx(fitted.memory, rel=0.01)
    assert found["memory_ratio"] == pytest.approx(0.75, abs=0.01)  # its gradient is in 16 bits


class WideScores(layers.Layer):
    def call(self, x):
        x = keras.ops.cast(x, "float32")
        scores = keras.ops.sort(x[:, :, None] - x[:, None, :], axis=1)
        return keras.ops.cast(scores[:, 0], self.compute_dtype)


def test_a_layer_that_keeps_float32_values_is_named():
    def build():
        return keras.Sequential([layers.Dense(64, use_bias=False), WideScores()])

    cell = cost(Target("Scores", build, [floats(4, 64)]), batch_size=4096)
    assert (cell.status, cell.measurements["layers"]) == ("warn", ["layers.1"])
    assert cell.measurements["matmul_share_16bit"] == 1
    assert "much of what it keeps is float32" in cell.message


def test_weights_that_fill_the_memory_are_a_warning_only_at_a_real_batch_size():
    target = Target("Table", lambda: layers.Embedding(50_000, 64), [ints(4, 8, high=100)])
    real, toy = cost(target, batch_size=32), cost(target)
    assert (real.status, toy.status) == ("warn", "pass")
    assert "The largest weights are in Embedding itself." in real.message
    assert real.measurements["memory_bytes"] > 3 * 50_000 * 64 * 4  # with Adam's two moments


def test_a_t4_gains_nothing_from_bfloat16():
    own, target = runner("t4", 2**15), Target("Stack", stack, [floats(4, 32)])
    half, brain = (own.verdict(target, policy, "cost").cell for policy in (F16, BF16))
    assert (half.status, half.measurements["matmul_share_16bit"]) == ("pass", 1)
    assert (brain.status, brain.measurements["matmul_share_16bit"]) == ("warn", 0)
    assert brain.fix == "Use mixed_float16 on this GPU."


def test_an_answer_gives_the_share_of_the_compiled_step():
    model = keras.Sequential([keras.Input((8,)), layers.Dense(8)])
    checkup = conformance.check(model, policies=[BF16], checks=["forward"], compile_for="t4")
    assert checkup.answers[BF16].matmul_share_16bit == 0
    assert "100% of matrix products" not in str(checkup)


class Float32Carry(layers.Layer):
    def compute_output_shape(self, shape):
        return shape[1:]

    def call(self, x):
        import jax

        def add(total, row):
            return total + row.astype("float32"), ()

        return jax.lax.scan(add, jax.numpy.zeros_like(x[0]), x)[0]  # fault


class NarrowSums(layers.Layer):
    def call(self, x):
        import jax

        algorithm = "F16_F16_F16" if x.dtype == "float16" else None
        return jax.numpy.tanh(jax.numpy.dot(x, x.T, precision=algorithm))  # fault


@pytest.mark.parametrize("kind", [Float32Carry, NarrowSums], ids=["when traced", "on a GPU alone"])
def test_a_step_that_compiles_only_in_float32_fails_at_its_line(kind):
    target = Target("Faulty", lambda: keras.Sequential([kind()]), [floats(4, 8)])
    own = runner(batch_size=256)
    assert own.verdict(target, F16, "gradient").cell.status == "pass"
    cell = own.verdict(target, F16, "cost").cell
    assert (cell.status, cell.cause) == ("fail", "does-not-compile")
    assert source_of(cell).endswith("# fault")
    assert cell.location.sublayer == "layers.0"
    assert "--conformance-compile-for=h100" in cell.reproducer.command


def test_a_step_that_never_compiles_is_not_checked():
    target = Target("Branch", lambda: lambda x: x * 2 if x.sum() > 0 else x, [floats(4, 4)])
    cell = cost(target)
    assert cell.not_compared
    assert "does not compile in float32 either" in cell.message


def cost_cell(checkup):
    (cell,) = [c for c in checkup.cells if (c.check, c.policy) == ("cost", F16)]
    return cell


def test_the_command_tells_a_model_that_halves_its_memory_from_one_that_does_not(tmp_path, capsys):
    found = {}
    for name, model in (("halves", stack()), ("gains-nothing", table(trainable=False))):
        model.save(tmp_path / f"{name}.keras")
        options = ["--compile-for=h100", f"--policy={BF16}", f"--out={tmp_path / name}"]
        options += ["--batch-size=32768"] * (name == "halves")
        assert main(["check", str(tmp_path / f"{name}.keras"), *options, "--no-isolation"]) == 0
        cells = json.loads((tmp_path / name / "results.json").read_text())["cells"]
        (found[name],) = [c for c in cells if (c["check"], c["policy"]) == ("cost", BF16)]
    assert [cell["status"] for cell in found.values()] == ["pass", "warn"]
    ratios = [cell["measurements"]["memory_ratio"] for cell in found.values()]
    assert ratios[0] < 0.6 < 0.95 < ratios[1]
    shown = " ".join(capsys.readouterr().out.split())
    assert "Compiled for an H100, a step with Adam on a batch of shape (32768, 32)" in shown
    assert "The largest weights are in layers.0 (table)" in shown
    assert "a step with SGD on a batch of shape (32, 4)" in shown


def table(trainable=True):
    rows = layers.Embedding(2**16, 64, name="table", trainable=trainable)
    parts = [rows, layers.Flatten(), layers.Dense(1)]
    model = keras.Sequential([keras.Input((4,), dtype="int32"), *parts])
    model.compile("sgd", "mse")
    return model


def test_with_data_the_step_is_the_models_own_and_scales_its_loss(monkeypatch):
    from conformance.backends.jax import gpu_compiler

    def make():
        model = stack()
        model.compile(keras.optimizers.SGD(0.01, momentum=0.9), "mae")
        return model

    traces, native = [], gpu_compiler.compiled
    monkeypatch.setattr(gpu_compiler, "compiled", lambda t: traces.append(t) or native(t))
    rng = np.random.RandomState(0)
    data = rng.normal(size=(64, 32)), rng.normal(size=(64, 8))
    checkup = conformance.check(
        make, data=data, steps=20, batch_size=2**15, policies=[F16], compile_for="a100"
    )
    cell = cost_cell(checkup)
    assert (cell.status, cell.measurements["batch_size"]) == ("pass", 2**15)
    assert cell.measurements["memory_ratio"] < 0.65
    assert "a step with SGD" in checkup.answers[F16].evidence[-1]
    float32, mixed = (str(trace.jaxpr) for trace in traces[-2:])
    assert " abs " in float32
    assert ("is_finite" in float32, "is_finite" in mixed) == (False, True)


def test_a_model_whose_step_does_not_compile_is_not_safe():
    model = keras.Sequential([keras.Input((8,)), layers.Dense(8, use_bias=False), Float32Carry()])
    checkup = conformance.check(model, policies=[F16], compile_for="h100")
    assert not checkup.safe
    assert checkup.answers[F16].verdict == "not-safe"
    assert source_of(cost_cell(checkup)).endswith("# fault")
    assert 'compile_for="h100"' in cost_cell(checkup).reproducer.command


def test_pytest_adds_the_check_and_explains_a_failure(pytester):
    pytester.makepyfile(
        test_layers=f"""
        from conformance import Target, floats, parametrize
        from {__name__} import Float32Carry

        @parametrize(Target("Carry", Float32Carry, [floats(4, 4)]))
        def test_mixed_precision(case):
            case.run()
        """
    )
    options = ["compile-for=t4", "check=forward", f"policy={F16}", "report=out"]
    pytester.runpytest_inprocess(
        *(f"--conformance-{option}" for option in options)
    ).assert_outcomes(passed=1, failed=1)
    results = json.loads((pytester.path / "out" / "results.json").read_text())
    (cell,) = [cell for cell in results["cells"] if cell["check"] == "cost"]
    assert results["checks"][-1] == "cost"
    assert "diagnosis_error" not in cell["measurements"]
    assert cell["workarounds"]
