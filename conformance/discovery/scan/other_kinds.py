"""Search for a way to build a loss, a metric or an optimizer, and for the inputs that it takes."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from dataclasses import dataclass, replace
from typing import Any, Callable, Iterator

import numpy as np

from conformance.backends import load_backend
from conformance.backends.backend import Backend
from conformance.backends.probing import Probe
from conformance.checks.verdicts import Judge
from conformance.core.kinds import LAYER, METRIC, OPTIMIZER, kind_of_class
from conformance.core.policies import FLOAT32
from conformance.core.settings import Settings
from conformance.core.targets import Target
from conformance.core.wording import call_text, describe_cause
from conformance.discovery.importing import LayerClass
from conformance.discovery.kinds import made_scorer, parameters_of
from conformance.discovery.predictions import (
    AveragedByKeras,
    Form,
    NotForKeras,
    Unsuited,
    forms_for,
    require_suited,
)
from conformance.discovery.scan.abstract import Abstract, unimplemented_method
from conformance.discovery.scan.constructor_arguments import Constructor, likeliest_first
from conformance.discovery.scan.description import (
    Description,
    Parameter,
    describe,
    describe_function,
)
from conformance.discovery.scan.guesses import LINE_WIDTH, OPTIONS, Guess, source_of
from conformance.discovery.scan.package import Package
from conformance.discovery.scan.search import NotCovered
from conformance.discovery.scan.usual_values import NEVER_SET, is_location, is_off
from conformance.execution.builds import Builds
from conformance.execution.session import TargetSession
from conformance.results.cells import PASS

_MOST_CONSTRUCTIONS = 6
_MOST_OPTIONS = 3
_SAMPLE_WEIGHT = "sample_weight"
_CLASSES = r"(num|n|nb)_?(class(es)?|labels)|classes"
_FEW_CLASSES, _MANY_CLASSES = 5, 1000
_USUAL = {
    _CLASSES: [str(_FEW_CLASSES)],
    r"(.*_)?optimizer|opt": ["keras.optimizers.SGD()", "keras.optimizers.legacy.SGD()"],
    r"lr|(.*_)?learning_rate": ["0.01"],
    r"(.*_)?decay|lambda_?": ["0.001"],
    r"(.*_)?(function|fn|func)|loss|metric": [
        "keras.losses.mean_squared_error",
        "keras.losses.MSE",
    ],
    r"(.*_)?(quantile|tau|q)": ["0.9"],
    r"(.*_)?weights?": ["1.0", "[1.0]", str([1.0] * _FEW_CLASSES)],
}


@dataclass(frozen=True)
class OtherGuess(Guess):
    kind: str = ""  # given where the object does not tell it
    is_function: bool = False  # it is the loss or the metric itself, and makes none
    form: Form | None = None

    @property
    def build(self) -> str:
        is_mutable = any(re.search(r"\w\(", text) for text in self.arguments.values())
        keywords = ", ".join(self._keywords).replace(f", {OPTIONS}", "").replace(OPTIONS, "")
        if is_mutable and not self.is_function:
            return f"lambda: {self.layer}({keywords})"
        return f"partial({self.layer}, {keywords})" if keywords else self.layer

    @property
    def definitions(self) -> list[str]:
        return self.form.definitions if self.form else []

    @property
    def source(self) -> str:
        form = self.form
        options = {"kind": self.kind, "activation": form and form.activation}
        parts = [source_of(self.name), self.build, *([form.inputs] if form else [])]
        parts += [f"{name}={source_of(value)}" for name, value in options.items() if value]
        return call_text("Target", parts, LINE_WIDTH - 5)

    def __str__(self) -> str:
        inputs = f"({self.form.inputs[1:-1]})" if self.form else ""
        return f"{self.layer}({', '.join(self._keywords)}){inputs}"


class OtherSearch:
    def __init__(
        self,
        entry: LayerClass,
        subject: Any,
        probe: Probe,
        package: Package,
        on_attempt: Callable[[Guess], None],
    ) -> None:
        is_class = inspect.isclass(subject)
        if not is_class and "metric" in entry.module.rpartition(".")[2].lower():
            # A loss that is offered as a metric gets no gradient there, and other dtypes.
            entry = entry._replace(kind=METRIC)
        self._entry, self._subject, self._on_attempt = entry, subject, on_attempt
        is_function = not is_class and made_scorer(subject) is None
        tells_its_kind = is_class and kind_of_class(subject) != LAYER
        kind = "" if tells_its_kind else entry.kind
        self._plain = OtherGuess(entry.name, {}, kind=kind, is_function=is_function)
        self._description: Description = (
            describe(entry.name, subject, None, package)
            if is_class
            else describe_function(entry.name, subject, package, skipped=2 * is_function)
        )
        self._names = {**package.classes, **probe.modules, entry.name: subject}
        self._names.update(np=np, partial=functools.partial)
        self._failures: list[tuple[OtherGuess, Unsuited]] = []

    @property
    def outline(self) -> Guess:
        """A start for someone who completes the target by hand."""
        required = {p.name: "..." for p in self._description.constructor if p.is_required}
        return next(self._with_forms(replace(self._plain, arguments=required)))

    def targets(self) -> Iterator[Guess]:
        if inspect.isabstract(self._subject):
            raise Abstract("It has abstract methods.")
        if parameters_of(getattr(self._subject, "update_state", None))[2:] == ("sample_weight",):
            raise Abstract("It takes no labels, so `compile()` cannot use it.")
        for parameter in self._description.constructor:
            if parameter.is_required and is_location(parameter.name):
                raise NotCovered(f"It needs `{parameter.name}`, and no location is ever guessed.")
        guesses = (g for built in self._constructions() for g in self._with_forms(built))
        found = next(filter(self._runs, guesses), None)
        maps = [guess for guess, why in self._failures if isinstance(why, AveragedByKeras)]
        if found is None and not maps:
            raise self._why_not()
        found = found or maps.pop(0)
        yield found
        yield from (replace(guess, variant="large_map") for guess in maps[:1])
        yield from itertools.islice(self._with_options(found), _MOST_OPTIONS)
        yield from itertools.islice(filter(self._runs, self._with_sample_weights(found)), 1)
        counts = [name for name in found.arguments if re.fullmatch(_CLASSES, name)]
        if (
            counts
            and self._entry.kind == METRIC
            and found.form
            and found.form.activation == "softmax"
        ):
            arguments = {**found.arguments, counts[0]: str(_MANY_CLASSES)}
            many = replace(found, arguments=arguments, variant="many_classes")
            kin = (g for g in self._with_forms(many) if g.form and g.form.words == found.form.words)
            yield from filter(self._runs, itertools.islice(kin, 1))

    def _with_options(self, found: OtherGuess) -> Iterator[OtherGuess]:
        """Each setting that is off by default, turned on, since that selects other code."""
        for parameter in self._description.constructor:
            name, form = parameter.name, found.form
            if name in found.arguments or name in NEVER_SET:
                continue
            if name == "from_logits" and form:
                form = form._replace(activation=None)
            guesses = (
                replace(found, arguments={**found.arguments, name: text}, form=form, variant=name)
                for text in _turned_on(parameter, form)
            )
            yield from itertools.islice(filter(self._runs, guesses), 1)

    def _with_sample_weights(self, found: OtherGuess) -> Iterator[OtherGuess]:
        """Only where the class applies them itself, and does not leave that to Keras."""
        name = "update_state" if self._entry.kind == METRIC else "__call__"
        method = inspect.unwrap(getattr(self._subject, name, None) or object)
        is_own = self._description.package.has_module(getattr(method, "__module__", None))
        if not (found.form and is_own and _SAMPLE_WEIGHT in inspect.signature(method).parameters):
            return
        predictions = found.form.specs()[1]
        shape = np.shape(predictions) if isinstance(predictions, np.ndarray) else predictions.shape
        for sizes in (f"{shape[0]}", f"{shape[0]}, 1"):
            inputs = f"{found.form.inputs[:-1]}, floats({sizes}, low=0.5, high=1.5)]"
            yield replace(found, form=found.form._replace(inputs=inputs), variant=_SAMPLE_WEIGHT)

    def _constructions(self) -> Iterator[OtherGuess]:
        constructor = Constructor(self._description)
        required = [p for p in self._description.constructor if p.is_required]
        choices = [
            next((v for pattern, v in _USUAL.items() if p.is_named(pattern)), [])
            or list(dict.fromkeys([*_numbers_used(constructor, p.name), *constructor.values(p)]))
            for p in required
        ]
        combinations = itertools.islice(likeliest_first(choices), _MOST_CONSTRUCTIONS)
        waiting = [{p.name: text for p, text in zip(required, texts)} for texts in combinations]
        for count, arguments in enumerate(waiting):  # it grows with what errors suggest
            if count == _MOST_CONSTRUCTIONS:
                return
            yield replace(self._plain, arguments=arguments)
            suggested = constructor.suggested_by_error(arguments, str(self._failures[-1][1]))
            ranks = (p.name for p in self._description.constructor if _lacks_a_cutoff(p))
            tried_next = [*itertools.islice(suggested, 2), *({**arguments, n: "3"} for n in ranks)]
            others = (other for other in tried_next if other not in waiting)
            waiting[count + 1 : count + 1] = list(others)

    def _with_forms(self, guess: OtherGuess) -> Iterator[OtherGuess]:
        if self._entry.kind == OPTIMIZER:
            return iter([guess])
        counts = (
            v for k, v in guess.arguments.items() if re.fullmatch(_CLASSES, k) and v.isdigit()
        )
        forms = forms_for(self._subject, next(map(int, counts), None))
        return (replace(guess, form=form) for form in forms)

    def _runs(self, guess: OtherGuess) -> bool:
        self._on_attempt(guess)
        try:
            self._try(guess)
        except NotForKeras as reason:
            raise Abstract(str(reason)) from None
        except Unsuited as reason:
            self._failures.append((guess, reason))
            return False
        return True

    def _try(self, guess: OtherGuess) -> None:
        form = guess.form
        try:
            declare = functools.partial(Target, guess.name, eval(guess.build, self._names))
            inputs, activation = (form.specs(), form.activation) if form else (None, None)
            target = declare(inputs, kind=guess.kind or None, activation=activation)
        except Exception as error:
            raise Unsuited(describe_cause(error)) from None
        if form is not None and guess.variant != _SAMPLE_WEIGHT:
            require_suited(target, form, _backend())
            return
        with _backend().isolated():
            judge = Judge(TargetSession(Builds(target, _backend(), Settings())))
            outcome = judge.outcome("forward", FLOAT32)
        if outcome.status != PASS:
            crash = outcome.crash
            raise Unsuited(str(crash or outcome.message), crash and crash.raised.error)

    def _why_not(self) -> Exception:
        if not self._failures:
            return NotCovered("No value was found for its arguments.")
        for _, failure in self._failures:
            method = failure.error and unimplemented_method(self._subject, failure.error)
            if method:
                return Abstract(f"It leaves `{method}` to its subclasses.")
        guess, failure = self._failures[0]
        ending = f" None of {len(self._failures)} guesses suited it." * (len(self._failures) > 1)
        return NotCovered(f"{guess}: {str(failure).rstrip('.')}.{ending}", guess)


def _lacks_a_cutoff(parameter: Parameter) -> bool:
    """Over a whole list, the precision and the recall of every ranking are the same."""
    return parameter.default is None and parameter.is_named("top_?[kn]|k")


def _turned_on(parameter: Parameter, form: Form | None) -> list[str]:
    if parameter.default is False:
        return ["True"]
    if not is_off(parameter.default):
        return []
    if parameter.is_named("(.*_)?smoothing"):
        return ["0.1"]
    if form is None or not parameter.is_named(r"(pos|neg|class|label)\w*_weights?"):
        return []
    for_each = f"[2.0] * {form.specs()[1].shape[-1]}"
    return ["2.0", for_each] if parameter.is_named("(pos|neg).*") else [for_each]


def _numbers_used(constructor: Constructor, name: str) -> list[str]:
    """A number from the package's own examples is better than one that goes by the name."""
    return [use[name] for use in constructor.uses if re.fullmatch(r"[\d.]+", use.get(name, ""))][:1]


@functools.lru_cache(maxsize=None)
def _backend() -> Backend:
    return load_backend(Settings(device="cpu"))
