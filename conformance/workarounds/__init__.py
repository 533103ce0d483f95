"""Find ways around a failure by trying them, and list those that work, best first."""

from __future__ import annotations

from typing import Any, Callable, Hashable, Iterator, Sequence

from conformance import precision
from conformance.backends.paths import is_within
from conformance.backends.protocol import Stage
from conformance.checks.dtypes import matmul_share_16bit
from conformance.checks.outcome import Outcome
from conformance.core.policies import FLOAT32, MIXED_POLICIES, compute_dtype
from conformance.diagnosis.cost import is_costly
from conformance.execution.invocations import REFERENCE, Setup
from conformance.execution.session import TargetSession
from conformance.numerics.budget import MULTIPLE
from conformance.numerics.distance import output_parts
from conformance.numerics.formats import format_of
from conformance.reproducers import load_script_writer
from conformance.results.cells import Cell, Workaround
from conformance.workarounds.snippets import Snippets
from conformance.workarounds.sublayers import Search
from conformance.workarounds.trying import ESSENTIALS, Wrap, alternative, mends, outcome_of

__all__ = ["Snippets", "find_workarounds"]

CAST_INPUTS, KEEP_FLOAT32 = "cast-inputs", "keep-float32"
OTHER_POLICY, IN_FLOAT32 = "other-policy", "in-float32"
_PATIENCE, _PATIENCE_IF_COSTLY = 60, 12


def find_workarounds(
    cell: Cell,
    outcome: Outcome,
    session: TargetSession,
    plainest: TargetSession,
    snippets: Snippets,
) -> tuple[Workaround, ...]:
    """Those that keep most work in 16 bits come first; among equals, the least intrusive.

    Each is verified on `session`. Sublayers are searched for on `plainest`, which need not compile.
    """
    found = list(_Attempts(cell, outcome, session, plainest, snippets).all())
    return tuple(sorted(found, key=lambda way: -round(way.matmul_share_16bit or 0.0, 2)))


def _casting(build: Callable[[], Any]) -> Any:
    return precision.cast_inputs(build())


class _Attempts:
    def __init__(
        self,
        cell: Cell,
        outcome: Outcome,
        session: TargetSession,
        plainest: TargetSession,
        snippets: Snippets,
    ) -> None:
        self._plainest = plainest
        self._cell, self._outcome, self._session, self._snippets = cell, outcome, session, snippets

    def all(self) -> Iterator[Workaround]:
        casting = list(self._cast_inputs())
        yield from casting
        yield from self._other_policy()
        if casting and is_costly(self._session):
            return  # nothing below could do better, and each costs a run of every check
        whole = list(self._in_float32())
        if whole:  # what float32 throughout does not mend, float32 in part will not
            yield from self._keep_float32()
        yield from whole

    def _works(self, key: Hashable, wrap: Wrap, session: TargetSession | None = None) -> bool:
        tried = alternative(session or self._session, key, wrap)
        try:
            if not mends(tried, self._cell.check, self._cell.policy):
                return False
            self._share(tried, self._cell.policy)  # while its runs are at hand
            return key != CAST_INPUTS or self._tolerates_rounding(tried)
        finally:
            tried.release()

    def _share(self, tried: TargetSession, policy: str) -> float | None:
        measured = outcome_of(tried, "dtypes", policy).measurements
        if "matmul_share_16bit" in measured:
            share: float | None = measured["matmul_share_16bit"]
            return share
        return matmul_share_16bit(tried.plain_run(policy, True)[1])

    def _found(self, kind: str, key: Hashable, summary: str, snippet: str) -> Workaround:
        share = self._share(self._session.alternatives[key], self._cell.policy)
        return Workaround(kind, summary, snippet, share)

    def _cast_inputs(self) -> Iterator[Workaround]:
        invocation = self._outcome.invocation
        fed = {x.dtype for x in invocation.call.batch.inputs} if invocation else set()
        is_overridden = invocation is not None and invocation.setup.dtype is not None
        if self._outcome.crash and self._outcome.crash.raised.stage is Stage.BUILD:
            return
        if (FLOAT32 not in fed and not is_overridden) or self._keras_has_cast():
            return
        session, policy = self._session, self._cell.policy
        if self._casts_nothing():  # so these would come out as they did
            outcomes = alternative(session, CAST_INPUTS, _casting).outcomes
            for check in (*ESSENTIALS, "dtypes"):
                outcomes[check, policy] = outcome_of(session, check, policy)
        if self._works(CAST_INPUTS, _casting):
            summary = f"Cast every float argument to {compute_dtype(self._cell.policy)}"
            yield self._found(CAST_INPUTS, CAST_INPUTS, summary, self._snippets.cast_inputs())

    def _keras_has_cast(self) -> bool:
        session = self._session
        is_plain = session.backend.casts_every_argument and session.target.call is None
        return is_plain and session.instance(REFERENCE).autocasts

    def _casts_nothing(self) -> bool:
        """Whether the declared call of a layer has all its floats in the compute dtype already."""
        session, policy = self._session, self._cell.policy
        is_plain = session.target.call is None and session.instance(Setup(policy)).policy == policy
        return is_plain and all(x.dtype != FLOAT32 for x in session.batch(policy).inputs)

    def _tolerates_rounding(self, tried: TargetSession) -> bool:
        """Parity rounds all inputs first, which hides what a cast does to one declared float32."""
        policy = self._cell.policy
        if not any(x.continuous and x.dtype == FLOAT32 for x in tried.batch(policy).inputs):
            return True
        wanted, found = (tried.plain_run(p, False)[1].outputs for p in (FLOAT32, policy))
        dtype = format_of(policy)
        allowed = MULTIPLE * dtype.unit_roundoff
        return all(part.distance(found) <= allowed for part in output_parts(wanted, dtype))

    def _other_policy(self) -> Iterator[Workaround]:
        session, deviation = self._session, self._outcome.deviation
        other = next(policy for policy in MIXED_POLICIES if policy != self._cell.policy)
        if not mends(session, self._cell.check, other):
            return
        if deviation is not None and self._cell.check == "parity":
            # bfloat16's budget is wider, so it can pass with an error that is no smaller.
            key = "gradient_error" if deviation.is_gradient else "output_error"
            if (
                session.outcomes["parity", other].measurements.get(key) or 0.0
            ) > deviation.error / 2:
                return
        snippet = load_script_writer().policy_snippet(other)
        yield Workaround(OTHER_POLICY, f"Use {other}", snippet, self._share(session, other))

    def _in_float32(self) -> Iterator[Workaround]:
        if self._works(IN_FLOAT32, precision.in_float32):
            snippet = self._snippets.in_float32()
            yield self._found(IN_FLOAT32, IN_FLOAT32, "Run it in float32", snippet)

    def _keep_float32(self) -> Iterator[Workaround]:
        def works(paths: Sequence[str], session: TargetSession = self._plainest) -> bool:
            key = (KEEP_FLOAT32, *paths)
            return self._works(key, lambda build: precision.keep_float32(build(), *paths), session)

        called = self._session.plain_run(FLOAT32, True)[1].layers
        # A sublayer that a call makes and drops has no path to name it by.
        paths = [layer.path for layer in called if layer.path and "()" not in layer.path]
        location = self._cell.location
        patience = _PATIENCE_IF_COSTLY if is_costly(self._session) else _PATIENCE
        kept = Search(paths, works, patience).run((location and location.sublayer) or "")
        if kept and works(kept, self._session):
            summary = f"Keep {kept[0] if len(kept) == 1 else f'{len(kept)} sublayers'} in float32"
            snippet = self._snippets.keep_float32(kept)
            found = self._found(KEEP_FLOAT32, (KEEP_FLOAT32, *kept), summary, snippet)
            is_all = all(any(is_within(path, other) for other in kept) for path in paths)
            if found.matmul_share_16bit or not is_all:  # or it is float32 throughout, at length
                yield found
