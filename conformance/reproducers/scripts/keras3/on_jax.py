"""The scripts of Keras 3 on JAX, where a variable is an argument of a pure function."""

from __future__ import annotations

import functools
import inspect
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator, Sequence

import jax

from conformance.backends.jax.arithmetic import WIDENED
from conformance.backends.patching import patched
from conformance.core.vocabulary import EAGER
from conformance.reproducers.scripting import Bug, Writer
from conformance.reproducers.scripts.calling import Caller
from conformance.reproducers.scripts.dialect import Backward
from conformance.reproducers.scripts.keras3.dialect import Keras3Dialect
from conformance.reproducers.scripts.layout import folded, indented

_DISABLE_JIT = "jax_disable_jit"
_EAGER = f'jax.config.update("{_DISABLE_JIT}", True)  # op by op, since fused ops round less often'
_DRAWS = {
    "random_uniform": "uniform",
    "random_normal": "normal",
    "random_truncated": "truncated_normal",
}

_WIDENING = '''\
def accumulate_in_float32(bind, x, **options):
    """As GPUs and TPUs do. The CPU's 16-bit sums would add an error that is not the bug's."""
    wide = x.astype("float32") if x.dtype == "{dtype}" else x
    return bind(wide, **options).astype(x.dtype)


for op in [{ops}]:
    op.bind = {partial}(accumulate_in_float32, op.bind)'''

_SHARED_NOISE = '''\
def draw_in_float32(draw, *args, **kwargs):
    """One seed gives other noise in each dtype, which would add an error that is not the bug's."""
    options = {inspect}.signature(draw).bind(*args, **kwargs).arguments
    dtype = options.pop("dtype", None) or "float32"
    low, high = options.pop("minval", 0), options.pop("maxval", 1)
    noise = draw(**options)
    if draw.__name__ == "uniform":
        noise = (noise * 64 // 1 + 0.5) / 64  # clear of thresholds, such as a dropout rate
    return (noise * (high - low) + low).astype("{dtype}").astype(dtype)

'''


class Dialect(Keras3Dialect):
    aliases = {"keras": "keras", "jax": "jax"}  # noqa: RUF012

    def framework_expression(self, value: Any, writer: Writer) -> str | None:
        return None

    def constant(self, values: str, dtype: Any) -> str:
        is_number = dtype.kind in "iuf"
        return super().constant(
            values, jax.dtypes.canonicalize_dtype(dtype) if is_number else dtype
        )

    def settings(self, bug: Bug, writer: Writer) -> list[str]:
        writer.expression(jax)
        return [_EAGER] if bug.call.mode == EAGER else []

    def needs_variables(self, bug: Bug) -> bool:
        return bug.call.mode != EAGER or bool(bug.call.loss_scale)

    def forward(self, caller: Caller, lines: list[str]) -> list[str]:
        if not caller.is_compiled:
            return lines
        return [*self._step(caller, lines), f"return jax.jit(step)({_arguments(caller)})"]

    def backward(self, caller: Caller, wanted: Backward) -> list[str]:
        names = ["values", *caller.names.values()]
        numbers = [names.index(x) for x in wanted.inputs]
        if not wanted.is_of_one:
            options = "allow_int=True" if wanted.is_applied else f"{(0, *numbers)}, allow_int=True"
        else:
            options = "allow_int=True" if wanted.variable else f"argnums={numbers[0]}"
        function = f"jax.grad(step, {options})"
        function = f"jax.jit({function})" if caller.is_compiled else function
        lines = self._step(caller, [*wanted.forward, f"return {wanted.loss}"])
        lines.append(folded(f"gradient = {function}({_arguments(caller)})"))
        if wanted.variable:
            found = f"next(g for g, v in zip(gradient, variables) if v is {wanted.variable})"
            return [*lines, f"return {found}{wanted.unscaling}"]
        if wanted.is_applied:
            lines += [
                "gradient = [g for g, v in zip(gradient, variables) if v.trainable]",
                "variables = [v for v in variables if v.trainable]",
                *self.applying(caller),
            ]
        return [*lines, f"return gradient{wanted.unscaling if wanted.is_of_one else ''}"]

    def _step(self, caller: Caller, lines: list[str]) -> list[str]:
        scope = "with keras.StatelessScope(zip(variables, values), collect_losses=True):"
        return [
            f"variables = {'layer.variables' if self.has_variables(caller.obj) else '[]'}",
            "values = [v.value for v in variables]",
            "",
            f"def step({_arguments(caller)}):",
            indented([scope, indented(lines)]),
            "",
        ]

    def sums(self, bug: Bug) -> Sequence[str]:
        return sorted(bug.ops.intersection(WIDENED))

    def draws(self, bug: Bug) -> Sequence[str]:
        return [name for op, name in _DRAWS.items() if op in bug.ops]

    def stand_ins(self, caller: Caller, sums: Sequence[str], draws: Sequence[str]) -> list[str]:
        if not sums and not draws:
            return []
        source, dtype = caller.writer.expression, caller.narrow_dtype
        partial, blocks = source(functools.partial), []
        if sums:
            ops = ", ".join(f"jax.lax.{name}_p" for name in sums)
            blocks.append(_WIDENING.format(dtype=dtype, ops=ops, partial=partial))
        if draws:
            uses = (f"jax.random.{n} = {partial}(draw_in_float32, jax.random.{n})" for n in draws)
            definition = _SHARED_NOISE.format(dtype=dtype, inspect=source(inspect))
            blocks.append("\n".join([definition, *map(folded, uses)]))
        return blocks

    @contextmanager
    def framework_restored(self) -> Iterator[None]:
        hooked = [(jax.random, name) for name in _DRAWS.values()]
        hooked += [(getattr(jax.lax, f"{name}_p"), "bind") for name in WIDENED]
        with ExitStack() as stack:
            stack.callback(jax.config.update, _DISABLE_JIT, getattr(jax.config, _DISABLE_JIT))
            for owner, name in hooked:
                stack.enter_context(patched(owner, name, getattr(owner, name)))
            yield


def _arguments(caller: Caller) -> str:
    return ", ".join(["values", *caller.names.values()])
