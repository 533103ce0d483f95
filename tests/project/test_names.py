"""The manual names all that the product offers, and no option that it lacks."""

import re

import pytest
import yaml

import conformance
from conformance.checks.registry import CHECKS
from conformance.cli import main
from conformance.core.builtin_suites import builtin_suites
from tests.support.manual import PAGES, block, read

MANUAL = "\n".join(map(read, PAGES))
COMMANDS = read("docs/commands.md")


def flags(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


@pytest.fixture
def flags_by_command(capsys):
    def help_of(*command):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
        return capsys.readouterr().out

    commands = re.findall(r"^ {4}([a-z]+) ", help_of(), re.MULTILINE)
    assert "run" in commands
    return {name: flags(help_of(name)) - {"-h", "--help"} for name in commands}


def test_each_command_and_flag_is_in_the_reference(flags_by_command):
    for command, offered in flags_by_command.items():
        assert f"conformance {command}" in COMMANDS
        assert offered - flags(COMMANDS) == set(), command


def test_each_command_line_has_only_flags_of_its_command(flags_by_command):
    lines = re.findall(r"(?:^|`)conformance ([a-z]+)([^`\n]*)", MANUAL, re.MULTILINE)
    assert lines
    for command, arguments in lines:
        assert flags(arguments) <= flags_by_command[command], (command, arguments)


def test_the_pytest_options_are_those_of_the_plugin(pytester):
    def ours(text):
        return set(re.findall(r"--conformance(?:-[a-z]+)+", text))

    offered = ours(pytester.runpytest_subprocess("--help").stdout.str())
    assert offered
    assert ours(COMMANDS) == ours(MANUAL) == offered


def test_each_check_has_a_section():
    headings = re.findall("^## (.+)", read("docs/checks.md"), re.MULTILINE)
    assert headings == ["Statuses", *CHECKS]


def test_each_suite_and_public_name_is_mentioned():
    assert [name for name in builtin_suites() if f"`{name}`" not in COMMANDS] == []
    for name in conformance.__all__:
        assert re.search(rf"`(conformance\.)?{name}[`(]", MANUAL), name


def test_the_maintainers_guide_has_the_inputs_of_the_action():
    inputs = set(yaml.safe_load(read("action.yml"))["inputs"])
    assert set(re.findall(r"^\| `(\w+)` \|", read("docs/maintainers.md"), re.MULTILINE)) == inputs
    steps = yaml.safe_load(block("docs/maintainers.md", "yaml"))["jobs"]["check"]["steps"]
    (action,) = [step for step in steps if "keras-conformance" in step.get("uses", "")]
    assert set(action["with"]) <= inputs


@pytest.mark.parametrize("goal", ["matrix", "test"])
def test_the_first_screen_of_the_readme_runs_and_tests_a_fresh_clone(goal):
    first_screen = read("README.md").splitlines()[:30]
    assert f"make {goal}" in [line.partition("#")[0].strip() for line in first_screen]
    assert re.search(f"^{goal}:", read("Makefile"), re.MULTILINE)
