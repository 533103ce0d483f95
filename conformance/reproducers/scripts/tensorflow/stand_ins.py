"""What a script needs of the harness's op hooks, for the few bugs that need any."""

from __future__ import annotations

import json
import re
from typing import Sequence

from conformance.backends.tensorflow.arithmetic import ACCUMULATING
from conformance.core.vocabulary import EAGER, XLA
from conformance.reproducers.scripting import Bug, Symptom, Unwritable
from conformance.reproducers.scripts.calling import Caller
from conformance.reproducers.scripts.tensorflow import graph_stand_ins as traced

_USUAL_SUMS = {"MatMul", "Mean", "Sum"}  # a fix may bring these in
_TYPED_BY_ATTRIBUTE = {"BatchMatMulV3", "SparseMatMul"}
_FLOAT_DRAW = re.compile(r"(Stateless)?(Random(Uniform|(Standard)?Normal)|TruncatedNormal)(V2)?")
_IMPORT = "from tensorflow.python import pywrap_tfe"
_HOOK = "execute=pywrap_tfe.TFE_Py_FastPathExecute"

_WIDENING = '''\
def accumulate_in_float32(context, op, *args, {hook}):
    """As GPUs and TPUs do. The CPU's 16-bit sums would add an error that is not the bug's."""
    if op not in {ops}:
        return execute(context, op, *args)
    args = tf.nest.map_structure(lambda x: x.value() if isinstance(x, tf.Variable) else x, args)
    floats = [x for x in tf.nest.flatten(args) if tf.is_tensor(x) and x.dtype.is_floating]
    if {{x.dtype for x in floats}} != {{tf.{dtype}}}:
        return execute(context, op, *args)
    wide = {{id(x): tf.cast(x, tf.float32) for x in floats}}
    result = execute(context, op, *tf.nest.map_structure(lambda x: wide.get(id(x), x), args))
    return tf.nest.map_structure(lambda y: tf.cast(y, tf.{dtype}), result)


pywrap_tfe.TFE_Py_FastPathExecute = accumulate_in_float32'''

_SHARED_NOISE = '''\
def draw_in_float32(context, op, *args, {hook}):
    """One seed gives other noise in each dtype, which would add an error that is not the bug's."""
    if op not in {ops}:
        return execute(context, op, *args)
    at = [x if isinstance(x, str) else None for x in args].index("dtype") + 1
    noise = execute(context, op, *args[:at], tf.float32, *args[at + 1 :])
    if "Uniform" in op:
        noise = (tf.floor(noise * 64) + 0.5) / 64  # clear of thresholds, such as a dropout rate
    return tf.cast(tf.cast(noise, tf.{dtype}), args[at])


pywrap_tfe.TFE_Py_FastPathExecute = draw_in_float32'''

_WATCHING = '''\
def note_op(context, op, *args, {hook}):
    """The CPU runs {op} on {dtype}, but no accelerator has that kernel."""
    dtypes = [x if isinstance(x, tf.DType) else x.dtype for x in tf.nest.flatten(args)
              if isinstance(x, tf.DType) or tf.is_tensor(x)]
    if op == "{op}" and tf.{dtype} in dtypes:
        seen.append([op, *(x.name for x in dtypes)])
    return execute(context, op, *args)


seen = []
pywrap_tfe.TFE_Py_FastPathExecute = note_op'''


def sums(bug: Bug) -> list[str]:
    seen = (bug.ops & ACCUMULATING | _USUAL_SUMS) - _TYPED_BY_ATTRIBUTE
    # A forward op that is widened has its gradient in float32 too.
    ops = {op for op in seen if not op.endswith(("Grad", "Filter", "FilterV2"))}
    if bug.call.mode != EAGER and bug.call.loss_scale:  # but not in a graph
        ops |= {op for op in ACCUMULATING if op.startswith(tuple(ops))} - _TYPED_BY_ATTRIBUTE
    return sorted(
        ops | ({"BiasAddGrad"} if "BiasAdd" in bug.ops and bug.call.loss_scale else set())
    )


def draws(bug: Bug) -> list[str]:
    return sorted(filter(_FLOAT_DRAW.fullmatch, bug.ops))


def blocks(caller: Caller, widened: Sequence[str], drawn: Sequence[str]) -> list[str]:
    bug = caller.bug
    if bug.call.mode == XLA and not all(op.startswith("Stateless") for op in drawn):
        raise Unwritable("XLA ignores seeds, so its two runs could not draw the same noise")
    texts, hook, statement = (_WIDENING, _SHARED_NOISE, _WATCHING), _HOOK, _IMPORT
    if caller.is_compiled:
        texts = (traced.WIDENING, traced.SHARED_NOISE, traced.WATCHING)
        hook, statement = traced.HOOK, traced.IMPORT
    watched = [bug.op] if bug.symptom is Symptom.MISSING_KERNEL else []
    found = [
        text.format(hook=hook, ops=json.dumps(ops), op=bug.op, dtype=caller.narrow_dtype)
        for text, ops in zip(texts, (widened, drawn, watched))
        if ops
    ]
    if found:
        caller.writer.require(statement)
    return found
