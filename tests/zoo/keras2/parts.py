"""What the layers of this zoo are made from."""

import tensorflow as tf

Layer = tf.keras.layers.Layer


def wide(tensor):
    return tf.cast(tensor, tf.float32)
