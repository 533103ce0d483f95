"""How processes share accelerators. A directory stands in for the machine's device files."""

import json

import pytest

from conformance.backends import devices, sharing
from conformance.backends.sharing import Accelerators
from conformance.cli import main

GOOGLE, NVIDIA = "0x1ae0\n", "0x10de\n"
VENDOR = "sys/bus/pci/devices/0000:00:04.0/vendor"
GROWING = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
CONFTEST = """
import json, os

from conformance.backends.sharing import Accelerators
from conformance.plugin import worker_devices

worker_devices.accelerators = lambda device, replicas: Accelerators({!r}, 2)


def pytest_sessionstart():
    with open(os.environ.get("PYTEST_XDIST_WORKER", "controller") + ".json", "w") as file:
        json.dump(dict(os.environ), file)
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def with_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(devices, "_ROOT", tmp_path)
    monkeypatch.setattr("os.environ", {})
    sharing.accelerators.cache_clear()
    yield with_files
    sharing.accelerators.cache_clear()


@pytest.mark.parametrize(
    ("files", "may_have"),
    [
        ({"dev/accel0": ""}, True),
        ({"dev/vfio/0": "", "dev/vfio/vfio": "", VENDOR: GOOGLE}, True),
        ({"dev/vfio/devices/vfio0": "", VENDOR: GOOGLE}, True),
        ({"dev/vfio/vfio": "", VENDOR: GOOGLE}, False),  # any machine in Google's cloud
        ({"dev/vfio/12": "", VENDOR: NVIDIA}, False),  # a GPU for a virtual machine
        ({"dev/accel/accel0": ""}, False),  # a laptop's neural engine
    ],
)
def test_the_signs_of_a_tpu(machine, files, may_have):
    machine(files)
    assert devices.may_have_tpu() == may_have


def test_nothing_is_preallocated_unless_the_user_asks(machine, monkeypatch):
    assert devices.variables_for("auto") == GROWING
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true")
    assert devices.variables_for("gpu")["XLA_PYTHON_CLIENT_PREALLOCATE"] == "true"


@pytest.mark.parametrize("file", ["dev/nvidiactl", "dev/accel0"])
def test_a_process_for_the_cpu_opens_no_accelerator(machine, file):
    machine({file: ""})
    hiding = devices.variables_for("cpu")
    assert (hiding["JAX_PLATFORMS"], hiding["CUDA_VISIBLE_DEVICES"]) == ("cpu", "-1")
    assert (hiding["TPU_LOAD_LIBRARY"], hiding["TPU_NAME"]) == ("0", "")


def test_the_framework_is_asked_only_where_there_are_signs(machine, monkeypatch):
    monkeypatch.setattr(sharing, "in_fresh_process", lambda *_: Accelerators("gpu", 2))
    assert sharing.accelerators("gpu", None) is None
    machine({"dev/nvidiactl": ""})
    assert sharing.accelerators("cpu", None) is None
    assert sharing.accelerators("auto", None).workers == 2


def test_a_framework_that_does_not_start_gets_one_worker_to_say_so(machine):
    machine({"dev/nvidiactl": ""})
    assert sharing.accelerators("auto", None).workers == 1


@pytest.mark.parametrize(
    ("visible", "found", "shares"),
    [
        (None, Accelerators("gpu", 2), ["0", "1", "0"]),
        ("3, 5", Accelerators("gpu", 2), ["3", "5", "3"]),
        (None, Accelerators("gpu", 5, replicas=2), ["0,1", "2,3", "0,1"]),
        (None, Accelerators("gpu", 2, replicas=2), ["0,1"] * 3),
    ],
)
def test_each_worker_gets_its_share(machine, monkeypatch, visible, found, shares):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [found.gpus_of(worker) for worker in range(3)] == shares
    assert found.workers == len(set(shares))


@pytest.mark.parametrize(
    ("found", "options", "workers"),
    [
        (Accelerators("gpu", 1), [], 1),
        (Accelerators("gpu", 8), [], 8),
        (Accelerators("gpu", 1), ["-n3"], 3),
        (Accelerators("tpu", 0, replicas=8), [], 1),
        (Accelerators("tpu"), ["-n2"], None),
    ],
)
def test_the_commands_workers(machine, monkeypatch, tmp_path, capsys, found, options, workers):
    started = []
    monkeypatch.setattr(sharing, "in_fresh_process", lambda *_: found)
    monkeypatch.setattr(
        "conformance.cli.launch.launch", lambda *given: started.append(given[2]) or 0
    )
    machine({"dev/nvidiactl": ""})
    status = main(["run", f"--out={tmp_path / 'out'}", *options])
    assert (status, started) == ((0, [workers]) if workers else (2, []))
    assert ("A TPU takes only one process" in capsys.readouterr().err) == (workers is None)


def environments_of_workers(pytester, monkeypatch, kind, *options):
    for name in (*GROWING, "CUDA_VISIBLE_DEVICES", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)
    pytester.makeconftest(CONFTEST.format(kind))
    ran = pytester.runpytest_subprocess(*options)
    return ran, [json.loads(path.read_text()) for path in sorted(pytester.path.glob("gw*.json"))]


def test_pytest_gives_each_gpu_one_worker(pytester, monkeypatch):
    _, found = environments_of_workers(pytester, monkeypatch, "gpu", "-mmixed_precision", "-nauto")
    assert [variables["CUDA_VISIBLE_DEVICES"] for variables in found] == ["0", "1"]
    assert all(GROWING.items() <= variables.items() for variables in found)


def test_pytest_refuses_two_workers_on_a_tpu(pytester, monkeypatch):
    ran, found = environments_of_workers(pytester, monkeypatch, "tpu", "-mmixed_precision", "-n2")
    assert (ran.ret, found) == (pytest.ExitCode.USAGE_ERROR, [])
    assert "A TPU takes only one process" in ran.stderr.str()


def test_a_run_of_other_tests_is_left_alone(pytester, monkeypatch):
    _, found = environments_of_workers(pytester, monkeypatch, "tpu", "-n2")
    assert [variables.keys() & GROWING.keys() for variables in found] == [set(), set()]
