"""A training step compiles for a GPU, and gains something there: memory, and 16-bit work."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Sequence

from conformance.backends.devices import lacking
from conformance.backends.gpu_steps import CompiledStep, LayerCost, step_compiler
from conformance.backends.protocol import TargetRaised
from conformance.checks.declaration import (
    Check,
    Earlier,
    Outcome,
    failed,
    noted,
    passed,
    skipped,
    warned,
)
from conformance.core.gpus import GPUS, Gpu
from conformance.core.policies import FLOAT32, MIXED_FLOAT16, compute_dtype
from conformance.core.wording import describe_cause, first_of
from conformance.execution.invocations import Invocation, Setup, attempting
from conformance.execution.session import TargetSession
from conformance.models.compiling import optimizer_like
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.results import causes
from conformance.results.cells import NOT_COMPARED, PASS, SKIP

_LEAST_SHARE = 0.5  # of the work in 16 bits, as in `dtypes`
_MOST_MEMORY = 0.8  # of float32's
_SMALL_STEP = 16 * 2**20  # below this, padding and workspaces decide the ratio
_BLAMED_SHARE = 0.9  # the layers that are named add up to this much of the cause
_NAMED = 4


def step_gains(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    gpu, batch_size = session.settings.compile_for, session.settings.batch_size
    if gpu is None:
        return skipped("No GPU was named to compile for.")

    def compile_step(policy: str) -> CompiledStep:
        owner = session.original if policy == FLOAT32 else session
        call = owner.call(policy, True)
        instance = owner.instance(Setup(policy))
        with attempting(Invocation(Setup(policy), call)):
            instance.load(call)
        optimizer = optimizer_like(instance.obj)
        return owner.cached(
            ("compiled step", policy),
            lambda: step_compiler().compile_call(instance, call.batch, optimizer, gpu, batch_size),
        )

    # Without a batch size, the inputs are the toys that a declaration has.
    outcome = judge_cost(compile_step, policy, GPUS[gpu], has_real_batch=batch_size is not None)
    if outcome.status != PASS or policy == FLOAT32:
        return outcome
    return noted(f"Under {policy}. {outcome.message}", measurements=outcome.measurements)


CHECK = Check(
    "cost", step_gains, order=10, rests_on="gradient", depends_on_mode=False, needs_compiler=True
)


def judge_cost(
    compile_step: Callable[[str], CompiledStep],
    policy: str,
    gpu: Gpu,
    has_real_batch: bool = True,
    is_whole_model: bool = False,
) -> Outcome:
    try:
        reference = compile_step(FLOAT32)
    except TargetRaised as raised:
        reason = f"Its step does not compile in float32 either: {describe_cause(raised.error)}"
        return Outcome(SKIP, reason, NOT_COMPARED, is_unavailable=True)
    if policy == FLOAT32:
        return passed(measurements=_measurements(reference, reference, gpu))
    try:
        step = compile_step(policy)
    except TargetRaised as raised:
        return failed(
            f"Its step compiles for {gpu.title} in float32, and not under {policy}: "
            + describe_cause(raised.error),
            cause=causes.DOES_NOT_COMPILE,
            frames=raised.frames,
            sublayer=raised.sublayer,
        )
    measurements = _measurements(step, reference, gpu)
    if lacking("gpu", compute_dtype(policy), gpu.compute_capability[0]):
        message = f"There is no bfloat16 arithmetic on {gpu.title}, so XLA computes in float32."
        fix = f"Use {MIXED_FLOAT16} on this GPU."
        return warned(message, measurements=measurements, cause=causes.LITTLE_GAIN, fix=fix)
    outcome = _float32_work(step) or passed()
    if not outcome.message and step.memory > _MOST_MEMORY * reference.memory:
        outcome = _float32_memory(step, reference, has_real_batch, is_whole_model)
    sentences = (outcome.message, _figures(step, reference, gpu), _other_paths(step))
    return replace(
        outcome,
        message=" ".join(filter(None, sentences)),
        measurements={**measurements, **outcome.measurements},
    )


def _share_16bit(step: CompiledStep) -> float | None:
    total = sum(step.work.values())
    return sum(step.work.get(dtype, 0.0) for dtype in SIXTEEN_BIT) / total if total else None


def _measurements(step: CompiledStep, reference: CompiledStep, gpu: Gpu) -> dict[str, Any]:
    return {
        "compiled_for": gpu.name,
        "batch_size": next(iter(step.batch_shape), None),
        "memory_bytes": step.memory,
        "memory_ratio": step.memory / max(reference.memory, 1),
        "matmul_share_16bit": _share_16bit(step),
    }


def _figures(step: CompiledStep, reference: CompiledStep, gpu: Gpu) -> str:
    share, ratio = _share_16bit(step), step.memory / max(reference.memory, 1)
    optimizer = f" with {step.optimizer}" if step.optimizer else ""
    text = (
        f"Compiled for {gpu.title}, a step{optimizer} on a batch of shape {step.batch_shape} "
        f"takes {_size(step.memory)}, which is {ratio:.0%} of float32's {_size(reference.memory)}."
    )
    if max(step.memory, reference.memory) > gpu.memory:
        fits = (
            "Neither fits" if min(step.memory, reference.memory) > gpu.memory else "Only one fits"
        )
        text += f" {fits} in the GPU's {_size(gpu.memory)}."
    return text if share is None else f"{text} {share:.0%} of its matrix work is in 16 bits."


def _other_paths(step: CompiledStep) -> str:
    asking = [layer for layer in step.layers if layer.asks_for_device]
    caveat = f"On a real GPU, {_names(asking)} may take another path, such as a kernel of cuDNN."
    return caveat if asking else ""


def _float32_work(step: CompiledStep) -> Outcome | None:
    share = _share_16bit(step)
    if share is None or share >= _LEAST_SHARE:
        return None
    layers = _largest(step, lambda layer: layer.float32_work, sum(step.work.values()))
    return _in_float32("It gains little speed: most of its matrix work stays float32", layers)


def _float32_memory(
    step: CompiledStep, reference: CompiledStep, has_real_batch: bool, is_whole_model: bool
) -> Outcome:
    lead = f"It saves {'little' if step.memory < reference.memory else 'no'} memory"
    if reference.memory < _SMALL_STEP:
        if not is_whole_model:
            return passed("The step is too small to show a saving.")
        fix = "Train this model in float32, unless your real batch is much larger."
        return _little_gain(f"{lead}, because the step is so small.", [], fix)
    # These stay float32 under every policy. The rest can at best be halved.
    if step.weight_memory + step.batch_memory < reference.memory / 2:
        layers = _largest(step, lambda layer: layer.float32_bytes, step.memory)
        return _in_float32(f"{lead}: much of what it keeps is float32", layers)
    if step.batch_memory > step.weight_memory:
        message = f"{lead}: the batch itself takes {_size(step.batch_memory)}."
        return _little_gain(message, [], "Feed it in a narrower dtype, such as uint8 for images.")
    message = "weights, their gradients and the optimizer's state stay float32, and take most of it"
    if not has_real_batch:
        return passed(f"{lead} on so small a batch: {message}.")
    total = sum(layer.weight_bytes for layer in step.layers)
    layers = _largest(step, lambda layer: layer.weight_bytes, total)
    held = f" The largest weights are in {_names(layers)}." if layers else ""
    fix = "Expect a saving only with a larger batch, or an optimizer with less state."
    return _little_gain(f"{lead}: {message}.{held}", layers, fix)


def _in_float32(message: str, layers: Sequence[LayerCost]) -> Outcome:
    if not layers:
        fix = "Look for float32 work outside the layers, as in the loss or the training step."
        return _little_gain(f"{message}.", layers, fix)
    first, message = layers[0], f"{message}, in {_names(layers)}."
    if first.policy == FLOAT32:
        fix = f"Give {_names([first])} the mixed policy, unless it needs float32."
        return _little_gain(message, layers, fix)
    fix = f"Look in {_names([first])} for a cast to float32, or an operand of that dtype."
    if first.asks_for_device:
        fix = f"Measure {_names([first])} on a real GPU before you change it."
    return replace(_little_gain(message, layers, fix), frames=first.called_at)


def _little_gain(message: str, layers: Sequence[LayerCost], fix: str) -> Outcome:
    return warned(
        message,
        measurements={"layers": [layer.path for layer in layers]},
        cause=causes.LITTLE_GAIN,
        frames=layers[0].made_at if layers else (),
        sublayer=layers[0].path if layers else "",
        fix=fix,
    )


def _largest(
    step: CompiledStep, amount: Callable[[LayerCost], float], whole: float
) -> list[LayerCost]:
    """The fewest layers that hold most of the amount, unless all hold under a tenth of `whole`."""
    total, chosen, held = sum(map(amount, step.layers)), [], 0.0
    for layer in sorted(step.layers, key=amount, reverse=True) if total > whole / 10 else ():
        if held < _BLAMED_SHARE * total:
            chosen.append(layer)
            held += amount(layer)
    return chosen


def _names(layers: Sequence[LayerCost]) -> str:
    def name(layer: LayerCost) -> str:
        return f"{layer.path} ({layer.name})" if layer.path else f"{layer.name} itself"

    return first_of(list(map(name, layers)), _NAMED)


def _size(count: int) -> str:
    unit = max((power for power in (1, 2, 3) if count >= 1024**power), default=1)
    value = count / 1024**unit
    return f"{value:.{int(value < 10)}f} {'KMG'[unit - 1]}iB"
