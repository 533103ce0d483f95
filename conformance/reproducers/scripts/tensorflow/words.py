"""Tapes and `tf.function`."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from typing import Any, Iterator, Sequence

import numpy as np
import tensorflow as tf

from conformance.core.vocabulary import EAGER, XLA
from conformance.reproducers.scripting import Bug, Writer
from conformance.reproducers.scripts.calling import Caller
from conformance.reproducers.scripts.dialect import Backward, FrameworkWords
from conformance.reproducers.scripts.layout import folded, indented
from conformance.reproducers.scripts.tensorflow import hooks, stand_ins

_EAGER = "tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies"


class TensorFlowWords(FrameworkWords):
    no_kernel = ("tf.errors.NotFoundError", tf.errors.NotFoundError)

    def framework_expression(self, value: Any, writer: Writer) -> str | None:
        if isinstance(value, tf.DType):
            return f"{writer.expression(tf)}.{value.name}"
        if isinstance(value, tf.Tensor):
            values = value.numpy() if value.dtype != tf.bfloat16 else value.numpy().astype("f")
            values = np.array(values.tolist()) if getattr(values, "dtype", 0) == "O" else values
            return writer.application(tf.constant, *map(writer.expression, (values, value.dtype)))
        name = hooks.exported_name(value)
        return name and f"{writer.expression(tf)}.{name}"

    def constant(self, values: str, dtype: Any) -> str:
        return f"tf.constant({values}{f', tf.{dtype.name}' if dtype.kind in 'iuf' else ''})"

    def settings(self, bug: Bug, writer: Writer) -> list[str]:
        writer.expression(tf)
        # Only a traced function checks its input signature.
        is_eager = bug.call.mode == EAGER and "signature" not in str(bug.error).lower()
        return [_EAGER] if is_eager else []

    def needs_variables(self, bug: Bug) -> bool:
        return bug.call.mode != EAGER

    def forward(self, caller: Caller, lines: list[str]) -> list[str]:
        mode = caller.bug.call.mode
        if mode == EAGER:
            return lines
        inputs = ", ".join(caller.names.values())
        decorator = "@tf.function(jit_compile=True)" if mode == XLA else "@tf.function"
        return [
            "",
            decorator,
            f"def step({inputs}):",
            indented(lines),
            "",
            f"return step({inputs})",
        ]

    def backward(self, caller: Caller, wanted: Backward) -> list[str]:
        recorded = [*(f"tape.watch({x})" for x in wanted.inputs), *wanted.forward]
        lines = ["with tf.GradientTape() as tape:", indented([*recorded, f"loss = {wanted.loss}"])]
        if wanted.is_of_one:
            source = self.source(caller, wanted.variable) if wanted.variable else wanted.inputs[0]
            lines += [
                f'gradient = tape.gradient(loss, {source}, unconnected_gradients="zero")',
                f"return tf.convert_to_tensor(gradient){wanted.unscaling}",
            ]
        elif wanted.is_applied:
            lines += [
                f"variables = {self.trained_variables(caller)}",
                "gradient = tape.gradient(loss, variables)",
                *caller.dialect.applying(caller),
                "return gradient",
            ]
        else:
            sources = ", ".join(["*tape.watched_variables()", *wanted.inputs])
            lines.append(folded(f"return tape.gradient(loss, [{sources}])"))
        return self.forward(caller, lines)

    def source(self, caller: Caller, variable: str) -> str:
        return variable

    def trained_variables(self, caller: Caller) -> str:
        return "tape.watched_variables()"

    def sums(self, bug: Bug) -> Sequence[str]:
        return stand_ins.sums(bug)

    def draws(self, bug: Bug) -> Sequence[str]:
        return stand_ins.draws(bug)

    def stand_ins(self, caller: Caller, sums: Sequence[str], draws: Sequence[str]) -> list[str]:
        return stand_ins.blocks(caller, sums, draws)

    @contextmanager
    def framework_restored(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
            tf.config.run_functions_eagerly(False)
            stack.enter_context(hooks.script_state_restored())
            yield
