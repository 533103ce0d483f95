"""The lines of a script that make the target's inputs, build it, call it and reload it."""

from __future__ import annotations

import re
from typing import Any, Mapping, NamedTuple

import numpy as np

from conformance.backends import keras_adapter
from conformance.core.kinds import SCORERS
from conformance.numerics.batches import Input
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.reproducers.source import CodeOrigins, SourceWriter, Unwritable
from conformance.reproducers.source.runtime import load_runtime
from conformance.reproducers.source.syntax import call_source, folded
from conformance.reproducers.symptoms import Bug, Symptom


class Attempt(NamedTuple):
    """What varies between the scripts that are tried for one bug."""

    seed: int = 0
    widens_sums: bool = False
    mixed_first: bool = False  # so that no float32 build has left any state behind


class TargetSource:
    """Source for one bug's target, which the script knows as `layer`."""

    def __init__(self, bug: Bug, origins: CodeOrigins, attempt: Attempt) -> None:
        self.bug, self.attempt = bug, attempt
        self.adapter, self.runtime = keras_adapter(), load_runtime()
        self.writer = SourceWriter(origins, reserved=self.runtime.functions)
        self.copied: dict[str, str] = {}  # the source of the run-time's functions, by name
        self.keras = self.adapter.keras_name
        self.ops = "tf" if self.adapter.generation == 2 else "keras.ops"
        self.format = format_of(bug.mixed_policy)
        self._inputs = [] if bug.task_draws else bug.call.batch.inputs
        self.names = {x.name: self.writer.new_name(self._parameter(x.name)) for x in self._inputs}
        self.takes_dtype = any(x.dtype in SIXTEEN_BIT for x in self._inputs)
        self.writer.require(self.adapter.keras_import)
        self.writer.require("import numpy as np")

    def use(self, function: str, /, *args: str, **kwargs: str) -> str:
        """A call of one of the run-time's functions, which the script then carries."""
        assert function in self.runtime.functions, function
        self.runtime.copy(function, self.copied, self.writer.imported)
        return call_source(function, args, kwargs)

    def _parameter(self, name: str) -> str:
        match, known = re.match(r"inputs\[(\d+)\]", name), self.bug.reference.parameters
        if match is None:
            return name
        index = int(match[1])
        stem = known[index] if index < len(known) else "args"
        stem = "x" if stem in ("args", "kwargs", "inputs", "input") else stem
        return stem + name[match.end() :]

    def inputs(self) -> list[str]:
        """Lines that define each input as a tensor."""
        return [folded(f"{self.names[x.name]} = {self._tensor(x)}") for x in self._inputs]

    def _tensor(self, x: Input) -> str:
        values, framework = self.writer.values_of(x), self.bug.reference.framework
        if self.bug.symptom is Symptom.WRONG and x.continuous:
            values = self.use("rounded", values, bits=str(self.format.significand_bits))
        if x.values.dtype.kind not in "biufc":  # Keras 3's layers take strings in NumPy arrays
            return f"tf.constant({values})" if self.adapter.generation == 2 else values
        dtype = framework.dtype_of(framework.constant(np.zeros((), x.values.dtype)))
        return f'{self.ops}.convert_to_tensor({values}, "{dtype}")'

    def seeding(self) -> str:
        seed = str(self.attempt.seed)
        if hasattr(self.adapter.keras.utils, "set_random_seed"):  # from TensorFlow 2.7 on
            return f"{self.keras}.utils.set_random_seed({seed})"
        return self.use("set_random_seed", seed)

    def building(self, name: str = "layer") -> list[str]:
        dtype = self.bug.dtype
        keywords = {"dtype": self.writer.dtype_argument(dtype, "layer_policy")} if dtype else {}
        target, kind = self.bug.target, self.bug.reference.kind
        built = self.writer.application(target.build, **keywords)
        if kind in SCORERS:
            built = self.use(f"compiled_{kind}", built, self.writer.expression(target.activation))
        return [*self.starting(), folded(f"{name} = {built}")]

    def starting(self) -> list[str]:
        return [f"{self.keras}.mixed_precision.set_global_policy(policy)", self.seeding()]

    def call(self, placeholders: Mapping[str, str] | None = None, training: bool = False) -> str:
        """The call on the inputs, or a call in inference on these placeholders."""
        bug, reference = self.bug, self.bug.reference
        args = [self._argument(value, placeholders) for value in bug.call.batch.args]
        kwargs = {k: self._argument(v, placeholders) for k, v in bug.call.batch.kwargs.items()}
        phase_matters = bug.phase_matters or reference.takes_training or self.attempt.seed > 0
        trains = (training or bug.call.training) and phase_matters and placeholders is None
        is_layer_call = reference.is_layer and bug.target.call is None
        is_left_to_keras = is_layer_call and "training" not in reference.parameters
        if reference.takes_training or (trains and is_left_to_keras):
            kwargs["training"] = str(trains)
        if bug.target.call is None:
            call = call_source("layer", args, kwargs)
        else:
            call = self.writer.application(bug.target.call, "layer", *args, **kwargs)
        if trains and not reference.takes_training and not is_left_to_keras:
            return self.use("in_training", "layer", f"lambda: {call}")
        return call

    def _argument(self, value: Any, placeholders: Mapping[str, str] | None) -> str:
        if isinstance(value, Input):
            if placeholders:
                return placeholders[value.name]
            name = self.names[value.name]
            return f"{self.ops}.cast({name}, dtype)" if value.dtype in SIXTEEN_BIT else name
        if isinstance(value, dict):
            items = (
                f"{self.writer.expression(key)}: {self._argument(item, placeholders)}"
                for key, item in value.items()
            )
            return f"{{{', '.join(items)}}}"
        if not isinstance(value, (list, tuple)):
            return self.writer.expression(value)
        parts = [self._argument(item, placeholders) for item in value]
        if hasattr(value, "_fields"):
            return self.writer.application(type(value), *parts)
        if isinstance(value, list):
            return f"[{', '.join(parts)}]"
        return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"

    def outputs(self) -> str:
        """`output`, or a list of its tensors if Keras would not find them all."""
        return f"[{', '.join(self.bug.output_paths)}]" if self.bug.output_paths else "output"

    def loss(self) -> str:
        """The loss of `output`: the target's own, or else a projection."""
        added = ["layer.losses"] if self.bug.reference.is_layer else []
        if self.bug.target.loss is None:
            return self.use("projected_loss", self.outputs(), *added)
        own = self.writer.application(self.bug.target.loss, self.use("as_float32", "output"))
        return self.use("total_loss", own, *added)

    def variable(self, path: str) -> str:
        """The variable at an attribute path."""
        obj, text = self.bug.reference.obj, "layer"
        for step in path.split("."):
            children = dict(self.adapter.children(obj))
            if step not in children:
                raise Unwritable("the variable that shows it is not an attribute of the target")
            if not isinstance(obj, (Mapping, list, tuple)):
                text += f".{step}" if step.isidentifier() else f".__dict__[{step!a}]"
            else:
                keys = obj if isinstance(obj, Mapping) else range(len(obj))
                text += f"[{self.writer.expression(next(k for k in keys if str(k) == step))}]"
            obj = children[step]
        return text

    def functional_model(self) -> list[str]:
        """Lines that define `model`, which calls `layer` on placeholders."""
        placeholders: dict[str, str] = {}
        lines: list[str] = []
        for x in self._inputs:
            if not x.values.ndim:
                placeholders[x.name] = repr(x.values.item())
                continue
            placeholders[x.name] = f"inputs[{len(lines)}]"
            dtype = "dtype" if x.dtype in SIXTEEN_BIT else f'"{x.dtype}"'
            lines.append(f"    {self.keras}.Input(batch_shape={x.values.shape}, dtype={dtype}),")
        model = f"model = {self.keras}.Model(inputs, {self.call(placeholders)})"
        return ["inputs = [", *lines, "]", model]

    def reloading(self, route: str) -> list[str]:
        """Lines that replace `layer`, which has been called once, with its reloaded self."""
        new_dtype = ["dtype = layer.compute_dtype"] if self.takes_dtype else []
        if route == "config":
            copy = self.use("through_config", self.keras, "layer", "loading_policy")
            first_call = folded(self.call())
            return [f"layer, values = {copy}", *new_dtype, first_call, "layer.set_weights(values)"]
        is_model = isinstance(self.bug.reference.obj, self.adapter.keras.Model)
        lines, model = ([], "layer") if is_model else (self.functional_model(), "model")
        loaded = self.use("through_file", self.keras, model, "layer", "loading_policy")
        return [*lines, f"layer = {loaded}", *new_dtype]
