"""Targets that `conformance scan keras_cv.layers` found.

They cover 58 of 73 layer classes (79%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import numpy as np
import tensorflow as tf
from keras_cv.layers import (
    AddPositionalEmbedding,
    AnchorGenerator,
    AugMix,
    AutoContrast,
    BoxMatcher,
    ChannelShuffle,
    CutMix,
    DynamicVoxelization,
    Equalization,
    FrustumRandomDroppingPoints,
    FrustumRandomPointFeatureNoise,
    FusedMBConvBlock,
    GlobalRandomDroppingPoints,
    GlobalRandomFlip,
    GlobalRandomRotation,
    GlobalRandomScaling,
    GlobalRandomTranslation,
    Grayscale,
    GridMask,
    HierarchicalTransformerEncoder,
    JitteredResize,
    MBConvBlock,
    MultiClassNonMaxSuppression,
    MultiHeadAttentionWithDownsampling,
    MultiHeadAttentionWithRelativePE,
    NonMaxSuppression,
    OverlappingPatchingAndEmbedding,
    PatchingAndEmbedding,
    Posterization,
    RandAugment,
    RandomApply,
    RandomColorDegeneration,
    RandomColorJitter,
    RandomContrast,
    RandomCrop,
    RandomCutout,
    RandomDropBox,
    RandomFlip,
    RandomGaussianBlur,
    RandomHue,
    RandomJpegQuality,
    RandomRotation,
    RandomSaturation,
    RandomSharpness,
    RandomShear,
    RandomTranslation,
    RandomZoom,
    Rescaling,
    Resizing,
    SegFormerMultiheadAttention,
    Solarization,
    SpatialPyramidPooling,
    SqueezeAndExcite2D,
    StochasticDepth,
    SwapBackground,
    TransformerEncoder,
    ViTDetPatchingAndEmbedding,
    WindowedTransformerEncoder,
)
from keras_cv.src.models.backbones.mobilenet_v3.mobilenet_v3_backbone import HardSigmoidActivation

import keras_conformance as conformance
from keras_conformance import Target, floats, free, mask

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
batch_4_to_64 = free("batch", 4, up_to=64, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)
side_16_to_256 = free("side", 16, up_to=256, down_to=4)
side_16_up_to_256 = free("side", 16, up_to=256, down_to=16)
side_6_to_192 = free("side", 6, up_to=192, down_to=4)
side_6_to_24 = free("side", 6, up_to=24, down_to=4)
side_6_to_256 = free("side", 6, up_to=256, down_to=4)
side_6_to_96 = free("side", 6, up_to=96, down_to=4)


def build_AnchorGenerator(**options):
    return AnchorGenerator(
        bounding_box_format="rel_yxyx",
        sizes=[32.0, 64.0, 128.0],
        scales=[1, 1.2599210498948732, 1.5874010519681994],
        aspect_ratios=[0.5, 1.0, 2.0],
        strides=[8, 16, 32],
        clip_boxes=True,
        **options,
    )


def build_BoxMatcher(**options):
    return BoxMatcher(thresholds=[0.3, 0.7], match_values=[-1, 0, 1], **options)


def build_BoxMatcher_force_match_for_each_col(**options):
    return BoxMatcher(
        thresholds=[0.3, 0.7],
        match_values=[-1, 0, 1],
        force_match_for_each_col=True,
        **options,
    )


def build_DynamicVoxelization(**options):
    return DynamicVoxelization(voxel_size=[2, 2], spatial_size=(4, 12, 12, 16), **options)


def build_RandomApply(**options):
    return RandomApply(layer=tf.keras.layers.Dense(16, **options), **options)


def build_RandomJpegQuality(**options):
    return RandomJpegQuality(factor=[1, 2], **options)


def build_SpatialPyramidPooling(**options):
    return SpatialPyramidPooling(dilation_rates=[6, 12, 18], **options)


def build_SpatialPyramidPooling_with_noise(**options):
    return SpatialPyramidPooling(dilation_rates=[6, 12, 18], dropout=0.2, **options)


def build_SqueezeAndExcite2D_example(**options):
    return SqueezeAndExcite2D(filters=16, excite_activation=HardSigmoidActivation(), **options)


TARGETS = [
    Target(
        "AddPositionalEmbedding[keras_cv.layers]",
        partial(AddPositionalEmbedding, img_size=2, patch_size=2, embed_dim=16),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("AnchorGenerator[keras_cv.layers]", build_AnchorGenerator, [floats(4, length_6_to_1024, 16)]),
    Target(
        "AugMix[keras_cv.layers]",
        partial(AugMix, value_range=(0, 255)),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "AutoContrast[keras_cv.layers]",
        partial(AutoContrast, value_range=(0, 255)),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target("BoxMatcher[keras_cv.layers]", build_BoxMatcher, [floats(4, length_6_to_1024, 16)]),
    Target(
        "BoxMatcher(force_match_for_each_col)[keras_cv.layers]",
        build_BoxMatcher_force_match_for_each_col,
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("ChannelShuffle[keras_cv.layers]", ChannelShuffle, [floats(2, side_16_to_256, side_16_to_256, 3)]),
    Target(
        "CutMix[keras_cv.layers]",
        CutMix,
        [{"labels": np.eye(4, 6), "segmentation_masks": mask(4, 1, 6, 6), "images": floats(4, 16, 16, 3)}],
    ),
    Target(
        "DynamicVoxelization[keras_cv.layers]",
        build_DynamicVoxelization,
        [floats(4, length_6_to_1024, 2), floats(4, length_6_to_1024, 2), mask(4, length_6_to_1024)],
    ),
    Target(
        "Equalization[keras_cv.layers]",
        partial(Equalization, value_range=(0, 255)),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "FrustumRandomDroppingPoints[keras_cv.layers]",
        partial(FrustumRandomDroppingPoints, r_distance=0.5, theta_width=16, phi_width=16),
        [{"point_clouds": floats(4, length_6_to_1024, 16), "bounding_boxes": floats(4, length_6_to_1024, 16)}],
    ),
    Target(
        "FrustumRandomPointFeatureNoise[keras_cv.layers]",
        partial(FrustumRandomPointFeatureNoise, r_distance=0.5, theta_width=16, phi_width=16),
        [{"point_clouds": floats(4, length_6_to_1024, 16), "bounding_boxes": floats(4, length_6_to_1024, 16)}],
    ),
    Target(
        "FusedMBConvBlock[keras_cv.layers]",
        partial(FusedMBConvBlock, input_filters=16, output_filters=16),
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "GlobalRandomDroppingPoints[keras_cv.layers]",
        GlobalRandomDroppingPoints,
        [{"point_clouds": floats(4, length_6_to_1024, 16), "bounding_boxes": floats(4, length_6_to_1024, 16)}],
    ),
    Target(
        "GlobalRandomFlip[keras_cv.layers]",
        GlobalRandomFlip,
        [{"point_clouds": floats(2, side_16_to_256, side_16_to_256, 3), "bounding_boxes": floats(2, side_16_to_256, side_16_to_256, 3)}],
    ),
    # GlobalRandomFlip: `flip_x` is not exercised: ValueError: GlobalRandomFlip currently only
    #     supports flipping over the Y axis. Received flip_x=True, flip_y=True, flip_z=False.
    # GlobalRandomFlip: `flip_z` is not exercised: ValueError: GlobalRandomFlip currently only
    #     supports flipping over the Y axis. Received flip_x=False, flip_y=True, flip_z=True.
    Target(
        "GlobalRandomRotation[keras_cv.layers]",
        GlobalRandomRotation,
        [{"point_clouds": floats(4, length_6_to_1024, 16), "bounding_boxes": floats(4, length_6_to_1024, 16)}],
    ),
    Target(
        "GlobalRandomScaling[keras_cv.layers]",
        GlobalRandomScaling,
        [{"point_clouds": floats(4, length_6_to_1024, 16), "bounding_boxes": floats(4, length_6_to_1024, 16)}],
    ),
    Target(
        "GlobalRandomScaling(preserve_aspect_ratio)[keras_cv.layers]",
        partial(GlobalRandomScaling, preserve_aspect_ratio=True),
        [{"point_clouds": floats(4, length_6_to_1024, 16), "bounding_boxes": floats(4, length_6_to_1024, 16)}],
    ),
    Target(
        "GlobalRandomTranslation[keras_cv.layers]",
        GlobalRandomTranslation,
        [{"point_clouds": floats(2, side_16_to_256, side_16_to_256, 3), "bounding_boxes": floats(2, side_16_to_256, side_16_to_256, 3)}],
    ),
    Target("Grayscale[keras_cv.layers]", Grayscale, [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)]),
    Target("GridMask[keras_cv.layers]", GridMask, [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)]),
    Target(
        "HierarchicalTransformerEncoder[keras_cv.layers]",
        partial(HierarchicalTransformerEncoder, project_dim=16, num_heads=2),
        [floats(batch_4_to_1024, 1, 16)],
    ),
    Target(
        "JitteredResize[keras_cv.layers]",
        partial(JitteredResize, target_size=(640, 640), scale_factor=(0.8, 1.25), bounding_box_format="xywh"),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "MBConvBlock[keras_cv.layers]",
        partial(MBConvBlock, input_filters=16, output_filters=16),
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "MultiClassNonMaxSuppression[keras_cv.layers]",
        partial(MultiClassNonMaxSuppression, bounding_box_format="xyxy", from_logits=True),
        [floats(4, length_6_to_1024, 4, low=0.05, high=0.95), floats(4, length_6_to_1024, 4, low=0.05, high=0.95)],
    ),
    Target(
        "MultiClassNonMaxSuppression(images)[keras_cv.layers]",
        partial(MultiClassNonMaxSuppression, bounding_box_format="xyxy", from_logits=True),
        [floats(4, length_6_to_1024, 4, low=0.05, high=0.95), floats(4, length_6_to_1024, 4, low=0.05, high=0.95)],
        kwargs={"images": floats(4, 16, 16, 3, low=0.05, high=0.95)},
    ),
    # MultiClassNonMaxSuppression: `images` is not exercised: It makes no difference to the output.
    Target(
        "MultiHeadAttentionWithDownsampling[keras_cv.layers]",
        partial(MultiHeadAttentionWithDownsampling, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 32), floats(4, length_6_to_1024, 32), floats(4, length_6_to_1024, 32)],
    ),
    Target(
        "MultiHeadAttentionWithRelativePE[keras_cv.layers]",
        partial(MultiHeadAttentionWithRelativePE, num_heads=2, key_dim=16),
        [floats(2, side_6_to_24, side_6_to_24, 32)],
    ),
    # MultiHeadAttentionWithRelativePE: `use_rel_pos` is not exercised: ValueError: Input size must
    #     be provided if using relative positional encoding.
    Target(
        "NonMaxSuppression[keras_cv.layers]",
        partial(NonMaxSuppression, bounding_box_format="xyxy", from_logits=True),
        [floats(4, length_6_to_1024, 4, low=0.05, high=0.95), floats(4, length_6_to_1024, 4, low=0.05, high=0.95)],
    ),
    Target(
        "NonMaxSuppression(images)[keras_cv.layers]",
        partial(NonMaxSuppression, bounding_box_format="xyxy", from_logits=True),
        [floats(4, length_6_to_1024, 4, low=0.05, high=0.95), floats(4, length_6_to_1024, 4, low=0.05, high=0.95)],
        kwargs={"images": floats(4, 16, 16, 3, low=0.05, high=0.95)},
    ),
    # NonMaxSuppression: `images` is not exercised: It makes no difference to the output.
    Target(
        "OverlappingPatchingAndEmbedding[keras_cv.layers]",
        OverlappingPatchingAndEmbedding,
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "PatchingAndEmbedding[keras_cv.layers]",
        partial(PatchingAndEmbedding, project_dim=16, patch_size=2),
        [floats(batch_4_to_64, 16, 16, 3)],
    ),
    Target(
        "Posterization[keras_cv.layers]",
        partial(Posterization, value_range=(0, 255), bits=2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandAugment[keras_cv.layers]",
        partial(RandAugment, value_range=(0, 255)),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target("RandomApply[keras_cv.layers]", build_RandomApply, [floats(batch_4_to_1024, 64, 1)]),
    # RandomApply: `batchwise` is not exercised: TypeError: Failed to convert '{'images':
    #     TensorShape([4, 64, 1])}' to a shape: ''images''could not be converted to a dimension. A
    #     shape should either be single dimension (e.g. 10), or an iterable of dimensions (e.g. [1,
    #     10, None]).
    # RandomApply: `auto_vectorize` is not exercised: TypeError: Failed to convert '{'images':
    #     TensorShape([4, 64, 1])}' to a shape: ''images''could not be converted to a dimension. A
    #     shape should either be single dimension (e.g. 10), or an iterable of dimensions (e.g. [1,
    #     10, None]).
    Target(
        "RandomColorDegeneration[keras_cv.layers]",
        partial(RandomColorDegeneration, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "RandomColorJitter[keras_cv.layers]",
        partial(RandomColorJitter, value_range=(0, 255), brightness_factor=0.2, contrast_factor=0.2, saturation_factor=0.2, hue_factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomContrast[keras_cv.layers]",
        partial(RandomContrast, value_range=(0, 255), factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomCrop[keras_cv.layers]",
        partial(RandomCrop, height=8, width=8),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomCutout[keras_cv.layers]",
        partial(RandomCutout, height_factor=0.2, width_factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "RandomDropBox[keras_cv.layers]",
        partial(RandomDropBox, max_drop_bounding_boxes=2),
        [{"point_clouds": floats(4, length_6_to_1024, 16), "bounding_boxes": floats(4, length_6_to_1024, 16)}],
    ),
    Target("RandomFlip[keras_cv.layers]", RandomFlip, [floats(2, side_16_to_256, side_16_to_256, 3)]),
    Target(
        "RandomGaussianBlur[keras_cv.layers]",
        partial(RandomGaussianBlur, kernel_size=3, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "RandomHue[keras_cv.layers]",
        partial(RandomHue, factor=0.2, value_range=(0, 255)),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomJpegQuality[keras_cv.layers]",
        build_RandomJpegQuality,
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "RandomRotation[keras_cv.layers]",
        partial(RandomRotation, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomRotation(example)[keras_cv.layers]",
        partial(RandomRotation, factor=0.2, fill_mode="constant"),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomSaturation[keras_cv.layers]",
        partial(RandomSaturation, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "RandomSharpness[keras_cv.layers]",
        partial(RandomSharpness, factor=0.2, value_range=(0, 255)),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target("RandomShear[keras_cv.layers]", RandomShear, [floats(2, side_16_to_256, side_16_to_256, 3)]),
    Target(
        "RandomTranslation[keras_cv.layers]",
        partial(RandomTranslation, height_factor=0.2, width_factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomZoom[keras_cv.layers]",
        partial(RandomZoom, height_factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "Rescaling[keras_cv.layers]",
        partial(Rescaling, scale=0.00392156862745098),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "Resizing[keras_cv.layers]",
        partial(Resizing, height=8, width=8),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "Resizing(crop_to_aspect_ratio)[keras_cv.layers]",
        partial(Resizing, height=8, width=8, crop_to_aspect_ratio=True),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "Resizing(pad_to_aspect_ratio)[keras_cv.layers]",
        partial(Resizing, height=8, width=8, pad_to_aspect_ratio=True),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "SegFormerMultiheadAttention[keras_cv.layers]",
        partial(SegFormerMultiheadAttention, project_dim=16, num_heads=2, sr_ratio=1),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "Solarization[keras_cv.layers]",
        partial(Solarization, value_range=(0, 255)),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "SpatialPyramidPooling[keras_cv.layers]",
        build_SpatialPyramidPooling,
        [floats(2, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "SpatialPyramidPooling(dropout)[keras_cv.layers]",
        build_SpatialPyramidPooling_with_noise,
        [floats(2, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "SqueezeAndExcite2D[keras_cv.layers]",
        partial(SqueezeAndExcite2D, filters=16),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "SqueezeAndExcite2D(example)[keras_cv.layers]",
        build_SqueezeAndExcite2D_example,
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "StochasticDepth[keras_cv.layers]",
        StochasticDepth,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "SwapBackground[keras_cv.layers]",
        SwapBackground,
        [{"point_clouds": floats(4, length_6_to_1024, 16), "bounding_boxes": floats(4, length_6_to_1024, 16), "additional_point_clouds": floats(4, length_6_to_1024, 16), "additional_bounding_boxes": floats(4, length_6_to_1024, 16)}],
    ),
    Target(
        "TransformerEncoder[keras_cv.layers]",
        partial(TransformerEncoder, project_dim=16, num_heads=2, mlp_dim=16),
        [floats(2, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "ViTDetPatchingAndEmbedding[keras_cv.layers]",
        ViTDetPatchingAndEmbedding,
        [floats(2, side_16_up_to_256, side_16_up_to_256, 3)],
    ),
    Target(
        "WindowedTransformerEncoder[keras_cv.layers]",
        partial(WindowedTransformerEncoder, project_dim=16, mlp_dim=16, num_heads=2),
        [floats(2, side_6_to_96, side_6_to_96, 16)],
    ),
    # WindowedTransformerEncoder: `use_rel_pos` is not exercised: ValueError: Input size must be
    #     provided if using relative positional encoding.
]

# Not covered: AddRelativePositionalEmbedding(input_size=[2, 2], key_dim=16)(floats(4, 6, 16),
#     floats(4, 6, 16), query_size=(2, 3), key_size=(2, 3)): InvalidArgumentError: Expected input 1
#     to have rank 3 but got: 2. None of 584 guesses ran.
# Complete this target, and remove the comment signs:
# from keras_cv.layers import AddRelativePositionalEmbedding
# from keras_conformance import Target, floats
# def build_AddRelativePositionalEmbedding(**options):
#     return AddRelativePositionalEmbedding(input_size=[2, 2], key_dim=16, **options)
# TARGETS += [Target(
#     "AddRelativePositionalEmbedding",
#     build_AddRelativePositionalEmbedding,
#     [floats(4, 6, 16), floats(4, 6, 16)],
#     kwargs={"query_size": (2, 3), "key_size": (2, 3)},
# )]

# Not covered: Augmenter(layers=[keras.layers.Dense(16), keras.layers.Dense(16)]): AttributeError:
#     'Augmenter' object has no attribute '_input_spec'. None of 7 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from keras_cv.layers import Augmenter
# from keras_conformance import Target, floats
# def build_Augmenter(**options):
#     return Augmenter(
#         layers=[tf.keras.layers.Dense(16, **options), tf.keras.layers.Dense(16, **options)],
#         **options,
#     )
# TARGETS += [Target("Augmenter", build_Augmenter, [floats(4, 6, 16)])]

# Not covered: CenterNetLabelEncoder(voxel_size=[2, 2, 2], max_radius=2, spatial_size=2,
#     num_classes=16, top_k_heatmap=[1, 2])({"3d_boxes": floats(4, 6, 16)}): TypeError: Only
#     integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar tf.int32/tf.int64
#     tensors are valid indices, got 'boxes'. None of 508 guesses ran.
# Complete this target, and remove the comment signs:
# from keras_cv.layers import CenterNetLabelEncoder
# from keras_conformance import Target, floats
# def build_CenterNetLabelEncoder(**options):
#     return CenterNetLabelEncoder(
#         voxel_size=[2, 2, 2],
#         max_radius=2,
#         spatial_size=2,
#         num_classes=16,
#         top_k_heatmap=[1, 2],
#         **options,
#     )
# TARGETS += [Target("CenterNetLabelEncoder", build_CenterNetLabelEncoder, [{"3d_boxes": floats(4, 6, 16)}])]

# Not covered: FeaturePyramid(min_level=1, max_level=2)({"1": floats(4, 6, 16)}): ValueError:
#     FeaturePyramid expects input features to be a dict with int keys that match the values
#     provided in pyramid_levels. Expect feature keys: ListWrapper([1, 2]), got: {'1': <tf.Tensor:
#     shape=(4, 6, 16), dtype=float32>}. None of 582 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_cv.layers import FeaturePyramid
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "FeaturePyramid",
#     partial(FeaturePyramid, min_level=1, max_level=2),
#     [{"1": floats(4, 6, 16)}],
# )]

# Not covered: FourierMix()(floats(4, 6, 16)): ValueError: FourierMix received a single image to
#     `call`. The layer relies on combining multiple examples, and as such will not behave as
#     expected. Please call the layer with 2 or more samples. None of 302 guesses ran.
# Complete this target, and remove the comment signs:
# from keras_cv.layers import FourierMix
# from keras_conformance import Target, floats
# TARGETS += [Target("FourierMix", FourierMix, [floats(4, 6, 16)])]

# Not covered: GroupPointsByBoundingBoxes()(floats(4, 16, 16, 3)): TypeError: Only integers, slices
#     (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar tf.int32/tf.int64 tensors are valid
#     indices, got 'point_clouds'. None of 45 guesses ran.
# Complete this target, and remove the comment signs:
# from keras_cv.layers import GroupPointsByBoundingBoxes
# from keras_conformance import Target, floats
# TARGETS += [Target("GroupPointsByBoundingBoxes", GroupPointsByBoundingBoxes, [floats(4, 16, 16, 3)])]

# Not covered: HeatmapDecoder(class_id=1, num_head_bin=2, anchor_size=2, max_pool_size=2,
#     max_num_box=2, heatmap_threshold=0.5, voxel_size=2, spatial_size=2)(floats(4, 6, 16, low=0.05,
#     high=0.95)): ValueError: not enough values to unpack (expected 3, got 2). None of 528 guesses
#     ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_cv.layers import HeatmapDecoder
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "HeatmapDecoder",
#     partial(HeatmapDecoder, class_id=1, num_head_bin=2, anchor_size=2, max_pool_size=2, max_num_box=2, heatmap_threshold=0.5, voxel_size=2, spatial_size=2),
#     [floats(4, 6, 16, low=0.05, high=0.95)],
# )]

# Not covered: MixUp()(floats(4, 6, 16)): ValueError: MixUp received a single image to `call`. The
#     layer relies on combining multiple examples, and as such will not behave as expected. Please
#     call the layer with 2 or more samples. None of 288 guesses ran.
# Complete this target, and remove the comment signs:
# from keras_cv.layers import MixUp
# from keras_conformance import Target, floats
# TARGETS += [Target("MixUp", MixUp, [floats(4, 6, 16)])]

# Not covered: Mosaic()(floats(4, 16, 16, 3)): ValueError: Mosaic expects inputs in a dictionary
#     with format {"images": images, "labels": labels} or{"images": images, "bounding_boxes":
#     bounding_boxes} or{"images": images, "segmentation_masks": masks}.Got: inputs = {'images': ...
#     None of 65 guesses ran.
# Complete this target, and remove the comment signs:
# from keras_cv.layers import Mosaic
# from keras_conformance import Target, floats
# TARGETS += [Target("Mosaic", Mosaic, [floats(4, 16, 16, 3)])]

# Not covered: ROIGenerator(bounding_box_format="xyxy")(floats(4, 16, 16, 3), {"1": floats(4, 16)}):
#     ValueError: Attempt to convert a value ({'1': <tf.Tensor: shape=(4, 16), dtype=float32>}) with
#     an unsupported type (<class 'dict'>) to a Tensor. None of 190 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_cv.layers import ROIGenerator
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "ROIGenerator",
#     partial(ROIGenerator, bounding_box_format="xyxy"),
#     [floats(4, 16, 16, 3), {"1": floats(4, 16)}],
# )]

# Not covered: RandomAugmentationPipeline(layers=[keras.layers.Dense(16), keras.layers.Dense(16)],
#     augmentations_per_image=3)(floats(4, 16, 16, 3)): TypeError: in user code: File
#     "random_augmentation_pipeline.py", line 104, in _augment * result = tf.cond( File
#     "traceback_utils.py", line 72, in error_handler del filtered_tb File
#     "base_image_augmentation_layer.py", line 433, in call ... None of 565 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from keras_cv.layers import RandomAugmentationPipeline
# from keras_conformance import Target, floats
# def build_RandomAugmentationPipeline(**options):
#     return RandomAugmentationPipeline(
#         layers=[tf.keras.layers.Dense(16, **options), tf.keras.layers.Dense(16, **options)],
#         augmentations_per_image=3,
#         **options,
#     )
# TARGETS += [Target("RandomAugmentationPipeline", build_RandomAugmentationPipeline, [floats(4, 16, 16, 3)])]

# Not covered: RandomChoice(layers=[keras.layers.Dense(16), keras.layers.Dense(16)])(floats(4, 6,
#     16)): TypeError: Failed to convert '{'images': TensorShape([4, 6, 16])}' to a shape:
#     ''images''could not be converted to a dimension. A shape should either be single dimension
#     (e.g. 10), or an iterable of dimensions (e.g. [1, 10, None]). None of 516 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from keras_cv.layers import RandomChoice
# from keras_conformance import Target, floats
# def build_RandomChoice(**options):
#     return RandomChoice(
#         layers=[tf.keras.layers.Dense(16, **options), tf.keras.layers.Dense(16, **options)],
#         **options,
#     )
# TARGETS += [Target("RandomChoice", build_RandomChoice, [floats(4, 6, 16)])]

# Not covered: RandomCopyPaste()(floats(4, 16, 16, 3)): TypeError: Only integers, slices (`:`),
#     ellipsis (`...`), tf.newaxis (`None`) and scalar tf.int32/tf.int64 tensors are valid indices,
#     got 'point_clouds'. None of 45 guesses ran.
# Complete this target, and remove the comment signs:
# from keras_cv.layers import RandomCopyPaste
# from keras_conformance import Target, floats
# TARGETS += [Target("RandomCopyPaste", RandomCopyPaste, [floats(4, 16, 16, 3)])]

# Not covered: RandomFrequencyPositionalEmbeddings(num_positional_features=16, scale=1)([floats(4,
#     6, 16), 3]): InvalidArgumentError: Shapes of all inputs must match: values[0].shape = [4,6,16]
#     != values[1].shape = []. None of 608 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_cv.layers import RandomFrequencyPositionalEmbeddings
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "RandomFrequencyPositionalEmbeddings",
#     partial(RandomFrequencyPositionalEmbeddings, num_positional_features=16, scale=1),
#     [[floats(4, 6, 16), 3]],
# )]

# Not covered: TwoWayMultiHeadAttention(num_heads=2, key_dim=16, mlp_dim=16,
#     skip_first_layer_pe=True)(floats(4, 4096), floats(4, 4096), floats(4, 4096), floats(4, 4096)):
#     ValueError: Input 0 of layer is incompatible with the layer: expected axis -1 of input shape
#     to have value 32, but received input with shape (4, 4096). None of 42 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_cv.layers import TwoWayMultiHeadAttention
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "TwoWayMultiHeadAttention",
#     partial(TwoWayMultiHeadAttention, num_heads=2, key_dim=16, mlp_dim=16, skip_first_layer_pe=True),
#     [floats(4, 4096), floats(4, 4096), floats(4, 4096), floats(4, 4096)],
# )]

# Abstract: BaseAugmentationLayer3D: It leaves `augment_point_clouds_bounding_boxes` to its
#     subclasses.
# Abstract: BaseImageAugmentationLayer: It leaves `augment_image` to its subclasses.
# Abstract: VectorizedBaseImageAugmentationLayer: It leaves `augment_images` to its subclasses.
# Abstract: WindowPartitioning: It defines no `call`.

# Excluded: DropBlock2D
# Excluded: DropPath
# Excluded: ROIPooler
# Excluded: RandomAspectRatio
# Excluded: RandomBrightness
# Excluded: RandomChannelShift
# Excluded: RandomCropAndResize
# Excluded: RepeatedAugmentation

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "AddPositionalEmbedding": "keras_cv.layers.AddPositionalEmbedding",
    "AddRelativePositionalEmbedding": "keras_cv.layers.AddRelativePositionalEmbedding",
    "AnchorGenerator": "keras_cv.layers.AnchorGenerator",
    "AugMix": "keras_cv.layers.AugMix",
    "Augmenter": "keras_cv.layers.Augmenter",
    "AutoContrast": "keras_cv.layers.AutoContrast",
    "BoxMatcher": "keras_cv.layers.BoxMatcher",
    "CenterNetLabelEncoder": "keras_cv.layers.CenterNetLabelEncoder",
    "ChannelShuffle": "keras_cv.layers.ChannelShuffle",
    "CutMix": "keras_cv.layers.CutMix",
    "DropBlock2D": "keras_cv.layers.DropBlock2D",
    "DropPath": "keras_cv.layers.DropPath",
    "DynamicVoxelization": "keras_cv.layers.DynamicVoxelization",
    "Equalization": "keras_cv.layers.Equalization",
    "FeaturePyramid": "keras_cv.layers.FeaturePyramid",
    "FourierMix": "keras_cv.layers.FourierMix",
    "FrustumRandomDroppingPoints": "keras_cv.layers.FrustumRandomDroppingPoints",
    "FrustumRandomPointFeatureNoise": "keras_cv.layers.FrustumRandomPointFeatureNoise",
    "FusedMBConvBlock": "keras_cv.layers.FusedMBConvBlock",
    "GlobalRandomDroppingPoints": "keras_cv.layers.GlobalRandomDroppingPoints",
    "GlobalRandomFlip": "keras_cv.layers.GlobalRandomFlip",
    "GlobalRandomRotation": "keras_cv.layers.GlobalRandomRotation",
    "GlobalRandomScaling": "keras_cv.layers.GlobalRandomScaling",
    "GlobalRandomTranslation": "keras_cv.layers.GlobalRandomTranslation",
    "Grayscale": "keras_cv.layers.Grayscale",
    "GridMask": "keras_cv.layers.GridMask",
    "GroupPointsByBoundingBoxes": "keras_cv.layers.GroupPointsByBoundingBoxes",
    "HeatmapDecoder": "keras_cv.layers.HeatmapDecoder",
    "HierarchicalTransformerEncoder": "keras_cv.layers.HierarchicalTransformerEncoder",
    "JitteredResize": "keras_cv.layers.JitteredResize",
    "MBConvBlock": "keras_cv.layers.MBConvBlock",
    "MixUp": "keras_cv.layers.MixUp",
    "Mosaic": "keras_cv.layers.Mosaic",
    "MultiClassNonMaxSuppression": "keras_cv.layers.MultiClassNonMaxSuppression",
    "MultiHeadAttentionWithDownsampling": "keras_cv.layers.MultiHeadAttentionWithDownsampling",
    "MultiHeadAttentionWithRelativePE": "keras_cv.layers.MultiHeadAttentionWithRelativePE",
    "NonMaxSuppression": "keras_cv.layers.NonMaxSuppression",
    "OverlappingPatchingAndEmbedding": "keras_cv.layers.OverlappingPatchingAndEmbedding",
    "PatchingAndEmbedding": "keras_cv.layers.PatchingAndEmbedding",
    "Posterization": "keras_cv.layers.Posterization",
    "ROIGenerator": "keras_cv.layers.ROIGenerator",
    "ROIPooler": "keras_cv.layers.ROIPooler",
    "RandAugment": "keras_cv.layers.RandAugment",
    "RandomApply": "keras_cv.layers.RandomApply",
    "RandomAspectRatio": "keras_cv.layers.RandomAspectRatio",
    "RandomAugmentationPipeline": "keras_cv.layers.RandomAugmentationPipeline",
    "RandomBrightness": "keras_cv.layers.RandomBrightness",
    "RandomChannelShift": "keras_cv.layers.RandomChannelShift",
    "RandomChoice": "keras_cv.layers.RandomChoice",
    "RandomColorDegeneration": "keras_cv.layers.RandomColorDegeneration",
    "RandomColorJitter": "keras_cv.layers.RandomColorJitter",
    "RandomContrast": "keras_cv.layers.RandomContrast",
    "RandomCopyPaste": "keras_cv.layers.RandomCopyPaste",
    "RandomCrop": "keras_cv.layers.RandomCrop",
    "RandomCropAndResize": "keras_cv.layers.RandomCropAndResize",
    "RandomCutout": "keras_cv.layers.RandomCutout",
    "RandomDropBox": "keras_cv.layers.RandomDropBox",
    "RandomFlip": "keras_cv.layers.RandomFlip",
    "RandomFrequencyPositionalEmbeddings": "keras_cv.layers.RandomFrequencyPositionalEmbeddings",
    "RandomGaussianBlur": "keras_cv.layers.RandomGaussianBlur",
    "RandomHue": "keras_cv.layers.RandomHue",
    "RandomJpegQuality": "keras_cv.layers.RandomJpegQuality",
    "RandomRotation": "keras_cv.layers.RandomRotation",
    "RandomSaturation": "keras_cv.layers.RandomSaturation",
    "RandomSharpness": "keras_cv.layers.RandomSharpness",
    "RandomShear": "keras_cv.layers.RandomShear",
    "RandomTranslation": "keras_cv.layers.RandomTranslation",
    "RandomZoom": "keras_cv.layers.RandomZoom",
    "RepeatedAugmentation": "keras_cv.layers.RepeatedAugmentation",
    "Rescaling": "keras_cv.layers.Rescaling",
    "Resizing": "keras_cv.layers.Resizing",
    "SegFormerMultiheadAttention": "keras_cv.layers.SegFormerMultiheadAttention",
    "Solarization": "keras_cv.layers.Solarization",
    "SpatialPyramidPooling": "keras_cv.layers.SpatialPyramidPooling",
    "SqueezeAndExcite2D": "keras_cv.layers.SqueezeAndExcite2D",
    "StochasticDepth": "keras_cv.layers.StochasticDepth",
    "SwapBackground": "keras_cv.layers.SwapBackground",
    "TransformerEncoder": "keras_cv.layers.TransformerEncoder",
    "TwoWayMultiHeadAttention": "keras_cv.layers.TwoWayMultiHeadAttention",
    "ViTDetPatchingAndEmbedding": "keras_cv.layers.ViTDetPatchingAndEmbedding",
    "WindowedTransformerEncoder": "keras_cv.layers.WindowedTransformerEncoder",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: d92de36382b95fb7
