"""PyTorch's side of a backend."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, Mapping, Sequence

import keras
import numpy as np
import torch

from conformance.backends import accumulation, devices, interfaces, tensors
from conformance.backends.faults import acts_for_target, for_target
from conformance.backends.interfaces import Forward, Program, Tensors
from conformance.backends.observer import Observer, Recorder
from conformance.backends.patching import patched
from conformance.backends.protocol import TargetRaised
from conformance.backends.switches import Switch
from conformance.backends.torch import hooks, ops, products, steps
from conformance.backends.torch.compiling import Compiler
from conformance.backends.torch.tracer import Tracer
from conformance.core.settings import EAGER, GRAPH, XLA, Settings
from conformance.numerics.noise import projection

_DRAWS = {"rand", "rand_like", "uniform_", "randn", "randn_like", "normal", "normal_"}
_FORWARD_OPS = {"embedding_dense_backward": "embedding", "index_put": "index"}
_TOO_OLD = "This torch runs eagerly while its ops are watched. Upgrade it for the graph mode."
_DEFAULT_DTYPE = Switch(
    "set_default_dtype",
    "float32",
    lambda: str(torch.get_default_dtype()).partition(".")[2],
    lambda name: torch.set_default_dtype(getattr(torch, name)),
    "import torch",
    lambda name: f"torch.set_default_dtype(torch.{name})",
)


class Framework(interfaces.Framework):
    name = "torch"
    modules = ("torch",)
    switches = (_DEFAULT_DTYPE,)
    modes: Mapping[str, str | None] = {
        EAGER: None,
        GRAPH: None if hooks.can_handle_compiled_ops() else _TOO_OLD,
        XLA: "Keras has no XLA on torch. Use the graph mode, which is torch.compile.",
    }
    fit_mode = EAGER
    no_kernel_error = NotImplementedError

    def __init__(self, settings: Settings) -> None:
        devices.refuse_replicas(settings.replicas, "torch")
        gpu = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else None
        self.device = devices.choose_device(settings.device, {"gpu"} if gpu else (), "torch")
        self._device = gpu if self.device == "gpu" else "cpu"
        self.widens = self.device == "cpu" and settings.kernels == "accelerator"
        self._tracer: Tracer | None = None
        # Accelerator arithmetic must see each op, and Inductor fuses them into its own kernels.
        self._compiler = Compiler("aot_eager" if self.widens else "inductor")
        self.compiler_name, self._is_compiling = self._compiler.backend, False

    def devices(self) -> Sequence[str]:
        count = torch.cuda.device_count() or int(torch.mps.is_available())
        return ["CPU:0", *(f"GPU:{index}" for index in range(count))]

    def device_model(self) -> str:
        return str(torch.cuda.get_device_name() if self._device == "cuda" else self._device)

    def lacks(self, dtype: str) -> str | None:
        capability = torch.cuda.get_device_capability()[0] if self._device == "cuda" else None
        return devices.lacking(self.device, dtype, capability)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(torch.random.fork_rng(None if self._device == "cuda" else []))
            # On a GPU the backward pass would run in threads that have no Python stack.
            stack.enter_context(torch.autograd.set_multithreading_enabled(False))
            stack.enter_context(keras.device(self._device))
            yield

    exact_products = staticmethod(products.exact)

    @contextmanager
    def watching(self, observer: Observer, recorder: Recorder | None) -> Iterator[None]:
        generator = torch.default_generator if self.device == "cpu" else torch
        generator.manual_seed(observer.noise.seed)
        listener = None
        if recorder is not None:
            self._tracer = Tracer(recorder)
            listener = self._tracer.record
        handler = ops.OpHandler(observer, self.widens, listener)
        with ExitStack() as stack:
            stack.enter_context(patched(self, "_is_compiling", observer.mode == GRAPH))
            if self._is_compiling:
                stack.enter_context(self._compiler.running(observer, handler))
            elif not observer.skips_ops:
                stack.enter_context(hooks.HandlingOps(handler.handle))
            yield

    def interpret(self, raised: TargetRaised, observer: Observer) -> None:
        raised.frames += hooks.traced_frames(raised.error)
        raised.out_of_memory |= isinstance(raised.error, torch.cuda.OutOfMemoryError)
        raised.out_of_memory |= "can't allocate memory" in raised.text
        raised.missing_kernel = "not implemented for '" in raised.text
        raised.no_gradient = "derivative for" in raised.text or "requires grad" in raised.text

    own_gradients = staticmethod(steps.own_gradients)
    to_numpy = staticmethod(ops.to_numpy)

    def dense_parts(self, value: Any, name: str) -> Iterator[tuple[str, Any]]:
        if not isinstance(value, torch.Tensor):
            return
        tensor = value if value.layout == torch.strided else for_target(value.to_dense)
        if tensor.is_complex():
            yield f"{name}.real", tensor.real
            yield f"{name}.imag", tensor.imag
        else:
            yield name, tensor

    def constant(self, values: Any) -> Any:
        values = np.asarray(values)
        # Layers that take strings work on NumPy arrays.
        return torch.tensor(values, device=self._device) if values.dtype.kind in "biufc" else values

    @acts_for_target
    def cast(self, tensor: Any, dtype: str) -> Any:
        return torch.as_tensor(tensor).to(getattr(torch, dtype))

    def copy(self, tensor: Any) -> Any:
        return tensor.clone() if isinstance(tensor, torch.Tensor) else tensor

    def mean(self, tensor: Any) -> Any:
        return tensor.mean()

    def projected(self, tensor: Any, index: int) -> Any:
        return (tensor * self.constant(projection(index, tuple(tensor.shape)))).sum()

    def dtype_of(self, value: Any) -> str | None:
        return tensors.dtype_of(value) if isinstance(value, torch.Tensor) else None

    def device_of(self, tensor: Any) -> str:
        return "cpu" if tensor.device.type == "cpu" else "gpu"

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
        watched = [{**variables, **inputs}[name].requires_grad_() for name in sources]
        with torch.enable_grad():
            outputs, loss = forward(inputs)
        if loss is None or not loss.requires_grad:
            return outputs, {}
        before_backward()
        found = zip(sources, for_target(torch.autograd.grad, loss, watched, allow_unused=True))
        return outputs, {name: g.to_dense() for name, g in found if g is not None}

    def compiled(
        self, program: Program, mode: str, variables: Sequence[Any], example: Tensors
    ) -> Program:
        return program  # `apply` compiles the target's calls in it, and with them their gradients

    def apply(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self._is_compiling:
            return self._compiler.call(function, args, kwargs)
        return for_target(function, *args, **kwargs)

    @staticmethod
    def exported_name(value: Any) -> str | None:
        if isinstance(value, torch.dtype):
            return str(value)
        name = getattr(value, "__name__", None)
        return f"torch.{name}" if isinstance(name, str) and vars(torch).get(name) is value else None

    @staticmethod
    def constructor_of(value: Any) -> tuple[Any, ...] | None:
        if not isinstance(value, torch.Tensor):
            return None
        return keras.ops.convert_to_tensor, ops.to_numpy(value), tensors.dtype_of(value)

    @staticmethod
    def summing_ops(ops: frozenset[str], is_compiled: bool, differentiates: bool) -> list[str]:
        """Most of those that are widened are in the backward pass of one of `ops`."""
        widened = accumulation.widened("torch")
        forward = {op: _FORWARD_OPS.get(op, op.replace("_backward", "")) for op in widened}
        return sorted(op for op in widened if ops & {op, forward[op]})

    @staticmethod
    def drawing_ops(ops: frozenset[str]) -> list[str]:
        return sorted(ops & _DRAWS)

    @staticmethod
    @contextmanager
    def script_state_restored() -> Iterator[None]:
        with hooks.dispatch_modes_restored(), torch.compiler.set_stance():
            yield
