"""Run a reproducer against a faulty library, and against its mended release."""

import ast
import importlib
import sys
from functools import partial

from conformance import Target
from conformance.core.settings import Settings
from conformance.reproducers.verifying import dry_run
from conformance.runner import Runner


def releases(tmp_path_factory):
    """A library whose `build` makes whichever layer a test installs: its next release, say."""
    root = tmp_path_factory.mktemp("project")
    (root / "releases.py").write_text("def build(**options):\n    return installed(**options)\n")
    sys.path.insert(0, str(root))
    yield importlib.import_module("releases"), Runner(Settings(), root)
    sys.path.remove(str(root))
    del sys.modules["releases"]


def own(build, inputs, **declaration):
    return Target("Own", build, inputs, **declaration), partial(build, mended=True)


def before_and_after(project, target, mended, policy, check, mode="eager"):
    library, runner = project
    library.installed = target.build
    released = Target(
        target.name,
        library.build,
        target.inputs,
        kind=target.kind,
        **{n: getattr(target, n) for n in ("kwargs", "call", "loss", "task", "activation")},
    )
    cell = runner.cell(released, policy, check, mode)
    assert cell.status == "fail", cell
    assert cell.reproducer.script, (cell.reproducer.reason, cell.measurements)
    before = dry_run(cell.reproducer.script)
    library.installed = mended
    after = dry_run(cell.reproducer.script)
    assert (before.status, after.status) == (1, 0), (after.error, cell.reproducer.script)
    return cell.reproducer.script


def imports_of(script):
    """The modules that it imports."""
    nodes = ast.walk(ast.parse(script))
    imports = (node for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom)))
    return {getattr(node, "module", None) or node.names[0].name for node in imports}
