"""Prove that the hooks work on the installed Keras 3 and framework, before any verdict.

They use private interfaces. A release can stop calling one without any error, and the harness would
then compare runs with different noise, or check inference twice and training never.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterator

import numpy as np

from conformance.backends.interfaces import Tensors
from conformance.backends.observer import Observer, Recorder
from conformance.backends.protocol import Stage
from conformance.backends.selection import unsupported_release
from conformance.backends.trace import Trace
from conformance.core.policies import FLOAT32
from conformance.core.wording import describe_error
from conformance.numerics.noise import Noise

if TYPE_CHECKING:
    from conformance.backends.backend import Backend

_SIZE = 16  # few ops and one shape, since JAX compiles each op for each shape
_passed: set[str] = set()  # the devices on which they have worked in this process


def require_working_hooks(backend: Backend) -> None:
    """Keras 2 no longer changes, and TensorFlow's own hooks are tried as it is loaded."""
    if backend.adapter.generation == 2 or backend.device in _passed:
        return
    try:
        with backend.isolated(), backend.adapter.global_policy(FLOAT32):
            problem = next(_problems(backend), None)
    except Exception as error:
        problem = describe_error(error)
    if problem is not None:
        raise unsupported_release(backend.framework.name, problem)
    _passed.add(backend.device)


def _problems(backend: Backend) -> Iterator[str]:
    adapter, framework, keras = backend.adapter, backend.framework, backend.adapter.keras
    observer, trace, phases = Observer(Noise()), Trace(), []
    ones = np.ones(_SIZE, FLOAT32)

    def product(x: Any, training: bool | None = None) -> Any:
        phases.append(training)
        return keras.ops.dot(x, keras.random.normal([_SIZE], seed=0))

    def forward(tensors: Tensors) -> tuple[Tensors, Any]:
        with adapter.phase(True):
            output = layer(tensors["x"])
        return {"y": output}, output

    def before_backward() -> None:
        observer.stage = Stage.BACKWARD

    with backend.watching(observer, Recorder(trace, observer, lambda layers: "")):
        keras.Variable(ones, name="probe")
        layer = keras.layers.Lambda(product, name="probe")
        framework.differentiate(
            forward, {"x": framework.constant(ones)}, ["x"], {}, before_backward
        )
    if not observer.variables:
        yield "they did not see a new variable."
    if phases != [True]:
        yield "they did not put a layer into training mode."
    if not backend.observes_ops:
        return
    if not observer.matmul_work:
        yield "they did not see a matrix product."
    if not any(op.forward for op in trace.ops):
        yield "they did not trace the backward pass."
    if not framework.drawing_ops(frozenset(observer.ops)):
        yield "they did not see a random draw."
