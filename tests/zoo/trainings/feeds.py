"""The forms in which `fit()` takes data. Each is made from a function that returns arrays."""

import itertools

from tests.zoo.trainings.parts import PLATFORM, keras

BATCH = 32


class Batches(keras.utils.Sequence):
    """Keras 3 also calls this base class `PyDataset`."""

    def __init__(self, arrays):
        super().__init__()
        self.arrays = arrays()

    def __len__(self):
        return len(self.arrays[0]) // BATCH

    def __getitem__(self, index):
        return tuple(array[index * BATCH : (index + 1) * BATCH] for array in self.arrays)


def endless(arrays):
    batches = Batches(arrays)
    for index in itertools.cycle(range(len(batches))):
        yield batches[index]


def pipeline(arrays):
    """A `tf.data.Dataset` or a torch `DataLoader`. JAX has no such class of its own."""
    if PLATFORM == "jax":
        return Batches(arrays)
    if PLATFORM == "torch":
        import torch

        rows = torch.utils.data.TensorDataset(*map(torch.as_tensor, arrays()))
        return torch.utils.data.DataLoader(rows, batch_size=BATCH)
    import tensorflow as tf

    return tf.data.Dataset.from_tensor_slices(arrays()).batch(BATCH)
