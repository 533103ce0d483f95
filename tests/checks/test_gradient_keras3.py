import keras

from conformance import Target, floats
from conformance.core.policies import MIXED_FLOAT16
from tests.support.verdicts import outcome


def test_a_step_that_changes_nothing_says_that_its_gradients_are_zero():
    def underflows(x):
        return x * keras.ops.cast(1e-9, x.dtype)

    found = outcome(Target("a", lambda: underflows, [floats(4, 4)]), "gradient", MIXED_FLOAT16)
    assert found.status == "fail"
    assert "Every gradient is zero, where float32 gives up to " in found.message


def test_large_inputs_do_not_hide_the_step_of_a_layer_without_weights():
    target = Target("a", lambda: keras.layers.Rescaling(1e-6), [floats(4, 4, low=1e6, high=2e6)])
    assert outcome(target, "gradient", "float32").status == "pass"
