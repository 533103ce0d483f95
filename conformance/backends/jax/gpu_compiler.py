"""Compile a function with XLA's GPU compiler, for a GPU that the machine need not have."""

from __future__ import annotations

import functools
import os
import pkgutil
from importlib import import_module
from typing import Any, Callable
from unittest import mock

import jax
from jax.experimental import topologies

from conformance.backends.faults import for_target
from conformance.core.gpus import GPUS

# JAX's CUDA plugin refuses to register without a driver and cuDNN, which compiling does not use.
_WITHOUT_A_DRIVER = {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}


def compile_for(gpu: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """What `jax.jit(function, **options)` compiles on that GPU. It cannot be run.

    Only the shapes and dtypes of the arguments are read. The result's `as_text()` is the
    optimized program, and its `memory_analysis()` has the sizes of the buffers.
    """
    sharding = jax.sharding.make_single_device_sharding(device(gpu))
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), arguments
    )
    with jax.default_device(None):
        lowered = for_target(jax.jit(function, **options).lower, *shapes)
        return for_target(lowered.compile)


@functools.lru_cache(maxsize=None)
def device(gpu: str) -> Any:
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
                return import_module(plugin.name).initialize()  # type: ignore[no-any-return]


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
