"""Each target of the suites that run on tf-keras gets a verdict."""

import pytest

from tests.support.suite_targets import each_target, errors_of


@pytest.mark.slow
@pytest.mark.parametrize("target", each_target())
def test_no_check_ends_in_an_error(target):
    assert errors_of(target) == []
