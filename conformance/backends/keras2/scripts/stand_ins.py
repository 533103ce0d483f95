"""What a script needs of the harness's op hooks, for the few bugs that need any."""

from __future__ import annotations

import json
import re

import numpy as np

from conformance.backends.scripting import Bug, Symptom, Writer
from conformance.backends.tensorflow.arithmetic import ACCUMULATING
from conformance.numerics.formats import format_of
from conformance.vocabulary import FLOAT32

_USUAL_SUMS = {"MatMul", "Mean", "Sum"}  # a fix may bring these in
_TYPED_BY_ATTRIBUTE = {"BatchMatMulV3", "SparseMatMul"}
_NUMERIC = (Symptom.NON_FINITE, Symptom.WRONG, Symptom.NOT_LEARNING)
_FLOAT_DRAW = re.compile(r"(Stateless)?(Random(Uniform|(Standard)?Normal)|TruncatedNormal)(V2)?")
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


def mixed_policy(bug: Bug) -> str:
    return str(bug.dtype) if bug.policy == FLOAT32 else bug.policy


def can_widen(bug: Bug) -> bool:
    return bug.symptom in _NUMERIC


def sums_can_mislead(bug: Bug) -> bool:
    """Whether a sum in the mended layer could overflow or stall on a CPU, and look like the bug."""
    if bug.symptom is not Symptom.NON_FINITE:
        return False
    precision = format_of(mixed_policy(bug))
    totals = (np.abs(x.values).sum(dtype="float64") for x in bug.call.batch.inputs if x.continuous)
    return any(total > precision.largest / 4 for total in totals)


def stand_ins(bug: Bug, writer: Writer, widen: bool) -> list[str]:
    dtype = format_of(mixed_policy(bug)).name
    seen = (bug.ops & ACCUMULATING | _USUAL_SUMS) - _TYPED_BY_ATTRIBUTE
    # A forward op that is widened has its gradient in float32 too.
    sums = {op for op in seen if not op.endswith(("Grad", "Filter", "FilterV2"))}
    sums |= {"BiasAddGrad"} if "BiasAdd" in bug.ops and bug.call.loss_scale else set()
    wanted = [
        (_WIDENING, sums if widen else None),
        (_SHARED_NOISE, draws(bug) if bug.symptom is Symptom.WRONG else None),
        (_WATCHING, {bug.op} if bug.symptom is Symptom.MISSING_KERNEL else None),
    ]
    blocks = [
        text.format(hook=_HOOK, ops=json.dumps(sorted(map(str, ops))), op=bug.op, dtype=dtype)
        for text, ops in wanted
        if ops
    ]
    if blocks:
        writer.require("from tensorflow.python import pywrap_tfe")
    return blocks


def draws(bug: Bug) -> set[str]:
    """The random ops whose values depend on the dtype."""
    return set(filter(_FLOAT_DRAW.fullmatch, bug.ops))
