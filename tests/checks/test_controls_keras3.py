"""Stock layers of Keras 3 that look faulty to a naive comparison, and are not."""

from functools import partial

import keras
import pytest

from conformance import Target, floats, mask
from tests.support.verdicts import outcome

ATTENTION = partial(
    keras.layers.GroupQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2
)


class DriftsOnPadding(keras.layers.Layer):
    def __init__(self, where_kept=False, **options):
        super().__init__(**options)
        self.supports_masking, self.where_kept = True, where_kept

    def call(self, query, query_mask=None):
        drifts = query_mask if self.where_kept else keras.ops.logical_not(query_mask)
        return keras.ops.where(drifts[..., None], (query + 4096) - 4096, query)


@pytest.mark.slow
def test_attention_is_not_compared_at_queries_that_are_padding():
    inputs, kwargs = [floats(4, 6, 16)] * 2, {"query_mask": mask(4, 6)}
    target = Target("attention", ATTENTION, inputs, kwargs=kwargs)
    assert outcome(target, "parity", "mixed_float16").status == "pass"


@pytest.mark.parametrize(("where_kept", "status"), [(False, "pass"), (True, "fail")])
def test_a_mask_by_keyword_excuses_only_the_padding(where_kept, status):
    build, kwargs = partial(DriftsOnPadding, where_kept), {"query_mask": mask(4, 6)}
    target = Target("drifts", build, [floats(4, 6, 16)], kwargs=kwargs)
    assert outcome(target, "parity", "mixed_float16").status == status


@pytest.mark.slow
def test_a_float32_product_without_weights_is_a_note():
    target = Target("mel", keras.layers.MelSpectrogram, [floats(2, 4096)])
    found = outcome(target, "dtypes", "mixed_float16")
    assert found.is_note
    assert "stays float32" in found.message
