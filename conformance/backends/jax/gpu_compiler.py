"""Compile a function with XLA's GPU compiler, for a GPU that the machine need not have."""

from __future__ import annotations

import functools
import logging
import os
import pkgutil
from importlib import import_module
from typing import Any, Callable, Iterator
from unittest import mock

import jax
from jax.experimental import topologies

from conformance.backends.faults import for_target
from conformance.backends.jax import hooks
from conformance.backends.trace import Frame
from conformance.core.errors import ignoring_warnings
from conformance.core.gpus import GPUS
from conformance.numerics.formats import SIXTEEN_BIT

# JAX's CUDA plugin refuses to register without a driver and cuDNN, which compiling does not use.
_WITHOUT_A_DRIVER = {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}
_BODIES = ("jaxpr", "call_jaxpr", "body_jaxpr", "cond_jaxpr", "branches")


def compile_for(gpu: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """What `jax.jit(function, **options)` compiles on that GPU. It cannot be run.

    Only the shapes and dtypes of the arguments are read. The result's `as_text()` is the
    optimized program, and its `memory_analysis()` has the sizes of the buffers.
    """
    return compiled(trace_for(gpu, function, *arguments, **options))


def trace_for(gpu: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    sharding = jax.sharding.make_single_device_sharding(_device(gpu))
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), arguments
    )
    with jax.default_device(None):
        return for_target(jax.jit(function, **options).trace, *shapes)


def compiled(traced: Any) -> Any:
    # JAX warns that it cannot load such a program from its cache, and compiles it again.
    with jax.default_device(None), ignoring_warnings():
        return for_target(for_target(traced.lower).compile)


@functools.lru_cache(maxsize=None)
def compile_a_sample(gpu: str) -> None:
    """It raises unless the plugin, NVIDIA's assembler and its math library are all there."""
    compile_for(gpu, jax.lax.sin, jax.ShapeDtypeStruct((8,), "float32"))


def refused_op(gpu: str, traced: Any, error: BaseException) -> tuple[tuple[Frame, ...], str]:
    """The stack and the named scopes of the first 16-bit op that raises alike when it is alone."""
    tried = set()
    for op, scope in _ops(traced.jaxpr, ""):
        operands = [variable.aval for variable in op.invars]
        dtypes = tuple(str(getattr(v.aval, "dtype", "")) for v in (*op.invars, *op.outvars))
        frames = hooks.frames_of(op)
        key = (op.primitive, dtypes, frames[-1:])
        if key in tried or not set(dtypes) & set(SIXTEEN_BIT):
            continue
        tried.add(key)
        try:
            compile_for(gpu, functools.partial(op.primitive.bind, **op.params), *operands)
        except Exception as alone:
            if type(alone) is type(error):
                ours = [index for index, frame in enumerate(frames) if frame.file == __file__]
                return frames[max(ours, default=0) :], scope
    return (), ""


def _ops(program: Any, outer: str) -> Iterator[tuple[Any, str]]:
    """With those inside loops, branches and calls in the place of these."""
    for op in program.eqns:
        scope = f"{outer}/{op.source_info.name_stack}"
        bodies = jax.tree.leaves([op.params.get(name) for name in _BODIES])
        for body in bodies:
            yield from _ops(body, scope)
        if not bodies:
            yield op, scope


@functools.lru_cache(maxsize=None)
def _device(gpu: str) -> Any:
    # JAX picks its own devices first. If it has no GPU, it logs the plugin's refusal as an error.
    with mock.patch.object(logging.getLogger("jax._src.xla_bridge"), "disabled", True):
        jax.devices()
    describe = functools.partial(
        topologies.get_topology_desc, gpu, "cuda", target_config=_config(gpu), topology="1x1x1"
    )
    try:
        return describe().devices[0]
    except NotImplementedError:
        _register_plugin()
        return describe().devices[0]


def _register_plugin() -> None:
    for plugin in pkgutil.iter_modules(import_module("jax_plugins").__path__, "jax_plugins."):
        if "cuda" in plugin.name:
            with mock.patch.dict(os.environ, _WITHOUT_A_DRIVER):
                import_module(plugin.name).initialize()
            break


def _config(name: str) -> str:
    """XLA's `GpuTargetConfigProto`, as text."""
    gpu = GPUS[name]
    major, minor = gpu.compute_capability
    features = "ACCELERATED_FEATURES" if major >= 9 else "NONE"
    return f"""
        platform_name: "CUDA"
        device_description_str: "{gpu.name}"
        dnn_version_info {{ major: 9 minor: 10 }}
        gpu_device_info {{
            cuda_compute_capability {{
                major: {major} minor: {minor} feature_extension: {features}
            }}
            device_memory_size: {gpu.memory}
            memory_bandwidth: {gpu.bandwidth}
            l2_cache_size: {gpu.l2_cache}
            core_count: {gpu.cores}
            fpus_per_core: {gpu.fpus_per_core}
            threads_per_core_limit: {gpu.threads_per_core}
            clock_rate_ghz: {gpu.clock_ghz}
            shared_memory_per_core: {gpu.shared_memory_per_core}
            shared_memory_per_block_optin: {gpu.shared_memory_per_block}
            shared_memory_per_block: 49152
            threads_per_warp: 32
            threads_per_block_limit: 1024
            block_dim_limit_x: 2147483647
            block_dim_limit_y: 65535
            block_dim_limit_z: 65535
            registers_per_core_limit: 65536
            registers_per_block_limit: 65536
        }}
    """
