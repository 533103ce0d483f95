"""A trained model under the global policy: a copy of its layers, then of its weights."""

from __future__ import annotations

import functools
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, Callable, Sequence

from conformance.backends import keras_adapter
from conformance.backends.tensors import as_tensors, is_tensor, shape_of
from conformance.core.errors import ConformanceError, require_choice
from conformance.core.policies import FLOAT32
from conformance.core.wording import describe_error
from conformance.models.constructors import Constructions
from conformance.models.copying import Copier
from conformance.models.layers import global_policy, is_layer, is_narrow, sublayers, weights_of
from conformance.models.portable import trained
from conformance.precision import naming

FirstCall = Callable[[Any], Any]
_USE_A_FUNCTION = (
    "Give each custom layer a complete get_config(), or pass a function that makes the model "
    "(package.module:factory)."
)


@dataclass(frozen=True, eq=False)
class Original:
    """The user's model, which is only ever read, and the constructor calls that were seen."""

    model: Any
    made: Constructions

    @classmethod
    def of(cls, model: Any) -> Original:
        """From a model, or from a function that makes one."""
        made = Constructions()
        if callable(model) and not is_layer(model):
            name = getattr(model, "__name__", "The function")
            try:
                with global_policy(FLOAT32), made.watching(), keras_adapter().fresh_names():
                    model = model()
            except (Exception, SystemExit) as error:
                raise ConformanceError(
                    "bad-factory",
                    f"{name}() raises {describe_error(error)}",
                    "It must take no arguments, and return the model.",
                ) from error
        if not is_layer(model):
            raise ConformanceError(
                "not-a-model",
                f"Got a {type(model).__name__}, which is no model or layer of this Keras.",
                "Pass one, or a function that returns one. `conformance doctor` shows which Keras "
                "is in use.",
            )
        return cls(model, made)

    def copier(self, kept: Sequence[str] = (), *, alone: bool = False) -> Copier:
        """`kept` holds the paths or the names of layers to run in float32."""
        parts, named = sublayers(self.model), self.paths_of(kept)
        valid = [*filter(None, parts), *naming.names_of(keras_adapter(), self.model).values()]
        chosen = [parts[require_choice("sublayer", p, valid)] for p in kept if p not in named]
        wide = [parts[path] for path in named.values() if path]
        return Copier(self.model, self.made, chosen, wide=wide, alone=alone)

    def paths_of(self, kept: Sequence[str]) -> dict[str, str]:
        """The path of each layer that is given by its name."""
        return naming.paths_of(keras_adapter(), self.model, kept)

    def built(self, first_call: FirstCall) -> Original:
        """Itself or, if it has never been called, a copy that has."""
        if self.model.built:
            return self
        with self.made.watching(), ExitStack() as stack:
            if not is_narrow(self.model):
                stack.enter_context(global_policy(FLOAT32))
            copy = self.rebuilt(self.copier(), first_call)
            first_call(copy)
        return Original(copy, self.made)

    def rebuilt(
        self,
        copier: Copier,
        first_call: FirstCall | None,
        *,
        may_crash: bool = False,
        **options: Any,
    ) -> Any:
        """`may_crash` is for a caller that will call the copy itself, and see any crash then."""
        copy = copier.copy(self.model, **options)
        self._require_separate(copy)
        self._copy_settings(copy)
        if self.lacks_weights(copy) and first_call is not None:
            try:
                first_call(copy)
            except Exception:
                if not may_crash:
                    raise
                if self.lacks_weights(copy):
                    return copy
            self._copy_settings(copy)
        self.copy_weights(copy, first_call is not None)
        return copy

    def lacks_weights(self, copy: Any) -> bool:
        return len(weights_of(copy)) < len(weights_of(self.model))

    def _require_separate(self, copy: Any) -> None:
        own = {id(part) for part in (*sublayers(self.model).values(), *weights_of(self.model))}
        if any(id(part) in own for part in (*sublayers(copy).values(), *weights_of(copy))):
            raise cannot_rebuild("A copy would share a layer or a weight with it.")

    def _copy_settings(self, copy: Any) -> None:
        """What is set on a layer after it is made. Parents come first, since theirs spreads."""
        old = sublayers(self.model)
        for path, part in sublayers(copy).items():
            source = old.get(path)
            if source is None or type(source) is not type(part):
                continue
            if part.trainable != source.trainable:
                part.trainable = source.trainable
            if hasattr(part, "set_vocabulary"):
                with suppress(Exception):  # it has none yet, or was given one that is fixed
                    part.set_vocabulary(source.get_vocabulary())

    def copy_weights(self, copy: Any, was_called: bool = True) -> None:
        old, new = weights_of(self.model), weights_of(copy)
        if not old:
            return
        if len(new) < len(old) and not was_called:
            raise ConformanceError(
                "missing-inputs",
                "The model makes its weights in its first call.",
                "Pass any batch that it takes as `inputs=`.",
            )
        if list(map(_shape, old)) != list(map(_shape, new)):
            raise cannot_rebuild(
                f"It has {len(old)} weights, and a copy has {len(new)}"
                + (" of other shapes." if len(old) == len(new) else ".")
            )
        copy.set_weights(self.model.get_weights())
        for part in sublayers(copy).values():
            if hasattr(part, "finalize_state"):  # such as the constants of a normalization
                part.finalize_state()


def calling_with(inputs: Any) -> FirstCall:
    return lambda model: model(as_tensors(inputs))


def _shape(weight: Any) -> Any:
    return shape_of(weight) if is_tensor(weight) else None


def cannot_rebuild(cause: str) -> ConformanceError:
    return ConformanceError("cannot-rebuild", f"Cannot rebuild the model. {cause}", _USE_A_FUNCTION)


def with_weights(build: Callable[..., Any], layer: Any, args: Any, kwargs: Any) -> Any:
    """A `build` whose layer gets the weights of `layer`, after a call with these arguments."""
    weights = layer.get_weights()
    if not weights:
        return build
    return functools.partial(trained, build, weights, keras_adapter().to_tensor, args, kwargs)
