"""Run the shell steps of the published action, as GitHub does."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())


def run_action(repository, before_path=(), cache_step=lambda uses, settings: None, **given):
    """The steps after the installation. Gives the process of the one that checks the targets."""
    values = {
        f"inputs.{name}": given.get(name, spec.get("default"))
        for name, spec in ACTION["inputs"].items()
    }
    path = os.pathsep.join([*before_path, os.path.dirname(sys.executable), os.environ["PATH"]])

    def filled(settings):
        return {
            name: re.sub(r"\${{ (.+?) }}", lambda found: values[found[1]], text)
            for name, text in settings.items()
        }

    with tempfile.TemporaryDirectory() as temp:
        output = Path(temp, "output")
        values.update({"runner.temp": temp, "github.run_id": temp[-8:], "github.run_attempt": "1"})
        done = None
        for step in ACTION["runs"]["steps"][1:]:
            if done is not None and done.returncode and "!cancelled()" not in step.get("if", ""):
                continue
            if "uses" in step:
                cache_step(step["uses"], filled(step["with"]))
                continue
            output.write_text("")
            variables = {**filled(step["env"]), "PATH": path, "GITHUB_OUTPUT": str(output)}
            done = subprocess.run(
                ["bash", "-e", "-o", "pipefail", "-c", step["run"]],
                cwd=repository,
                env={**os.environ, **variables},
                capture_output=True,
                text=True,
            )
            for name, value in (line.split("=", 1) for line in output.read_text().splitlines()):
                values[f"steps.{step['id']}.outputs.{name}"] = value
    return done
