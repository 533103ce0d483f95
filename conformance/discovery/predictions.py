"""Find the labels and predictions that a loss or a metric is meant for, at a realistic size.

Its words say which to try first, and how it behaves in float32 says whether they suit it.
"""

from __future__ import annotations

import copy
import inspect
import re
from dataclasses import replace
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np

from conformance.backends.backend import Backend
from conformance.core.kinds import LOSS, METRIC, kind_of_class
from conformance.core.policies import FLOAT32
from conformance.core.settings import Settings
from conformance.core.specs import floats, ints, labels
from conformance.core.targets import Target
from conformance.discovery.kinds import parameters_of
from conformance.execution.builds import Builds
from conformance.execution.invocations import REFERENCE, Crash
from conformance.execution.session import TargetSession
from conformance.numerics import Array
from conformance.numerics.batches import Input

_MANY_CLASSES = 3000
_BOXES = '''def boxes(seed):
    """Corners as shares of the image, near to those of any other seed."""
    corners = np.random.RandomState(0).uniform(0.1, 0.3, (64, 4)) + [0, 0, 0.5, 0.5]
    return np.float32(corners + np.random.RandomState(seed).normal(0, 0.03, (64, 4)))'''
_CLASS_IDS = '''def class_ids(seed, classes):
    """Most of them are the same for any other seed."""
    common, own = (np.random.RandomState(s).randint(classes, size=(256, 8)) for s in (0, seed))
    return np.int32(np.where(np.random.RandomState(seed).rand(256, 8) < 0.8, common, own))'''
_OVERLAP = "dice|jaccard|iou|tversky|lovasz|segmentation|pixels?"
_TWO_CLASSES = "binary|sigmoid|bce"


class Form(NamedTuple):
    inputs: str  # as source text
    activation: str | None = None
    words: str = ""  # those that speak for it
    needs_words: bool = False

    @property
    def definitions(self) -> list[str]:
        sources = {"boxes(": _BOXES, "class_ids(": _CLASS_IDS}
        return [source for call, source in sources.items() if call in self.inputs]

    def specs(self) -> Any:
        names = {"np": np, "floats": floats, "ints": ints, "labels": labels}
        exec("\n".join(self.definitions), names)
        return eval(self.inputs, names)


class Unsuited(Exception):
    """The text says why."""

    def __init__(self, reason: str, error: BaseException | None = None) -> None:
        super().__init__(reason)
        self.error = error


class AveragedByKeras(Unsuited):
    """The map suits the loss, but Keras's mean over it can fail, and hide the loss's own faults."""


class NotForKeras(Exception):
    """It takes labels and predictions, but no model can be compiled with it."""


def forms_for(subject: Any, classes: int | None = None, **arguments: Any) -> list[Form]:
    """The likeliest first. `subject` is a class or a function, and `arguments` its settings."""
    name, doc = _words(subject.__name__), _words(f"{subject.__module__} {subject.__doc__}")

    def is_in(text: str, form: Form) -> bool:
        return bool(form.words and re.search(rf"\b({form.words})\b", text))

    forms = (f for f in _forms(classes) if not f.needs_words or is_in(f"{name} {doc}", f))
    ranked = sorted(forms, key=lambda f: (not is_in(name, f), not is_in(doc, f)))
    ranked.sort(key=lambda form: not form.needs_words)  # boxes overlap too, but are no maps
    return (
        [f._replace(activation=None) for f in ranked]
        if _takes_logits(subject, arguments)
        else ranked
    )


def _forms(classes: int | None) -> Iterator[Form]:
    def form(labels: str, shape: Any, spread: str, *more: Any) -> Form:
        return Form(f'[labels("{labels}"), floats({", ".join(map(str, shape))}{spread})]', *more)

    rows = (32, classes or _MANY_CLASSES) if (classes or _MANY_CLASSES) > 100 else (256, classes)
    channels = classes or 1
    yield form("values", (256, classes or 8), "", None, "regression|quantiles?|error")
    yield Form(f"[class_ids(1, {classes or 10}), class_ids(2, {classes or 10})]")
    one_hot = form(
        "one_hot", rows, ", std=6", "softmax", "categorical|softmax|multi ?class|one hot"
    )
    yield from [one_hot] if channels > 1 else ()
    for batch, side in ((4, 256), (2, 64)) if channels <= 10 else ():
        shape, words = (batch, side, side, channels), f"{_OVERLAP}|{_TWO_CLASSES}"
        yield form("binary", shape, ", std=3", "sigmoid", words)
    yield from [one_hot] if channels == 1 else ()
    yield form("binary", (64, classes or 16), ", std=3", "sigmoid", f"{_TWO_CLASSES}|multi ?label")
    yield form("index", rows, ", std=6", "softmax", "sparse")
    for each in ("one_hot", "index"):
        yield form(each, (4, 128, 128, min(classes or 3, 10)), ", std=3", "softmax", _OVERLAP)
    yield form("values", (256, classes or 8), ", low=2, high=5")
    yield form("values", (2, 256, 256, 3), ", low=0.2, high=0.8", None, "ssim|psnr|images?")
    yield form("index", (8, 32, classes or 100), ", std=6", "softmax")
    yield form("binary", (16, 16, classes or 4), ", std=3", "sigmoid")
    yield form("binary", (64, 16), ", std=3", None, "ranking|listwise|n?dcg", True)
    yield Form("[ints(8, 8, low=1, high=28), floats(8, 64, 28, std=3)]", None, "ctc", True)
    yield Form("[ints(64, high=2), floats(64, low=0, high=2)]", None, "contrastive", True)
    embeddings = "triplets?|lifted|embeddings?|contrastive"
    yield Form("[ints(32, high=6), floats(32, 16, std=0.25)]", None, embeddings)
    for tags in ("ints(32, high=6)", "ints(32, 6, high=2)"):  # a class, or several labels
        yield Form(f"[{tags}, floats(32, 32, std=3)]", None, "n ?pairs?|similarity matrix", True)
    yield Form("[boxes(1), boxes(2)]", None, "b?box(es)?|[gdc] ?iou", True)


def _words(text: str) -> str:
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text.replace("IoU", "Iou")
    )
    return re.sub(r"[\W_]+", " ", spaced).lower()


def _takes_logits(subject: Any, arguments: dict[str, Any]) -> bool:
    parameter = inspect.signature(subject).parameters.get("from_logits")
    if parameter is not None:
        return bool(arguments.get("from_logits", parameter.default) is True)
    names = parameters_of(getattr(subject, "call", subject))
    return any("logit" in name for name in names)


def require_suited(target: Target, form: Form, backend: Backend) -> None:
    session = TargetSession(Builds(target, backend, Settings()))
    try:
        with backend.isolated():
            _try_two_rows(target, form, backend)
            _Trial(session, form).run()
    except Crash as crash:
        raise Unsuited(str(crash), crash.raised.error) from None


def _try_two_rows(target: Target, form: Form, backend: Backend) -> None:
    """A loss that wants indices makes a row of each entry of a one-hot label: gigabytes in all."""
    many = f'"one_hot"), floats(32, {_MANY_CLASSES}'
    if many in form.inputs:
        small = copy.copy(target)
        small.inputs = form._replace(inputs=form.inputs.replace("(32, ", "(2, ")).specs()
        TargetSession(Builds(small, backend, Settings())).plain_run(FLOAT32, True)


class _Trial:
    def __init__(self, session: TargetSession, form: Form) -> None:
        self._session, self._form = session, form
        self._invocation = session.plain_run(FLOAT32, True)[0]
        self._labels, self._last = (x.values for x in self._invocation.call.batch.inputs)

    def run(self) -> None:
        y, x, form = self._labels, self._last, self._form.inputs
        fitted, unrelated = self._score(y, x), self._score(np.roll(y, 1, axis=0), x)
        if not np.isfinite(fitted):
            raise Unsuited("Its result is not finite in float32.")
        per_call = self._called_directly()
        if isinstance(per_call, (np.ndarray, np.generic, float, int, list, tuple)):
            raise NotForKeras("It returns no tensor, so `compile()` cannot use it.")
        is_loss = self._session.kind == LOSS
        if _same(fitted, unrelated):
            raise Unsuited("Right predictions score no better than wrong ones.")
        if is_loss and "labels(" in form and fitted > unrelated:
            raise Unsuited('It is higher for right predictions. For a score, use `kind="metric"`.')
        if '"binary"' in form and _same(fitted, self._score(y, np.where(y == 0, -x, x))):
            raise Unsuited("It ignores the classes that are absent.")
        if '"values"' in form and x.min() < 0 and not self._takes_any_value():
            raise Unsuited("It does not take predictions of any size and sign.")
        if '"values"' in form and _same(fitted, self._score(np.trunc(y), np.trunc(x))):
            raise Unsuited("It reads only the whole part of a value.")
        if "class_ids(" in form and (is_loss or not self._compares_ids()):
            raise Unsuited("It does not take class ids as predictions.")
        if x.size > 2**17 and is_loss and len(getattr(per_call, "shape", ())) > 2:
            raise AveragedByKeras("It scores each pixel alone, and Keras takes the mean.")

    def _takes_any_value(self) -> bool:
        """It scores the labels themselves best, and does not clip them to a probability."""
        y, x = self._labels, self._last
        exact = self._score(y, y)
        others = [self._score(y, near) for near in (y / 2, y * 2, y - 0.5, y + 0.5)]
        sides = {other > exact for other in others if not _same(other, exact)}
        clips = _same(self._score(y, x), self._score(y, np.clip(x, 0, 1)))
        # A loss of correlations, as between two views of a batch, scores all of them alike.
        is_best = len(sides) == 1 or (not sides and self._session.kind == LOSS)
        return is_best and not np.isnan([exact, *others]).any() and not clips

    def _compares_ids(self) -> bool:
        """It ignores fractions, or else it counts nothing but exact matches."""
        y, x = self._labels.astype("float32"), self._last.astype("float32")
        fitted = self._score(y, x)  # as floats, so that only the fractions make a difference
        fractions = np.random.RandomState(0).uniform(0.1, 0.9, (2, *y.shape)).astype("float32")
        if _same(fitted, self._score(y + fractions[0], x + fractions[1])):
            return True
        near, far = (self._score(y, x + np.float32(step)) for step in (1e-3, 0.4))
        return _same(near, far) and not _same(near, fitted)

    def _score(self, *values: Array) -> float:
        call, given = self._invocation.call, iter(values)

        def changed(x: Input) -> Input:
            new = next(given)  # fractions in place of ids must not be cast back to integers
            return replace(x, values=new, dtype=x.dtype if x.is_float else new.dtype.name)

        batch = call.batch.map(changed)
        outputs = self._session.run(replace(self._invocation, call=replace(call, batch=batch)))
        # Counts by class add up to the same total whatever is predicted, but their cubes do not.
        parts = [np.float64(part) for part in outputs.outputs.values() if part.size]
        power = 1 if self._session.kind == LOSS else 3
        return float(sum(np.mean(part**power) for part in parts)) if parts else np.nan

    def _called_directly(self) -> Any:
        """What it returns before Keras converts and averages that, or None."""
        instance, adapter = self._session.instance(REFERENCE), self._session.backend.adapter
        if kind_of_class(type(instance.obj)) == METRIC:
            return None
        function: Callable[..., Any] = getattr(instance.obj, "call", instance.obj)
        activation = adapter.keras.activations.get(self._form.activation)
        try:
            return function(
                adapter.to_tensor(self._labels), activation(adapter.to_tensor(self._last))
            )
        except Exception:
            return None


def _same(a: float, b: float) -> bool:
    return bool(np.isclose(a, b, rtol=1e-5, atol=1e-30))
