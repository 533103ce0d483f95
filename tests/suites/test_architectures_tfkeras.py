"""The census's targets for transformers. Each verdict was confirmed with plain TensorFlow."""

import importlib

import numpy as np
import pytest
import tensorflow as tf

from conformance.results.classes import class_in_name

F16, BF16 = "mixed_float16", "mixed_bfloat16"
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_workarounds")]


@pytest.fixture(scope="module")
def suite():
    return importlib.import_module("census.suites.transformers_architectures")


@pytest.fixture(scope="module")
def targets(suite):
    return {target.name.replace("[tiny]", ""): target for target in suite.TARGETS}


def test_at_least_50_architectures_count_as_public_classes(suite, targets):
    plain = [target for target in targets.values() if target.call is None]
    assert len({target.build.args[0].__module__ for target in plain}) >= 50
    assert set(map(class_in_name, targets)) < set(suite.PUBLIC)


def test_generate_follows_the_same_tokens_whichever_the_model_prefers(suite, targets):
    tf.keras.utils.set_random_seed(0)
    model, prompt = targets["TFGPT2LMHeadModel(generate)"].build(), [9, 20, 11]
    scores = suite.generate(model, tf.constant([prompt]), training=False)
    assert np.argmax(scores[0]) != 7
    logits = model(tf.constant([[*prompt, 7]])).logits
    np.testing.assert_allclose(tf.stack(scores, axis=1), logits[:, -2:], atol=1e-5)


@pytest.mark.parametrize("name", ["TFGPT2LMHeadModel(generate)", "TFViTMAEModel"])
def test_choices_of_tokens_and_of_patches_are_no_fault(cells, targets, name):
    assert cells(targets[name], BF16, "parity").status == "pass"


@pytest.mark.parametrize(
    ("name", "cause", "source"),
    [
        ("TFT5ForConditionalGeneration(generate)", "constant-overflow", "* -1e9"),
        ("TFCTRLLMHeadModel(generate)", "dtype-mismatch", "inputs_embeds + pos_embeds"),
        ("TFSwinModel", "dtype-mismatch", "attention_scores + attention_mask"),
    ],
)
def test_a_crash_or_a_nan_fails_with_its_line(cells, targets, name, cause, source):
    cell = cells(targets[name], F16, "forward")
    assert (cell.status, cell.cause) == ("fail", cause)
    assert source in cell.location.source
