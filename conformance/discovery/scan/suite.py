"""The result of a scan, and its suite file, which is never overwritten once it has been edited."""

from __future__ import annotations

import ast
import hashlib
import shlex
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

from conformance.core.errors import ConformanceError
from conformance.core.files import cannot_write, require_writable, write_atomically
from conformance.core.wording import operand
from conformance.discovery.importing import LayerClass
from conformance.discovery.scan.guesses import LENGTH_SOURCE, LINE_WIDTH


@dataclass
class ClassResult:
    layer: LayerClass
    targets: list[str] = field(default_factory=list)  # as source text
    definitions: list[str] = field(default_factory=list)  # the targets' build functions
    gaps: list[str] = field(default_factory=list)  # why the class or an argument has no target

    @property
    def reasons(self) -> list[str]:
        """The gaps, each starting with the class's name."""
        name = self.layer.name
        return [g if g.startswith((f"{name}(", f"{name}:")) else f"{name}: {g}" for g in self.gaps]


@dataclass(frozen=True)
class Scan:
    module: str
    keras_import: str
    results: list[ClassResult]
    unreadable: dict[str, str]
    unsearched: Sequence[str] = ()  # the classes that an interruption left out

    @property
    def covered(self) -> list[ClassResult]:
        return [result for result in self.results if result.targets]

    @property
    def uncovered(self) -> list[ClassResult]:
        return [result for result in self.results if not result.targets]

    @property
    def coverage(self) -> str:
        covered, total = len(self.covered), len(self.results) + len(self.unsearched)
        share = f"{covered} of {total} layer classes ({100 * covered // total}%)"
        return f"{share} before the search was interrupted" if self.unsearched else share


_DIGEST_PREFIX = "# `conformance scan` replaces this file only while it matches this digest: "
_HEADING = '''"""Targets that `conformance scan {module}` found.

They cover {coverage}.
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""'''
# A suite must import us wherever it is moved, even beside a project's own `conformance`.
_IMPORT = "import keras_conformance as conformance\n"
_TEST = """@conformance.parametrize(TARGETS)
def test_mixed_precision(case):
    case.run()"""


def suite_path(module: str, directory: Path) -> Path:
    return directory / f"{module.replace('.', '_')}_scan.py"


def path_after_interruption(path: Path) -> Path:
    """A part of a suite never takes the name, or the place, of a whole one."""
    return path.with_name(f"{path.stem}_partial.py")


def require_replaceable(path: Path) -> None:
    require_writable(path)
    try:
        text = path.read_text("utf-8", "replace")
    except FileNotFoundError:
        text = _with_digest("")
    except OSError as error:
        raise cannot_write(path, error.strerror) from None
    if text != _with_digest(text.rpartition(_DIGEST_PREFIX)[0]):
        raise ConformanceError(
            "edited-suite",
            f"{path} has been edited, and a new scan would overwrite it.",
            f"Check it with `conformance run {shlex.quote(operand(str(path)))}`. To scan afresh, "
            "move it or choose another --out.",
        )


def write_suite(scan: Scan, path: Path) -> None:
    require_replaceable(path)
    write_atomically(path, _with_digest(_text(scan)))


def _with_digest(text: str) -> str:
    return f"{text}{_DIGEST_PREFIX}{hashlib.sha256(text.encode()).hexdigest()[:16]}\n"


def _text(scan: Scan) -> str:
    covered = scan.covered
    definitions = list(dict.fromkeys(d for result in covered for d in result.definitions if d))
    code = "\n".join([*definitions, *(target for result in covered for target in result.targets)])
    used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    has_length = "length" in used
    functions = sorted(used & {"floats", "ints", "mask"} | ({"free"} if has_length else set()))
    modules = [s for s in (scan.keras_import, "import numpy as np") if s.split()[-1] in used]
    preamble = [
        _HEADING.format(module=scan.module, coverage=scan.coverage),
        "from functools import partial" * ("partial" in used),
        "\n".join([*sorted(modules), *_imports(covered)]),
        _IMPORT + f"from keras_conformance import {', '.join(['Target', *functions])}",
        LENGTH_SOURCE * has_length,
    ]
    targets = [
        "\n".join(["TARGETS = [", *map(_entry, covered), "]"]),
        "\n".join(_comment(f"Not covered: {result.reasons[0]}") for result in scan.uncovered),
        "\n".join(_comment(f"Not searched: {name}") for name in scan.unsearched),
    ]
    opening, closing = ("\n\n".join(filter(None, blocks)) for blocks in (preamble, targets))
    return "\n\n\n".join([opening, *definitions, closing, _TEST, ""])


def _imports(results: list[ClassResult]) -> list[str]:
    modules: dict[str, list[str]] = {}
    for name, module, attribute in (result.layer for result in results):
        modules.setdefault(module, []).append(
            name if name == attribute else f"{attribute} as {name}"
        )
    statements = []
    for module, names in sorted(modules.items()):
        line = f"from {module} import {', '.join(names)}"
        listed = "".join(f"    {name},\n" for name in names)
        statements.append(line if len(line) <= LINE_WIDTH else f"from {module} import (\n{listed})")
    return statements


def _entry(result: ClassResult) -> str:
    lines = [textwrap.indent(f"{target},", "    ") for target in result.targets]
    return "\n".join(lines + [_comment(reason, "    ") for reason in result.reasons])


def _comment(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, LINE_WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}#     "
    )
