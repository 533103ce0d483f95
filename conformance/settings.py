"""The options that can change a verdict."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    device: str = "auto"
    kernels: str = "accelerator"
    seed: int = 0
    profile: str = "default"
    stress_seed: int = 0
    replicas: int | None = None  # None takes every accelerator
