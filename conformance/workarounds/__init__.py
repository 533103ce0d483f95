"""Find ways around a failure by trying them, and list those that work, best first."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Callable, Iterator, Sequence

from conformance import precision
from conformance.backends.paths import is_within
from conformance.backends.protocol import Stage
from conformance.checks.declaration import Outcome
from conformance.checks.dtypes import matmul_share_16bit
from conformance.checks.verdicts import Judge
from conformance.core.kinds import LAYER, SCORERS
from conformance.core.policies import FLOAT32, MIXED_POLICIES, compute_dtype
from conformance.execution.invocations import REFERENCE, Setup
from conformance.numerics.budget import MULTIPLE
from conformance.numerics.distance import output_parts
from conformance.numerics.formats import format_of
from conformance.reproducers import policy_snippet
from conformance.results.cells import SKIP, Cell, Workaround
from conformance.workarounds.last_layer import (
    FLOAT32_LAST_LAYER,
    after_float32_layer,
    float32_last_layer,
)
from conformance.workarounds.snippets import Snippets
from conformance.workarounds.sublayers import SublayerSearch
from conformance.workarounds.trying import ESSENTIALS, Attempts, gaps_of, mends, release

CAST_INPUTS, KEEP_FLOAT32 = "cast-inputs", "keep-float32"
OTHER_POLICY, IN_FLOAT32 = "other-policy", "in-float32"
_MOST_ATTEMPTS, _MOST_ATTEMPTS_IF_COSTLY = 60, 12
_FEED_FLOAT32 = frozenset({"inputs", "override"})  # the checks that a cast can mend
_NOT_SAVED = "A saved model does not keep it."
_APPLY_AGAIN = "A saved model does not keep it, so apply it again after loading."


@dataclass(frozen=True)
class WorkaroundSearch:
    """`judge` verifies each workaround, in the mode of the failing `cell`.

    The search for sublayers uses `quickest_judge`: the eager one, if eager mode fails alike.
    """

    cell: Cell
    outcome: Outcome
    judge: Judge
    quickest_judge: Judge
    attempts: Attempts
    snippets: Snippets

    def run(self) -> tuple[Workaround, ...]:
        """Those that fail no check come first, and then those that keep most work in 16 bits."""
        if self.judge.session.kind != LAYER:
            return (*self._float32_last_layer(), *self._other_policy())
        casting = list(self._cast_inputs())
        found = [*casting, *self._other_policy()]
        # Nothing below does better than a cast, and each attempt runs several checks.
        if not (self.judge.session.is_costly and any(not way.still_fails for way in casting)):
            whole = list(self._in_float32())
            if whole:  # what float32 throughout does not mend, float32 in part will not
                found += [*self._keep_float32(), *whole]
        return tuple(sorted(found, key=_rank))

    def _float32_last_layer(self) -> Iterator[Workaround]:
        session, policy = self.judge.session, self.cell.policy
        if session.kind in SCORERS:
            tried = self.attempts.judge(self.judge, FLOAT32_LAST_LAYER, after_float32_layer)
            if mends(tried, self.cell.check, policy):
                yield self._checked(float32_last_layer(session.target.activation), tried, policy)
            release(tried)

    def _cast_inputs(self) -> Iterator[Workaround]:
        if not self._a_cast_could_help():
            return
        policy = self.cell.policy
        tried = self.attempts.judge(self.judge, CAST_INPUTS, _casting)
        if self._declared_inputs_need_no_cast():  # so these would come out as they did
            for check in (*ESSENTIALS, "dtypes"):
                tried.outcomes[check, policy] = self.judge.outcome(check, policy)
        if self._works_with_cast(tried, policy):
            summary = f"Cast every float argument to {compute_dtype(policy)}"
            way = Workaround(CAST_INPUTS, summary, self.snippets.cast_inputs())
            yield self._checked(way, tried, policy)
        release(tried)

    def _a_cast_could_help(self) -> bool:
        invocation, crash, session = self.outcome.invocation, self.outcome.crash, self.judge.session
        if invocation is None or (crash and crash.raised.stage is Stage.BUILD):
            return False
        gets_float32 = any(x.dtype == FLOAT32 for x in invocation.call.batch.inputs)
        if not gets_float32 and invocation.setup.dtype is None:
            return False
        keras_would_cast = session.backend.casts_every_argument and session.target.call is None
        return not (keras_would_cast and session.instance(REFERENCE).autocasts)

    def _declared_inputs_need_no_cast(self) -> bool:
        session, policy = self.judge.session, self.cell.policy
        is_plain = session.target.call is None and session.instance(Setup(policy)).policy == policy
        return is_plain and all(x.dtype != FLOAT32 for x in session.batch(policy).inputs)

    def _works_with_cast(self, tried: Judge, policy: str) -> bool:
        return mends(tried, self.cell.check, policy) and self._tolerates_rounding(tried, policy)

    def _tolerates_rounding(self, tried: Judge, policy: str) -> bool:
        """Parity rounds all inputs first, which hides what a cast does to one declared float32."""
        session = tried.session
        if not any(x.continuous and x.dtype == FLOAT32 for x in session.batch(policy).inputs):
            return True
        wanted, found = (session.plain_run(p, False)[1].outputs for p in (FLOAT32, policy))
        dtype = format_of(policy)
        allowed = MULTIPLE * dtype.unit_roundoff
        return all(part.distance(found) <= allowed for part in output_parts(wanted, dtype))

    def _other_policy(self) -> Iterator[Workaround]:
        judge, deviation = self.judge, self.outcome.deviation
        other = next(policy for policy in MIXED_POLICIES if policy != self.cell.policy)
        if not mends(judge, self.cell.check, other):
            return
        if deviation is not None and self.cell.check == "parity":
            # bfloat16's budget is wider, so it can pass with an error that is no smaller.
            key = "gradient_error" if deviation.is_gradient else "output_error"
            if (judge.outcome("parity", other).measurements.get(key) or 0.0) > deviation.error / 2:
                return
        way = Workaround(OTHER_POLICY, f"Use {other}", policy_snippet(other))
        yield self._with_cast_if_needed(
            self._checked(way, judge, other),
            self.attempts.judge(judge, CAST_INPUTS, _casting),
            other,
            lambda snippet: f"{snippet}\n\n{self.snippets.cast_inputs()}",
        )

    def _in_float32(self) -> Iterator[Workaround]:
        tried = self.attempts.judge(self.judge, IN_FLOAT32, precision.in_float32)
        if mends(tried, self.cell.check, self.cell.policy):
            way = Workaround(IN_FLOAT32, "Run it in float32", self.snippets.in_float32())
            yield self._checked(way, tried, self.cell.policy)
        release(tried)

    def _keep_float32(self) -> Iterator[Workaround]:
        def keeping(paths: Sequence[str], judge: Judge, casts: bool = False) -> Judge:
            def wrap(build: Callable[[], Any]) -> Any:
                kept = precision.keep_float32(build(), *paths)
                return precision.cast_inputs(kept) if casts else kept

            return self.attempts.judge(judge, (KEEP_FLOAT32, casts, *paths), wrap)

        session, location = self.judge.session, self.cell.location
        called = session.plain_run(FLOAT32, True)[1].layers
        # A sublayer that a call makes and drops has no path to name it by.
        paths = [layer.path for layer in called if layer.path and "()" not in layer.path]
        search = SublayerSearch(
            paths,
            lambda kept: self._works(keeping(kept, self.quickest_judge)),
            _MOST_ATTEMPTS_IF_COSTLY if session.is_costly else _MOST_ATTEMPTS,
        )
        kept = search.run((location and location.sublayer) or "")
        if not kept or not self._works(keeping(kept, self.judge)):
            return
        share = _share_16bit(keeping(kept, self.judge), self.cell.policy)
        is_all = all(any(is_within(path, other) for other in kept) for path in paths)
        if share or not is_all:  # or it would be a long way to say "run it in float32"
            summary = f"Keep {kept[0] if len(kept) == 1 else f'{len(kept)} sublayers'} in float32"
            way = Workaround(KEEP_FLOAT32, summary, self.snippets.keep_float32(kept))
            yield self._with_cast_if_needed(
                self._checked(way, keeping(kept, self.judge), self.cell.policy),
                keeping(kept, self.judge, casts=True),
                self.cell.policy,
                self.snippets.then_cast_inputs,
            )

    def _works(self, tried: Judge) -> bool:
        try:
            if not mends(tried, self.cell.check, self.cell.policy):
                return False
            _share_16bit(tried, self.cell.policy)  # measured now, while its runs are at hand
            return True
        finally:
            release(tried)

    def _checked(self, way: Workaround, tried: Judge, policy: str) -> Workaround:
        """Add what all the checks say. The search ran only the cheap ones."""
        share = _share_16bit(tried, policy)
        gaps = gaps_of(tried, self.judge, self.cell.check, policy)
        release(tried)
        note = None
        if tried.session.is_workaround and tried.session.instance(REFERENCE).policy is not None:
            reloaded = "reload" not in (*gaps.still_fails, *gaps.not_checked)
            note = (
                _APPLY_AGAIN
                if reloaded and tried.outcome("reload", policy).status != SKIP
                else _NOT_SAVED
            )
        return replace(way, matmul_share_16bit=share, note=note, **gaps._asdict())

    def _with_cast_if_needed(
        self, way: Workaround, with_cast: Judge, policy: str, extend: Callable[[str], str]
    ) -> Workaround:
        """The workaround together with `cast_inputs`, if that leaves fewer checks failing."""
        if _FEED_FLOAT32.isdisjoint(way.still_fails) or self.judge.session.kind != LAYER:
            return way
        if not self._works_with_cast(with_cast, policy):
            release(with_cast)
            return way
        summary = f"{way.summary}, and cast every float argument to {compute_dtype(policy)}"
        both = self._checked(Workaround(way.kind, summary, extend(way.snippet)), with_cast, policy)
        return both if set(both.still_fails) < set(way.still_fails) else way


def _rank(way: Workaround) -> tuple[bool, float]:
    return bool(way.still_fails), -round(way.matmul_share_16bit or 0.0, 2)


def _casting(build: Callable[[], Any]) -> Any:
    return precision.cast_inputs(build())


def _share_16bit(judge: Judge, policy: str) -> float | None:
    if judge.session.kind != LAYER:
        return None
    measured = judge.outcome("dtypes", policy).measurements
    if "matmul_share_16bit" in measured:
        share: float | None = measured["matmul_share_16bit"]
        return share
    return matmul_share_16bit(judge.session.plain_run(policy, True)[1])
