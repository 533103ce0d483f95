"""The suite file of a scan, which is never overwritten once it has been edited."""

from __future__ import annotations

import ast
import hashlib
import shlex
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Iterable

from conformance.core.errors import ConformanceError
from conformance.core.files import cannot_write, require_writable, write_atomically
from conformance.core.wording import operand
from conformance.discovery.importing import LayerClass
from conformance.discovery.scan.guesses import LINE_WIDTH
from conformance.discovery.scan.results import ClassResult, Scan, TargetText

_DIGEST_PREFIX = "# `conformance scan` replaces this file only while it matches this digest: "
_HEADING = '''"""Targets that `conformance scan {module}` found.

They cover {coverage}.
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""'''
# A suite must import us wherever it is moved, even beside a project's own `conformance`.
_IMPORT = "import keras_conformance as conformance\n"
_TEST = """@conformance.parametrize(TARGETS, public=PUBLIC)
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


def remove_if_unedited(path: Path) -> None:
    with suppress(ConformanceError, OSError):
        require_replaceable(path)
        path.unlink()


def _with_digest(text: str) -> str:
    return f"{text}{_DIGEST_PREFIX}{hashlib.sha256(text.encode()).hexdigest()[:16]}\n"


def _text(scan: Scan) -> str:
    targets = [target for result in scan.covered for target in result.targets]
    definitions = list(dict.fromkeys(text for target in targets for text in target.definitions))
    imports = _imports(scan, [result.layer for result in scan.covered], targets)
    functions = [text for text in definitions if text.startswith("def ")]
    preamble = [
        _HEADING.format(module=scan.module, coverage=scan.coverage),
        *imports[:-1],
        _IMPORT + imports[-1],
        "\n".join(sorted(text for text in definitions if text not in functions)),
    ]
    listing = [
        "\n".join(["TARGETS = [", *map(_entry, scan.covered), "]"]),
        *(_to_complete(scan, result) for result in scan.uncovered),
        "\n".join(_comment(f"Abstract: {result.reasons[0]}") for result in scan.abstract),
        "\n".join(_comment(f"Excluded: {name}") for name in scan.excluded),
        "\n".join(_comment(f"Not searched: {name}") for name in scan.unsearched),
        _public(scan),
    ]
    opening, closing = ("\n\n".join(filter(None, blocks)) for blocks in (preamble, listing))
    return "\n\n\n".join([opening, *functions, closing, _TEST, ""])


def _public(scan: Scan) -> str:
    rows = (f'    "{name}": "{path}",' for name, path in scan.public.items())
    heading = "# Each public class, by the name that its targets start with. Badges count these."
    return "\n".join([heading, "PUBLIC = {", *rows, "}"])


def _imports(scan: Scan, classes: list[LayerClass], targets: list[TargetText]) -> list[str]:
    """Three blocks: the standard library, other packages, and ours."""
    code = "\n".join(text for target in targets for text in (*target.definitions, target.source))
    used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    modules = {scan.keras_import, "import numpy as np", "import tensorflow as tf"}
    statements = sorted(statement for statement in modules if statement.split()[-1] in used)
    by_name = {c.name: c for c in (*(c for t in targets for c in t.imports), *classes)}
    specs = sorted(used & {"floats", "free", "ints", "labels", "mask"})
    return [
        "from functools import partial" * ("partial" in used),
        "\n".join([*statements, *_class_imports(sorted(by_name.values()))]),
        f"from keras_conformance import {', '.join(['Target', *specs])}",
    ]


def _class_imports(classes: Iterable[LayerClass]) -> list[str]:
    modules: dict[str, list[str]] = {}
    for name, module, attribute, _ in classes:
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
    lines = [textwrap.indent(f"{target.source},", "    ") for target in result.targets]
    return "\n".join(lines + [_comment(reason, "    ") for reason in result.reasons])


def _to_complete(scan: Scan, result: ClassResult) -> str:
    """A target in comments, with its own imports, so that it needs no other change to the file."""
    heading, draft = _comment(f"Not covered: {result.reasons[0]}"), result.draft
    if draft is None:
        return heading
    imports = _imports(scan, [result.layer], [draft])
    code = "\n".join([*filter(None, imports), *draft.definitions, f"TARGETS += [{draft.source}]"])
    return f"{heading}\n# Complete this target, and remove the comment signs:\n" + textwrap.indent(
        code, "# "
    )


def _comment(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, LINE_WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}#     "
    )
