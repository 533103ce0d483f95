"""Run a float32 copy of the model, and make a target of each call of each sublayer."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterator

from conformance.backends.listening import watching_calls
from conformance.backends.tensors import as_tensors
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32
from conformance.core.targets import Target
from conformance.core.wording import describe_error
from conformance.discovery.recordings import are_ids, call_again, target_of
from conformance.model_check.mixed_run import MixedRun
from conformance.model_check.similarity import Similarity, similarity_of
from conformance.model_check.subject import Subject
from conformance.models import calls
from conformance.models.calls import (
    COMPUTE,
    Arguments,
    Unrecordable,
    agree,
    sample_of,
)
from conformance.models.constructors import constructor_of
from conformance.models.fingerprints import fingerprint
from conformance.models.layers import global_policy, is_graph, is_narrow, state_restored, sublayers
from conformance.models.rebuilding import Original, with_weights
from conformance.numerics import Array
from conformance.precision.wrapping import is_pinned


@dataclass(frozen=True, eq=False)
class SublayerCall:
    path: str
    layer: Any
    call: int  # how many calls of the layer came before it in its pass
    arguments: Arguments
    outputs: list[Array] | None  # a sample, if it was made in inference
    similarity: Similarity
    number: int = 1  # among the layer's calls that were kept

    @property
    def name(self) -> str:
        again = f", call {self.number}" if self.number > 1 else ""
        return f"{self.path} ({type(self.layer).__name__}{again})"


@dataclass
class SublayerCalls:
    subject: Subject
    mixed_run: MixedRun
    parts: list[SublayerCall] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by path

    def record(self) -> None:
        model = self.subject.float32_copy()
        layers = sublayers(model)
        paths = {id(layer): path for path, layer in layers.items() if path}
        by_path: dict[str, list[SublayerCall]] = {}
        counts: Counter[str] = Counter()

        def listen(layer: Any, args: Any, kwargs: Any) -> Callable[[Any], None] | None:
            path = paths.get(id(layer))
            if path is None or is_graph(layer):  # a graph has no code of its own
                return None
            arguments = calls.normalize(layer, args, kwargs)
            counts[path] += 1
            index = counts[path] - 1
            return lambda outputs: self._note(
                by_path.setdefault(path, []), path, layer, index, arguments, outputs, training
            )

        for training in (False, True):
            counts.clear()
            with global_policy(FLOAT32), state_restored(model), watching_calls(listen):
                model(as_tensors(self.subject.batch), training=training)
        self.parts = [part for parts in by_path.values() for part in parts]
        self.left_out = {p: why for p, why in self.left_out.items() if not by_path.get(p)}

    def _note(
        self,
        earlier: list[SublayerCall],
        path: str,
        layer: Any,
        index: int,
        arguments: Arguments,
        outputs: Any,
        training: bool,
    ) -> None:
        try:
            outline = calls.as_placeholders(arguments)
            if not calls.is_concrete(arguments):
                raise Unrecordable("It runs only inside a traced loop.")
        except Unrecordable as why:
            self.left_out[path] = str(why)
            return
        sample = sample_of(outputs)
        if not calls.float_dtypes(arguments) and not any(v.dtype.kind == "f" for v in sample):
            return  # it has no floats for a policy to change
        plain = calls.as_arrays(arguments)
        if training and plain.training is False:  # as for a frozen base, whose phase is fixed
            earlier[:] = [
                replace(p, arguments=p.arguments._replace(training=False)) for p in earlier
            ]
        else:
            plain = plain._replace(training=None)
        kind = fingerprint(layer, self.subject.original.made)
        dtypes = self._uncast_dtypes(path, layer, index, plain)
        similarity = similarity_of((kind, outline, dtypes, layer.trainable), plain, layer, outputs)
        if not any(part.similarity.covers(similarity) for part in earlier):
            known = None if training else sample
            earlier.append(
                SublayerCall(path, layer, index, plain, known, similarity, len(earlier) + 1)
            )

    def target(self, part: SublayerCall, wrap: Callable[[Any], Any] | None = None) -> Target:
        """Raises `Unrecordable` unless some way of making the layer gives the outputs seen."""
        build = self._matching_build(part)
        dtypes = self._uncast_dtypes(part.path, part.layer, part.call, part.arguments)
        values = dict(part.arguments.leaves())
        arrived = set(self.mixed_run.dtypes(part.path, part.call).values())
        in_float32 = FLOAT32 in dtypes.values() or arrived == {FLOAT32}
        casts = {
            name: dtype
            for name, dtype in dtypes.items()
            if in_float32 and (dtype == COMPUTE or are_ids(values[name]))
        }
        return target_of(
            part.name,
            build if wrap is None else lambda: wrap(build()),
            part.arguments,
            library=self.subject.name,
            casts=casts,
            in_float32=in_float32,
        )

    def _uncast_dtypes(self, path: str, layer: Any, call: int, given: Arguments) -> dict[str, str]:
        """Of the floats that the layer takes as they come: how they come in the mixed model."""
        arrived = self.mixed_run.dtypes(path, call)
        uncast = [name for name in calls.float_dtypes(given) if not calls.is_cast_by(layer, name)]
        if len(uncast) == 1 and are_ids(dict(given.leaves())[uncast[0]]):
            return {uncast[0]: FLOAT32}  # if they come rounded, an earlier layer is to blame
        return {name: FLOAT32 if arrived.get(name) == FLOAT32 else COMPUTE for name in uncast}

    def _matching_build(self, part: SublayerCall) -> Callable[..., Any]:
        problem = "A copy of it gives other outputs."
        for build in self._builds(part):
            try:
                with global_policy(FLOAT32):
                    layer = build()
                    first, second = (sample_of(call_again(layer, part.arguments)) for _ in range(2))
            except ConformanceError:
                problem = "It uses weights that are made elsewhere in the model."
            except Exception as error:
                problem = f"On its own it raises {describe_error(error)}"
            else:
                is_random = not agree(first, second)
                if is_random or part.outputs is None or agree(part.outputs, first):
                    return build
        raise Unrecordable(problem)

    def _builds(self, part: SublayerCall) -> Iterator[Callable[..., Any]]:
        made, arguments = self.subject.original.made, part.arguments
        plain = constructor_of(part.layer, made)
        inner = sublayers(part.layer)
        # A float32 that code passes comes back by itself, unlike one saved or set later.
        is_saved = is_narrow(self.subject.original.model)
        kept = [
            path
            for path, layer in inner.items()
            if is_pinned(layer)
            or (is_saved and self.mixed_run.policies.get(f"{part.path}.{path}") == FLOAT32)
        ]
        if plain is not None and not kept and all(layer.trainable for layer in inner.values()):
            yield with_weights(plain, part.layer, arguments.args, arguments.kwargs)
        original = Original(part.layer, made)

        def build(**options: Any) -> Any:
            copier = original.copier(list(filter(None, kept)), alone=True)
            return original.rebuilt(
                copier, lambda copy: call_again(copy, arguments), may_crash=True, **options
            )

        yield build
