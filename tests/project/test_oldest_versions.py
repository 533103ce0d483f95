import tomlkit
from packaging.requirements import Requirement

from tests.support.manual import read


def test_tf25_pins_the_oldest_pytest_and_plugins_that_are_accepted():
    declared = tomlkit.parse(read("pyproject.toml"))["project"]["dependencies"]
    oldest = {Requirement(text.replace(">=", "==")) for text in declared if "pytest" in text}
    lines = read("requirements/tf25.txt").splitlines()
    assert {Requirement(line) for line in lines if line.startswith("pytest")} == oldest
