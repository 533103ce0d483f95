"""Write a scan as a suite file, and never over one that somebody has edited."""

from __future__ import annotations

import ast
import hashlib
import os
import shlex
import textwrap
from pathlib import Path

from conformance.core.errors import ConformanceError
from conformance.core.files import cannot_write, write_atomically
from conformance.discovery.scan.findings import Finding, Scan
from conformance.discovery.scan.guesses import LENGTH_SOURCE, LINE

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


def require_replaceable(path: Path) -> None:
    try:
        text = path.read_text("utf-8", "replace")
    except FileNotFoundError:
        text = _sealed("")
    except OSError as error:
        raise cannot_write(path, error.strerror) from None
    if not os.access(next(p for p in path.absolute().parents if p.exists()), os.W_OK):
        raise cannot_write(path, "Permission denied")
    if text != _sealed(text.rpartition(_SEAL)[0]):
        raise ConformanceError(
            "edited-suite",
            f"{path} has been edited, and a new scan would overwrite it.",
            f"Check it with `conformance run {shlex.quote(str(path))}`. To scan afresh, move it "
            "or choose another --out.",
        )


def write_suite(scan: Scan, path: Path) -> None:
    require_replaceable(path)
    write_atomically(path, _sealed(_text(scan)))


def _sealed(text: str) -> str:
    return f"{text}{_SEAL}{hashlib.sha256(text.encode()).hexdigest()[:16]}\n"


def _text(scan: Scan) -> str:
    covered = scan.covered
    definitions = list(dict.fromkeys(d for finding in covered for d in finding.definitions if d))
    code = "\n".join([*definitions, *(target for finding in covered for target in finding.targets)])
    used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    has_length = "length" in used
    makers = sorted(used & {"floats", "ints", "mask"} | ({"free"} if has_length else set()))
    modules = [s for s in (scan.keras_import, "import numpy as np") if s.split()[-1] in used]
    preamble = [
        _HEADING.format(module=scan.module, coverage=scan.coverage),
        "from functools import partial" * ("partial" in used),
        "\n".join([*sorted(modules), *_imports(covered)]),
        f"import conformance\nfrom conformance import {', '.join(['Target', *makers])}",
        LENGTH_SOURCE * has_length,
    ]
    targets = [
        "\n".join(["TARGETS = [", *map(_entry, covered), "]"]),
        "\n".join(_comment(f"Not covered: {finding.reasons[0]}") for finding in scan.uncovered),
    ]
    opening, closing = ("\n\n".join(filter(None, blocks)) for blocks in (preamble, targets))
    return "\n\n\n".join([opening, *definitions, closing, _TEST, ""])


def _imports(findings: list[Finding]) -> list[str]:
    modules: dict[str, list[str]] = {}
    for name, module, attribute in (finding.layer for finding in findings):
        modules.setdefault(module, []).append(
            name if name == attribute else f"{attribute} as {name}"
        )
    statements = []
    for module, names in sorted(modules.items()):
        line = f"from {module} import {', '.join(names)}"
        listed = "".join(f"    {name},\n" for name in names)
        statements.append(line if len(line) <= LINE else f"from {module} import (\n{listed})")
    return statements


def _entry(finding: Finding) -> str:
    lines = [textwrap.indent(f"{target},", "    ") for target in finding.targets]
    return "\n".join(lines + [_comment(reason, "    ") for reason in finding.reasons])


def _comment(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, LINE, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}#     "
    )
