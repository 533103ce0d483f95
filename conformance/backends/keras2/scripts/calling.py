"""The part of a script that makes the inputs, builds the target and calls it."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass
from typing import Any, Iterable, Mapping

import tensorflow as tf

from conformance.backends.keras2 import structure
from conformance.backends.keras2.scripts.stand_ins import mixed_policy
from conformance.backends.scripting import Bug, Symptom, Unwritable, Writer
from conformance.batches import Input
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.vocabulary import FLOAT32, compute_dtype

GRADIENT, VARIABLE = "gradient of ", "variable "
_WIDTH = 88

_ROUNDED = '''\
def rounded(values):
    """To {dtype}'s precision, so that the two runs differ only in their arithmetic."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**{bits}) / 2**{bits}, exponent)'''

_PROJECTION = '''\
def loss_of(*outputs):
    """A fixed random projection: a plain sum has no gradient through a normalization."""
    loss = 0.0
    for index, y in enumerate(tf.nest.flatten(outputs, expand_composites=True)):
        if tf.is_tensor(y) and y.dtype.is_floating:
            size = max(y.shape.num_elements(), 1)
            steps = np.random.RandomState(index).randint(-8, 25, tuple(y.shape)) if size > 1 else 16
            total = tf.reduce_sum(tf.cast(y, tf.float32) * steps)
            loss += total / 2 ** round(7 + np.log2(size) / 2)
    return loss'''

_OWN_LOSS = """\
def loss_of(output, losses=()):
    def in_float32(y):
        return tf.cast(y, tf.float32) if tf.is_tensor(y) and y.dtype.is_floating else y

    loss = {call}
    return sum(tf.reduce_mean(in_float32(term)) for term in (loss, *losses))"""


@dataclass(frozen=True)
class Style:
    seed: int = 0
    widen: bool = False


class Caller:
    def __init__(self, bug: Bug, writer: Writer) -> None:
        self.bug, self.writer = bug, writer
        self.obj = bug.reference.obj  # type: ignore[attr-defined]
        self.is_layer = isinstance(self.obj, tf.keras.layers.Layer)
        self.mixed = mixed_policy(bug)
        self.rounds = bug.symptom is Symptom.WRONG
        self._inputs = [] if bug.task_seeds else bug.call.batch.inputs
        self.names = {x.name: writer.new_name(self._parameter(x.name)) for x in self._inputs}
        self.takes_dtype = any(x.dtype in SIXTEEN_BIT for x in self._inputs)
        writer.expression(tf)
        writer.require("import numpy as np")

    def _parameter(self, name: str) -> str:
        match, known = re.match(r"inputs\[(\d+)\]", name), self.bug.reference.parameters
        if match is None:
            return name
        index = int(match[1])
        stem = known[index] if index < len(known) else "args"
        return ("x" if stem in ("args", "kwargs", "inputs", "input") else stem) + name[
            match.end() :
        ]

    def inputs(self) -> list[str]:
        """Blocks that define each input as a tensor."""
        lines = []
        for x in self._inputs:
            values = self.writer.values_of(x)
            values = f"rounded({values})" if self.rounds and x.continuous else values
            dtype = f", tf.{x.values.dtype.name}" if x.values.dtype.kind in "iuf" else ""
            lines.append(folded(f"{self.names[x.name]} = tf.constant({values}{dtype})"))
        precision = format_of(self.mixed)
        rounding = _ROUNDED.format(dtype=precision.name, bits=precision.significand_bits)
        needs_rounding = self.rounds and (self.has_weights or "rounded(" in "".join(lines))
        return [rounding if needs_rounding else "", "\n".join(lines)]

    @property
    def has_weights(self) -> bool:
        return isinstance(self.obj, tf.Module) and bool(self.bug.reference.state().variables)

    def seeding(self, style: Style) -> list[str]:
        if hasattr(tf.keras.utils, "set_random_seed"):
            return [f"tf.keras.utils.set_random_seed({style.seed})"]
        self.writer.require("import random")
        seeders = ("random.seed", "np.random.seed", "tf.random.set_seed")
        return [f"{seeder}({style.seed})" for seeder in seeders]

    def building(self, style: Style, name: str = "layer") -> list[str]:
        dtype = self.bug.dtype
        keywords = {"dtype": dtype_argument(dtype, "layer_policy", self.writer)} if dtype else {}
        return [
            "tf.keras.mixed_precision.set_global_policy(policy)",
            *self.seeding(style),
            folded(f"{name} = {self.writer.application(self.bug.target.build, **keywords)}"),
        ]

    def phase(self, style: Style) -> list[str]:
        """What reaches the layers that a plain function calls."""
        is_needed = self._trains(style) and not self._has_training_keyword
        return ["tf.keras.backend.set_learning_phase(1)"] if is_needed else []

    @property
    def _has_training_keyword(self) -> bool:
        is_plain_layer_call = self.is_layer and self.bug.target.call is None
        is_given = "training" in self.bug.reference.parameters
        return self.bug.reference.takes_training or (is_plain_layer_call and not is_given)

    def _trains(self, style: Style) -> bool:
        matters = self.bug.phase_matters or self.bug.reference.takes_training or style.seed > 0
        return self.bug.call.training and matters

    def call(self, style: Style, tensors: Mapping[str, str] | None = None) -> str:
        """The call's source. `tensors` gives other source for the inputs, in inference."""
        batch = self.bug.call.batch
        args = [self._argument(value, tensors) for value in batch.args]
        kwargs = {key: self._argument(value, tensors) for key, value in batch.kwargs.items()}
        if self._has_training_keyword and self._trains(style) and tensors is None:
            kwargs["training"] = "True"
        elif self.bug.reference.takes_training:
            kwargs["training"] = "False"
        if self.bug.target.call is not None:
            return self.writer.application(self.bug.target.call, "layer", *args, **kwargs)
        named = (f"{k}={v}" if k.isidentifier() else f"**{{{k!a}: {v}}}" for k, v in kwargs.items())
        return f"layer({', '.join([*args, *named])})"

    def _argument(self, value: Any, tensors: Mapping[str, str] | None) -> str:
        if isinstance(value, Input):
            name = (tensors or self.names)[value.name]
            return f"tf.cast({name}, dtype)" if value.dtype in SIXTEEN_BIT and not tensors else name
        if isinstance(value, dict):
            items = {
                self.writer.expression(k): self._argument(v, tensors) for k, v in value.items()
            }
            return f"{{{', '.join(f'{key}: {item}' for key, item in items.items())}}}"
        if not isinstance(value, (list, tuple)):
            return self.writer.expression(value)
        parts = [self._argument(item, tensors) for item in value]
        if hasattr(value, "_fields"):
            return self.writer.application(type(value), *parts)
        if isinstance(value, list):
            return f"[{', '.join(parts)}]"
        return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"

    def loss_function(self) -> str:
        loss = self.bug.target.loss
        if loss is None:
            return _PROJECTION
        call = self.writer.application(loss, "tf.nest.map_structure(in_float32, output)")
        return _OWN_LOSS.format(call=call)

    def variable(self, path: str) -> str:
        """Source for the variable at an attribute path."""
        obj, text = self.obj, "layer"
        for step in path.split("."):
            children = dict(structure.children(obj))
            if step not in children:
                raise Unwritable("the variable that shows it is not an attribute of the target")
            if isinstance(obj, tf.Module):
                text += f".{step}" if step.isidentifier() else f".__dict__[{step!a}]"
            else:
                keys = obj if isinstance(obj, Mapping) else range(len(obj))
                text += f"[{self.writer.expression(next(k for k in keys if str(k) == step))}]"
            obj = children[step]
        return text

    def arguments(self, mixed: bool) -> dict[str, str]:
        """Those of `run` and the like, for the float32 run or for the one that fails."""
        bug = self.bug
        given = {
            "policy": bug.policy,
            "layer_policy": bug.dtype,
            "loading_policy": bug.reload and bug.reload[1],
            "dtype": compute_dtype(self.mixed) if self.takes_dtype else None,
        }
        return {key: f'"{value if mixed else FLOAT32}"' for key, value in given.items() if value}

    def invocation(self, function: str, mixed: bool, *more: str) -> str:
        policy, *others = self.arguments(mixed).items()
        return f"{function}({', '.join([policy[1], *map('='.join, others), *more])})"

    def function(self, name: str, lines: Iterable[str], *more: str) -> str:
        parameters = ", ".join([*self.arguments(True), *more])
        return f"def {name}({parameters}):\n{indented(lines)}"


def dtype_argument(policy: str, name: str, writer: Writer) -> str:
    """Before TensorFlow 2.6, `dtype=` takes a mixed policy only as an object."""
    needs_object = tf.__version__.startswith("2.5.") and policy != FLOAT32
    return f"{writer.expression(tf)}.keras.mixed_precision.Policy({name})" if needs_object else name


def indented(lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")


def folded(statement: str) -> str:
    """Put the arguments of a long statement's last call on lines of their own."""
    if len(statement) <= _WIDTH or "\n" in statement or not statement.endswith(")"):
        return statement
    masked = re.sub(
        r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""", lambda m: "_" * len(m[0]), statement
    )
    depth, cuts = 0, [len(statement) - 1]
    for index in reversed(range(len(statement))):
        depth += (masked[index] in ")]}") - (masked[index] in "([{")
        if depth == 0 or (depth == 1 and masked[index] == ","):
            cuts.insert(0, index)
        if depth == 0:
            break
    parts = [statement[a + 1 : b].strip() for a, b in zip(cuts, cuts[1:])]
    one_line = ", ".join(parts)
    body = [one_line] if len(one_line) <= _WIDTH or "lambda" in masked else [f"{p}," for p in parts]
    return f"{statement[: cuts[0] + 1]}\n{indented(body)}\n)" if len(parts) > 1 else statement
