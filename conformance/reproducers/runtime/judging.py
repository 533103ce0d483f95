"""Decide from two results whether the bug is still there. Each rule is true while it is."""

from __future__ import annotations

import traceback
from typing import Any, Callable

import numpy as np


def raises(label: str, run: Callable[[], Any], no_kernel: Any = ()) -> bool:
    try:
        result = run()
    except no_kernel:
        raise  # this device cannot tell
    except (Exception, SystemExit):
        print(f"{label}:", traceback.format_exc())
        return True
    print(f"{label}:", result)
    return False


def is_not_finite(expected: Any, actual: Any) -> bool:
    assert np.isfinite(expected).any(), "float32 is broken too"
    return bool(np.any(np.isfinite(expected) & ~np.isfinite(actual)))


def is_lost(expected: Any, actual: Any) -> bool:
    """Whether a gradient has overflowed, or has become zero throughout."""
    return is_not_finite(expected, actual) or bool(expected.any() and not actual.any())


def exceeds(error: float, limit: float) -> bool:
    print(f"error: {error:.2%}; with its margin for other weights, this script allows {limit:.2%}")
    return not error <= limit


def relative_error(expected: Any, actual: Any) -> float:
    assert np.isfinite(expected).any(), "float32 is broken too"
    difference = np.float64(actual - expected)
    return float(np.linalg.norm(difference) / np.linalg.norm(np.float64(expected)))


def share_that_differs(expected: Any, actual: Any) -> float:
    return float(np.mean(actual != expected))


def share_unmasked(expected: Any, actual: Any, low: float) -> float:
    """A mask value may change, as long as it keeps its sign and stays far from zero."""
    assert np.isfinite(expected).any(), "float32 is broken too"
    return float(np.mean(~(actual * np.sign(expected) >= low)))


def between(expected: Any, actual: Any, low: float, high: float) -> tuple[Any, Any]:
    """The entries of one magnitude, since mask values would drown the error of the others."""
    kept = (low <= abs(expected)) & (abs(expected) < high)
    return expected[kept], actual[kept]


def rounded(values: Any, bits: int) -> Any:
    """To the precision of a 16-bit float, so that it holds the values exactly."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**bits) / 2**bits, exponent)


def was_rounded(values: Any, bits: int) -> bool:
    is_narrow = np.array_equal(rounded(values, bits), values)
    print("rounded to 16 bits:", is_narrow)
    return is_narrow


def unscaled(gradient_at: Callable[[float], Any], loss_scale: float) -> Any:
    """The gradient at the scale on which dynamic loss scaling would settle."""
    while True:
        gradient = gradient_at(loss_scale) / loss_scale
        if np.isfinite(gradient).all() or loss_scale <= 1:
            return gradient
        loss_scale /= 2


def falls_short(expected: Any, actual: Any, limit: float) -> bool:
    """Each result is the metric before and after training."""
    gain = expected[1] - expected[0]
    assert np.isfinite(expected[1]), "float32 is broken too"
    assert gain != 0, "float32 does not learn either"
    shortfall = (expected[1] - actual[1]) / gain
    return not shortfall <= limit


def is_misscaled(expected: Any, actual: Any, at_huge_scale: Any) -> bool:
    """Each result is the gradient norms of the first steps. A huge loss scale must overflow."""
    assert 0 < expected[0] < np.inf, "float32 is broken too"
    is_scaled = not np.isfinite(at_huge_scale[0])
    print("the loss is scaled:", is_scaled)
    ratio = next(iter(actual[np.isfinite(actual)] / expected[0]), 1)
    print("the scale is taken out once:", 1 / 16 < ratio < 16)
    return not (is_scaled and 1 / 16 < ratio < 16)


def projection(index: int, shape: Any) -> Any:
    """Fixed random weights for a loss: a plain sum has no gradient through a normalization."""
    size = max(np.prod(tuple(shape)), 1)
    steps = np.random.RandomState(index).randint(-8, 25, tuple(shape)) if size > 1 else 16
    return np.asarray(steps / 2 ** (7 + round(np.log2(size) / 2)), "float32")


def shared_noise(noise: Any, is_uniform: bool, cast: Any, narrow: Any, bounds: Any = (0, 1)) -> Any:
    """One seed gives other noise in each dtype, so both runs draw in float32 and then round."""
    if is_uniform:
        noise = (noise * 64 // 1 + 0.5) / 64  # clear of thresholds, such as a dropout rate
    return cast(noise * (bounds[1] - bounds[0]) + bounds[0], narrow)


def accumulate_in_float32(op: Any, operands: Any, cast: Any, narrow: Any, wide: Any) -> Any:
    """As GPUs and TPUs do. The CPU's 16-bit sums would add an error that is not the bug's."""

    def convert(x: Any, old: Any, new: Any) -> Any:
        if isinstance(x, (list, tuple)):
            return type(x)(convert(y, old, new) for y in x)
        return cast(x, new) if old == getattr(x, "dtype", None) else x

    flat = [y for x in operands for y in (x if isinstance(x, (list, tuple)) else [x])]
    if {x.dtype for x in flat if "float" in str(getattr(x, "dtype", ""))} != {narrow}:
        return op(*operands)
    return convert(op(*convert(operands, narrow, wide)), wide, narrow)
