"""What several checks ask of a run: float32's shapes, finite values, kernels and one policy."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np

from conformance.backends.paths import outermost
from conformance.backends.protocol import OUTPUT, LayerCall, Run
from conformance.checks.declaration import Outcome, failed, noted, passed, warned
from conformance.core.policies import FLOAT32
from conformance.core.wording import first_of
from conformance.execution.comparison import Comparison, Deviation
from conformance.execution.invocations import Crash, Invocation, perturbed
from conformance.execution.session import TargetSession
from conformance.numerics import Array
from conformance.numerics.budget import MULTIPLE
from conformance.numerics.distance import all_finite, beyond_range, newly_non_finite
from conformance.numerics.formats import format_of
from conformance.results import causes
from conformance.results.cells import FAIL, PASS, STATUSES

_TOTAL_FAN_IN = 16
_SHAPE_TRIALS = 16
_LISTED_SUBLAYERS = 4


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """The first of the worst. Nothing outranks a failure, so none is worked out after one."""
    seen = []
    for outcome in outcomes:
        seen.append(outcome)
        if outcome.status == FAIL:
            break
    return min(seen, key=lambda outcome: (STATUSES.index(outcome.status), not outcome.is_note))


def judge_soundness(
    session: TargetSession, invocation: Invocation, run: Run, reference: Run
) -> Outcome:
    if run.outputs.keys() != reference.outputs.keys():
        names = sorted(run.outputs.keys() ^ reference.outputs.keys())
        return failed(
            f"Only one of the two policies gives {', '.join(names)}.", invocation=invocation
        )
    found = [judge_kernels(invocation, run, reference)]
    for name, wanted in reference.outputs.items():
        values = run.outputs[name]
        if values.shape != wanted.shape and not _shape_follows_values(
            session, invocation, name, wanted
        ):
            message = f"{the(name)} has shape {values.shape}; in float32 it is {wanted.shape}."
            found.append(failed(message, invocation=invocation))
        found.append(_judge_finiteness(invocation, name, values, wanted))
    return worst(found)


def is_in_domain(session: TargetSession, comparison: Comparison) -> bool:
    """Whether float32 works on these values, and the format holds the inputs and gradients."""
    invocation, reference = comparison.invocation, comparison.reference
    precision = format_of(invocation.setup.policy)
    declared = session.plain_run(FLOAT32, invocation.call.training)[1].outputs
    # An output that holds -inf as declared is masked on purpose.
    masked = {name for name, values in declared.items() if not all_finite(values)}
    outputs = [values for name, values in reference.outputs.items() if name not in masked]
    inputs = [x.values for x in invocation.call.batch.inputs if x.continuous]
    # An input shorter than a kernel gives no output, and TensorFlow never writes its gradient.
    if _returns_something(declared) and not _returns_something(reference.outputs):
        return False
    return all(map(all_finite, outputs)) and all(
        all_finite(values) and not beyond_range(values, precision).any()
        for values in (*inputs, *reference.gradients.values())
    )


def _returns_something(outputs: Mapping[str, Array]) -> bool:
    return any(values.size for name, values in outputs.items() if name.startswith(OUTPUT))


def if_plainly_sound(
    session: TargetSession, compare: Callable[[], Comparison]
) -> tuple[list[Deviation], Run] | None:
    """The deviations and float32's run, if one pair of runs leaves no question to ask."""
    try:
        both = compare()
    except Crash:
        return None
    small = both.if_small() if is_in_domain(session, both) else None
    if small is None:
        return None
    sound = judge_soundness(session, both.invocation, both.result, both.reference)
    return (small, both.reference) if sound.status == PASS else None


def judge_kernels(invocation: Invocation, run: Run, reference: Run) -> Outcome:
    for missing in run.missing_kernels:
        # An op that float32 also runs on the host is no cost of the policy.
        if missing.host_only and missing.op not in reference.ops:
            return failed(
                f"It runs {missing.op} on {' and '.join(missing.dtypes)}, which only a CPU has a "
                "kernel for.",
                cause=causes.MISSING_KERNEL,
                frames=missing.frames,
                op=missing.op,
                fix=f"Cast the operands of {missing.op} to one dtype that it has a kernel for.",
                invocation=invocation,
            )
    return passed()


def judge_fallbacks(invocation: Invocation, run: Run, told: Collection[str] = ()) -> Outcome:
    """Whether the policy moves an op from the GPU to the host, which is slow but not wrong."""
    for missing in run.missing_kernels:
        if not missing.host_only and missing.op not in told:
            return warned(
                f"A GPU has no {' and '.join(missing.dtypes)} kernel for {missing.op}, so each "
                "call copies its operands to the host and runs there.",
                cause=causes.MISSING_KERNEL,
                frames=missing.frames,
                op=missing.op,
                fix=f"Cast the operands of {missing.op} to float32, and its result back.",
                invocation=invocation,
            )
    return passed()


def _judge_finiteness(invocation: Invocation, name: str, values: Array, wanted: Array) -> Outcome:
    broken = newly_non_finite(values, wanted)
    if not broken.any():
        return passed()
    phase = " in training" if invocation.call.training else ""
    outcome = failed(
        describe_non_finite(name, values, wanted, phase), invocation=invocation, tensor=name
    )
    precision = format_of(invocation.setup.dtype or invocation.setup.policy)
    at_limit = beyond_range(wanted[broken], precision) & (
        values[broken] == np.sign(wanted[broken]) * np.inf
    )
    if at_limit.all() and not _is_total(name, wanted, invocation):
        message = f"{outcome.message} That is beyond what {precision.name} can hold."
        return replace(warned(message), invocation=invocation, tensor=name)
    return outcome


def describe_non_finite(name: str, values: Array, wanted: Array, phase: str = "") -> str:
    broken = newly_non_finite(values, wanted)
    is_nan = np.isnan(values[broken])
    kind = "NaN" if is_nan.all() else "NaN or inf" if is_nan.any() else "inf"
    if values.size == 1:
        return f"{the(name)} is {kind}{phase}; in float32 it is {wanted.item():.4g}."
    return (
        f"{the(name)} is {kind}{phase} in {broken.sum():,} of {values.size:,} entries, where "
        f"float32 gives up to {np.abs(wanted[broken]).max():.3g} in magnitude."
    )


def the(name: str) -> str:
    return f"The {name}" if "[" not in name.split()[0] else f"The value of {name}"


def _is_total(name: str, values: Array, invocation: Invocation) -> bool:
    """A total could have been returned in float32 at no cost."""
    if values.size == 1 or not name.startswith(OUTPUT):
        return True
    return any(
        values.size * _TOTAL_FAN_IN <= x.values.size
        and np.squeeze(values).ndim < np.squeeze(x.values).ndim
        for x in invocation.call.batch.inputs
    )


def _shape_follows_values(
    session: TargetSession, invocation: Invocation, name: str, wanted: Array
) -> bool:
    """Whether rounding alone changes the shape, as after a threshold."""
    policy = invocation.setup.dtype or invocation.setup.policy
    runs = (
        session.run(perturbed(invocation.call, policy, seed, MULTIPLE))
        for seed in range(_SHAPE_TRIALS)
    )
    return any(run.outputs[name].shape != wanted.shape for run in runs)


def judge_policies(
    layers: Sequence[LayerCall], usual: Sequence[LayerCall], invocation: Invocation, situation: str
) -> Outcome:
    """`usual` are the layers under a global policy. `situation` starts the message."""
    missed = _mismatches(layers, usual)
    if not missed:
        return passed()
    own = [layer for layer in missed if not layer.made_by_keras]
    first, others = (own or missed)[0], len(missed) - 1
    subject = f"its sublayer {first.path}" if first.path else "the layer"
    more = f", as do {others} more" if others > 1 else ", as does one more" if others else ""
    if not own:
        return noted(
            "Keras does not hand a layer's policy on to the sublayers that it makes itself."
        )
    return warned(
        f"{situation} {subject} computes in {first.policy}{more}.",
        fix=pass_the_policy(outermost([layer.path for layer in own])),
        cause=causes.IGNORED_POLICY,
        frames=first.made_at,
        sublayer=first.path,
        invocation=invocation,
    )


def pass_the_policy(paths: Sequence[str]) -> str:
    if not all(paths):
        return "Pass `dtype` on to `Layer.__init__`, and keep it in `get_config`."
    names = first_of([f"`{path}`" for path in dict.fromkeys(paths)], _LISTED_SUBLAYERS)
    return f"Pass `dtype=self.dtype_policy` to {names}."


def _mismatches(layers: Sequence[LayerCall], usual: Sequence[LayerCall]) -> list[LayerCall]:
    spare = Counter((layer.kind, layer.policy) for layer in usual)
    kinds = {layer.kind for layer in usual}
    found = []
    for layer in layers:
        spare[layer.kind, layer.policy] -= 1
        if spare[layer.kind, layer.policy] < 0 and layer.own and layer.kind in kinds:
            found.append(layer)
    return found
