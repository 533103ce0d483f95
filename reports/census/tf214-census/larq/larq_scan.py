"""Targets that `conformance scan larq` found.

They cover 22 of 22 layer classes (100%) and 1 of 2 losses, metrics and optimizers (50%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

from larq.layers import (
    QuantConv1D,
    QuantConv2D,
    QuantConv2DTranspose,
    QuantConv3D,
    QuantConv3DTranspose,
    QuantDense,
    QuantDepthwiseConv2D,
    QuantLocallyConnected1D,
    QuantLocallyConnected2D,
    QuantSeparableConv1D,
    QuantSeparableConv2D,
    QuantizerBase,
    QuantizerDepthwiseBase,
    QuantizerSeparableBase,
)
from larq.layers_base import NoOp
from larq.optimizers import Bop
from larq.quantizers import (
    ApproxSign,
    DoReFa,
    MagnitudeAwareSign,
    SteHeaviside,
    SteSign,
    SteTern,
    SwishSign,
)

import keras_conformance as conformance
from keras_conformance import Target, floats, free

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)
side_16_to_256 = free("side", 16, up_to=256, down_to=4)
side_6_to_192 = free("side", 6, up_to=192, down_to=4)
side_6_to_24 = free("side", 6, up_to=24, down_to=4)
side_6_to_256 = free("side", 6, up_to=256, down_to=4)


TARGETS = [
    Target("ApproxSign[larq]", ApproxSign, [floats(4, length_6_to_1024, 16)]),
    Target("Bop[larq]", Bop),
    Target("DoReFa[larq]", DoReFa, [floats(4, length_6_to_1024, 16)]),
    Target("MagnitudeAwareSign[larq]", MagnitudeAwareSign, [floats(4, length_6_to_1024, 16)]),
    Target("NoOp[larq]", partial(NoOp, precision=1), [floats(4, length_6_to_1024, 16)]),
    Target(
        "QuantConv1D[larq]",
        partial(QuantConv1D, filters=16, kernel_size=3),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "QuantConv1D(example)[larq]",
        partial(QuantConv1D, filters=16, kernel_size=3, padding="causal"),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "QuantConv2D[larq]",
        partial(QuantConv2D, filters=16, kernel_size=3),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "QuantConv2D(example)[larq]",
        partial(QuantConv2D, filters=16, kernel_size=3, kernel_quantizer="ste_sign", padding="same"),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "QuantConv2DTranspose[larq]",
        partial(QuantConv2DTranspose, filters=16, kernel_size=3),
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "QuantConv3D[larq]",
        partial(QuantConv3D, filters=16, kernel_size=3),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "QuantConv3DTranspose[larq]",
        partial(QuantConv3DTranspose, filters=16, kernel_size=3),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target("QuantDense[larq]", partial(QuantDense, units=16), [floats(batch_4_to_1024, 16)]),
    Target(
        "QuantDense(example)[larq]",
        partial(QuantDense, units=16, input_quantizer="ste_sign", kernel_quantizer="ste_sign", kernel_constraint="weight_clip"),
        [floats(batch_4_to_1024, 16)],
    ),
    Target(
        "QuantDepthwiseConv2D[larq]",
        partial(QuantDepthwiseConv2D, kernel_size=3),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "QuantDepthwiseConv2D(example)[larq]",
        partial(QuantDepthwiseConv2D, kernel_size=3, depthwise_quantizer="ste_sign"),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "QuantLocallyConnected1D[larq]",
        partial(QuantLocallyConnected1D, filters=16, kernel_size=3),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "QuantLocallyConnected2D[larq]",
        partial(QuantLocallyConnected2D, filters=16, kernel_size=3),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "QuantSeparableConv1D[larq]",
        partial(QuantSeparableConv1D, filters=16, kernel_size=3),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "QuantSeparableConv1D(example)[larq]",
        partial(QuantSeparableConv1D, filters=16, kernel_size=3, input_quantizer="ste_sign", depthwise_quantizer="ste_sign", pointwise_quantizer="ste_sign", padding="same"),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "QuantSeparableConv2D[larq]",
        partial(QuantSeparableConv2D, filters=16, kernel_size=3),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "QuantSeparableConv2D(example)[larq]",
        partial(QuantSeparableConv2D, filters=16, kernel_size=3, depthwise_quantizer="ste_sign", pointwise_quantizer="ste_sign"),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target("QuantizerBase[larq]", QuantizerBase, [floats(4, length_6_to_1024, 16)]),
    Target("QuantizerDepthwiseBase[larq]", QuantizerDepthwiseBase, [floats(4, length_6_to_1024, 16)]),
    Target("QuantizerSeparableBase[larq]", QuantizerSeparableBase, [floats(4, length_6_to_1024, 16)]),
    Target("SteHeaviside[larq]", SteHeaviside, [floats(4, length_6_to_1024, 16)]),
    Target("SteSign[larq]", SteSign, [floats(4, length_6_to_1024, 16)]),
    Target("SteTern[larq]", SteTern, [floats(4, length_6_to_1024, 16)]),
    Target(
        "SteTern(example)[larq]",
        partial(SteTern, ternary_weight_networks=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("SwishSign[larq]", SwishSign, [floats(4, length_6_to_1024, 16)]),
]

# Not covered: CaseOptimizer(): 12 steps change no weight in float32.
# Complete this target, and remove the comment signs:
# from larq.optimizers import CaseOptimizer
# from keras_conformance import Target
# TARGETS += [Target("CaseOptimizer", CaseOptimizer)]

# Abstract: BaseLayer: It is a mixin, whose `call` wraps that of another class.
# Abstract: FlipRatio: It takes no labels, so `compile()` cannot use it.
# Abstract: Quantizer: It defines no `call`.
# Abstract: QuantizerBaseConv: It is a mixin, whose `call` wraps that of another class.

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "ApproxSign": "larq.quantizers.ApproxSign",
    "Bop": "larq.optimizers.Bop",
    "CaseOptimizer": "larq.optimizers.CaseOptimizer",
    "DoReFa": "larq.quantizers.DoReFa",
    "MagnitudeAwareSign": "larq.quantizers.MagnitudeAwareSign",
    "NoOp": "larq.quantizers.NoOp",
    "QuantConv1D": "larq.layers.QuantConv1D",
    "QuantConv2D": "larq.layers.QuantConv2D",
    "QuantConv2DTranspose": "larq.layers.QuantConv2DTranspose",
    "QuantConv3D": "larq.layers.QuantConv3D",
    "QuantConv3DTranspose": "larq.layers.QuantConv3DTranspose",
    "QuantDense": "larq.layers.QuantDense",
    "QuantDepthwiseConv2D": "larq.layers.QuantDepthwiseConv2D",
    "QuantLocallyConnected1D": "larq.layers.QuantLocallyConnected1D",
    "QuantLocallyConnected2D": "larq.layers.QuantLocallyConnected2D",
    "QuantSeparableConv1D": "larq.layers.QuantSeparableConv1D",
    "QuantSeparableConv2D": "larq.layers.QuantSeparableConv2D",
    "QuantizerBase": "larq.layers_base.QuantizerBase",
    "QuantizerDepthwiseBase": "larq.layers_base.QuantizerDepthwiseBase",
    "QuantizerSeparableBase": "larq.layers_base.QuantizerSeparableBase",
    "SteHeaviside": "larq.quantizers.SteHeaviside",
    "SteSign": "larq.quantizers.SteSign",
    "SteTern": "larq.quantizers.SteTern",
    "SwishSign": "larq.quantizers.SwishSign",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: 21cd9f694b55b35c
