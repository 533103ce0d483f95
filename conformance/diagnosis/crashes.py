"""Why a call raised: above all, which operand stayed float32, and where it came from."""

from __future__ import annotations

import inspect
import re
import traceback
from contextlib import suppress
from types import FrameType
from typing import NamedTuple

from conformance.backends.trace import Frame, Op
from conformance.checks.soundness import pass_the_policy
from conformance.core.policies import FLOAT32
from conformance.diagnosis.fixes import Operands, with_fix
from conformance.diagnosis.graph import Diagnosis, Graph, Replayable
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.non_finite import explain_origin, origin_of
from conformance.diagnosis.statements import Statement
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
_READS = ("ReadVariableOp", "ResourceGather")


class _Provenance(NamedTuple):
    clause: str  # such as "comes from the argument mask"
    source: Op | None = None  # the op that makes the float32 value, unless it is handed in
    child: str | None = None  # the float32 sublayer that it comes from


def explain_crash(crash: Crash, session: Replayable, locator: SourceLocator) -> Diagnosis:
    raised = crash.raised
    text = raised.text
    diagnosis = Diagnosis(None, raised.frames, raised.sublayer)
    if raised.missing_kernel:
        evidence = "Neither the CPU nor an accelerator has a kernel for this op and dtype."
        if raised.only_in_xla:
            evidence = (
                "Only XLA has a kernel for this op and dtype, so it needs `jit_compile=True`."
            )
        diagnosis = diagnosis._replace(cause=causes.MISSING_KERNEL, evidence=evidence)
    elif isinstance(raised.error, SystemExit):
        diagnosis = diagnosis._replace(cause=causes.PROCESS_CRASH)
    elif _NAMES_16BIT.search(text):
        mismatch = _NAMES_WIDE.search(text) and not _SAYS_UNSUPPORTED.search(text)
        cause = causes.DTYPE_MISMATCH if mismatch else causes.UNSUPPORTED_DTYPE
        diagnosis = diagnosis._replace(cause=cause)
        spec = _refusing_input_spec(raised.error)
        if spec is not None:
            evidence = "Keras casts the input to the compute dtype, and this spec then refuses it."
            fix = "Leave `dtype` out of this `InputSpec`."
            return diagnosis._replace(frames=(spec,), evidence=evidence, fix=fix)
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
    if diagnosis.cause in (causes.UNSUPPORTED_DTYPE, causes.MISSING_KERNEL):
        return _refused_operands(graph, graph.crash, diagnosis)
    if diagnosis.cause is None and _SAYS_NON_FINITE.search(text):
        return _behind_an_assertion(graph, crash, diagnosis)
    return diagnosis


def _refusing_input_spec(error: BaseException) -> Frame | None:
    """Keras checks a spec before `call`, so no line of the layer is in the traceback."""
    stack = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    names = [frame.f_code.co_name for frame in stack]
    if "assert_input_compatibility" not in names:
        return None
    caller = stack[names.index("assert_input_compatibility") - 1]
    classes = type(caller.f_locals.get("self")).__mro__
    for method in (m for cls in classes for m in vars(cls).values() if inspect.isfunction(m)):
        with suppress(OSError):
            lines, start = inspect.getsourcelines(method)
            for number, line in enumerate(lines, start):
                if "InputSpec(" in line:
                    file = inspect.unwrap(method).__code__.co_filename
                    return Frame(file, number, method.__qualname__)
    return None


def _behind_an_assertion(graph: Graph, crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    reference = Graph(graph.session, in_float32(crash.invocation.call), graph.locator)
    counterparts = graph.counterparts(reference)
    latest = [t.id for op in graph.trace.ops for t in op.outputs if t.non_finite][-1:]
    origin = origin_of(graph, counterparts, latest)
    if origin is None:
        return diagnosis
    found = explain_origin(graph, counterparts, origin)
    evidence = f"At {graph.locator.short(found.frames)}: {found.evidence}"
    fix = (with_fix(graph, found) or found).fix
    where = f"At {graph.locator.short(found.frames)}: "
    return diagnosis._replace(cause=found.cause, evidence=evidence, fix=fix and where + fix)


def _frames_from_the_line(graph: Graph, crash: Crash) -> list[FrameType]:
    """None are left if the line ran while a graph was traced, and its tensors have no history."""
    stack = [frame for frame, _ in traceback.walk_tb(crash.raised.error.__traceback__)]
    line = graph.locator.frame(crash.raised.frames)
    if line is None:
        return stack[-1:]
    return stack[len(crash.raised.frames) - 1 - crash.raised.frames[::-1].index(line) :]


def _operands(graph: Graph, crash: Crash, frame: FrameType) -> Operands:
    return Operands(graph, Statement(graph.locator.frame(crash.raised.frames)), frame)


def _refused_operands(graph: Graph, crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    frames = _frames_from_the_line(graph, crash)
    names = _operands(graph, crash, frames[0]).in_16_bits() if frames else []
    if not names:
        result = Statement(graph.locator.frame(crash.raised.frames)).result
        is_an_op = result and diagnosis.cause == causes.MISSING_KERNEL
        fix = f"Compute `{result}` in float32, and cast it afterwards."
        return diagnosis._replace(fix=fix) if is_an_op else diagnosis
    listed = " and ".join(f"`{name}`" for name in names)
    return diagnosis._replace(fix=f"Cast {listed} to float32 for this line, and its result back.")


def _odd_operand(graph: Graph, crash: Crash, diagnosis: Diagnosis) -> Diagnosis:
    """The operands are among the local variables of the frames between the line and the op."""
    stack, line = _frames_from_the_line(graph, crash), graph.locator.frame(crash.raised.frames)
    if not stack:
        return diagnosis
    frames, names = stack[1:] or stack, _operands(graph, crash, stack[0])
    tensors_in = graph.session.backend.tensors_in
    operands = [found for frame in frames for found in tensors_in(frame.f_locals)]
    narrow = {tensor: dtype for tensor, dtype in operands if dtype in SIXTEEN_BIT}
    for tensor, dtype in operands:
        if dtype not in _WIDE:
            continue
        producer = graph.producers.get(tensor)
        if line is None and producer is not None and graph.is_handwritten_gradient(producer):
            evidence = f"This line computes a {dtype} gradient for a 16-bit tensor."
            fix = "Cast the gradient that this line computes to the dtype of its input."
            return diagnosis._replace(frames=producer.frames, evidence=evidence, fix=fix)
        leak = _leak_into_float32(graph, crash, list(narrow))
        if leak is not None:
            evidence = (
                f"The layer is float32, but its child layer {leak.sublayer} took the global "
                f"policy {leak.sublayer_policy}."
            )
            return diagnosis._replace(evidence=evidence, fix=pass_the_policy([leak.sublayer]))
        origin = _provenance(graph, tensor, crash)
        return diagnosis._replace(
            evidence=f"The {dtype} operand {origin.clause}.",
            fix=_cast(graph, crash, names, tensor, list(narrow), origin),
            origin=origin.source.frames if origin.source else (),
        )
    if narrow and graph.trace.gradient_of is None:
        evidence = f"A {min(narrow.values())} tensor reaches code that asks for float32."
        return _refused_operands(graph, crash, diagnosis._replace(evidence=evidence))
    return diagnosis


def _cast(
    graph: Graph, crash: Crash, names: Operands, odd: int, others: list[int], origin: _Provenance
) -> str | None:
    setup = crash.invocation.setup
    if origin.child is not None and setup.dtype is not None:
        return pass_the_policy([origin.child])  # it took the global policy, which is float32
    source = origin.source
    is_here = source is not None and graph.line(source) == graph.locator.frame(crash.raised.frames)
    name = names.nearest([odd], _WIDE) or (names.made_by(source) if source and is_here else None)
    partner = names.nearest(others, SIXTEEN_BIT)
    dtype = f"`{partner}.dtype`" if partner else "the compute dtype"
    if name and partner and setup.reload is not None and setup.reload[1] == FLOAT32:
        return f"Cast `{partner}` to `{name}.dtype`."  # it kept its dtype from before the saving
    if name is None and origin.child is not None:
        return (
            f"Give `{origin.child}` this layer's policy, with `dtype=self.dtype_policy`. "
            f"If it has to be float32, cast its output to {dtype}."
        )
    if source is None or is_here or source.name in _READS:
        return name and f"Cast `{name}` to {dtype}."
    where = graph.locator.short(source.frames)
    if name is None:
        return f"Cast the value that is made at {where} to {dtype}."
    return f"Cast `{name}` to {dtype}, or make it in that dtype at {where}."


def _leak_into_float32(graph: Graph, crash: Crash, narrow: list[int]) -> Op | None:
    """In a layer that was told to be float32, the 16-bit operand is the odd one."""
    if crash.invocation.setup.dtype != FLOAT32:
        return None
    for op in graph.upstream(narrow, lambda tensor: tensor.dtype in SIXTEEN_BIT):
        if op.sublayer_policy not in (None, FLOAT32):
            return op
    return None


def _provenance(graph: Graph, tensor: int, crash: Crash) -> _Provenance:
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
                return _Provenance(
                    f"comes from the argument {arguments[source]}, which nothing casts"
                )
            return _Provenance(
                f"comes from the argument {arguments[source]}, which Keras did not cast: it "
                "casts only a layer's first argument"
            )
    for op in ops:
        if op.sublayer_policy == FLOAT32 and op.sublayer not in ("", crash.raised.sublayer):
            clause = f"comes from the child layer {op.sublayer}, whose policy is float32"
            return _Provenance(clause, child=op.sublayer)
    source_op = max(sources, key=lambda op: op.outputs[0].sample.size, default=None)
    if source_op is None:
        return _Provenance(
            "was made before the call, as a constant or a variable that Keras does not cast"
        )
    if not fed and graph.line(source_op) is None:
        return _Provenance("comes from the batch, which Keras does not cast for a train_step")
    where = graph.locator.short(source_op.frames)
    if source_op.name in _READS:
        return _Provenance(f"is a variable that Keras does not cast, read at {where}", source_op)
    if source_op.name == "Cast":
        return _Provenance(f"comes from a cast to float32 at {where}", source_op)
    return _Provenance(f"comes from a constant that is made in float32 at {where}", source_op)
