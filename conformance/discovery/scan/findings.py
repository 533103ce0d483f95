"""What a scan found."""

from __future__ import annotations

from dataclasses import dataclass, field

from conformance.discovery.scan.classes import LayerClass


@dataclass
class Finding:
    layer: LayerClass
    targets: list[str] = field(default_factory=list)  # as source text
    definitions: list[str] = field(default_factory=list)  # of the functions that those use
    gaps: list[str] = field(default_factory=list)  # why it, or an option of it, has no target

    @property
    def reasons(self) -> list[str]:
        """The gaps, each led by the class's name."""
        name = self.layer.name
        return [g if g.startswith((f"{name}(", f"{name}:")) else f"{name}: {g}" for g in self.gaps]


@dataclass(frozen=True)
class Scan:
    module: str
    keras_import: str
    findings: list[Finding]
    unreadable: dict[str, str]

    @property
    def covered(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.targets]

    @property
    def uncovered(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.targets]

    @property
    def coverage(self) -> str:
        covered, total = len(self.covered), len(self.findings)
        return f"{covered} of {total} layer classes ({100 * covered // total}%)"
