import pytest

pytestmark = pytest.mark.slow

LAYERS = """
class Noisy(tf.keras.layers.Layer):
    def build(self, shape):
        self.dense = tf.keras.layers.Dense(4, activation="relu", dtype=self.dtype_policy)

    def call(self, x, training=False):
        return self.dense(tf.nn.dropout(x, 0.3) if training else x)


class Variance(tf.keras.layers.Layer):
    def call(self, x):
        return tf.reduce_mean(x * x, -1) - tf.reduce_mean(x, -1) ** 2
"""


def test_cells_do_not_depend_on_order_selection_or_workers(project, monkeypatch):
    project.declare(
        'Target("Noisy", Noisy, X)',
        'Target("Variance", Variance, [floats(8, 32, mean=60)])',
        code=LAYERS,
    )
    project.run(checks=())
    in_order = project.cells
    assert {"pass", "fail", "skip"} <= {cell.status for cell in in_order.values()}

    for alone in ("Noisy-mixed_float16-stress", "Variance-mixed_bfloat16-parity"):
        project.run("-k", alone, checks=())
        assert project.cells == {alone: in_order[alone]}

    monkeypatch.delenv("PYTEST_ADDOPTS")
    project.run("-n2", "--randomly-seed=7", checks=(), subprocess=True)
    assert project.cells == in_order
