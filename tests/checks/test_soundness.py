import numpy as np
import pytest

from conformance.checks.soundness import describe_non_finite


@pytest.mark.parametrize(
    ("values", "kind"),
    [([np.nan, np.nan], "NaN"), ([np.inf, -np.inf], "inf"), ([np.nan, np.inf], "NaN or inf")],
)
def test_the_count_of_broken_entries_names_what_they_hold(values, kind):
    message = describe_non_finite("output", np.array([*values, 1.0]), np.ones(3))
    assert message.startswith(f"The output is {kind} in 2 of 3 entries")
