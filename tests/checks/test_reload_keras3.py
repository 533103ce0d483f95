"""A layer may load its weights in another form than it trains them in."""

import keras
import pytest

from conformance import Target, floats
from conformance.core.policies import MIXED_FLOAT16
from tests.support.verdicts import outcome


class Rescaled(keras.layers.Layer):
    """Its offset makes it round coarsely, as a quantized layer does."""

    factor, loaded_factor = 1.0, 0.8

    def build(self, shape):
        self.gain = self.add_weight(shape=shape[-1:], initializer="ones")

    def call(self, x):
        return ((x * self.gain + 32) - 32) * self.factor

    def load_own_variables(self, store):
        self.gain.assign(store["0"][...] * 1.25)
        self.factor = 0.8 if self.compute_dtype == "float32" else self.loaded_factor


class Misscaled(Rescaled):
    loaded_factor = 0.7


@pytest.mark.parametrize(("layer", "status"), [(Rescaled, "pass"), (Misscaled, "fail")])
def test_a_loaded_layer_is_judged_with_the_weights_that_it_loaded(layer, status):
    found = outcome(Target("a", layer, [floats(16, 32)]), "reload", MIXED_FLOAT16)
    assert (found.status, "keras" in str(found.measurements["routes"])) == (status, True)


class FollowsGlobalPolicy(Rescaled):
    def load_own_variables(self, store):
        super().load_own_variables(store)
        if keras.config.dtype_policy().compute_dtype != "float32":
            self.factor = 0.7


def test_a_file_is_loaded_under_the_mixed_policy_even_if_the_config_ignores_it():
    found = outcome(Target("a", FollowsGlobalPolicy, [floats(16, 32)]), "reload", MIXED_FLOAT16)
    assert found.status == "fail"
    assert found.message.startswith("Loaded from a .keras file under the global policy mixed_")
