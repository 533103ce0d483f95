"""The printed float16 workarounds of the best-known failures work when they are pasted."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_addons as tfa
import tensorflow_recommenders as tfrs

from conformance.reporting.explanation import explain_cell

RNG = np.random.RandomState(1)
# Values that float16 holds, so that a difference comes from the arithmetic alone.
QUERIES, CANDIDATES = RNG.normal(size=(2, 64, 16)).astype("float16").astype("float32")
POTENTIALS = RNG.normal(0, 2, (4, 128, 9)).astype("float16").astype("float32")
TRANSITIONS = RNG.normal(size=(9, 9)).astype("float16").astype("float32")
IDS = RNG.randint(40, size=64)


@pytest.fixture(autouse=True)
def float32_afterwards():
    yield
    tf.keras.mixed_precision.set_global_policy("float32")


def pasted(cell):
    """What each snippet that keeps mixed_float16 makes, by kind, taken from the printed text."""
    assert cell.status == "fail"
    printed = [line.strip() for line in explain_cell(cell).splitlines()]
    made = {}
    tf.keras.mixed_precision.set_global_policy("mixed_float16")
    for workaround in cell.workarounds:
        if workaround.kind != "other-policy":
            assert all(line.strip() in printed for line in workaround.snippet.splitlines())
            names = {}
            exec(workaround.snippet, names)
            made[workaround.kind] = names.get("layer", names.get("wrapped"))
    return made


@pytest.mark.parametrize(
    ("target", "check", "options", "dtype", "kinds"),
    [
        ("Retrieval", "inputs", {}, "float32", ["cast-inputs", "in-float32"]),
        (
            "Retrieval(remove_accidental_hits)",
            "forward",
            {"remove_accidental_hits": True},
            "float16",
            ["in-float32"],
        ),
        (
            "Retrieval(num_hard_negatives)",
            "forward",
            {"num_hard_negatives": 4},
            "float16",
            ["in-float32"],
        ),
    ],
)
def test_retrieval_gives_float32s_loss_and_gradient(cell, target, check, options, dtype, kinds):
    def loss_and_gradient(task, dtype):
        queries = tf.constant(QUERIES)
        with tf.GradientTape() as tape:
            tape.watch(queries)
            loss = task(tf.cast(queries, dtype), tf.cast(CANDIDATES, dtype), candidate_ids=IDS)
        return tf.cast(loss, tf.float32), tape.gradient(loss, queries)

    wanted = loss_and_gradient(tfrs.tasks.Retrieval(**options), "float32")
    tasks = pasted(cell(target, "mixed_float16", check))
    assert list(tasks) == kinds
    for task in tasks.values():
        for run in (loss_and_gradient, tf.function(loss_and_gradient)):
            for found, right in zip(run(task, dtype), wanted):
                assert np.linalg.norm(found - right) < 0.02 * np.linalg.norm(right)


@pytest.mark.slow
def test_the_long_crf_decodes_every_tag_as_float32_does(cell):
    wanted = tfa.text.crf_decode(POTENTIALS, TRANSITIONS, tf.fill([4], 128))[0]
    decode = pasted(cell("crf_decode(length=128)", "mixed_float16", "parity"))["in-float32"]
    tags = decode(tf.cast(POTENTIALS, tf.float16), tf.cast(TRANSITIONS, tf.float16))[0]
    np.testing.assert_array_equal(tags, wanted)
