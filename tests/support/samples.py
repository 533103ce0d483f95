"""Small made-up results, for the tests of everything that reads them."""

from dataclasses import replace

from conformance.checks.registry import USUAL_CHECKS
from conformance.core.policies import POLICIES
from conformance.results.cells import Cell, Location, Reproducer, Workaround
from conformance.results.run import Declared, Environment, Results
from conformance.results.storage import write_results

F16, BF16 = "mixed_float16", "mixed_bfloat16"
# Syntax of HTML, Markdown, paths, shells and workflow commands, as a name or message may hold it.
MARKUP = (
    "</script><img src=x onerror=\"document.title='ran'\"> **b** [l](x) `c` | ../../up "
    "%0A\n::error::no\r##[error]no {{ value }} &amp; <!--"
)

TRACEBACK = """\
Traceback (most recent call last):
  File "conformance/hooks.py", line 7, in <module>
    record(op, "<b>```</b> **and a line so long that prose of this length would be wrapped**")
    ^^^^^^

KeyError: 'dtype'"""
HARNESS_ERROR = {"status": "error", "cause": "harness-error", "evidence": TRACEBACK}
OVERFLOW = {
    "status": "fail",
    "cause": "constant-overflow",
    "message": "The loss is NaN; in float32 it is 301.4.",
    "location": Location("lib/loss.py", 147, "Mask.call", "task/mask", "return x + m * MIN_FLOAT"),
    "evidence": "-3.4e36 became -inf in float16.",
    "workarounds": (Workaround("policy", "Use mixed_bfloat16.", "set_global_policy(...)", 0.759),),
    "reproducer": Reproducer(script="import lib\nprint(lib.loss())\n"),
}


def target(name, status="pass", *, library="lib", mode="eager", check="forward", **details):
    """All the cells of a target. They pass, but for one check under mixed_float16."""
    return [
        Cell(library, name, policy, each, mode, status, **details)
        if (policy, each) == (F16, check)
        else Cell(library, name, policy, each, mode)
        for policy in POLICIES
        for each in USUAL_CHECKS
    ]


def skipped(name, **place):
    return [replace(cell, status="skip", message="Needs more.") for cell in target(name, **place)]


def run(*targets, name="env", packages=None, **fields):
    cells = tuple(cell for cells in targets for cell in cells)
    packages = {"lib": "1.0"} if packages is None else packages
    declared = tuple(dict.fromkeys(Declared(cell.target, cell.library) for cell in cells))
    environment = Environment("3.11.7", "2.14.0", "tensorflow", "cpu", packages, name)
    return Results(
        environment, cells, **{"declared": declared, "checks": tuple(USUAL_CHECKS), **fields}
    )


def saved(results, directory):
    write_results(results, directory / "results.json")
    return directory / "results.json"
