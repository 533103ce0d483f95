import numpy as np
import pytest
from model_parts import (
    BATCH,
    Block,
    RootMeanSquare,
    Subclassed,
    error_between,
    keras,
    layers,
    seeded,
    slow_on_keras_3,
    stack,
)

import conformance
from conformance import ConformanceError
from conformance.models.layers import global_policy, sublayers

SEQUENCES = np.random.RandomState(1).normal(size=(2, 3, 8)).astype("float32")


def rebuilt(model, policy="mixed_float16", **options):
    with global_policy(policy):
        return conformance.rebuild(model, **options)


def policies(model):
    return {path: layer.dtype_policy.name for path, layer in sublayers(model).items()}


def nested():
    inner = keras.Sequential([layers.Dense(8), layers.BatchNormalization()])
    return stack(inner, stack(Block(), layers.Dense(8)), layers.Lambda(lambda x: x * len(BATCH)))


def wrapped():
    recurrent = layers.Bidirectional(layers.RNN(layers.SimpleRNNCell(4), return_sequences=True))
    return stack(layers.TimeDistributed(Block()), recurrent, shape=(3, 8))


def shared():
    dense = layers.Dense(8)
    towers = [keras.Sequential([dense]), layers.TimeDistributed(dense)]
    return stack(dense, *towers, dense, shape=(3, 8))


def frozen_in_part():
    model = Subclassed(3)
    model(BATCH)
    model.block.trainable = False
    return model


def adapted():
    normalization = layers.Normalization()
    normalization.adapt(BATCH * 3 + 2)
    model = keras.Sequential([normalization, layers.Dense(2)])
    model(BATCH)
    return model


def fitted():
    model = keras.Sequential([layers.LayerNormalization(), layers.Dense(8)])
    model.compile("sgd", "mse", run_eagerly=True)
    model.fit(BATCH, BATCH, verbose=0)
    return model


def compiled():
    model = stack(layers.Dense(2))
    model.compile("adam", lambda wanted, found: found - wanted)
    return model


@pytest.mark.parametrize(
    ("make", "batch"),
    [
        (nested, BATCH),
        pytest.param(wrapped, SEQUENCES, marks=slow_on_keras_3),
        (shared, SEQUENCES),
        (frozen_in_part, BATCH),
        (adapted, BATCH),
        (fitted, BATCH),
        (compiled, BATCH),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_every_layer_takes_the_policy_and_keeps_its_weights(make, batch):
    seeded()
    model = make()
    before = policies(model)
    copy = rebuilt(model, inputs=batch)
    assert policies(copy) == dict.fromkeys(before, "mixed_float16")
    assert policies(model) == dict.fromkeys(before, "float32")
    assert len(copy.trainable_weights) == len(model.trainable_weights)
    assert len(copy.weights) == len(model.weights)
    for found, wanted in zip(copy.get_weights(), model.get_weights()):
        assert np.array_equal(found, wanted.astype(found.dtype))
    assert 0 < error_between(model, copy, batch) < 0.01


def test_float32_that_the_code_asks_for_stays():
    def make():
        return stack(layers.Dense(8), layers.Softmax(dtype="float32"))

    assert policies(rebuilt(make)) == {
        "": "mixed_float16",
        "layers.1": "mixed_float16",
        "layers.2": "float32",
    }


def test_float32_in_a_mixed_model_stays():
    with global_policy("mixed_float16"):
        model = stack(layers.Dense(8), layers.Softmax(dtype="float32"))
    found = policies(rebuilt(model, "mixed_bfloat16"))
    assert (found["layers.1"], found["layers.2"]) == ("mixed_bfloat16", "float32")


def test_a_factory_that_loads_a_config_takes_the_policy():
    config = stack(layers.Dense(8)).get_config()
    copy = rebuilt(lambda: keras.Model.from_config(config))
    assert set(policies(copy).values()) == {"mixed_float16"}


def test_kept_layers_stay_kept_in_the_next_copy():
    seeded()
    model = stack(Block(1000.0), stack(RootMeanSquare(1000.0)), layers.Dense(2))
    assert error_between(model, rebuilt(model)) > 0.5
    kept = rebuilt(model, keep_float32=["layers.1.norm", "layers.2"])
    assert policies(kept)["layers.1.dense"] == "mixed_float16"
    assert error_between(model, kept) < 0.01
    assert error_between(model, rebuilt(kept)) < 0.01


def test_a_wrong_path_lists_the_right_ones():
    with pytest.raises(ConformanceError, match=r"Did you mean 'layers\.1\.norm'"):
        rebuilt(stack(Block()), keep_float32=["layers.1.nrom"])


def test_a_subclassed_model_needs_a_batch():
    with pytest.raises(ConformanceError, match="missing-inputs"):
        rebuilt(frozen_in_part())
