"""What the plugin costs a pytest run that has no targets, and what `--help` imports."""

from __future__ import annotations

import re
import statistics
import sys
from pathlib import Path

from benchmarks.measuring import Row, timed

_REPEATS = 25
_FRAMEWORK = re.compile(r"\| +(tensorflow|keras|tf_keras|jax|torch)$", re.MULTILINE)


def measure(scratch: Path) -> list[Row]:
    (scratch / "test_nothing.py").write_text("def test_nothing():\n    pass\n")

    def pytest(*plugins: str) -> float:
        command = [sys.executable, "-m", "pytest", "-q", *plugins]
        return timed(command, scratch, {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}).seconds

    # Other plugins would pad pytest's own start-up, and flatter ours.
    pairs = [(pytest("-p", "conformance.plugin"), pytest()) for _ in range(_REPEATS)]
    added = statistics.median(ours - bare for ours, bare in pairs)
    bare = statistics.median(bare for _, bare in pairs)
    imports = timed([sys.executable, "-X", "importtime", "-m", "conformance", "--help"]).output
    return [
        Row("The plugin's cost to a pytest run with no targets", added, bare, "s", 0.1),
        Row("Frameworks that `--help` imports", len(_FRAMEWORK.findall(imports)), 1, "", 0),
    ]
