"""Retrieval, its corrections, metrics, crosses and optimizers in tensorflow-recommenders."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_recommenders as tfrs

import keras_conformance as conformance
from keras_conformance import Case, Target, Task, floats, ints

KERAS = 2
LIBRARY = "tensorflow-recommenders"

BATCH, WIDTH, ITEMS = 64, 16, 40

target = partial(Target, library=LIBRARY)
recent_target = partial(target, requires="tensorflow-recommenders>=0.7")
embeddings = [floats(BATCH, WIDTH), floats(BATCH, WIDTH)]
# The summed loss passes 65504 here, as it does at batch 8192 and width 16, at a 16th of the cost.
large_batch = list(np.random.RandomState(0).normal(size=(2, 2048, 128)))
labels = np.eye(BATCH, dtype="float32")
logits = floats(BATCH, BATCH)
candidate_ids = ints(BATCH, high=ITEMS)
probabilities = floats(BATCH, low=0.001, high=0.1, dtype="float32")
Retrieval = tfrs.tasks.Retrieval


def corpus() -> Any:
    candidates = np.random.RandomState(0).normal(size=(128, WIDTH)).astype("float32")
    return tf.data.Dataset.from_tensor_slices(candidates).batch(64)


def top_k() -> Any:
    return tfrs.metrics.FactorizedTopK(corpus())


def top_k_accuracies(metric: Any, queries: Any, candidates: Any) -> Any:
    metric.update_state(queries, candidates)
    return metric.result()


def brute_force(**options: Any) -> Any:
    return tfrs.layers.factorized_top_k.BruteForce(k=5, **options).index_from_dataset(corpus())


class TwoTower(tfrs.Model):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.users = tf.keras.layers.Embedding(ITEMS, WIDTH, dtype=self.dtype_policy)
        self.items = tf.keras.layers.Embedding(ITEMS, WIDTH, dtype=self.dtype_policy)
        self.task = Retrieval()

    def call(self, pairs: Any) -> Any:
        return self.users(pairs["user"]), self.items(pairs["item"])

    def compute_loss(self, inputs: Any, training: bool = False) -> Any:
        pairs = tf.keras.utils.unpack_x_y_sample_weight(inputs)[0]
        return self.task(*self(pairs))


class FaintTwoTower(TwoTower):
    """Stands for a loss whose gradients are below float16's range unless it is scaled."""

    def compute_loss(self, inputs: Any, training: bool = False) -> Any:
        return 1e-7 * tf.cast(super().compute_loss(inputs, training), tf.float32)


def two_tower_loss(model: Any, pairs: Any) -> Any:
    return model.compute_loss(pairs)


def purchases(rng: np.random.RandomState, count: int) -> tuple[Any, None]:
    """Each user buys from the three items that follow their own number."""
    users = rng.randint(ITEMS, size=count)
    return {"user": users, "item": (users + rng.randint(1, 4, size=count)) % ITEMS}, None


def top_5_recall(model: Any, pairs: Any, _: None) -> float:
    users = tf.cast(model.users(pairs["user"]), tf.float32)
    items = tf.cast(model.items(np.arange(ITEMS)), tf.float32)
    best = tf.math.top_k(tf.matmul(users, items, transpose_b=True), 5).indices.numpy()
    return float(np.mean((best == pairs["item"][:, None]).any(axis=1)))


def composite_optimizer(model: Any) -> Any:
    """One optimizer for the first variable, as for an embedding table, and one for the rest."""
    stock = getattr(tf.keras.optimizers, "legacy", tf.keras.optimizers)
    first, *rest = model.trainable_variables
    parts = [(stock.Adagrad(0.1), lambda: [first]), (stock.Adam(), lambda: rest)]
    return tfrs.experimental.optimizers.CompositeOptimizer(parts)


TARGETS = [
    target("Retrieval", Retrieval, embeddings),
    target("Retrieval(large_batch)", Retrieval, large_batch),
    target("Retrieval(temperature)", partial(Retrieval, temperature=0.5), embeddings),
    target("Retrieval(extra_negatives)", Retrieval, [floats(BATCH, WIDTH), floats(96, WIDTH)]),
    target(
        "Retrieval(sample_weight)",
        Retrieval,
        embeddings,
        kwargs={"sample_weight": floats(BATCH, low=0.5, high=2, dtype="float32")},
    ),
    target(
        "Retrieval(loss)",
        lambda: Retrieval(loss=tf.keras.losses.CategoricalCrossentropy(from_logits=True)),
        embeddings,
    ),
    recent_target(
        "Retrieval(remove_accidental_hits)",
        partial(Retrieval, remove_accidental_hits=True),
        embeddings,
        kwargs={"candidate_ids": candidate_ids},
    ),
    target("Retrieval(num_hard_negatives)", partial(Retrieval, num_hard_negatives=4), embeddings),
    target(
        "Retrieval(candidate_sampling_probability)",
        Retrieval,
        embeddings,
        kwargs={"candidate_sampling_probability": probabilities},
    ),
    target("Retrieval(metrics)", lambda: Retrieval(metrics=top_k()), embeddings),
    target(
        "Retrieval(batch_metrics)",
        lambda: Retrieval(batch_metrics=[tf.keras.metrics.CategoricalAccuracy()]),
        embeddings,
    ),
    recent_target(
        "Retrieval(loss_metrics)",
        lambda: Retrieval(loss_metrics=[tf.keras.metrics.Mean()]),
        embeddings,
    ),
    target("HardNegativeMining", partial(tfrs.layers.loss.HardNegativeMining, 4), [logits, labels]),
    target(
        "RemoveAccidentalHits",
        tfrs.layers.loss.RemoveAccidentalHits,
        [labels, logits, candidate_ids],
    ),
    target(
        "SamplingProbablityCorrection",
        tfrs.layers.loss.SamplingProbablityCorrection,
        [logits, floats(BATCH, low=0.001, high=0.1)],
    ),
    target("FactorizedTopK", top_k, embeddings, call=top_k_accuracies),
    recent_target("BruteForce", brute_force, [floats(8, WIDTH)]),
    target("Cross", tfrs.layers.dcn.Cross, [floats(32, WIDTH)]),
    target("Cross(x0,x)", tfrs.layers.dcn.Cross, [floats(32, WIDTH), floats(32, WIDTH)]),
    target(
        "Cross(projection_dim)",
        partial(tfrs.layers.dcn.Cross, projection_dim=4),
        [floats(32, WIDTH)],
    ),
    target(
        "Cross(diag_scale)", partial(tfrs.layers.dcn.Cross, diag_scale=0.1), [floats(32, WIDTH)]
    ),
    target(
        "TwoTower",
        TwoTower,
        [{"user": ints(BATCH, high=ITEMS), "item": candidate_ids}],
        call=two_tower_loss,
        task=Task(purchases, top_5_recall, goal=0.9, learning_rate=0.05),
    ),
    target(
        "TwoTower(loss_weight=1e-7)",
        FaintTwoTower,
        [{"user": ints(BATCH, high=ITEMS), "item": candidate_ids}],
        call=two_tower_loss,
        # Gradients below Adam's epsilon take small steps, which the learning rate makes up for.
        task=Task(purchases, top_5_recall, goal=0.9, learning_rate=3.0),
    ),
    target(
        "ClippyAdagrad",
        lambda: tfrs.experimental.optimizers.ClippyAdagrad(),
        requires="tensorflow-recommenders>=0.7.3",
    ),
    target("CompositeOptimizer", composite_optimizer),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
