"""Record when, how and by which release the results of a run were measured."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timezone

from conformance.core.packages import version_of
from conformance.results.run import TIME_FORMAT, Results


def stamped(results: Results, profile: str | None) -> Results:
    now = datetime.now(timezone.utc).strftime(TIME_FORMAT)
    version = version_of("keras-conformance")
    return replace(results, measured_at=now, profile=profile, version=version)
