"""The GPUs that a step can be compiled for, on a machine that has none of them."""

from __future__ import annotations

from typing import NamedTuple


class Gpu(NamedTuple):
    """What the compiler needs to know, as CUDA reports it. Sizes are in bytes."""

    title: str  # with its article, for messages
    name: str
    compute_capability: tuple[int, int]
    memory: int
    bandwidth: int  # bytes a second
    l2_cache: int
    cores: int  # streaming multiprocessors
    fpus_per_core: int
    threads_per_core: int
    clock_ghz: float
    shared_memory_per_core: int
    shared_memory_per_block: int  # the most that a kernel can ask for


# fmt: off
GPUS = {
    "t4": Gpu(
        "a T4", "Tesla T4", (7, 5),
        15_843_721_216, 320_064_000_000, 4 << 20, 40, 64, 1024, 1.59, 65_536, 65_536,
    ),
    "a100": Gpu(
        "an A100", "NVIDIA A100-SXM4-80GB", (8, 0),
        85_100_068_864, 2_039_040_000_000, 40 << 20, 108, 64, 2048, 1.41, 167_936, 166_912,
    ),
    "h100": Gpu(
        "an H100", "NVIDIA H100 80GB HBM3", (9, 0),
        84_942_979_072, 3_352_320_000_000, 50 << 20, 132, 128, 2048, 1.98, 233_472, 232_448,
    ),
}
# fmt: on
