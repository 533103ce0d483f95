import numpy as np
import pytest

from conformance import ConformanceError, Target, Task, floats, free, ints, labels, mask
from conformance.numerics.batches import Variation, draw_batch

X = [floats(2)]


def build():
    return abs


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Target("", build, X), "needs a name"),
        (lambda: Target("A", 3, X), "got a int object"),
        (lambda: Target("A", lambda x: x, X), "pass `lambda: function`"),
        (lambda: Target("A", build, floats(2)), "inputs that are not a list"),
        (lambda: Target("A", build, [floats]), r"has a function as inputs\[0\]"),
        (lambda: Target("A", build, X, kwargs=[1]), "kwargs that are not a dict"),
        (lambda: Target("A", build, X, kwarg={}), "Did you mean 'kwargs'"),
        (lambda: Target("A", build, X, call="compress"), "Give a function"),
        (lambda: Target("A", build, X, task=len), "Give a conformance.Task"),
        (lambda: Target("A", build, X, tolerance=0.1), "why it is acceptable"),
        (lambda: Target("A", build, X, input_contract=("float16", "x")), '"float32" or "compute"'),
        (lambda: Target("A", build, X, requires="numpy >>> 1"), "as for pip"),
        (lambda: Target("A", build, X, kind="los"), "Did you mean 'loss'"),
        (lambda: Target("A", build, X * 2, activation="relu"), "softmax"),
        (lambda: Target("A", lambda y, p: p, X * 2), 'say kind="loss"'),
        (lambda: Target("A", build, X, kind="loss"), r"inputs=\[labels, predictions\]"),
        (lambda: Target("A", build, kind="metric"), "has no inputs"),
        (lambda: Target("A", build, X, kind="optimizer"), "only its name and build"),
        (lambda: Target("A", build, [*X, labels("index")]), "Put them first"),
        (lambda: labels("sparse"), "Choose from"),
        (lambda: Task(None, len, 1), "data=None"),
        (lambda: Task(len, len, 1, steps=0), "positive number"),
        (lambda: floats(2, None), "positive whole numbers"),
        (lambda: floats(2, std=0), "positive number"),
        (lambda: floats(2, low=1, high=0), "Make low the smaller"),
        (lambda: floats(2, dtype="float16"), "Choose from"),
        (lambda: ints(2, high=0.5), "whole numbers"),
        (lambda: mask(), "got no sizes"),
        (lambda: free("length", 8, up_to=4), "at least 8"),
        (lambda: free("length", 8, down_to=9), "from 1 to 8"),
    ],
)
def test_a_wrong_declaration_names_the_fix(declare, message):
    with pytest.raises(ConformanceError, match=message):
        declare()


def test_specs_are_drawn_as_declared():
    given = np.array([0.25, 1.5, -3.0])
    nested = {"ids": ints(500, low=3, high=6), "pair": (mask(4, 10), given)}
    target = Target("A", build, [floats(4000, std=2, mean=5), nested, "text"])
    batch = draw_batch(target, seed=0)
    normal, ids, kept, array = (x.values for x in batch.inputs)
    assert (normal.mean(), normal.std()) == pytest.approx((5, 2), abs=0.1)
    assert set(ids) == {3, 4, 5}
    assert kept[0].all()
    assert not kept.all()
    assert (np.diff(kept.astype(int)) <= 0).all()
    assert array.tolist() == given.tolist()
    assert batch.args[2] == "text"


def test_free_sizes_move_together():
    length = free("length", 4)
    target = Target("A", build, [floats(2, length), ints(100, high=length)])
    values, positions = draw_batch(target, 0, Variation(sizes=(("length", 9),))).inputs
    assert values.values.shape == (2, 9)
    assert positions.values.max() == 8


def test_labels_mostly_agree_with_confident_predictions():
    def drawn(form):
        target = Target("A", build, [labels(form), floats(500, 20, std=10)])
        return [x.values for x in draw_batch(target, seed=0).inputs]

    index, logits = drawn("index")
    assert 0.7 < np.mean(index == logits.argmax(-1)) < 1
    assert np.array_equal(drawn("one_hot")[0], np.eye(20)[index])
    assert 0.9 < np.mean(drawn("binary")[0] == (logits > 0)) < 1
    assert np.std(drawn("values")[0] - logits) == pytest.approx(3, rel=0.1)
