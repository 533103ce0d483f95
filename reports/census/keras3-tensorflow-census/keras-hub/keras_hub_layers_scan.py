"""Targets that `conformance scan keras_hub.layers` found.

They cover 24 of 32 layer classes (75%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import tensorflow as tf
from keras_hub.layers import (
    AlibiBias,
    AnchorGenerator,
    BoxMatcher,
    CachedMultiHeadAttention,
    FNetEncoder,
    Gemma3nAudioConverter,
    Gemma4AudioConverter,
    MaskedLMHead,
    MaskedLMMaskGenerator,
    MoonshineAudioConverter,
    MultiSegmentPacker,
    NonMaxSuppression,
    PositionEmbedding,
    RMSNormalization,
    ReversibleEmbedding,
    RotaryEmbedding,
    SAM3TextEncoder,
    SAM3VisionEncoder,
    SinePositionEncoding,
    StartEndPacker,
    TokenAndPositionEmbedding,
    TransformerDecoder,
    TransformerEncoder,
    WhisperAudioConverter,
)

import keras_conformance as conformance
from keras_conformance import Target, floats, free, ints, mask

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)
length_6_to_768 = free("length", 6, up_to=768, down_to=2)
length_6_to_96 = free("length", 6, up_to=96, down_to=2)
samples_4096_to_65536 = free("samples", 4096, up_to=65536, down_to=4096)
side_16_to_256 = free("side", 16, up_to=256, down_to=4)
side_6_to_256 = free("side", 6, up_to=256, down_to=4)


def build_AnchorGenerator(**options):
    return AnchorGenerator(
        bounding_box_format="xyxy",
        min_level=1,
        max_level=2,
        num_scales=2,
        aspect_ratios=[0.5, 1.0, 2.0],
        anchor_size=2,
        **options,
    )


def build_BoxMatcher(**options):
    return BoxMatcher(thresholds=[0.4, 0.5], match_values=[-1, -2, 1], **options)


def build_BoxMatcher_force_match_for_each_col(**options):
    return BoxMatcher(
        thresholds=[0.4, 0.5],
        match_values=[-1, -2, 1],
        force_match_for_each_col=True,
        **options,
    )


def build_MultiSegmentPacker(**options):
    return MultiSegmentPacker(sequence_length=128, start_value=[1, 1], end_value=[1, 1], **options)


def build_SAM3VisionEncoder(**options):
    return SAM3VisionEncoder(
        image_shape=(224, 224, 3),
        patch_size=14,
        num_layers=2,
        hidden_dim=32,
        intermediate_dim=128,
        num_heads=2,
        fpn_hidden_dim=32,
        fpn_scale_factors=[4.0, 2.0, 1.0, 0.5],
        pretrain_image_shape=(112, 112, 3),
        window_size=2,
        global_attn_indexes=[1, 2],
        **options,
    )


def build_SAM3VisionEncoder_with_noise(**options):
    return SAM3VisionEncoder(
        image_shape=(224, 224, 3),
        patch_size=14,
        num_layers=2,
        hidden_dim=32,
        intermediate_dim=128,
        num_heads=2,
        fpn_hidden_dim=32,
        fpn_scale_factors=[4.0, 2.0, 1.0, 0.5],
        pretrain_image_shape=(112, 112, 3),
        window_size=2,
        global_attn_indexes=[1, 2],
        attention_dropout_rate=0.2,
        hidden_dropout_rate=0.2,
        **options,
    )


def build_SAM3VisionEncoder_example(**options):
    return SAM3VisionEncoder(
        image_shape=(224, 224, 3),
        patch_size=14,
        num_layers=2,
        hidden_dim=32,
        intermediate_dim=128,
        num_heads=2,
        fpn_hidden_dim=32,
        fpn_scale_factors=[4.0, 2.0, 1.0, 0.5],
        pretrain_image_shape=(112, 112, 3),
        window_size=2,
        global_attn_indexes=[1, 2],
        hidden_activation="tanh",
        **options,
    )


def as_ragged(x):
    """Each row is one step shorter than the one before."""
    rows, steps = tf.shape(x)[0], tf.shape(x)[1]
    return tf.RaggedTensor.from_tensor(x, lengths=steps - tf.range(rows) % steps)


def call_StartEndPacker(layer, inputs):
    return layer(as_ragged(inputs))


def call_StartEndPacker_return_padding_mask(layer, inputs):
    return layer(as_ragged(inputs))


TARGETS = [
    Target("AlibiBias[keras_hub.layers]", AlibiBias, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target(
        "AnchorGenerator[keras_hub.layers]",
        build_AnchorGenerator,
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target("BoxMatcher[keras_hub.layers]", build_BoxMatcher, [floats(4, length_6_to_1024, 16)]),
    Target(
        "BoxMatcher(force_match_for_each_col)[keras_hub.layers]",
        build_BoxMatcher_force_match_for_each_col,
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "CachedMultiHeadAttention[keras_hub.layers]",
        partial(CachedMultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "CachedMultiHeadAttention(key)[keras_hub.layers]",
        partial(CachedMultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)],
        kwargs={"key": floats(4, length_6_to_768, 16)},
    ),
    Target(
        "CachedMultiHeadAttention(attention_mask)[keras_hub.layers]",
        partial(CachedMultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)],
        kwargs={"attention_mask": mask(4, length_6_to_768, length_6_to_768)},
    ),
    Target(
        "CachedMultiHeadAttention(cache)[keras_hub.layers]",
        partial(CachedMultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"cache": floats(4, 2, length_6_to_1024, 2, 16)},
    ),
    Target(
        "CachedMultiHeadAttention(cache_update_index)[keras_hub.layers]",
        partial(CachedMultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)],
        kwargs={"cache": floats(4, 2, length_6_to_768, 2, 16), "cache_update_index": 0},
    ),
    Target(
        "CachedMultiHeadAttention(dropout)[keras_hub.layers]",
        partial(CachedMultiHeadAttention, num_heads=2, key_dim=16, dropout=0.2),
        [floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)],
    ),
    Target(
        "CachedMultiHeadAttention(example)[keras_hub.layers]",
        partial(CachedMultiHeadAttention, num_heads=2, key_dim=16, use_bias=False),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "FNetEncoder[keras_hub.layers]",
        partial(FNetEncoder, intermediate_dim=16),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "FNetEncoder(dropout)[keras_hub.layers]",
        partial(FNetEncoder, intermediate_dim=16, dropout=0.2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "Gemma3nAudioConverter[keras_hub.layers]",
        partial(Gemma3nAudioConverter, feature_size=128, sampling_rate=16000, padding_value=0.0, return_attention_mask=True, frame_length_ms=32.0, hop_length_ms=10.0, min_frequency=125.0, max_frequency=7600.0, preemphasis=0.97, preemphasis_htk_flavor=True, fft_overdrive=True, dither=0.0, input_scale_factor=1.0, mel_floor=1e-05, per_bin_mean=None, per_bin_stddev=None, padding_side="right"),
        [floats(4, samples_4096_to_65536)],
    ),
    Target("Gemma4AudioConverter[keras_hub.layers]", Gemma4AudioConverter, [floats(4, samples_4096_to_65536)]),
    Target(
        "MaskedLMHead[keras_hub.layers]",
        partial(MaskedLMHead, vocabulary_size=16),
        [floats(4, length_6_to_1024, 16), ints(4, length_6_to_1024, high=length_6_to_1024)],
    ),
    Target(
        "MaskedLMMaskGenerator[keras_hub.layers]",
        partial(MaskedLMMaskGenerator, vocabulary_size=16, mask_selection_rate=0.2, mask_token_id=1),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target("MoonshineAudioConverter[keras_hub.layers]", MoonshineAudioConverter, [floats(4, samples_4096_to_65536)]),
    Target(
        "MoonshineAudioConverter(example)[keras_hub.layers]",
        partial(MoonshineAudioConverter, do_normalize=True),
        [floats(4, samples_4096_to_65536)],
    ),
    Target("MultiSegmentPacker[keras_hub.layers]", build_MultiSegmentPacker, [ints(4, length_6_to_1024, high=6)]),
    Target(
        "NonMaxSuppression[keras_hub.layers]",
        partial(NonMaxSuppression, bounding_box_format="xyxy", from_logits=True),
        [floats(4, length_6_to_1024, 4, low=0.05, high=0.95), floats(4, length_6_to_1024, 4, low=0.05, high=0.95)],
    ),
    Target(
        "NonMaxSuppression(images)[keras_hub.layers]",
        partial(NonMaxSuppression, bounding_box_format="xyxy", from_logits=True),
        [floats(4, length_6_to_1024, 4, low=0.05, high=0.95), floats(4, length_6_to_1024, 4, low=0.05, high=0.95)],
        kwargs={"images": floats(4, 16, 16, 3, low=0.05, high=0.95)},
    ),
    # NonMaxSuppression: `images` is not exercised: It makes no difference to the output.
    Target(
        "PositionEmbedding[keras_hub.layers]",
        partial(PositionEmbedding, sequence_length=128),
        [floats(4, length_6_to_96, 16)],
    ),
    Target(
        "PositionEmbedding(positions)[keras_hub.layers]",
        partial(PositionEmbedding, sequence_length=128),
        [floats(4, length_6_to_96, 16)],
        kwargs={"positions": ints(4, length_6_to_96, high=length_6_to_96)},
    ),
    Target(
        "RMSNormalization[keras_hub.layers]",
        partial(RMSNormalization, input_dim=16),
        [floats(batch_4_to_1024, 16)],
    ),
    Target(
        "ReversibleEmbedding[keras_hub.layers]",
        partial(ReversibleEmbedding, input_dim=16, output_dim=16),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target("RotaryEmbedding[keras_hub.layers]", RotaryEmbedding, [floats(4, length_6_to_1024, 16)]),
    Target(
        "RotaryEmbedding(positions)[keras_hub.layers]",
        RotaryEmbedding,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"positions": ints(4, length_6_to_1024, high=length_6_to_1024)},
    ),
    Target(
        "RotaryEmbedding(example)[keras_hub.layers]",
        partial(RotaryEmbedding, rope_type="yarn", truncate=False),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "SAM3TextEncoder[keras_hub.layers]",
        partial(SAM3TextEncoder, vocabulary_size=16, embedding_dim=16, hidden_dim=16, num_layers=2, num_heads=2, intermediate_dim=16),
        [ints(4, length_6_to_1024, high=6), mask(4, length_6_to_1024)],
    ),
    Target(
        "SAM3TextEncoder(example)[keras_hub.layers]",
        partial(SAM3TextEncoder, vocabulary_size=16, embedding_dim=16, hidden_dim=16, num_layers=2, num_heads=2, intermediate_dim=16, intermediate_activation="tanh"),
        [ints(4, length_6_to_1024, high=6), mask(4, length_6_to_1024)],
    ),
    Target("SAM3VisionEncoder[keras_hub.layers]", build_SAM3VisionEncoder, [floats(4, 16, 16, 3)]),
    Target(
        "SAM3VisionEncoder(attention_dropout_rate)[keras_hub.layers]",
        build_SAM3VisionEncoder_with_noise,
        [floats(4, 16, 16, 3)],
    ),
    Target("SAM3VisionEncoder(example)[keras_hub.layers]", build_SAM3VisionEncoder_example, [floats(4, 16, 16, 3)]),
    Target("SinePositionEncoding[keras_hub.layers]", SinePositionEncoding, [floats(4, length_6_to_1024, 16)]),
    Target(
        "SinePositionEncoding(positions)[keras_hub.layers]",
        SinePositionEncoding,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"positions": ints(4, length_6_to_1024, high=length_6_to_1024)},
    ),
    Target(
        "StartEndPacker[keras_hub.layers]",
        partial(StartEndPacker, sequence_length=128),
        [floats(batch_4_to_1024, 16)],
        call=call_StartEndPacker,
    ),
    Target(
        "StartEndPacker(return_padding_mask)[keras_hub.layers]",
        partial(StartEndPacker, sequence_length=128, return_padding_mask=True),
        [floats(batch_4_to_1024, 16)],
        call=call_StartEndPacker_return_padding_mask,
    ),
    Target(
        "TokenAndPositionEmbedding[keras_hub.layers]",
        partial(TokenAndPositionEmbedding, vocabulary_size=16, sequence_length=128, embedding_dim=16),
        [ints(4, length_6_to_96, high=6)],
    ),
    Target(
        "TokenAndPositionEmbedding(positions)[keras_hub.layers]",
        partial(TokenAndPositionEmbedding, vocabulary_size=16, sequence_length=128, embedding_dim=16),
        [ints(4, length_6_to_96, high=6)],
        kwargs={"positions": ints(4, length_6_to_96, high=length_6_to_96)},
    ),
    Target(
        "TokenAndPositionEmbedding(mask_zero)[keras_hub.layers]",
        partial(TokenAndPositionEmbedding, vocabulary_size=16, sequence_length=128, embedding_dim=16, mask_zero=True),
        [ints(4, length_6_to_96, high=6)],
    ),
    Target(
        "TransformerDecoder[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "TransformerDecoder(encoder_sequence)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"encoder_sequence": floats(4, length_6_to_1024, 16)},
    ),
    Target(
        "TransformerDecoder(decoder_padding_mask)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"decoder_padding_mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "TransformerDecoder(decoder_attention_mask)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"decoder_attention_mask": mask(4, length_6_to_1024, length_6_to_1024)},
    ),
    Target(
        "TransformerDecoder(encoder_padding_mask)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"encoder_sequence": floats(4, length_6_to_1024, 16), "encoder_padding_mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "TransformerDecoder(encoder_attention_mask)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"encoder_sequence": floats(4, length_6_to_1024, 16), "encoder_attention_mask": mask(4, length_6_to_1024, length_6_to_1024)},
    ),
    Target(
        "TransformerDecoder(self_attention_cache)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"self_attention_cache": floats(4, 2, length_6_to_1024, 2, 8)},
    ),
    Target(
        "TransformerDecoder(self_attention_cache_update_index)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"self_attention_cache": floats(4, 2, length_6_to_1024, 2, 8), "self_attention_cache_update_index": 0},
    ),
    Target(
        "TransformerDecoder(cross_attention_cache)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"cross_attention_cache": floats(4, 2, length_6_to_1024, 2, 16)},
    ),
    Target(
        "TransformerDecoder(cross_attention_cache_update_index)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"cross_attention_cache_update_index": 0},
    ),
    Target(
        "TransformerDecoder(dropout)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2, dropout=0.2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "TransformerDecoder(example)[keras_hub.layers]",
        partial(TransformerDecoder, intermediate_dim=16, num_heads=2, normalize_first=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    # TransformerDecoder: `cross_attention_cache` is not exercised: It makes no difference to the
    #     output.
    # TransformerDecoder: `cross_attention_cache_update_index` is not exercised: It makes no
    #     difference to the output.
    Target(
        "TransformerEncoder[keras_hub.layers]",
        partial(TransformerEncoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "TransformerEncoder(padding_mask)[keras_hub.layers]",
        partial(TransformerEncoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_768, 16)],
        kwargs={"padding_mask": mask(4, length_6_to_768)},
    ),
    Target(
        "TransformerEncoder(attention_mask)[keras_hub.layers]",
        partial(TransformerEncoder, intermediate_dim=16, num_heads=2),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"attention_mask": mask(4, length_6_to_1024, length_6_to_1024)},
    ),
    Target(
        "TransformerEncoder(dropout)[keras_hub.layers]",
        partial(TransformerEncoder, intermediate_dim=16, num_heads=2, dropout=0.2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "TransformerEncoder(normalize_first)[keras_hub.layers]",
        partial(TransformerEncoder, intermediate_dim=16, num_heads=2, normalize_first=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("WhisperAudioConverter[keras_hub.layers]", WhisperAudioConverter, [floats(4, samples_4096_to_65536)]),
]

# Not covered: RandomDeletion(rate=0.2)(floats(4, 6, 16)): It returns no numbers. None of 77 guesses
#     ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_hub.layers import RandomDeletion
# from keras_conformance import Target, floats
# TARGETS += [Target("RandomDeletion", partial(RandomDeletion, rate=0.2), [floats(4, 6, 16)])]

# Not covered: RandomSwap(rate=0.2)(floats(4, 6, 16)): It returns no numbers. None of 113 guesses
#     ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_hub.layers import RandomSwap
# from keras_conformance import Target, floats
# TARGETS += [Target("RandomSwap", partial(RandomSwap, rate=0.2), [floats(4, 6, 16)])]

# Not covered: SAM3DetrDecoder(image_shape=(16, 16, 16), patch_size=2, num_layers=2, hidden_dim=16,
#     intermediate_dim=16, num_heads=2, num_queries=2)(floats(4, 16, 16, 3), floats(4, 16, 16, 3),
#     floats(4, 16, 16, 3), mask(4, 16, 16)): InvalidArgumentError: Incompatible shapes: [4,2,3,256]
#     vs. [4,1,1,48,16]. None of 16 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_hub.layers import SAM3DetrDecoder
# from keras_conformance import Target, floats, mask
# TARGETS += [Target(
#     "SAM3DetrDecoder",
#     partial(SAM3DetrDecoder, image_shape=(16, 16, 16), patch_size=2, num_layers=2, hidden_dim=16, intermediate_dim=16, num_heads=2, num_queries=2),
#     [floats(4, 16, 16, 3), floats(4, 16, 16, 3), floats(4, 16, 16, 3), mask(4, 16, 16)],
# )]

# Not covered: SAM3DetrEncoder(num_layers=2, hidden_dim=16, intermediate_dim=16,
#     num_heads=2)(floats(4, 6, 16), floats(4, 6, 16), floats(4, 6, 16), mask(4, 6)):
#     InvalidArgumentError: Input to reshape is a tensor with 384 values, but the requested shape
#     has 6144. None of 73 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_hub.layers import SAM3DetrEncoder
# from keras_conformance import Target, floats, mask
# TARGETS += [Target(
#     "SAM3DetrEncoder",
#     partial(SAM3DetrEncoder, num_layers=2, hidden_dim=16, intermediate_dim=16, num_heads=2),
#     [floats(4, 6, 16), floats(4, 6, 16), floats(4, 6, 16), mask(4, 6)],
# )]

# Not covered: SAM3GeometryEncoder(num_layers=2, hidden_dim=16, intermediate_dim=16, num_heads=2,
#     roi_size=2)(floats(4, 6, 16), mask(4, 6), ints(4, 6, high=2), floats(4, 6, 16), floats(4, 6,
#     16)): InvalidArgumentError: Input to reshape is a tensor with 384 values, but the requested
#     shape requires a multiple of 1536. None of 35 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_hub.layers import SAM3GeometryEncoder
# from keras_conformance import Target, floats, ints, mask
# TARGETS += [Target(
#     "SAM3GeometryEncoder",
#     partial(SAM3GeometryEncoder, num_layers=2, hidden_dim=16, intermediate_dim=16, num_heads=2, roi_size=2),
#     [floats(4, 6, 16), mask(4, 6), ints(4, 6, high=2), floats(4, 6, 16), floats(4, 6, 16)],
# )]

# Not covered: SAM3MaskDecoder(num_upsampling_stages=2, hidden_dim=16, num_heads=2)(floats(4, 6, 6,
#     16), floats(4, 6, 6, 16), floats(4, 6, 6, 16), floats(4, 6, 6, 16), mask(4, 6, 6)): TypeError:
#     'int' object is not subscriptable. None of 568 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_hub.layers import SAM3MaskDecoder
# from keras_conformance import Target, floats, mask
# TARGETS += [Target(
#     "SAM3MaskDecoder",
#     partial(SAM3MaskDecoder, num_upsampling_stages=2, hidden_dim=16, num_heads=2),
#     [floats(4, 6, 6, 16), floats(4, 6, 6, 16), floats(4, 6, 6, 16), floats(4, 6, 6, 16), mask(4, 6, 6)],
# )]

# Not covered: SAMMaskDecoder(hidden_size=16, num_layers=2, intermediate_dim=16,
#     num_heads=2)(floats(4, 16, 16, 3), floats(4, 16, 16, 3), floats(4, 16, 16, 3), floats(4, 16,
#     16, 3)): InvalidArgumentError: ConcatOp : Ranks of all input tensors should match: shape[0] =
#     [4,5,256] vs. shape[1] = [4,16,16,3]. None of 13 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras_hub.layers import SAMMaskDecoder
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "SAMMaskDecoder",
#     partial(SAMMaskDecoder, hidden_size=16, num_layers=2, intermediate_dim=16, num_heads=2),
#     [floats(4, 16, 16, 3), floats(4, 16, 16, 3), floats(4, 16, 16, 3), floats(4, 16, 16, 3)],
# )]

# Not covered: SAMPromptEncoder()(floats(4, 16, 16, 3)): IndexError: list index out of range. None
#     of 88 guesses ran.
# Complete this target, and remove the comment signs:
# from keras_hub.layers import SAMPromptEncoder
# from keras_conformance import Target, floats
# TARGETS += [Target("SAMPromptEncoder", SAMPromptEncoder, [floats(4, 16, 16, 3)])]

# Abstract: AudioConverter: It defines no `call`.

# Excluded: BASNetImageConverter
# Excluded: BLIP2ImageConverter
# Excluded: CLIPImageConverter
# Excluded: CSPNetImageConverter
# Excluded: DFineImageConverter
# Excluded: DINOV2ImageConverter
# Excluded: DINOV3ImageConverter
# Excluded: DeepLabV3ImageConverter
# Excluded: DeiTImageConverter
# Excluded: DenseNetImageConverter
# Excluded: DepthAnythingImageConverter
# Excluded: EfficientNetImageConverter
# Excluded: Gemma3ImageConverter
# Excluded: Gemma3nImageConverter
# Excluded: Gemma4ImageConverter
# Excluded: Gemma4VideoConverter
# Excluded: HGNetV2ImageConverter
# Excluded: ImageConverter
# Excluded: MetaCLIP2ImageConverter
# Excluded: MiTImageConverter
# Excluded: MobileNetImageConverter
# Excluded: MobileNetV5ImageConverter
# Excluded: PARSeqImageConverter
# Excluded: PaliGemmaImageConverter
# Excluded: Qwen3_5ImageConverter
# Excluded: Qwen3_5VideoConverter
# Excluded: ResNetImageConverter
# Excluded: RetinaNetImageConverter
# Excluded: SAM3ImageConverter
# Excluded: SAMImageConverter
# Excluded: SegFormerImageConverter
# Excluded: SigLIPImageConverter
# Excluded: SwinTransformerImageConverter
# Excluded: T5Gemma2ImageConverter
# Excluded: VGGImageConverter
# Excluded: ViTImageConverter
# Excluded: VideoConverter
# Excluded: VideoPrismImageConverter
# Excluded: XceptionImageConverter

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "AlibiBias": "keras_hub.layers.AlibiBias",
    "AnchorGenerator": "keras_hub.layers.AnchorGenerator",
    "BASNetImageConverter": "keras_hub.layers.BASNetImageConverter",
    "BLIP2ImageConverter": "keras_hub.layers.BLIP2ImageConverter",
    "BoxMatcher": "keras_hub.layers.BoxMatcher",
    "CLIPImageConverter": "keras_hub.layers.CLIPImageConverter",
    "CSPNetImageConverter": "keras_hub.layers.CSPNetImageConverter",
    "CachedMultiHeadAttention": "keras_hub.layers.CachedMultiHeadAttention",
    "DFineImageConverter": "keras_hub.layers.DFineImageConverter",
    "DINOV2ImageConverter": "keras_hub.layers.DINOV2ImageConverter",
    "DINOV3ImageConverter": "keras_hub.layers.DINOV3ImageConverter",
    "DeepLabV3ImageConverter": "keras_hub.layers.DeepLabV3ImageConverter",
    "DeiTImageConverter": "keras_hub.layers.DeiTImageConverter",
    "DenseNetImageConverter": "keras_hub.layers.DenseNetImageConverter",
    "DepthAnythingImageConverter": "keras_hub.layers.DepthAnythingImageConverter",
    "EfficientNetImageConverter": "keras_hub.layers.EfficientNetImageConverter",
    "FNetEncoder": "keras_hub.layers.FNetEncoder",
    "Gemma3ImageConverter": "keras_hub.layers.Gemma3ImageConverter",
    "Gemma3nAudioConverter": "keras_hub.layers.Gemma3nAudioConverter",
    "Gemma3nImageConverter": "keras_hub.layers.Gemma3nImageConverter",
    "Gemma4AudioConverter": "keras_hub.layers.Gemma4AudioConverter",
    "Gemma4ImageConverter": "keras_hub.layers.Gemma4ImageConverter",
    "Gemma4VideoConverter": "keras_hub.layers.Gemma4VideoConverter",
    "HGNetV2ImageConverter": "keras_hub.layers.HGNetV2ImageConverter",
    "ImageConverter": "keras_hub.layers.ImageConverter",
    "MaskedLMHead": "keras_hub.layers.MaskedLMHead",
    "MaskedLMMaskGenerator": "keras_hub.layers.MaskedLMMaskGenerator",
    "MetaCLIP2ImageConverter": "keras_hub.layers.MetaCLIP2ImageConverter",
    "MiTImageConverter": "keras_hub.layers.MiTImageConverter",
    "MobileNetImageConverter": "keras_hub.layers.MobileNetImageConverter",
    "MobileNetV5ImageConverter": "keras_hub.layers.MobileNetV5ImageConverter",
    "MoonshineAudioConverter": "keras_hub.layers.MoonshineAudioConverter",
    "MultiSegmentPacker": "keras_hub.layers.MultiSegmentPacker",
    "NonMaxSuppression": "keras_hub.layers.NonMaxSuppression",
    "PARSeqImageConverter": "keras_hub.layers.PARSeqImageConverter",
    "PaliGemmaImageConverter": "keras_hub.layers.PaliGemmaImageConverter",
    "PositionEmbedding": "keras_hub.layers.PositionEmbedding",
    "Qwen3_5ImageConverter": "keras_hub.layers.Qwen3_5ImageConverter",
    "Qwen3_5VideoConverter": "keras_hub.layers.Qwen3_5VideoConverter",
    "RMSNormalization": "keras_hub.layers.RMSNormalization",
    "RandomDeletion": "keras_hub.layers.RandomDeletion",
    "RandomSwap": "keras_hub.layers.RandomSwap",
    "ResNetImageConverter": "keras_hub.layers.ResNetImageConverter",
    "RetinaNetImageConverter": "keras_hub.layers.RetinaNetImageConverter",
    "ReversibleEmbedding": "keras_hub.layers.ReversibleEmbedding",
    "RotaryEmbedding": "keras_hub.layers.RotaryEmbedding",
    "SAM3DetrDecoder": "keras_hub.layers.SAM3DetrDecoder",
    "SAM3DetrEncoder": "keras_hub.layers.SAM3DetrEncoder",
    "SAM3GeometryEncoder": "keras_hub.layers.SAM3GeometryEncoder",
    "SAM3ImageConverter": "keras_hub.layers.SAM3ImageConverter",
    "SAM3MaskDecoder": "keras_hub.layers.SAM3MaskDecoder",
    "SAM3TextEncoder": "keras_hub.layers.SAM3TextEncoder",
    "SAM3VisionEncoder": "keras_hub.layers.SAM3VisionEncoder",
    "SAMImageConverter": "keras_hub.layers.SAMImageConverter",
    "SAMMaskDecoder": "keras_hub.layers.SAMMaskDecoder",
    "SAMPromptEncoder": "keras_hub.layers.SAMPromptEncoder",
    "SegFormerImageConverter": "keras_hub.layers.SegFormerImageConverter",
    "SigLIPImageConverter": "keras_hub.layers.SigLIPImageConverter",
    "SinePositionEncoding": "keras_hub.layers.SinePositionEncoding",
    "StartEndPacker": "keras_hub.layers.StartEndPacker",
    "SwinTransformerImageConverter": "keras_hub.layers.SwinTransformerImageConverter",
    "T5Gemma2ImageConverter": "keras_hub.layers.T5Gemma2ImageConverter",
    "TokenAndPositionEmbedding": "keras_hub.layers.TokenAndPositionEmbedding",
    "TransformerDecoder": "keras_hub.layers.TransformerDecoder",
    "TransformerEncoder": "keras_hub.layers.TransformerEncoder",
    "VGGImageConverter": "keras_hub.layers.VGGImageConverter",
    "ViTImageConverter": "keras_hub.layers.ViTImageConverter",
    "VideoConverter": "keras_hub.layers.VideoConverter",
    "VideoPrismImageConverter": "keras_hub.layers.VideoPrismImageConverter",
    "WhisperAudioConverter": "keras_hub.layers.WhisperAudioConverter",
    "XceptionImageConverter": "keras_hub.layers.XceptionImageConverter",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: fcdb58e7fff63aea
