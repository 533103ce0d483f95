"""JAX's side of a backend. Its functions are pure, so variables go in and come out as values."""

from __future__ import annotations

import hashlib
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, Mapping, Sequence

import jax
import jax.numpy as jnp
import keras
import numpy as np
from jax.experimental.compilation_cache import compilation_cache

from conformance.backends import devices, interfaces
from conformance.backends.faults import acts_for_target, for_target
from conformance.backends.interfaces import Forward, Program, Tensors
from conformance.backends.jax import arithmetic, hooks, randomness, steps, tracer
from conformance.backends.jax.tracer import Tracer
from conformance.backends.observer import Observer, Recorder
from conformance.backends.patching import patched
from conformance.backends.protocol import Stage, TargetRaised
from conformance.backends.switches import Switch
from conformance.core.settings import EAGER, GRAPH, XLA, Settings
from conformance.numerics.noise import projection

_FILTERING = "jax_traceback_filtering"
_DISABLE_JIT = "jax_disable_jit"
# The functions of `jax.random`, by the name under which an observer notes them.
_DRAWS = {
    "random_uniform": "uniform",
    "random_normal": "normal",
    "random_truncated": "truncated_normal",
}
_KEPT_EXECUTABLES = 16
_NO_GRADIENT = ("Differentiation rule", "differentiation does not work", "support JVP")


def _switch(name: str, default: Any) -> Switch:
    return Switch(
        name,
        default,
        # Newer releases give an enum for a choice.
        lambda: getattr(getattr(jax.config, name), "value", getattr(jax.config, name)),
        lambda value: jax.config.update(name, value),
        "import jax",
        lambda value: f"jax.config.update({name!r}, {value!r})",
    )


class Framework(interfaces.Framework):
    name = "jax"
    modules = ("jax", "jaxlib")
    modes: Mapping[str, str | None] = {
        EAGER: None,
        GRAPH: "JAX has no graph mode: what it traces, it compiles. Use the xla mode.",
        XLA: None,
    }
    fit_mode = XLA
    eager_op_cost = 5
    switches = (
        _switch("jax_enable_x64", False),
        _switch("jax_numpy_dtype_promotion", "standard"),
        _switch("jax_numpy_rank_promotion", "allow"),
    )

    def __init__(self, settings: Settings) -> None:
        devices.refuse_replicas(settings.replicas, "JAX")
        self.device = devices.choose_device(settings.device, {jax.default_backend()}, "JAX")
        self._device = jax.local_devices(backend=self.device)[0]
        self.widens = self.device == "cpu" and settings.kernels == "accelerator"
        self._tracer: Tracer | None = None
        self._executables: dict[Any, Any] = {}

    def devices(self) -> Sequence[str]:
        return [f"{device.platform.upper()}:{device.id}" for device in jax.local_devices()]

    def device_model(self) -> str:
        return str(self._device.device_kind)

    def lacks(self, dtype: str) -> str | None:
        major = str(getattr(self._device, "compute_capability", "")).partition(".")[0]
        return devices.lacking(self.device, dtype, int(major) if major.isdigit() else None)

    @staticmethod
    def keep_programs_in(directory: Path) -> None:
        if jax.config.jax_compilation_cache_dir is None:
            # Each eager op is a program, and it is their number that takes the time.
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            compilation_cache.set_cache_dir(str(directory))
            compilation_cache.reset_cache()

    @contextmanager
    def isolated(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(jax.config.update, _FILTERING, getattr(jax.config, _FILTERING))
            jax.config.update(_FILTERING, "off")
            stack.enter_context(jax.default_device(self._device))
            yield

    def exact_products(self) -> ContextManager[Any]:
        exact: ContextManager[Any] = jax.default_matmul_precision("highest")
        return exact

    @contextmanager
    def watching(self, observer: Observer, recorder: Recorder | None) -> Iterator[None]:
        if observer.stage is Stage.COMPILING:  # the user's own program, with no op of ours in it
            with hooks.traced_afresh(), jax.default_matmul_precision(None):
                yield
            return
        with ExitStack() as stack:
            # Op by op, so that no trace from another policy is reused.
            stack.enter_context(jax.disable_jit(observer.mode == EAGER))
            if observer.mode != EAGER and observer.stage is Stage.FIT:
                stack.enter_context(hooks.traced_afresh())
            if observer.mode != EAGER and self.widens:
                stack.enter_context(hooks.without_excess_precision())
            stack.enter_context(arithmetic.watching(observer, self.widens))
            stack.enter_context(randomness.sharing(observer))
            if recorder is not None:
                self._tracer = Tracer(recorder, observer)
                stack.enter_context(self._tracer.recording())
            yield

    def interpret(self, raised: TargetRaised, observer: Observer) -> None:
        raised.out_of_memory |= "RESOURCE_EXHAUSTED" in raised.text
        leaves_jax = isinstance(raised.error, jax.errors.TracerArrayConversionError)
        raised.no_gradient = leaves_jax or any(words in raised.text for words in _NO_GRADIENT)

    own_gradients = staticmethod(steps.own_gradients)
    take_step = staticmethod(steps.take_step)
    mean = staticmethod(jnp.mean)
    to_numpy = staticmethod(tracer.to_numpy)

    def dense_parts(self, value: Any, name: str) -> Iterator[tuple[str, Any]]:
        tensor = for_target(value.todense) if hasattr(value, "todense") else value
        if not isinstance(tensor, jax.Array) or not tracer.is_numeric(tensor):
            return
        if "complex" in tensor.dtype.name:
            yield f"{name}.real", tensor.real
            yield f"{name}.imag", tensor.imag
        else:
            yield name, tensor

    def constant(self, values: Any) -> Any:
        values = np.asarray(values)
        # Layers that take strings work on NumPy arrays.
        return jax.device_put(values) if values.dtype.kind in "biufc" else values

    @acts_for_target
    def cast(self, tensor: Any, dtype: str) -> Any:
        return jnp.asarray(tensor).astype(dtype)

    def copy(self, tensor: Any) -> Any:
        return jnp.copy(tensor) if isinstance(tensor, jax.Array) else tensor

    def projected(self, tensor: Any, index: int) -> Any:
        # A tracer that the target leaked from a loop first raises here.
        return jnp.sum(for_target(jnp.multiply, tensor, projection(index, tuple(tensor.shape))))

    def dtype_of(self, value: Any) -> str | None:
        return str(value.dtype) if isinstance(value, jax.Array) else None

    def device_of(self, tensor: Any) -> str:
        return str(next(iter(tensor.devices())).platform)

    def trace_id(self, value: Any) -> int | None:
        return self._tracer.id_of(value) if self._tracer else None

    def differentiate(
        self,
        forward: Forward,
        inputs: Tensors,
        sources: Sequence[str],
        variables: Tensors,
        before_backward: Callable[[], None],
    ) -> tuple[Tensors, Tensors]:
        values = {**{name: variable.value for name, variable in variables.items()}, **inputs}

        def pure(varied: Tensors) -> tuple[Any, Any]:
            given = {**values, **varied}
            with _holding(list(variables.values()), [given[name] for name in variables]) as written:
                outputs, loss = forward({name: given[name] for name in inputs})
            return loss, (outputs, written)

        loss, backward, (outputs, written) = for_target(
            jax.vjp, pure, {name: values[name] for name in sources}, has_aux=True
        )
        _write(list(variables.values()), written)
        if loss is None:
            return outputs, {}
        before_backward()
        return outputs, for_target(backward, np.ones((), loss.dtype))[0]

    def compiled(
        self, program: Program, mode: str, variables: Sequence[Any], example: Tensors
    ) -> Program:
        def pure(values: list[Any], arguments: Tensors) -> Any:
            with _holding(variables, values) as written:
                return program(arguments), written

        with hooks.traced_afresh():
            lowered = for_target(jax.jit(pure).lower, [v.value for v in variables], example)
        # Inference and training, or two policies, often come to the same program.
        key = (
            hashlib.sha256(lowered.as_text().encode()).digest(),
            lowered.in_tree,
            lowered.out_tree,
        )
        executable = self._executables[key] = self._executables.pop(key, None) or for_target(
            lowered.compile
        )
        if len(self._executables) > _KEPT_EXECUTABLES:
            del self._executables[next(iter(self._executables))]

        def run(arguments: Tensors) -> tuple[Tensors, Tensors]:
            (outputs, gradients), written = for_target(
                executable, [v.value for v in variables], arguments
            )
            _write(variables, written)
            return outputs, gradients

        return run

    @staticmethod
    def exported_name(value: Any) -> str | None:
        return None  # a function's own module and name are public in JAX

    @staticmethod
    def constructor_of(value: Any) -> tuple[Any, ...] | None:
        if not isinstance(value, jax.Array):
            return None
        return keras.ops.convert_to_tensor, tracer.to_numpy(value), value.dtype.name

    @staticmethod
    def summing_ops(ops: frozenset[str], is_compiled: bool, differentiates: bool) -> list[str]:
        return sorted(arithmetic.WIDENED) if differentiates else []

    @staticmethod
    def drawing_ops(ops: frozenset[str]) -> list[str]:
        return [name for op, name in _DRAWS.items() if op in ops]

    @staticmethod
    @contextmanager
    def script_state_restored() -> Iterator[None]:
        hooked = [(jax.random, name) for name in _DRAWS.values()]
        hooked += [(hooks.primitive(name), "bind") for name in arithmetic.WIDENED]
        with ExitStack() as stack:
            stack.callback(jax.config.update, _DISABLE_JIT, getattr(jax.config, _DISABLE_JIT))
            for owner, name in hooked:
                stack.enter_context(patched(owner, name, getattr(owner, name)))
            yield


@contextmanager
def _holding(variables: Sequence[Any], values: Sequence[Any]) -> Iterator[dict[int, Any]]:
    """The variables read as these values. Afterwards the dict has, by index, what was assigned."""
    written: dict[int, Any] = {}
    with keras.StatelessScope(list(zip(variables, values)), collect_losses=True) as scope:
        start = [scope.get_current_value(variable) for variable in variables]
        yield written
    for index, variable in enumerate(variables):
        if scope.get_current_value(variable) is not start[index]:
            written[index] = scope.get_current_value(variable)


def _write(variables: Sequence[Any], written: Mapping[int, Any]) -> None:
    for index, value in written.items():
        for_target(variables[index].assign, value)
