"""The source of the small functions that a suite needs to make inputs of other kinds."""

from __future__ import annotations

_ARRAYS = {
    "ring": '''def ring(*shape, count=1, weight=1.0):
    """The adjacency matrix of nodes in `count` rings."""
    following = np.kron(np.eye(count), np.roll(np.eye(shape[-1] // count), 1, axis=1))
    return np.broadcast_to(weight * (following + following.T), shape)''',
    "ring_edges": '''def ring_edges(*shape, count=1):
    """The two nodes of each edge of `count` rings, in both directions."""
    following = np.kron(np.eye(count), np.roll(np.eye(max(shape) // 2 // count), 1, axis=1))
    edges = np.argwhere(following + following.T).astype("int32")
    return edges if shape[-1] == 2 else edges.T''',
    "two_segments": '''def two_segments(rows):
    """Ids that put the first half of the rows in one group, and the rest in another."""
    return np.arange(rows, dtype="int32") * 2 // rows''',
    "sentences": """def sentences(*shape):
    return np.resize(["a small cat", "the dog", "one more word", "cat"], shape)""",
    "as_column": """def as_column(x):
    return x[..., None]""",
}
_CASTS = {
    "as_complex": '''def as_complex(x):
    """The last axis holds the real and the imaginary part."""
    x = CAST(x, "complex64")
    return x[..., 0] + 1j * x[..., 1]''',
    "as_float32": """def as_float32(x):
    return CAST(x, "float32")""",
}
_ON_TENSORFLOW = {
    "as_sparse": """def as_sparse(x):
    return tf.sparse.from_dense(x)""",
    "as_ragged": '''def as_ragged(x):
    """Each row is one step shorter than the one before."""
    rows, steps = tf.shape(x)[0], tf.shape(x)[1]
    return tf.RaggedTensor.from_tensor(x, lengths=steps - tf.range(rows) % steps)''',
}


def helpers(on_tensorflow: bool) -> dict[str, str]:
    """By name."""
    cast = "tf.cast" if on_tensorflow else "keras.ops.cast"
    casts = {name: source.replace("CAST", cast) for name, source in _CASTS.items()}
    return {**_ARRAYS, **casts, **(_ON_TENSORFLOW if on_tensorflow else {})}
