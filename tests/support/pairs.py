"""A faulty layer, its sound twin, and the right answers about them, for either zoo."""

import inspect
from dataclasses import dataclass
from pathlib import Path

from conformance import Target
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16
from conformance.results.cells import FAIL

BOTH, FLOAT16, BFLOAT16 = (MIXED_FLOAT16, MIXED_BFLOAT16), (MIXED_FLOAT16,), (MIXED_BFLOAT16,)
# NON_FINITE includes an inf that is made on the way to a finite, wrong output.
CRASH, NON_FINITE, WRONG, OTHER = "crash", "non-finite", "wrong", "other"
KINDS = (
    "hard-coded float32",
    "child with another policy",
    "overflowing statistic",
    "saving and loading",
    "loss scaling",
    "no kernel",
    "constant out of range",
    "16-bit variable",
    "backward pass alone",
    "argument not cast",
    "positions",
)
ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Entry:
    name: str
    kind: str
    faulty: Target
    twin: Target
    policies: tuple
    status: str
    check: str
    cause: str
    symptom: str
    marked: object  # the class or function that holds the `# fault` comment

    def location(self):
        """The file, relative to the repository, and the line that a diagnosis should name."""
        source = inspect.unwrap(self.marked)
        lines, first = inspect.getsourcelines(source)
        (offset,) = [i for i, line in enumerate(lines) if line.rstrip().endswith("# fault")]
        file = Path(inspect.getsourcefile(source)).resolve()
        return file.relative_to(ROOT).as_posix(), first + offset


def pair(
    kind,
    /,
    faulty,
    twin,
    inputs,
    policies,
    check,
    cause,
    symptom,
    *,
    status=FAIL,
    name=None,
    marked=None,
    **declaration,
):
    name = name or faulty.__name__
    return Entry(
        name,
        kind,
        Target(name, faulty, inputs, library="zoo", **declaration),
        Target(f"{name}(twin)", twin, inputs, library="zoo", **declaration),
        policies,
        status,
        check,
        cause,
        symptom,
        marked or faulty,
    )
