"""The part of a script that makes the inputs, builds the target and calls it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Iterable, Mapping

from conformance.core.policies import FLOAT32, POLICY, compute_dtype
from conformance.core.vocabulary import EAGER
from conformance.numerics.batches import Input
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.reproducers.scripting import Bug, Symptom, Unwritable, Writer, call_source
from conformance.reproducers.scripts.dialect import Dialect
from conformance.reproducers.scripts.layout import folded, indented

_ROUNDED = '''\
def rounded(values):
    """To {dtype}'s precision, so that the two runs differ only in their arithmetic."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**{bits}) / 2**{bits}, exponent)'''


@dataclass(frozen=True)
class Style:
    seed: int = 0
    widen: bool = False


class Caller:
    def __init__(self, bug: Bug, writer: Writer, dialect: Dialect) -> None:
        self.bug, self.writer, self.dialect = bug, writer, dialect
        self.keras = dialect.keras_name
        self.obj = bug.reference.obj
        self.is_layer = isinstance(self.obj, dialect.keras.layers.Layer)
        self.mixed = str(bug.dtype) if bug.policy == FLOAT32 else bug.policy
        self.narrow_dtype = format_of(self.mixed).name
        self.is_compiled = bug.call.mode != EAGER
        self.searches_for_a_scale = (bug.call.loss_scale or 0) > 1 and POLICY[
            bug.policy
        ].needs_loss_scaling
        self.rounds = bug.symptom is Symptom.WRONG
        self._inputs = [] if bug.task_draws else bug.call.batch.inputs
        self.names = {x.name: writer.new_name(self._parameter(x.name)) for x in self._inputs}
        self.takes_dtype = any(x.dtype in SIXTEEN_BIT for x in self._inputs)
        writer.require(dialect.keras_import)
        writer.require("import numpy as np")

    def _parameter(self, name: str) -> str:
        match, known = re.match(r"inputs\[(\d+)\]", name), self.bug.reference.parameters
        if match is None:
            return name
        index = int(match[1])
        stem = known[index] if index < len(known) else "args"
        stem = "x" if stem in ("args", "kwargs", "inputs", "input") else stem
        return stem + name[match.end() :]

    def inputs(self) -> list[str]:
        """Blocks that define each input as a tensor."""
        lines = []
        for x in self._inputs:
            values = self.writer.values_of(x)
            values = f"rounded({values})" if self.rounds and x.continuous else values
            tensor = self.dialect.constant(values, x.values.dtype)
            lines.append(folded(f"{self.names[x.name]} = {tensor}"))
        precision = format_of(self.mixed)
        rounding = _ROUNDED.format(dtype=precision.name, bits=precision.significand_bits)
        needs_rounding = self.rounds and (self.has_weights or "rounded(" in "".join(lines))
        return [rounding if needs_rounding else "", "\n".join(lines)]

    @property
    def has_weights(self) -> bool:
        return self.dialect.has_variables(self.obj) and bool(self.bug.reference.state().variables)

    def seeding(self, style: Style) -> list[str]:
        return self.dialect.seeding(style.seed, self.writer)

    def stand_ins(self, style: Style) -> list[str]:
        sums = self.dialect.sums(self.bug) if style.widen else ()
        return self.dialect.stand_ins(
            self, sums, self.dialect.draws(self.bug) if self.rounds else ()
        )

    def cast(self, tensor: str, dtype: str) -> str:
        return f"{self.dialect.ops_name}.cast({tensor}, {dtype})"

    def building(self, style: Style, name: str = "layer") -> list[str]:
        dtype = self.bug.dtype
        argument = dtype and self.dialect.dtype_argument(dtype, "layer_policy", self.writer)
        keywords = {"dtype": argument} if argument else {}
        return [
            f"{self.keras}.mixed_precision.set_global_policy(policy)",
            *self.seeding(style),
            folded(f"{name} = {self.writer.application(self.bug.target.build, **keywords)}"),
        ]

    def needs_phase(self, style: Style) -> bool:
        """Whether the layers that a plain function calls must be told that they train."""
        return self._trains(style) and not self._has_training_keyword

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
        call = self._plain_call(style, tensors)
        is_wrapped = tensors is None and self.needs_phase(style)
        return self.dialect.phase_call.format(call) if is_wrapped else call

    def _plain_call(self, style: Style, tensors: Mapping[str, str] | None) -> str:
        batch = self.bug.call.batch
        args = [self._argument(value, tensors) for value in batch.args]
        kwargs = {key: self._argument(value, tensors) for key, value in batch.kwargs.items()}
        if self._has_training_keyword and self._trains(style) and tensors is None:
            kwargs["training"] = "True"
        elif self.bug.reference.takes_training:
            kwargs["training"] = "False"
        if self.bug.target.call is not None:
            return self.writer.application(self.bug.target.call, "layer", *args, **kwargs)
        return call_source("layer", args, kwargs)

    def _argument(self, value: Any, tensors: Mapping[str, str] | None) -> str:
        if isinstance(value, Input):
            name = (tensors or self.names)[value.name]
            return self.cast(name, "dtype") if value.dtype in SIXTEEN_BIT and not tensors else name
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
            return self.dialect.projection
        output = f"{self.dialect.tree_name}.map_structure(in_float32, output)"
        call = self.writer.application(loss, output)
        return self.dialect.own_loss.format(call)

    def variable(self, path: str) -> str:
        """Source for the variable at an attribute path."""
        obj, text = self.obj, "layer"
        for step in path.split("."):
            children = dict(self.dialect.structure.children(obj))
            if step not in children:
                raise Unwritable("the variable that shows it is not an attribute of the target")
            if not isinstance(obj, (Mapping, list, tuple)):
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
