"""Write a scan as a suite file, and never over one that somebody has edited."""

from __future__ import annotations

import hashlib
import re
import shlex
import textwrap
from pathlib import Path

from conformance.discovery.scan.findings import Finding, Scan
from conformance.discovery.scan.guesses import LENGTH_SOURCE
from conformance.errors import ConformanceError
from conformance.files import write_atomically

_WIDTH = 100
_SEAL = "# `conformance scan` replaces this file only while it matches this digest: "
_HEADING = '''"""Targets that `conformance scan {module}` found.

They cover {coverage}.
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""'''
_TEST = """@conformance.parametrize(TARGETS)
def test_mixed_precision(case):
    case.run()"""


def suite_path(module: str, directory: Path) -> Path:
    return directory / f"{module.replace('.', '_')}_scan.py"


def require_unedited(path: Path) -> None:
    try:
        text = path.read_text("utf-8", "replace")
    except FileNotFoundError:
        return
    except OSError as error:
        raise ConformanceError(
            "cannot-write",
            f"Cannot write {path.name} in {path.parent.name}: {error.strerror}.",
            "Choose a directory that you can write to.",
        ) from None
    if text != _sealed(text.rpartition(_SEAL)[0]):
        raise ConformanceError(
            "edited-suite",
            f"{path} has been edited, and a new scan would overwrite it.",
            f"Check it with `conformance run {shlex.quote(str(path))}`. To scan afresh, move it "
            "or choose another --out.",
        )


def write_suite(scan: Scan, path: Path) -> None:
    require_unedited(path)
    write_atomically(path, _sealed(_text(scan)))


def _sealed(text: str) -> str:
    return f"{text}{_SEAL}{hashlib.sha256(text.encode()).hexdigest()[:16]}\n"


def _text(scan: Scan) -> str:
    sources = "\n".join(target for finding in scan.covered for target in finding.targets)

    def uses(pattern: str) -> bool:
        return re.search(rf'(?<![\w"(]){pattern}|[(\[]{pattern}(?<!")', sources) is not None

    has_length = uses(r"length[,)](?!\")")
    makers = [name for name in ("floats", "ints", "mask") if uses(rf"{name}\(")]
    names = ", ".join(["Target", *sorted(makers + ["free"] * has_length)])
    blocks = [
        _HEADING.format(module=scan.module, coverage=scan.coverage),
        "from functools import partial" * uses(r"partial\("),
        "\n".join([scan.keras_import] * uses(r"keras\.") + _imports(scan.covered)),
        f"import conformance\nfrom conformance import {names}",
        LENGTH_SOURCE * has_length,
        "\n".join(["TARGETS = [", *map(_entry, scan.covered), "]"]),
        "\n".join(_comment(f"Not covered: {f.reasons[0]}") for f in scan.uncovered),
    ]
    return "\n\n".join(filter(None, blocks)) + f"\n\n\n{_TEST}\n\n\n"


def _imports(findings: list[Finding]) -> list[str]:
    modules: dict[str, list[str]] = {}
    for name, module, attribute, _ in (finding.layer for finding in findings):
        modules.setdefault(module, []).append(
            name if name == attribute else f"{attribute} as {name}"
        )
    statements = []
    for module, names in sorted(modules.items()):
        line = f"from {module} import {', '.join(names)}"
        listed = "".join(f"    {name},\n" for name in names)
        statements.append(line if len(line) <= _WIDTH else f"from {module} import (\n{listed})")
    return statements


def _entry(finding: Finding) -> str:
    lines = [textwrap.indent(f"{target},", "    ") for target in finding.targets]
    return "\n".join(lines + [_comment(reason, "    ") for reason in finding.reasons])


def _comment(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}#     "
    )
