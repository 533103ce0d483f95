"""Local workers, a remote worker and shards all give the results of one process."""

import json
import subprocess
import sys

import pytest

from conformance.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("scale-out")]

TARGETS = """
from functools import partial

import tensorflow as tf

import conformance
from conformance import Target, floats


class AddsFloat32(tf.keras.layers.Layer):
    def call(self, x):
        return x + tf.ones(x.shape[-1:])


@conformance.parametrize(
    Target("Dense", partial(tf.keras.layers.Dense, 3), inputs=[floats(4, 5)]),
    Target("Softmax", lambda: tf.keras.layers.Softmax(), inputs=[floats(4, 5)]),
    Target("AddsFloat32", AddsFloat32, inputs=[floats(4, 5)]),
)
def test_mixed_precision(case):
    case.run()
"""
# execnet's own server, on a free port of the loopback address, for one connection.
SOCKET_WORKER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("main_thread_only")
listener = socketserver.bind_and_listen(("127.0.0.1", 0), socketserver.execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.startserver(listener, loop=False)
"""
CHECKS = ("--check", "forward", "--check", "parity")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    (directory / "test_layers.py").write_text(TARGETS)
    return directory


def run(project, out, *options):
    command = [
        sys.executable,
        "-m",
        "conformance",
        "run",
        "test_layers.py",
        *CHECKS,
        *options,
    ]
    done = subprocess.run(
        [*command, "--name", "cpu", "--out", out], cwd=project, capture_output=True, text=True
    )
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return undated(project / out / "results.json")


def undated(path):
    results = json.loads(path.read_text())
    assert results.pop("measured_at")
    return results


@pytest.fixture(scope="module")
def one_process(project):
    results = run(project, "single", "-n", "0")
    assert len(results["cells"]) == 18
    assert {cell["target"] for cell in results["cells"] if cell["status"] == "fail"} == {
        "AddsFloat32"
    }
    return results


def test_local_workers(project, one_process):
    assert run(project, "local", "-n", "2") == one_process


def test_a_named_worker_replaces_those_of_the_project(project, one_process, monkeypatch):
    marker = project / "started by tx"
    monkeypatch.setenv("PYTEST_ADDOPTS", "-n auto --dist loadfile -x --ff -W error")
    (project / "mark_worker.py").write_text(
        "import os\nif 'BY_TX' in os.environ:\n    open('started by tx', 'w').close()"
    )
    monkeypatch.setenv("PYTEST_PLUGINS", "mark_worker")
    assert run(project, "named", "--tx", "popen//env:BY_TX=1") == one_process
    assert marker.exists()


def test_a_socket_worker(project, one_process, tmp_path):
    command = [sys.executable, "-c", SOCKET_WORKER]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as worker:
        try:
            port = int(worker.stdout.readline())
            assert run(project, "remote", "--tx", f"socket=127.0.0.1:{port}") == one_process
            # The server ends after its one connection, so the cells did come from there.
            worker.wait(timeout=30)
        finally:
            worker.kill()


def test_shards(project, one_process):
    shards = [run(project, f"shards/{n}", "-n", "0", "--shard", f"{n}/2") for n in (1, 2)]
    sizes = [len(shard["cells"]) for shard in shards]
    assert all(sizes)
    assert sum(sizes) == len(one_process["cells"])
    assert main(["report", str(project / "shards"), "--out", str(project / "site")]) == 0
    assert undated(project / "site/results/cpu/results.json") == one_process
