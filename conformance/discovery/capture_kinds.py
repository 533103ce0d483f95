"""Record how a library's tests use its losses, metrics and optimizers.

A class is heard through its own methods. A function is heard through Python's profiling hook,
because tests have imported it by name, and may compare it with what Keras has registered.
"""

from __future__ import annotations

import functools
import inspect
import sys
import weakref
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any, Callable, Iterator, Mapping, NamedTuple

import numpy as np

from conformance.backends import load_backend
from conformance.backends.optimizers import is_optimizer
from conformance.backends.patching import patched, unconverted
from conformance.backends.tensors import is_tensor
from conformance.core.kinds import LAYER, LOSS, METRIC, OPTIMIZER, kind_of_class
from conformance.core.settings import Settings
from conformance.core.targets import Target
from conformance.discovery.kinds import code_of, kind_of_export, made_scorer
from conformance.discovery.predictions import NotForKeras, Unsuited, forms_for, require_suited
from conformance.models.calls import Placeholder, Unrecordable
from conformance.models.constructors import by_keyword

_METHODS = {LOSS: "__call__", METRIC: "update_state"}
_CONVERTED = "tf__"  # AutoGraph runs a copy of a function, under this prefix


@dataclass(frozen=True)
class Use:
    """A class or a function, and the settings that a test gave it."""

    subject: Any
    kind: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    @property
    def build(self) -> Callable[..., Any]:
        if any(map(is_optimizer, (*self.args, *self.kwargs.values()))):
            return functools.partial(_around_copies, self.subject, *self.args, **self.kwargs)
        return functools.partial(self.subject, *self.args, **self.kwargs)

    def target(self, name: str, inputs: list[Any], library: str) -> Target:
        """A call on symbolic tensors shows no values, so it gets those that a scan would guess."""
        declare = functools.partial(Target, name, self.build, kind=self.kind, library=library)
        if not any(isinstance(x, Placeholder) for x in inputs):
            return declare(inputs)
        shape, backend = inputs[1].shape, load_backend(Settings(device="cpu"))
        forms = forms_for(self.subject, shape[-1] if len(shape) > 1 else None, **self.kwargs)
        for form in forms:
            target = declare(form.specs(), activation=form.activation)
            with suppress(Unsuited, NotForKeras):
                require_suited(target, form, backend)
                return target
        raise Unrecordable("It is called only on symbolic tensors, and no guessed values suit it.")


def _around_copies(wrapper: type, /, *args: Any, **kwargs: Any) -> Any:
    """An optimizer has state, so each build of its wrapper needs a new one."""

    def new(value: Any) -> Any:
        return type(value).from_config(value.get_config()) if is_optimizer(value) else value

    return wrapper(*map(new, args), **{name: new(value) for name, value in kwargs.items()})


class _Function(NamedTuple):
    subject: Any
    kind: str


# Takes the use, and the labels, predictions and any sample weights. It must not raise.
Listener = Callable[[Use, "list[Any]"], None]


class Uses:
    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        """`is_wanted` takes the name of a module."""
        self._is_wanted = is_wanted
        self._modules: set[str] = set()
        self._classes: dict[type, str] = {}
        self._functions: dict[str, dict[str, _Function]] = {}  # by name, and then by module
        self._compiled: dict[int, _Function] = {}  # those under `tf.function`, by id
        self._made: dict[int, tuple[weakref.ref[Any], Use]] = {}
        self._closures: dict[tuple[str, str], Use] = {}  # the latest that each factory has made
        self._depth = 0  # what one of them calls is checked as a part of it
        self._pending: tuple[FrameType, Callable[[Any], None]] | None = None

    @contextmanager
    def watching(self, listener: Listener) -> Iterator[None]:
        self._find_new()
        self._listener, self._depth, self._pending = listener, 0, None
        with ExitStack() as stack:
            for cls, kind in self._classes.items():
                stack.enter_context(patched(cls, "__init__", self._constructor(cls, kind)))
                method = "__call__" if kind_of_class(cls) == LAYER else _METHODS.get(kind)
                if method:
                    stack.enter_context(patched(cls, method, self._method(getattr(cls, method))))
            for cls in {type(function.subject) for function in self._compiled.values()}:
                stack.enter_context(patched(cls, "__call__", self._compiled_call(cls.__call__)))
            if self._functions and sys.getprofile() is None:
                stack.callback(sys.setprofile, None)
                sys.setprofile(self._on_event)
            yield

    def _find_new(self) -> None:
        for name in sorted(sys.modules.keys() - self._modules):
            self._modules.add(name)
            values = list(getattr(sys.modules.get(name), "__dict__", {}).values())
            if not self._is_wanted(name) or not any(map(_is_of_a_framework, values)):
                continue
            for value in values:
                kind = kind_of_export(value)
                if kind not in (None, LAYER) and value.__module__ == name:
                    self._add(value, str(kind))

    def _add(self, value: Any, kind: str) -> None:
        if inspect.isclass(value):
            self._classes[value] = kind
        elif not inspect.isfunction(value):
            self._compiled[id(value)] = _Function(value, kind)
        else:
            for code in filter(None, (code_of(value), made_scorer(value))):
                for name in (code.co_name, _CONVERTED + code.co_name):
                    self._functions.setdefault(name, {})[value.__module__] = _Function(value, kind)

    def _constructor(self, cls: type, kind: str) -> Any:
        native = cls.__init__  # type: ignore[misc]

        @unconverted
        @functools.wraps(native)
        def init(obj: Any, /, *args: Any, **kwargs: Any) -> None:
            __tracebackhide__ = True
            native(obj, *args, **kwargs)
            if type(obj) is cls:
                args, kwargs = by_keyword(cls, args, kwargs)
                use, key = Use(cls, kind, args, kwargs), id(obj)
                self._made[key] = (weakref.ref(obj, lambda _: self._made.pop(key, None)), use)
                if kind == OPTIMIZER:
                    self._listener(use, [])

        return init

    def _method(self, native: Any) -> Any:
        """AutoGraph has to convert this, or it would not reach the method."""
        enter, leave = self._enter, self._leave

        @functools.wraps(native)
        def method(obj: Any, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            enter()
            try:
                result = native(obj, *args, **kwargs)
            except BaseException:
                leave()
                raise
            leave(obj, native, args, kwargs)
            return result

        return method

    def _compiled_call(self, native: Any) -> Any:
        heard = self._method(native)

        @unconverted
        @functools.wraps(native)
        def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return (heard if id(function) in self._compiled else native)(function, *args, **kwargs)

        return call

    @unconverted
    def _enter(self) -> None:
        self._depth += 1

    @unconverted
    def _leave(self, obj: Any = None, native: Any = None, args: Any = (), kwargs: Any = ()) -> None:
        self._depth -= 1
        if obj is None or self._depth or self._pending:
            return
        with suppress(TypeError, ValueError):  # the signature is not the one that was called
            if id(obj) in self._compiled:
                given = inspect.signature(obj).bind(*args, **kwargs).arguments
                self._tell_of_function(self._compiled[id(obj)], dict(given))
            elif id(obj) in self._made:
                given = inspect.signature(native).bind(obj, *args, **kwargs).arguments
                self._tell(self._made[id(obj)][1], list(given.values())[1:])

    def _on_event(self, frame: FrameType, event: str, result: Any) -> None:
        """It runs at every call and return, so it is quick."""
        if event == "call" and frame.f_code.co_name in self._functions:
            if not self._depth and self._pending is None:
                self._start(frame)
        elif event == "return" and self._pending is not None and frame is self._pending[0]:
            then, self._pending = self._pending[1], None
            then(result)

    def _start(self, frame: FrameType) -> None:
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        function = self._functions[code.co_name].get(module)
        if function is None:
            return
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        given = {name: frame.f_locals[name] for name in names}
        key, is_inner = (module, function.subject.__name__), False
        if made_scorer(function.subject):
            is_inner = code.co_name not in (key[1], _CONVERTED + key[1])

        def then(result: Any) -> None:
            if inspect.isfunction(result):
                self._closures[key] = Use(*function, (), _settings(function.subject, given))
            elif not is_tensor(result) or isinstance(result, (np.ndarray, np.generic)):
                return  # it raised, or it is not written for Keras
            elif not is_inner:
                self._tell_of_function(function, given)
            elif key in self._closures:
                self._tell(self._closures[key], list(given.values())[:2])

        self._pending = (frame, then)

    def _tell_of_function(self, function: _Function, given: dict[str, Any]) -> None:
        names = list(given)
        settings = _settings(function.subject, {name: given[name] for name in names[2:]})
        self._tell(Use(*function, (), settings), [given[name] for name in names[:2]])

    def _tell(self, use: Use, inputs: list[Any]) -> None:
        self._listener(use, [x for x in inputs if x is not None])


def _settings(function: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {n: v for n, v in given.items() if n in parameters and v is not parameters[n].default}


def _is_of_a_framework(value: Any) -> bool:
    """A module that imports none has no use for tensors, whatever its functions' parameters."""
    is_named = issubclass(type(value), type) or inspect.isfunction(value)
    is_module = issubclass(type(value), type(sys))
    origin = vars(value).get("__name__") if is_module else is_named and value.__module__
    return str(origin).partition(".")[0] in ("keras", "tf_keras", "tensorflow", "torch", "jax")
