from dataclasses import replace

import pytest

from conformance.reporting.site.snippets import plain_keras
from conformance.results.cells import Workaround
from tests.support.samples import F16, target


def plain(statement, check="forward", **override):
    way = Workaround("in-float32", "", f"import conformance\nfrom lib import A\n\n{statement}")
    cells = [
        replace(cell, **override) if (cell.policy, cell.check) == (F16, "override") else cell
        for cell in target("A", "fail", check=check, workarounds=(way,))
    ]
    return plain_keras(next(cell for cell in cells if cell.workarounds), cells)


@pytest.mark.parametrize(
    ("build", "built"),
    [
        ("A", 'A(dtype="float32")'),
        ("lambda: A()", 'A(dtype="float32")'),
        ("\n    lambda: A(4, name='é'),\n", "A(4, name='é', dtype=\"float32\")"),
    ],
)
def test_a_layer_that_obeys_dtype_needs_no_helper(build, built):
    assert (
        plain(f"layer = conformance.in_float32({build})") == f"from lib import A\n\nlayer = {built}"
    )


@pytest.mark.parametrize(
    "statement",
    [
        "wrapped = conformance.in_float32(A)",
        "layer = conformance.cast_inputs(A())",
        'layer = conformance.in_float32(lambda: A(dtype="float16"))',
        "layer = conformance.in_float32(lambda: A)",
        "layer = conformance.in_float32(A",
    ],
)
def test_other_workarounds_have_no_plain_form(statement):
    assert plain(statement) is None


@pytest.mark.parametrize(
    "facts",
    [
        {"status": "warn"},
        {"status": "skip"},
        {"message": "It rejects `dtype=`."},
        {"check": "reload"},
    ],
)
def test_nothing_is_offered_that_was_not_seen_to_work(facts):
    assert plain("layer = conformance.in_float32(A)", **facts) is None
