"""Each target of the suites that run on this Keras 3 gets a verdict."""

import pytest

from conformance.cli import main
from tests.support.suite_targets import each_target, errors_of


@pytest.mark.slow
@pytest.mark.parametrize("target", each_target())
def test_no_check_ends_in_an_error(target):
    assert errors_of(target) == []


@pytest.mark.parametrize("name", ["transformers", "suites/transformers_suite.py"])
def test_a_suite_for_keras_2_is_refused(name, pytestconfig, monkeypatch, capsys):
    monkeypatch.chdir(pytestconfig.rootpath)
    assert main(["run", name]) == 2
    assert "The transformers suite is for Keras 2, and this is Keras 3." in capsys.readouterr().err
