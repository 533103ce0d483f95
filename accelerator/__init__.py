"""`make accelerator`: compare a GPU's or a TPU's verdicts with the CPU's. It is not installed."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BACKENDS = ("torch", "jax", "tensorflow")


class CannotRun(Exception):
    """Wrong usage or set-up. The harness's own error cannot be imported before the installation."""
