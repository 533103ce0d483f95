"""A small library whose layers need more than one dense tensor and a few numbers."""

import abc
import dataclasses

import numpy as np

from conformance.backends import keras_adapter
from conformance.backends.selection import generation

keras = keras_adapter().keras
Layer = keras.layers.Layer
if generation() == 3:
    from keras.ops import cast, imag, matmul, real
    from keras.ops import sum as total
else:
    from tensorflow import cast, matmul
    from tensorflow import reduce_sum as total
    from tensorflow.math import imag, real


class Declared(Layer, metaclass=abc.ABCMeta):
    @abc.abstractmethod
    def call(self, inputs): ...


class Template(Layer):
    def call(self, inputs):
        return self.transform(inputs)

    def transform(self, inputs):
        raise NotImplementedError


class Propagate(Layer):
    """Input shape:
    - Node features of shape `(n_nodes, n_features)`;
    - A normalized, dense adjacency matrix of shape `(n_nodes, n_nodes)`.
    """

    def call(self, inputs):
        features, adjacency = inputs
        return matmul(adjacency, features)


class Keyed(Layer):
    def call(self, inputs):
        return inputs["query"] * inputs["item"]


class Phase(Layer):
    """Multiplies the two parts of a complex tensor."""

    def call(self, inputs):
        return real(inputs) * imag(inputs)


class Spectrum(Layer):
    def call(self, inputs):
        return cast(cast(inputs, "float32"), "complex64") * 1j


class FiveBands(Layer):
    def call(self, inputs):
        if inputs.shape[-1] != 5:
            raise ValueError(f"Expected 5 bands, got {inputs.shape[-1]}.")
        return inputs


class Planes(Layer):
    def __init__(self, data_format="channels_first", **options):
        super().__init__(**options)
        self.data_format = data_format

    def get_config(self):
        return {**super().get_config(), "data_format": self.data_format}

    def call(self, images):
        return images


@dataclasses.dataclass
class TowerConfig:
    hidden_size: int = 4096


class Tower(Layer):
    def __init__(self, config: TowerConfig, **options):
        super().__init__(**options)
        self.dense = keras.layers.Dense(config.hidden_size, **options)

    def call(self, inputs):
        return self.dense(inputs)


class Recipe(Layer):
    def __init__(self, plan, **options):
        super().__init__(**options)
        self.factor = plan["stages"][1]

    def call(self, inputs):
        return inputs * self.factor


def default_recipe(last=3):
    plan = {"stages": [1, last]}
    return Recipe(plan)


class Windows(Layer):
    def __init__(self, patches, window_size=7, **options):
        super().__init__(**options)
        self.patches, self.window_size = patches, window_size

    def call(self, inputs):
        height, width = self.patches
        assert inputs.shape[1] == height * width
        assert height % self.window_size == 0
        return inputs


class Rounded(Layer):
    """Example:

    >>> layer = Rounded(method="nearest")
    """

    def __init__(self, method=None, **options):
        super().__init__(**options)
        self.method = method

    def call(self, inputs, mask=None):
        if self.method and self.compute_dtype != "float32":
            raise TypeError("The table is float32.")
        return inputs


class Centre(Layer):
    centre = None

    def adapt(self, data):
        self.centre = float(np.mean(data))

    def call(self, inputs):
        if self.centre is None:
            raise RuntimeError("It has seen no data.")
        return inputs - self.centre


class Index(Layer):
    """It is filled in another way than `adapt`, which no guess finds."""

    def adapt(self, data):
        raise NotImplementedError

    def call(self, inputs):
        raise RuntimeError("It has seen no data.")


class Gate(Layer):
    """Sound with the masks that its library makes, which have the compute dtype."""

    def __init__(self, **options):
        super().__init__(**options)
        self.inner = keras.layers.Activation("tanh")  # it follows the global policy

    def call(self, inputs, gate_mask=None):
        inputs = self.inner(inputs)
        if gate_mask is None:
            return inputs
        if "bool" in str(gate_mask.dtype):
            gate_mask = cast(gate_mask, "float32")
        if gate_mask.dtype != inputs.dtype:
            raise TypeError("The dtypes differ.")
        return inputs * gate_mask[..., None]


class Brightness(Layer):
    """Takes the mean square of each channel of an image."""

    def call(self, images):
        count = cast(images.shape[1] * images.shape[2], images.dtype)  # inf at 256 by 256
        squares = cast(images * images, "float32")  # inf at a magnitude that fewer users meet
        return cast(total(squares, axis=(1, 2)) / cast(count, "float32"), images.dtype)


class Scored(Layer):
    """Input shape:
    - Node features of shape `(n_nodes, n_features)`;
    - A dense adjacency matrix of shape `(n_nodes, n_nodes)`.
    """

    def __init__(self, scorer, **options):
        """:param scorer: A model that gives one score to each node, from features and adjacency."""
        super().__init__(**options)
        self.scorer = scorer

    def call(self, inputs):
        features, adjacency = inputs
        scores = self.scorer([features, adjacency])
        assert tuple(scores.shape) == (features.shape[0], 1)
        return features * scores


class _Convolution(Layer):
    def __init__(self, units, **options):
        super().__init__(**options)
        self.dense = keras.layers.Dense(units, **options)

    def call(self, inputs):
        """It takes the features and the adjacency."""
        return matmul(inputs[1], self.dense(inputs[0]))


class Volume(Layer):
    def __init__(self, filters, kernel_size, plan, **options):
        super().__init__(**options)
        self.kernel_size, self.gain = kernel_size, filters * plan["dropout"]

    def call(self, inputs):
        return inputs * self.gain * self.kernel_size[2]


class Decoder(Layer):
    """Each argument after the first is wrong at the first guess."""

    def call(self, hidden, scores, earlier, parts, output_attentions):
        assert tuple(scores.shape) == (*hidden.shape[:-1], hidden.shape[-2])
        assert earlier is None
        hidden = matmul(scores, hidden) * parts["scale"] + parts["shift"]
        return (hidden, scores) if output_attentions else hidden


class Saturating(Layer):
    def call(self, inputs):
        return keras.activations.tanh(inputs * 15)


class WholeGraph(Layer):
    def __init__(self, output_dim=0, **options):
        super().__init__(**options)
        self.output_dim = output_dim

    def call(self, inputs):
        features, *As = inputs
        if features.shape[0] != 1 or len(features.shape) != 3:
            raise ValueError("It only takes a batch size of one.")
        return matmul(As[0], features)[..., : self.output_dim]


class Hooks(Layer):
    def combine(self, inputs):
        pass

    def call(self, inputs):
        return self.combine(inputs)


class _Unavailable(type):
    def __getattr__(cls, name):
        raise ImportError("It needs another package.")


class _OptionalConfig(metaclass=_Unavailable):
    pass


class Secret(Layer):
    def __init__(self, word, **options):
        super().__init__(**options)
        if str(word)[::-1] != "emases":
            raise ValueError("No.")

    def call(self, inputs):
        return inputs


class Unwanted(Layer):
    def call(self, inputs):
        return inputs
