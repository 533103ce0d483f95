"""The three helpers of `conformance.precision`.

Layers are changed in place, so they keep their class, weights, checkpoints and `train_step`.
"""

from __future__ import annotations

import functools
import inspect
from abc import ABC, abstractmethod
from typing import Any, ContextManager, Sequence

from conformance.backends.selection import generation_module
from conformance.core.errors import ConformanceError, require_choice
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.precision.casts import Casts
from conformance.precision.interception import Around, Function, intercept

_STEPS = ("train_step", "test_step", "predict_step", "compute_loss")
_FRAMEWORKS = ("keras", "tf_keras", "tensorflow", "torch", "flax")
_RETURNS = "_conformance_returns"  # on a pinned layer: the dtype to cast its outputs back to


class Wrappers(ABC):
    keras: Any
    structure: Any  # the generation's modules of these names
    hooks: Any
    casts: Casts

    @abstractmethod
    def float32_scope(self) -> ContextManager[bool]:
        """Layers made in it are float32, and so are variables read. Yields if it is outermost."""

    @abstractmethod
    def is_module(self, obj: Any) -> bool:
        """Whether it is an object that can hold layers and variables."""

    @abstractmethod
    def is_tensor(self, obj: Any) -> bool: ...

    @abstractmethod
    def calls_of(self, obj: Any) -> Sequence[str] | None:
        """The methods that a call of it ends in, or None if it needs a proxy."""

    @abstractmethod
    def proxy(self, obj: Any, around: Around) -> Any: ...

    @abstractmethod
    def switch_to_float32(self, layer: Any) -> None: ...

    @abstractmethod
    def pin_methods(self, layer: Any) -> None:
        """Intercept what this Keras runs on a layer besides its call."""

    def in_float32(self, build: Any) -> Any:
        if not callable(build) or self.is_module(build):
            raise ConformanceError(
                "bad-argument",
                f"in_float32() got a {type(build).__name__}, not a function that makes one.",
                "It must run the constructor itself: write in_float32(lambda: Layer(...)).",
            )
        with self.float32_scope():
            obj = build()
        self._require_usable(obj, "in_float32")
        if self.calls_of(obj) is None:
            return self.proxy(obj, self.run_in_float32)
        self._pin(obj, returns=None)
        return obj

    def cast_inputs(self, obj: Any) -> Any:
        self._require_usable(obj, "cast_inputs")
        dtype = self.keras.mixed_precision.global_policy().compute_dtype
        is_layer = isinstance(obj, self.keras.layers.Layer)
        around = functools.partial(self._run_on_cast_inputs, dtype=None if is_layer else dtype)
        calls = self.calls_of(obj)
        if calls is None:
            return self.proxy(obj, around)
        lacks_call = is_layer and type(obj).call is self.keras.layers.Layer.call
        for name in self._own_methods(obj) if lacks_call else calls:
            intercept(obj, name, around)
        self._forget_traces(obj)
        return obj

    def keep_float32(self, model: Any, paths: Sequence[str]) -> None:
        if not self.is_module(model):
            raise _misuse("keep_float32", model, "Pass the model, then the paths of its sublayers.")
        found = [(path, *self._follow(model, path)) for path in paths]  # a typo must change nothing
        for _, layer, rest in sorted(found, key=lambda entry: -len(entry[0])):
            if rest:
                intercept(layer, "build", functools.partial(self._build_then_keep, path=rest))
            elif layer.compute_dtype in SIXTEEN_BIT:
                self._pin(layer, returns=layer.compute_dtype)
            else:
                self._pin(layer, returns=getattr(layer, _RETURNS, None))
        self._forget_traces(model)

    def _follow(self, model: Any, path: str) -> tuple[Any, str]:
        """The layer at `path`, or the one whose `build` has yet to make the rest of the path."""
        is_layer, steps = self.structure.is_layer, path.split(".")
        obj, owner, rest = model, model, path
        for index, step in enumerate(steps):
            obj = dict(self.structure.children(obj)).get(step, getattr(obj, step, None))
            if is_layer(obj):
                owner, rest = obj, ".".join(steps[index + 1 :])
        will_build = is_layer(owner) and not owner.built and self.hooks.has_own_build(owner)
        if owner is not obj and not (rest and will_build):
            valid = [p for p, part in self.structure.walk(model) if p and is_layer(part)]
            require_choice("sublayer", path, valid)
        return owner, rest

    def _build_then_keep(
        self, layer: Any, build: Function, args: Any, kwargs: Any, path: str
    ) -> None:
        build(*args, **kwargs)
        layer.built = True
        self.keep_float32(layer, [path])

    def _pin(self, root: Any, returns: str | None) -> None:
        parts = (part for _, part in self.structure.walk(root) if part is not root)
        for obj in (root, *filter(self.structure.is_layer, parts)):
            is_new, is_layer = not is_pinned(obj), isinstance(obj, self.keras.layers.Layer)
            setattr(obj, _RETURNS, returns if obj is root else None)
            if is_layer:
                self.switch_to_float32(obj)
            if is_layer and is_new:
                self.pin_methods(obj)
            if is_new:
                own = self._own_methods(obj) if obj is root else ()
                for name in dict.fromkeys([*(self.calls_of(obj) or ()), *own]):
                    intercept(obj, name, self.run_in_float32)
            self._forget_traces(obj)

    def run_in_float32(self, owner: Any, method: Function, args: Any, kwargs: Any) -> Any:
        with self.float32_scope() as is_outermost:
            args, kwargs = self.casts.widen((args, kwargs))
            result = method(*args, **kwargs)
        returns = getattr(owner, _RETURNS, None)
        return self.casts.narrow(result, returns) if returns and is_outermost else result

    def _run_on_cast_inputs(
        self, owner: Any, method: Function, args: Any, kwargs: Any, dtype: str | None
    ) -> Any:
        args, kwargs = self.casts.cast((args, kwargs), dtype or owner.compute_dtype)
        return method(*args, **kwargs)

    def _own_methods(self, obj: Any) -> list[str]:
        """The ways in that a library adds beside `call`, such as a metric's `update_state`."""
        classes = [c for c in type(obj).__mro__ if c.__module__.split(".")[0] not in _FRAMEWORKS]
        names = {n for c in classes for n, value in vars(c).items() if inspect.isfunction(value)}
        return sorted(
            name
            for name in names
            if not name.startswith("_")
            and (name in _STEPS or not hasattr(self.keras.Model, name))
            and inspect.ismethod(getattr(obj, name, None))
        )

    def _forget_traces(self, model: Any) -> None:
        if isinstance(model, self.keras.Model):
            model.train_function = model.test_function = model.predict_function = None

    def _require_usable(self, obj: Any, helper: str) -> None:
        if obj is None or inspect.isclass(obj) or self.is_tensor(obj):
            raise _misuse(helper, obj, "It works on a layer, a model, a module or a function.")


def load_wrappers() -> Wrappers:
    wrappers: Wrappers = generation_module("wrappers").WRAPPERS
    return wrappers


def is_pinned(layer: Any) -> bool:
    """Whether `keep_float32` or `in_float32` has changed it, which no config shows."""
    return hasattr(layer, _RETURNS)


def _misuse(helper: str, obj: Any, hint: str) -> ConformanceError:
    what = f"the class {obj.__name__}" if inspect.isclass(obj) else f"a {type(obj).__name__}"
    return ConformanceError("bad-argument", f"{helper}() got {what}.", hint)
