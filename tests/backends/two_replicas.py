"""Step on two logical CPUs, and print what happened. TensorFlow splits a CPU only at its start."""

import json
import sys
from dataclasses import replace
from functools import partial
from itertools import islice

from conformance import Target, floats
from conformance.backends import keras_adapter, load_backend
from conformance.core.policies import MIXED_FLOAT16
from conformance.core.settings import Settings
from conformance.execution.builds import Builds
from conformance.execution.invocations import Setup
from conformance.execution.session import TargetSession


def steps(backend, mode, magnitudes):
    """Replica i gets inputs that are all `magnitudes[i]`, until a step applies."""
    layers = []

    def build():
        layers.append(keras_adapter().keras.layers.Dense(1, kernel_initializer="zeros"))
        return layers[-1]

    session = TargetSession(
        Builds(Target("Dense", build, [floats(1, 1)], loss=lambda y: y), backend, Settings())
    )
    call = session.in_mode(mode).call(MIXED_FLOAT16, training=True)
    calls = [
        replace(call, batch=call.batch.map_continuous(partial(lambda m, x: x * 0 + m, magnitude)))
        for magnitude in magnitudes
    ]
    sources = [f"gradient of {session.state.variables[0].name}"]
    for step in islice(session.instance(Setup(MIXED_FLOAT16)).steps(calls, sources, 1.0), 5):
        copies = backend.adapter.value_of(layers[-1].kernel).values
        yield {
            "scale": step.loss_scale,
            "applied": step.applied,
            "kernels": {copy.device[-5:]: copy.numpy().item() for copy in copies},
        }
        if step.applied:
            return


if __name__ == "__main__":
    backend = load_backend(Settings(device="cpu", replicas=2))
    with backend.isolated():
        found = {
            f"{mode} {magnitudes}": list(steps(backend, mode, magnitudes))
            for mode in sys.argv[1:]
            for magnitudes in ((1, 0.5), (1, 5), (5, 1))
        }
    print(json.dumps(found))
