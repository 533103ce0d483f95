import re

import tomlkit
from packaging.requirements import Requirement

from conformance.backends.selection import OLDEST_KERAS_3
from tests.support.manual import read


def test_tf25_pins_the_oldest_pytest_and_plugins_that_are_accepted():
    declared = tomlkit.parse(read("pyproject.toml"))["project"]["dependencies"]
    oldest = {Requirement(text.replace(">=", "==")) for text in declared if "pytest" in text}
    lines = read("requirements/tf25.txt").splitlines()
    assert {Requirement(line) for line in lines if line.startswith("pytest")} == oldest


def test_the_oldest_keras_3_is_the_one_that_is_stated_and_tested():
    oldest = ".".join(map(str, OLDEST_KERAS_3))
    assert set(re.findall(r'keras3-\w+ = \["keras>=([\d.]+)"', read("pyproject.toml"))) == {oldest}
    assert f"keras=={oldest}.0" in read("requirements/keras37-torch.txt")
    assert f"The oldest Keras 3 that works is {oldest}." in read("docs/backends.md")
