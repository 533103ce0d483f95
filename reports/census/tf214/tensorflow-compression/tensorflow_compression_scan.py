"""Targets that `conformance scan tensorflow_compression` found.

They cover 6 of 6 layer classes (100%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

from tensorflow_compression import (
    GDN,
    SignalConv1D,
    SignalConv2D,
    SignalConv3D,
    SoftRound,
    SoftRoundConditionalMean,
)

import keras_conformance as conformance
from keras_conformance import Target, floats, free

length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)
side_6_to_192 = free("side", 6, up_to=192, down_to=4)
side_6_to_24 = free("side", 6, up_to=24, down_to=4)
side_6_to_256 = free("side", 6, up_to=256, down_to=4)


TARGETS = [
    Target("GDN[tensorflow_compression]", GDN, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target(
        "GDN(inverse)[tensorflow_compression]",
        partial(GDN, inverse=True),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "GDN(rectify)[tensorflow_compression]",
        partial(GDN, rectify=True),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "SignalConv1D[tensorflow_compression]",
        partial(SignalConv1D, filters=16, kernel_support=1),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "SignalConv1D(corr)[tensorflow_compression]",
        partial(SignalConv1D, filters=16, kernel_support=1, corr=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "SignalConv1D(channel_separable)[tensorflow_compression]",
        partial(SignalConv1D, filters=16, kernel_support=1, channel_separable=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "SignalConv1D(use_bias)[tensorflow_compression]",
        partial(SignalConv1D, filters=16, kernel_support=1, use_bias=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "SignalConv2D[tensorflow_compression]",
        partial(SignalConv2D, filters=16, kernel_support=1),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "SignalConv2D(corr)[tensorflow_compression]",
        partial(SignalConv2D, filters=16, kernel_support=1, corr=True),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "SignalConv2D(channel_separable)[tensorflow_compression]",
        partial(SignalConv2D, filters=16, kernel_support=1, channel_separable=True),
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "SignalConv2D(example)[tensorflow_compression]",
        partial(SignalConv2D, filters=16, kernel_support=1, use_bias=True),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "SignalConv3D[tensorflow_compression]",
        partial(SignalConv3D, filters=16, kernel_support=2),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "SignalConv3D(corr)[tensorflow_compression]",
        partial(SignalConv3D, filters=16, kernel_support=2, corr=True),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "SignalConv3D(use_bias)[tensorflow_compression]",
        partial(SignalConv3D, filters=16, kernel_support=2, use_bias=True),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    # SignalConv3D: `channel_separable` is not exercised: NotImplementedError: The provided
    #     combination of SignalConv3D arguments is not currently implemented (filters=16,
    #     kernel_support=(2, 2, 2), corr=False, strides_down=(1, 1, 1), strides_up=(1, 1, 1),
    #     channel_separable=True, ...
    Target("SoftRound[tensorflow_compression]", SoftRound, [floats(4, length_6_to_1024, 16)]),
    Target(
        "SoftRound(example)[tensorflow_compression]",
        partial(SoftRound, inverse=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("SoftRoundConditionalMean[tensorflow_compression]", SoftRoundConditionalMean, [floats(4, length_6_to_1024, 16)]),
]

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "GDN": "tensorflow_compression.GDN",
    "SignalConv1D": "tensorflow_compression.SignalConv1D",
    "SignalConv2D": "tensorflow_compression.SignalConv2D",
    "SignalConv3D": "tensorflow_compression.SignalConv3D",
    "SoftRound": "tensorflow_compression.SoftRound",
    "SoftRoundConditionalMean": "tensorflow_compression.SoftRoundConditionalMean",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: a3b3266b962bfc52
