"""The values that a constructor's parameter usually has, by its name and its type."""

from __future__ import annotations

import re

from conformance.discovery.scan.guesses import ANY_KEY, HEADS, OPTIONS, STEPS, WIDTH

_WIDE = str(WIDTH)
_FUNCTIONS = ("keras.activations.tanh", "lambda x, *others, **settings: x")
# For the layers that an error message or a docstring may ask for.
STOCK_LAYERS = {
    name: f"keras.layers.{name}({sizes}, {OPTIONS})"
    for sizes, names in (
        (_WIDE, ("Dense", "LSTM", "GRU", "LSTMCell", "GRUCell")),
        (f"{WIDTH}, 3", ("Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose", "SeparableConv2D")),
        (f"{WIDTH}, {WIDTH}", ("Embedding",)),
        ("3", ("DepthwiseConv2D",)),
    )
    for name in names
}
DENSE, _LSTM, _CELL, _CONV = (STOCK_LAYERS[kind] for kind in ("Dense", "LSTM", "GRUCell", "Conv2D"))
_MODEL = f"keras.Sequential([{DENSE}])"
_LAYERS = f"[{DENSE}, {DENSE}]"
_GRAPH = f'ring({STEPS}, {STEPS}, weight=0.5).astype("float32")'
CALLABLES = (DENSE, _CONV, *_FUNCTIONS)
WIDTHS = (
    r"(.*_)?(units?|dims?|dimension|filters|channels|features|depth|hidden|model)"
    r"|d_.*|(hidden|embed(ding)?|intermediate|head|feature|model|state|proj(ection)?)_size"
)
# A guess here could read a file or start a download.
_LOCATIONS = r".*(path|file(name)?|dir(ectory)?|url|uri|handle|preset|checkpoint)s?"

# The first pattern that matches a parameter's name gives its values.
_BY_NAME: tuple[tuple[str, tuple[str, ...]], ...] = (
    (r"(.*_)?layer|(sub)?module|block", (DENSE, _LSTM, _CONV)),
    (r"layers|sublayers", (_LAYERS, str(HEADS))),
    (r"(base_|sub)?model|backbone|encoder|decoder|net(work)?|mlp", (_MODEL, DENSE, _WIDE)),
    (r"(?!d_|n_|dim_|num_).*_(model|net|network|encoder|decoder)", (_MODEL, DENSE, _WIDE)),
    (r"(.*_)?cell", (_CELL,)),
    (r"cells", (f"[{_CELL}, {_CELL}]",)),
    (r"(.*_)?activation", ('"tanh"',)),
    (r"(.*_)?initializer", ('"glorot_uniform"',)),
    (r"(.*_)?(regularizer|constraint)", ("None",)),
    (r"(.*_)?(kwargs|params|args|options)", ("{}",)),
    (r"name", ('"a"',)),
    (r"(.*_)?(function|fn|func)", _FUNCTIONS),
    (r"(.*_)?adj(acency)?(_matrix)?", (_GRAPH,)),
    (r"a", ("2", _GRAPH)),
    (r"(.*_)?box_format", ('"xyxy"',)),
    (r"data_format", ('"channels_last"',)),
    (r"padding", ('"same"', "1")),
    (r"(.*_)?(axis|axes)", ("-1", "1")),
    (r"(.*_)?value_range", ("(0, 255)",)),
    (r"(sampling|sample)_rate", ("16000",)),
    (r"(up|down)_?sampl\w*", ("2",)),
    (r"(.*_)?(resolution|grid(_size)?)", ("4", "(4, 4)")),
    (r"(.*_)?dilation(_rate)?|(.*_)?strides?(_\d)?|pad|min_.*|.*_(id|value)", ("1",)),
    (r"(.*_)?eps(ilon)?", ("1e-3",)),
    (r"(.*_)?factor", ("0.2", "2", "(0.2, 0.5)", "4")),
    (r"(.*_)?(rate|dropout|prob|probability|p|stddev|sigma|noise)|drop_path", ("0.2",)),
    (r"(.*_)?(scale|alpha|beta|gamma|momentum|temperature|threshold|ratio)", ("0.5", "2")),
    (r"(.*_)?(heads?|groups?|layers|blocks|stages|stacks|experts|scales)|n|k", (str(HEADS),)),
    (r"vocab(ulary)?_size|(num|max|n)_(tokens|bins|classes|buckets|embeddings)", (_WIDE,)),
    (r"vocab(ulary)?", ("[1, 2, 3]",)),
    (r"(.*_)?(length|len|positions|position_embeddings)", ("128",)),
    (r"(.*_)?(boundaries|keypoints|knots)", ("[-1.0, 0.0, 1.0]",)),
    (r"(.*_)?kernel_size", ("3", "1")),
    (r"image_(shape|size)", ("(16, 16)", "(16, 16, 3)", "16")),
    (r"target_shape", ("(-1, 2)",)),
    (r"(.*_)?shape", (f"({STEPS}, {WIDTH})", f"({WIDTH},)", "(16, 16, 3)", "(8, 8)")),
    (r"num_units", ("4",)),
    (WIDTHS, (_WIDE, f"[{WIDTH}, {WIDTH}]", "4")),
    (r"height|width", ("8",)),
    (r".*_width", (_WIDE, "3")),
    (r"(.*_)?size|max_.*", ("2", "(2, 2)", "(2, 2, 2)", "(4, 12, 12, 16)")),
    (r"(use|is|has|from|return|with|do|add|apply)_.*", ("True", "False")),
    (r"(num|n|nb)_.*", ("2",)),
)
_BY_TYPE: tuple[tuple[str, tuple[str, ...]], ...] = (
    (r"(list|tuple|sequence|iterable)s?\W+(of )?(\w+ )?float", ("[0.5, 1.0]",)),
    (r"(list|tuple|sequence|iterable)s?\W[^.]*?\blayer", (_LAYERS, f"[{WIDTH}, {WIDTH}]")),
    (r"(dict|mapping)\W[^.]*?[\w.]*\blayer", (f'{{"{ANY_KEY}": {DENSE}}}',)),
    (r"list|tuple|sequence|iterable", ("[1, 2]", "(2, 2, 2)", "[2]")),
    (r"bool(ean)?", ("True", "False")),
    (r"int(eger)?", ("2", _WIDE, "1")),
    (r"float", ("0.5", "2.0")),
    (r"layer", (DENSE,)),
    (r"(tf\.)?keras\.Model", (_MODEL,)),
    (r"dict|mapping", ("{}",)),
    (r"callable|function", (*_FUNCTIONS, DENSE)),
)
ANY_VALUES = ("2", "0.5", _WIDE, f"[{WIDTH}, {WIDTH}]", "None")
# The policy and the name are for the harness to choose.
NEVER_SET = ("dtype", "name", "trainable", "seed", "weights")
# Flags that reach outside the process, or that choose the precision, the device or the compiler.
_LEFT_OFF = (
    r"pretrain|load|save|write|cache|debug|verbose|print|plot|summar|"
    r"16|32|64|half|mixed|precision|cast|[gt]pu|cuda|jit|xla|compile|dynamic"
)


def by_name(name: str) -> tuple[str, ...]:
    return next((values for pattern, values in _BY_NAME if re.fullmatch(pattern, name.lower())), ())


def items_by_name(name: str) -> tuple[str, ...]:
    """Values for one item of a sequence, such as `units_list` or `kernel_sizes`."""
    names = (name, re.sub(r"_list$|^list_|_per_\w+$", "", name), re.sub(r"s(_list)?$", "", name))
    found = (text for each in names for text in by_name(each))
    return tuple(text for text in found if not text.startswith(("(", "[", "{")))


def by_type(annotation: str, doc: str) -> tuple[str, ...]:
    """Values for the first type that the annotation names, or else the start of the docs."""
    for text in (annotation, doc[:120]):
        matches = ((re.search(rf"\b(?:{kind})", text, re.IGNORECASE), v) for kind, v in _BY_TYPE)
        found = [(match.start(), values) for match, values in matches if match]
        found = [pair for pair in found if text is annotation or pair[0] < 36]
        if found:
            return min(found, key=lambda pair: pair[0])[1]
    return ()


def is_off(default: object) -> bool:
    return default is None or (type(default) in (int, float) and default == 0)


def is_flag_to_try(name: str, default: object) -> bool:
    return default is False and name not in NEVER_SET and not re.search(_LEFT_OFF, name.lower())


def is_location(name: str) -> bool:
    return re.fullmatch(_LOCATIONS, name.lower()) is not None
