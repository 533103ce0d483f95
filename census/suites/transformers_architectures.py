"""Every TensorFlow architecture of transformers, from a tiny config, and its `generate()`.

The architectures come from the library's auto classes, the sizes from the names in each config, and
the inputs from the names of each `call`'s parameters.
"""

from __future__ import annotations

import inspect
import re
from functools import partial
from typing import Any, Iterator

import numpy as np
import tensorflow as tf
import transformers

import keras_conformance as conformance
from keras_conformance import Case, Target, floats, ints, mask

BATCH, LENGTH, VOCABULARY, WIDTH, STAGES, IMAGE, SAMPLES = 2, 8, 32, 16, 2, 16, 320

# The first pattern that matches the name of a whole number, or of a list of them, gives its limit.
LIMITS = {
    r"vocab_size$": VOCABULARY,
    r"^(num_stages|num_encoder_blocks|num_conv_layers)$": STAGES,
    r"(^|_)(layers?|depths?)$|^block_sizes$|^num_feedforward_networks$": 1,
    r"^d_head$|^d_kv$|(head|key|rotary)_dim$": WIDTH // 2,
    r"heads?$|^sr_ratios$": 2,
    r"position_embeddings$|positions$": 4 * LENGTH,
    r"^(image|input)_size$": IMAGE,
    r"^patch_size$|window(_size)?$|groups(_width)?$": 4,
    r"(size|dim|channels)s?$|^d_|^dff$|^n_embd$|^num_conv_pos_embeddings$": WIDTH,
}

DISENTANGLED = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}
SAM_VISION = {"global_attn_indexes": [1], "num_hidden_layers": 2, "window_size": 2}
# By model type: sizes that depend on each other, and what the checkpoints set but no default does.
EXCEPTIONS: dict[str, dict[str, Any]] = {
    "blip_vision_model": {"num_channels": 3, "initializer_range": 0.02},  # the default is 1e-10
    "cvt": {"image_size": IMAGE, "depth": [1, 2], "cls_token": [False, True]},
    "deberta": DISENTANGLED,
    "deberta-v2": {**DISENTANGLED, "position_buckets": 4},
    "efficientformer": {"resolution": 2},
    "esm": {"vocab_size": VOCABULARY, "pad_token_id": 1, "position_embedding_type": "rotary"},
    "funnel": {"block_repeats": [1, 1]},
    "groupvit_vision_model": {
        "num_hidden_layers": STAGES,
        "num_group_tokens": [4, 0],
        "num_output_groups": [4, 4],
    },
    "layoutlmv3": {"hidden_size": 24, "coordinate_size": 4, "shape_size": 4},
    "mobilevit": {"image_size": 64, "hidden_sizes": [WIDTH] * 3, "neck_hidden_sizes": [8] * 7},
    "sam_vision_model": {**SAM_VISION, "num_pos_feats": WIDTH // 2},
    "swin": {"depths": [2, 1], "window_size": 2},  # only a second block shifts its windows
    "t5": {"decoder_start_token_id": 0},
    "tapas": {"type_vocab_sizes": [3, 8, 8, 2, 8, 8, 10]},
    "transfo-xl": {"cutoffs": [VOCABULARY // 2], "div_val": 2, "mem_len": LENGTH},
    "whisper": {"max_source_positions": LENGTH, "begin_suppress_tokens": [3]},
}
INFERENCE_ONLY = {"TFGroupViTModel"}  # its training needs tensorflow-probability
CANNOT_GENERATE = {"TFTransfoXLLMHeadModel"}  # generate() drops the prompt, and raises in float32

target = partial(Target, library="transformers")


def shrunk(name: str, value: Any) -> Any:
    if isinstance(value, transformers.PretrainedConfig):
        return tiny_options(value)
    if isinstance(value, (list, tuple)):  # an entry for each stage
        return [shrunk(name, entry) for entry in value[:STAGES]]
    if type(value) is not int:
        return value
    if name.endswith("_token_id"):
        return min(value, VOCABULARY - 1)
    limits = (limit for pattern, limit in LIMITS.items() if re.search(pattern, name))
    return min(value, next(limits, value))


def tiny_options(config: Any) -> dict[str, Any]:
    """Those that differ from the defaults. A default of None is worked out from the others."""
    options = {}
    for name, parameter in inspect.signature(type(config)).parameters.items():
        value = getattr(config, name, None)
        is_given = parameter.default is not None or not isinstance(value, int)
        if is_given and shrunk(name, value) != value:
            options[name] = shrunk(name, value)
    return {**options, **EXCEPTIONS.get(config.model_type, {})}


def activations(*shape: int) -> Any:
    """Processors normalize their values, and give them in float32 whatever the policy."""
    return floats(BATCH, *shape, low=-2, high=2, dtype="float32")


def inputs_of(model: Any, config: Any) -> dict[str, Any]:
    """In the order of the parameters."""
    names = inspect.signature(model.call).parameters
    vision = getattr(config, "vision_config", config)
    side = getattr(vision, "image_size", IMAGE)
    length = SAMPLES if "input_values" in names else LENGTH
    corners = np.random.RandomState(0).randint(4 * LENGTH, size=(BATCH, LENGTH, 2, 2))
    known = {
        "input_ids": ints(BATCH, LENGTH, low=6, high=VOCABULARY - 1),  # no special tokens
        "decoder_input_ids": ints(BATCH, LENGTH // 2, low=6, high=VOCABULARY - 1),
        "pixel_values": activations(3, side, side),
        "input_values": activations(SAMPLES),
        "bbox": np.sort(corners, axis=2).reshape(BATCH, LENGTH, 4).astype("int32"),
        "visual_feats": activations(4, WIDTH),
        "visual_pos": floats(BATCH, 4, 4, low=0, high=1, dtype="float32"),
        "input_points": floats(BATCH, 1, 1, 2, low=0, high=side, dtype="float32"),
        "attention_mask": mask(BATCH, length, dtype="int32"),
    }
    if "image_attention_mask" in names:  # a text has several images
        known["pixel_values"] = activations(1, 3, side, side)
        known["image_attention_mask"] = np.ones((BATCH, LENGTH, 1), "int32")
    if hasattr(config, "num_mel_bins"):
        known["input_features"] = activations(config.num_mel_bins, 2 * LENGTH)
    if hasattr(config, "input_feat_per_channel"):
        known["input_features"] = activations(2 * LENGTH, config.input_feat_per_channel)
        known["attention_mask"] = mask(BATCH, 2 * LENGTH, dtype="int32")
    return {name: known[name] for name in names if name in known}


def generate(model: Any, prompt: Any, training: bool, **inputs: Any) -> Any:
    """The scores of each step of a greedy search, whose tokens are fixed.

    Rounding may tip a near tie between two tokens, and every later step would then differ.
    """
    scores = []

    def record(tokens: Any, step_scores: Any, length: Any) -> Any:
        scores.append(tf.stop_gradient(step_scores))
        rows, vocabulary = step_scores.shape
        return tf.one_hot([6 + len(scores)] * rows, vocabulary, dtype=step_scores.dtype)

    # The second step reads the cache. A forced last token says nothing about the model.
    steps = 2 if model.config.forced_eos_token_id is None else 3
    processors = transformers.TFLogitsProcessorList([record])
    model.generate(prompt, max_new_tokens=steps, logits_processor=processors, **inputs)
    return scores


def models_in(*mappings: Any) -> Iterator[Any]:
    """Without the wrappers of any two models, which have no config of their own."""
    for mapping in mappings:
        for config_class, models in mapping.items():
            if not config_class.has_no_defaults_at_init:
                yield models[0] if isinstance(models, tuple) else models


def build(model: Any, options: dict[str, Any], **arguments: Any) -> Any:
    made = model(model.config_class(**options), **arguments)
    made.build_in_name_scope()  # as from_pretrained() does
    return made


def target_of(model: Any) -> Target:
    options = tiny_options(model.config_class())
    inputs = inputs_of(model, model.config_class(**options))
    first = inputs.pop(next(iter(inputs)))
    if model.__name__ in INFERENCE_ONLY:
        inputs["training"] = False
    return target(f"{model.__name__}[tiny]", partial(build, model, options), [first], kwargs=inputs)


def generating_target_of(model: Any, variant: str = "generate", **search: Any) -> Target:
    options = tiny_options(model.config_class())
    is_causal = model.config_class in transformers.TF_MODEL_FOR_CAUSAL_LM_MAPPING
    if is_causal:
        options["is_decoder"] = True
    inputs = inputs_of(model, model.config_class(**options))
    prompt = inputs.pop(next(iter(inputs)))
    kwargs: dict[str, Any] = {"training": False, **search}
    if "attention_mask" in inputs and "input_ids" not in inputs:  # or the mask is of another input
        length = prompt.shape[1]
        kept = (np.arange(length) < np.array([[length], [length // 2]])).astype("int32")
        kwargs["attention_mask"] = kept[:, ::-1] if is_causal else kept  # padded in front
    name = f"{model.__name__}({variant})[tiny]"
    return target(name, partial(build, model, options), [prompt], kwargs=kwargs, call=generate)


def public_classes() -> Iterator[str]:
    for name in dir(transformers):
        if name.startswith("TF") and not re.search("^TFAuto|Pre[Tt]rained", name):
            value = getattr(transformers, name)
            if inspect.isclass(value) and issubclass(value, tf.keras.layers.Layer):
                yield name


GENERATING = models_in(
    transformers.TF_MODEL_FOR_CAUSAL_LM_MAPPING,
    transformers.TF_MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    transformers.TF_MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING,
    transformers.TF_MODEL_FOR_VISION_2_SEQ_MAPPING,
)
TARGETS = [
    *map(target_of, dict.fromkeys(models_in(transformers.TF_MODEL_MAPPING))),
    *(
        generating_target_of(model)
        for model in dict.fromkeys(GENERATING)
        if model.can_generate() and model.__name__ not in CANNOT_GENERATE
    ),
    # All models share the code of these searches. So small a top_p leaves one token to draw.
    generating_target_of(transformers.TFGPT2LMHeadModel, "num_beams", num_beams=2),
    generating_target_of(transformers.TFGPT2LMHeadModel, "top_p", do_sample=True, top_p=0.01),
]
PUBLIC = {name: f"transformers.{name}" for name in public_classes()}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case: Case) -> None:
    case.run()
