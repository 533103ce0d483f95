"""The README's table of the published results."""

from __future__ import annotations

import re
from itertools import groupby
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple, Sequence

from conformance.core.policies import MIXED_POLICIES
from conformance.reporting.badges import Badge
from conformance.results.cells import FAIL
from conformance.results.findings import Finding, fault_of, group_findings
from conformance.results.history import History
from conformance.results.libraries import Installation, list_libraries
from conformance.results.run import Results
from conformance.results.summary import combine_scores

_HEADING = "| Library | Classes checked | Failures | With a patch | Share that is compatible |"
_TABLE = re.compile(r"^\| Library \| Classes checked \|.*\n(\|.*\n)*", re.MULTILINE)


class Row(NamedTuple):
    release: str
    checked: int
    public: int  # 0 if the results do not say
    failures: int
    patched: int
    badges: str = ""

    def __str__(self) -> str:
        checked = f"{self.checked} of {self.public}" if self.public else self.checked
        return f"| {self.release} | {checked} | {self.failures} | {self.patched} | {self.badges} |"


def with_table(readme: str, environments: Sequence[Results], reports: Path) -> str:
    rows = list(_rows(environments, reports))
    failures, patched = sum(row.failures for row in rows), sum(row.patched for row in rows)
    total = Row("**Sum**", sum(row.checked for row in rows), 0, failures, patched)
    table = "\n".join([_HEADING, "|---" * 5 + "|", *map(str, rows), str(total), ""])
    return _TABLE.sub(lambda _: table, readme)


def _rows(environments: Sequence[Results], reports: Path) -> Iterator[Row]:
    """Each library's newest release, and any older one that the census covers, such as Keras 2."""
    findings = {one.environment.label: group_findings(one) for one in environments}
    for library in list_libraries(environments, (), History()):
        for version, group in groupby(library.installations, lambda one: one.version):
            places = list(group)
            is_newest = places[0] is library.installations[0]
            score = combine_scores([one.scores[MIXED_POLICIES[0]] for one in places])
            if not is_newest and not score.public:
                continue
            checked = len(score.public) - len(score.unchecked) if score.public else score.total
            faults = _faults(library.name, (f for one in places for f in findings[one.environment]))
            release = f"{library.name} {version or ''}".rstrip()
            link = _matrix(release, places, reports)
            environment = None if is_newest else places[0].environment
            badges = " ".join(
                f"[![{release} under {policy}](reports/site/{path}.svg)]({link})"
                for policy in MIXED_POLICIES
                for path in [Badge(library.name, policy, environment).path]
            )
            yield Row(release, checked, len(score.public), len(faults), sum(faults), badges)


def _faults(library: str, findings: Iterable[Finding]) -> list[bool]:
    """Whether each has a patch. One that several environments show at the same line counts once."""
    faults: dict[object, bool] = {}
    for cell in (finding.main_cell for finding in findings):
        if (cell.library, cell.status) == (library, FAIL):
            faults[fault_of(cell)] = faults.get(fault_of(cell), False) or bool(cell.patch)
    return list(faults.values())


def _matrix(release: str, places: Sequence[Installation], reports: Path) -> str:
    """The link to the longest matrix that has this release."""
    folders = (name for one in places for name in (one.environment, f"census/{one.environment}/*"))
    paths = (path for folder in folders for path in reports.glob(f"{folder}/matrix.md"))
    heading = f"\n## {release}\n"
    texts = {path: path.read_text("utf-8").replace("\\", "") for path in sorted(paths)}
    path = max(texts, key=lambda p: len(texts[p].partition(heading)[2].partition("\n## ")[0]))
    anchor = re.sub(r"[^\w -]", "", release.lower()).replace(" ", "-")
    return f"reports/{path.relative_to(reports).as_posix()}#{anchor}"
