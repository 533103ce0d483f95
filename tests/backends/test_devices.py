import json
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from conformance import ConformanceError, Target, Task, floats
from conformance.backends import devices, keras_adapter, load_backend, sharing
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16
from conformance.core.settings import MODES, Settings
from conformance.reproducers.confirming import needs_earlier_builds
from conformance.results.storage import read_results
from conformance.runner import Runner
from tests.conftest import has_device

keras = keras_adapter().keras
on_tensorflow = pytest.mark.skipif(
    keras_adapter().framework_name != "tensorflow", reason="MirroredStrategy is TensorFlow's."
)

TARGETS = """
import numpy as np

import conformance
from conformance import Target, Task, floats
from conformance.backends import keras_adapter

keras = keras_adapter().keras
keras.layers.Dense(1)(np.ones((1, 1)))  # an op at import, as many libraries run


def data(rng, count):
    x = rng.normal(size=(count, 4)).astype("float32")
    return x, x[:, :1]


def error(model, x, y):
    return float(np.mean((model.predict(x, verbose=0, batch_size=256) - y) ** 2))


task = Task(data, error, 0.3, lambda layer: keras.Sequential([layer]), "mse", 25, 16, 0.1)


@conformance.parametrize(Target("Dense", lambda: keras.layers.Dense(1), [floats(8, 4)], task=task))
def test_dense(case):
    case.run()


@conformance.parametrize(Target("Huber", keras.losses.Huber, [floats(8, 4), floats(8, 4)]))
def test_loss(case):
    case.run()
"""
# Two of three logical CPUs play a TPU's cores. As there, nothing goes to them by itself.
TPU_STAND_IN = """
import tensorflow as tf

from conformance.backends.tensorflow import placement

placement.split_cpu(3)
placement.present = lambda: {"cpu", "tpu"}
placement._tpu_strategy = lambda: tf.distribute.MirroredStrategy(["CPU:1", "CPU:2"])
"""


def command(directory, *options):
    (directory / "test_dense.py").write_text(TARGETS)
    words = [
        sys.executable,
        "-m",
        "conformance",
        "run",
        "test_dense.py",
        "-n0",
        "--out=.",
        *options,
    ]
    return subprocess.run(words, cwd=directory, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("present", "chosen"), [({"cpu"}, "cpu"), ({"cpu", "gpu"}, "gpu"), ({"gpu", "tpu"}, "tpu")]
)
def test_auto_takes_an_accelerator(present, chosen):
    assert devices.choose_device("auto", present, "JAX") == chosen
    assert devices.choose_device("cpu", present, "JAX") == "cpu"


@pytest.mark.parametrize("device", ["gpu", "tpu"])
def test_a_device_that_is_not_there_is_refused(device):
    if has_device(device):
        pytest.skip(f"There is a {device.upper()}.")
    with pytest.raises(ConformanceError, match=f"A {device.upper()} was asked for"):
        load_backend(Settings(device=device))


@pytest.mark.parametrize(
    ("device", "capability", "lacked"),
    [("cpu", None, []), ("gpu", 7, ["bfloat16"]), ("gpu", 8, []), ("tpu", None, ["float16"])],
)
def test_the_dtypes_that_a_device_lacks(device, capability, lacked):
    dtypes = ("float32", "float16", "bfloat16")
    assert [dtype for dtype in dtypes if devices.lacking(device, dtype, capability)] == lacked


@pytest.mark.parametrize(("device", "mode"), [("cpu", "eager"), ("gpu", "eager"), ("tpu", "xla")])
def test_the_default_mode_follows_the_device(tmp_path, device, mode):
    assert Runner(Settings(device=device), tmp_path).default_mode() == mode


@pytest.mark.skipif(
    keras_adapter().framework_name == "tensorflow", reason="TensorFlow has replicas."
)
def test_replicas_are_refused_without_tensorflow():
    with pytest.raises(ConformanceError, match="MirroredStrategy"):
        load_backend(Settings(replicas=2))


@pytest.mark.slow
@on_tensorflow
def test_an_overflow_on_either_replica_skips_the_step_on_both(pytestconfig):
    script = [sys.executable, "-m", "tests.backends.two_replicas", *MODES]
    ran = subprocess.run(script, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    found = json.loads(ran.stdout.splitlines()[-1])

    def step(scale, kernel):
        kernels = dict.fromkeys(("CPU:0", "CPU:1"), kernel)
        return {"scale": scale, "applied": kernel != 0, "kernels": kernels}

    # The kernel's gradient is the input. Five times 2**14 is beyond float16.
    overflowing = [step(2**15, 0), step(2**14, 0), step(2**13, -3)]
    for mode in MODES:
        assert found[f"{mode} (1, 0.5)"] == [step(2**15, -0.75)]
        assert found[f"{mode} (1, 5)"] == found[f"{mode} (5, 1)"] == overflowing


@pytest.mark.slow
@on_tensorflow
def test_gradient_and_training_run_on_replicas_on_request(tmp_path):
    selection = ["--check=gradient", "--check=training", f"--policy={MIXED_FLOAT16}", "-knot Huber"]
    ran = command(tmp_path, "--replicas=2", "--device=cpu", "--mode=graph", *selection)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    results = read_results(tmp_path)
    assert [cell.status for cell in results.cells] == ["pass", "pass"]
    assert "gradient and training ran on 2 replicas." in results.environment.notes


@pytest.mark.slow
@on_tensorflow
def test_variables_are_made_where_a_tpus_programs_run(tmp_path):
    (tmp_path / "conftest.py").write_text(TPU_STAND_IN)
    selection = ["--check=forward", "--check=gradient", "--check=parity"]
    ran = command(tmp_path, "--device=tpu", f"--policy={MIXED_BFLOAT16}", *selection)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    cells = read_results(tmp_path).cells
    assert [(cell.mode, cell.status) for cell in cells] == [("xla", "pass")] * 6


@pytest.mark.slow
@on_tensorflow
def test_a_run_in_which_the_device_skips_every_case_fails(tmp_path):
    (tmp_path / "conftest.py").write_text(TPU_STAND_IN)
    ran = command(
        tmp_path, "--device=tpu", f"--policy={MIXED_FLOAT16}", "--policy=float32", "-kforward"
    )
    assert ran.returncode == 1
    assert "A TPU has no float16" in ran.stdout
    assert "[nothing-checked]" in ran.stdout


@pytest.mark.slow
def test_the_framework_decides_whether_a_gpu_is_usable(monkeypatch):
    monkeypatch.setattr(devices, "may_have_accelerator", lambda: True)
    found = sharing.accelerators.__wrapped__("auto", None)
    assert (found is not None) == (has_device("gpu") or has_device("tpu"))


def test_no_fresh_process_is_asked_about_a_failure_on_a_tpu():
    bug = SimpleNamespace(reference=SimpleNamespace(framework=SimpleNamespace(device="tpu")))
    assert needs_earlier_builds(bug, None, None) is False


def cells_on(device, mode, policy, root):
    def data(rng, count):
        x = rng.normal(size=(count, 256)).astype("float32")
        return x, x

    def error(model, x, y):
        return float(np.mean((model.predict(x, verbose=0) - y) ** 2))

    task = Task(data, error, 1.0, lambda layer: keras.Sequential([layer]), "mse")
    target = Target("Dense", partial(keras.layers.Dense, 256), [floats(64, 256)], task=task)
    runner = Runner(Settings(device=device), root)
    checks = ("forward", "gradient", "parity", "training")
    return runner, {check: runner.cell(target, policy, check, mode) for check in checks}


def test_the_environment_names_the_model_of_a_gpu(monkeypatch):
    backend = load_backend(Settings(device="cpu"))
    framework, name = backend.framework, "Tesla T4"
    assert backend.environment().device_model == ""
    monkeypatch.setattr(framework, "device", "gpu")
    if framework.name == "jax":
        monkeypatch.setattr(framework, "_device", SimpleNamespace(device_kind=name))
    elif framework.name == "torch":
        monkeypatch.setattr(framework, "_device", "cuda")
        monkeypatch.setattr("torch.cuda.get_device_name", lambda: name)
    else:
        config = sys.modules["tensorflow"].config
        monkeypatch.setattr(config, "list_physical_devices", lambda _: [name, "an unused GPU"])
        monkeypatch.setattr(config.experimental, "get_device_details", lambda n: {"device_name": n})
    assert backend.environment().versions["device_model"] == name


@pytest.mark.gpu
def test_on_a_gpu(tmp_path):
    runner, found = cells_on("auto", "eager", MIXED_FLOAT16, tmp_path)
    assert runner.environment().device == "gpu"
    assert runner.environment().device_model
    assert {cell.status for cell in found.values()} == {"pass"}
    assert found["gradient"].measurements["devices"] == ["gpu"]


@pytest.mark.tpu
def test_on_a_tpu(tmp_path):
    runner, found = cells_on("auto", "xla", MIXED_BFLOAT16, tmp_path)
    assert runner.environment().device == "tpu"
    assert {cell.status for cell in found.values()} == {"pass"}
    assert found["forward"].measurements["devices"] == ["tpu"]
    assert "no float16" in runner.backend.lacks(MIXED_FLOAT16, "xla")
