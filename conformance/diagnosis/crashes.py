"""Why a call raised: above all, which operand stayed float32, and where it came from."""

from __future__ import annotations

import re
import traceback

from conformance.core.policies import FLOAT32
from conformance.diagnosis.graph import Diagnosis, Graph, Replayable
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.non_finite import explain_origin, origin_of
from conformance.execution.invocations import Crash, in_float32
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.results import causes

_NAMES_16BIT = re.compile(r"float16|\bhalf\b|DT_HALF|DT_BFLOAT16|\bb?f16\b", re.IGNORECASE)
_NAMES_WIDE = re.compile(r"float32|float64|\bfloat\b|\bdouble\b|DT_FLOAT|\bf32\b", re.IGNORECASE)
_SAYS_UNSUPPORTED = re.compile(
    r"allowed values|not supported|unsupported|only supports?|must be (?:a |one of|float)|"
    r"requires (?:tf\.)?float|invalid dtype|could not find device",
    re.IGNORECASE,
)
_SAYS_NON_FINITE = re.compile(r"\b(?:nan|inf|infinity|finite)\b", re.IGNORECASE)
_WIDE = (FLOAT32, "float64")


def explain_crash(crash: Crash, session: Replayable, locator: SourceLocator) -> Diagnosis:
    raised = crash.raised
    text = raised.text
    diagnosis = Diagnosis(None, raised.frames, raised.sublayer)
    if raised.missing_kernel:
        evidence = "Neither the CPU nor an accelerator has a kernel for this op and dtype."
        diagnosis = diagnosis._replace(cause=causes.MISSING_KERNEL, evidence=evidence)
    elif isinstance(raised.error, SystemExit):
        diagnosis = diagnosis._replace(cause=causes.PROCESS_CRASH)
    elif _NAMES_16BIT.search(text):
        mismatch = _NAMES_WIDE.search(text) and not _SAYS_UNSUPPORTED.search(text)
        cause = causes.DTYPE_MISMATCH if mismatch else causes.UNSUPPORTED_DTYPE
        diagnosis = diagnosis._replace(cause=cause)
    if not session.backend.observes_ops or crash.invocation.setup.fresh:
        return diagnosis
    graph = Graph(session, crash.invocation, locator)
    if graph.crash is None:
        return diagnosis
    last = graph.trace.gradient_of
    if last is not None and locator.frame(raised.frames) is None:
        diagnosis = diagnosis._replace(frames=last.frames, sublayer=last.sublayer)
    if diagnosis.cause == causes.DTYPE_MISMATCH:
        return _odd_operand(graph, graph.crash, diagnosis)
    if diagnosis.cause is None and _SAYS_NON_FINITE.search(text):
        return _behind_an_assertion(graph, crash, diagnosis)
    return diagnosis


def _behind_an_assertion(graph: Graph, crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    reference = Graph(graph.session, in_float32(crash.invocation.call), graph.locator)
    counterparts = graph.counterparts(reference)
    latest = [t.id for op in graph.trace.ops for t in op.outputs if t.non_finite][-1:]
    origin = origin_of(graph, counterparts, latest)
    if origin is None:
        return diagnosis
    found = explain_origin(graph, counterparts, origin)
    evidence = f"At {graph.locator.short(found.frames)}: {found.evidence}"
    return diagnosis._replace(cause=found.cause, evidence=evidence)


def _odd_operand(graph: Graph, crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """The operands are among the local variables of the frames between the line and the op."""
    stack = [frame for frame, _ in traceback.walk_tb(crash.raised.error.__traceback__)]
    line = graph.locator.frame(crash.raised.frames)
    depth = len(crash.raised.frames) - 1 - crash.raised.frames[::-1].index(line) if line else 0
    if depth >= len(stack):
        return diagnosis  # the line ran while a graph was traced, and its tensors have no history
    frames = (stack[depth + 1 :] if line else []) or stack[-1:]
    tensors_in = graph.session.backend.tensors_in
    operands = [found for frame in frames for found in tensors_in(frame.f_locals)]
    narrow = {tensor: dtype for tensor, dtype in operands if dtype in SIXTEEN_BIT}
    for tensor, dtype in operands:
        if dtype not in _WIDE:
            continue
        producer = graph.producers.get(tensor)
        if line is None and producer is not None and graph.is_handwritten_gradient(producer):
            evidence = f"This line computes a {dtype} gradient for a 16-bit tensor."
            return diagnosis._replace(frames=producer.frames, evidence=evidence)
        leak = _leak_into_float32(graph, crash, list(narrow))
        origin = _provenance(graph, tensor, crash)
        return diagnosis._replace(evidence=leak or f"The {dtype} operand {origin}.")
    if narrow and graph.trace.gradient_of is None:
        evidence = f"A {min(narrow.values())} tensor reaches code that asks for float32."
        return diagnosis._replace(evidence=evidence)
    return diagnosis


def _leak_into_float32(graph: Graph, crash: Crash, narrow: list[int]) -> str | None:
    """In a layer that was told to be float32, the 16-bit operand is the odd one."""
    if crash.invocation.setup.dtype != FLOAT32:
        return None
    for op in graph.upstream(narrow, lambda tensor: tensor.dtype in SIXTEEN_BIT):
        if op.sublayer_policy not in (None, FLOAT32):
            return (
                f"The layer is float32, but its child layer {op.sublayer} took the global "
                f"policy {op.sublayer_policy}."
            )
    return None


def _provenance(graph: Graph, tensor: int, crash: Crash) -> str:
    arguments, casts_all = graph.trace.arguments, graph.session.backend.casts_every_argument
    fed = {x.name: x.dtype for x in crash.invocation.call.batch.inputs}
    ops = list(graph.upstream([tensor], lambda t: t.dtype in _WIDE))
    # A scalar takes the dtype of the tensor that it meets, so it is never the source.
    sources = [
        op for op in ops if not any(t.dtype in _WIDE and t.shape for t in graph.operands(op))
    ]
    for source in (tensor, *(t for op in ops for t in op.inputs)):
        if source in arguments and fed[arguments[source]] in _WIDE:
            if casts_all or arguments[source].startswith("inputs[0]"):
                return f"comes from the argument {arguments[source]}, which nothing casts"
            return (
                f"comes from the argument {arguments[source]}, which Keras did not cast: it "
                "casts only a layer's first argument"
            )
    for op in ops:
        if op.sublayer_policy == FLOAT32 and op.sublayer not in ("", crash.raised.sublayer):
            return f"comes from the child layer {op.sublayer}, whose policy is float32"
    source_op = max(sources, key=lambda op: op.outputs[0].sample.size, default=None)
    if source_op is None:
        return "was made before the call, as a constant or a variable that Keras does not cast"
    where = graph.locator.short(source_op.frames)
    if source_op.name in ("ReadVariableOp", "ResourceGather"):
        return f"is a variable that Keras does not cast, read at {where}"
    if source_op.name == "Cast":
        return f"comes from a cast to float32 at {where}"
    return f"comes from a constant that is made in float32 at {where}"
