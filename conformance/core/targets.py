"""What to check: a target, the task that it should learn, and its cases in pytest."""

from __future__ import annotations

import functools
import inspect
import sys
import unittest
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, Mapping, Sequence, TypeVar

import numpy as np
from packaging.requirements import InvalidRequirement, Requirement

from conformance.core import kinds
from conformance.core.errors import ConformanceError, declaration_error, require_choice
from conformance.core.settings import case_id
from conformance.core.specs import SPECS, Floats, Labels
from conformance.core.trees import leaves, map_leaves


@dataclass(frozen=True)
class Task:
    """A small problem that the target learns in a short `fit()`.

    `data(rng, count)` makes `(x, y)`, with `y` None if the model computes its own loss.
    `metric(model, x, y)` scores held-out data, and float32 must reach `goal` on it.
    `model(obj)` wraps the target in a Keras model, if it is not one already.
    """

    data: Callable[[np.random.RandomState, int], tuple[Any, Any]]
    metric: Callable[[Any, Any, Any], float]
    goal: float
    model: Callable[[Any], Any] | None = None
    loss: Any = None
    steps: int = 40
    batch_size: int = 32
    learning_rate: float = 0.01

    def __post_init__(self) -> None:
        for name in ("data", "metric", "model"):
            value = getattr(self, name)
            if not callable(value) and (value is not None or name != "model"):
                raise declaration_error(f"Task got {name}={value!r}.", "Give a function.")
        if not isinstance(self.goal, (int, float)):
            raise declaration_error(f"Task got goal={self.goal!r}.", "Give a number.")
        for name in ("steps", "batch_size", "learning_rate"):
            value = getattr(self, name)
            if not isinstance(value, (int, float)) or value <= 0:
                raise declaration_error(f"Task got {name}={value!r}.", "Give a positive number.")


class Target:
    """A layer, model, function, loss, metric or optimizer, and the inputs to call it with.

    Args:
        name: Unique within a run; test ids start with it.
        build: Makes a fresh object each time that it is called, under the policy then in force.
        inputs: The call's positional arguments: specs, arrays, constants, or nests of them.
            A loss or a metric takes labels and predictions, and an optimizer takes none.
        kwargs: Its keyword arguments, of the same kinds.
        call: `call(obj, *inputs, **kwargs)` replaces the plain call.
        loss: `loss(outputs)` replaces the default loss, a fixed random projection.
        task: Turns on the `training` check.
        input_contract: `("float32" or "compute", reason)`, if it takes only one float dtype.
        tolerance: `(relative error, reason)`, accepted with a `warn` beyond the budget.
        requires: Requirements such as `"mylib>=2"`; where one is not met, the cases skip.
        library: The row in reports; by default the distribution that defines the object.
        marks: Names of pytest markers for its cases, such as `"pretrained"`.
        kind: `"loss"` or `"metric"` for a function that is one. An object tells its own kind.
        activation: `"softmax"` or `"sigmoid"`, if a last layer makes the predictions from logits.
    """

    def __init__(
        self,
        name: str,
        build: Callable[..., Any],
        inputs: Sequence[Any] | None = None,
        *,
        kwargs: Mapping[str, Any] | None = None,
        call: Callable[..., Any] | None = None,
        loss: Callable[[Any], Any] | None = None,
        task: Task | None = None,
        input_contract: tuple[str, str] | None = None,
        tolerance: tuple[float, str] | None = None,
        requires: str | Sequence[str] = (),
        library: str | None = None,
        marks: str | Sequence[str] = (),
        kind: str | None = None,
        activation: str | None = None,
        **unknown: Any,
    ) -> None:
        self.name = name
        self.identity = object()  # which its copies under a workaround share
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise self._wrong("needs a name", "Pass printable text as the first argument.")
        for keyword in unknown:
            valid = list(inspect.signature(Target).parameters)[3:-1]
            require_choice("Target keyword", keyword, valid)
        if kind is not None:
            require_choice("kind", kind, kinds.KINDS)
        if activation is not None:
            require_choice("activation", activation, kinds.ACTIVATIONS)
        self.kind, self.activation = kind, activation
        if (
            inputs is None
            and kind in (None, kinds.OPTIMIZER)
            and not hasattr(unwrap(build), "call")
        ):
            self.kind, inputs = kinds.OPTIMIZER, []
        self.build = self._checked_build(build)
        if not isinstance(inputs, (list, tuple)):
            raise self._wrong(
                "has no inputs" if inputs is None else "has inputs that are not a list",
                "List the call's positional arguments, as in inputs=[floats(8, 16)].",
            )
        if kwargs is not None and not isinstance(kwargs, Mapping):
            raise self._wrong("has kwargs that are not a dict", 'Write kwargs={"mask": ...}.')
        self.inputs: list[Any] = map_leaves(self._checked_input, list(inputs), "inputs")
        self.kwargs: dict[str, Any] = map_leaves(self._checked_input, kwargs or {}, "kwargs")
        for keyword, function in (("call", call), ("loss", loss)):
            if function is not None and not callable(function):
                raise self._wrong(f"has {keyword}={function!r}", "Give a function.")
        if task is not None and not isinstance(task, Task):
            raise self._wrong(f"has task={task!r}", "Give a conformance.Task.")
        if library is not None and not (
            isinstance(library, str) and library.strip() and library.isprintable()
        ):
            raise self._wrong(f"has library={library!r}", "Give the distribution's name.")
        self.call, self.loss, self.task, self.library = call, loss, task, library
        self.input_contract = input_contract
        self.tolerance = tolerance
        self._check_exemptions()
        self._check_kind()
        self.requires = tuple(map(self._requirement, listed(requires)))
        self.marks = listed(marks)

    def __repr__(self) -> str:
        return f"Target({self.name!r})"

    def kind_of(self, built: Any) -> str:
        """A loss or a metric that is declared with a call of its own is checked as a function."""
        found = kinds.kind_of_class(type(built))
        if self.kind == kinds.OPTIMIZER != found:
            raise self._wrong(
                f"has no inputs, and builds a {type(built).__name__}, which is no optimizer",
                "List the call's positional arguments, as in inputs=[floats(8, 16)].",
            )
        if self.kind is None and found == kinds.OPTIMIZER and self.call is None:
            raise self._wrong("builds an optimizer, which takes no inputs", "Leave them out.")
        if self.kind in kinds.SCORERS and found not in (self.kind, kinds.LAYER, kinds.LOSS):
            problem = f"has kind={self.kind!r}, and builds {kinds.with_article(found)}"
            raise self._wrong(problem, "Leave `kind` out.")
        kind = self.kind or (found if found in kinds.SCORERS and self._can_score else kinds.LAYER)
        if self.activation is not None and kind not in kinds.SCORERS:
            raise self._wrong(
                "has an activation, but is not known to be a loss or a metric",
                'Say which it is, with kind="loss" or kind="metric".',
            )
        return kind

    @property
    def _can_score(self) -> bool:
        """Whether it is called as `compile()` calls a loss or a metric."""
        given = [*self.inputs, *self.kwargs.values()]
        are_tensors = all(isinstance(x, (*SPECS, np.ndarray)) for x in given)
        is_plain = self.call is None and self.loss is None and self.task is None
        fits = len(self.inputs) >= 2 and len(given) <= 3 and set(self.kwargs) <= {"sample_weight"}
        return are_tensors and is_plain and fits

    def _check_kind(self) -> None:
        if (self.kind in kinds.SCORERS or self.activation) and not self._can_score:
            raise self._wrong(
                "is not called as compile() calls a loss or a metric",
                "Give inputs=[labels, predictions], perhaps with sample weights as a third, and "
                "no `call`, `loss` or `task`.",
            )
        extras = (self.inputs, self.kwargs, self.call, self.loss, self.task, self.input_contract)
        if self.kind == kinds.OPTIMIZER and any(extras):
            raise self._wrong(
                "is declared as an optimizer, which is neither called nor given inputs",
                "Give an optimizer only its name and build, and anything else its `inputs`.",
            )
        count = sum(isinstance(x, Labels) for _, x in leaves([self.inputs, self.kwargs]))
        if count and (count > 1 or list(map(type, self.inputs[:2])) != [Labels, Floats]):
            raise self._wrong(
                "has labels() with no predictions to fit",
                'Put them first, before floats(): inputs=[labels("index"), floats(32, 1000)].',
            )

    def _wrong(self, problem: str, hint: str) -> ConformanceError:
        return declaration_error(f"Target {self.name!r} {problem}.", hint)

    def _checked_build(self, build: Any) -> Callable[..., Any]:
        own_kind = kinds.kind_of_class(type(build))
        if (
            not callable(build)
            or own_kind == kinds.METRIC
            or (not inspect.isclass(build) and hasattr(type(build), "trainable_variables"))
        ):
            raise self._wrong(
                f"got a {type(build).__name__} object to build",
                "Each policy needs a fresh one: pass the class, a functools.partial or a lambda.",
            )
        if not inspect.isclass(unwrap(build)) and not kinds.accepts(build, 0):
            if (self.kind in kinds.SCORERS or own_kind == kinds.LOSS) and kinds.accepts(build, 2):
                return kinds.Given(build)
            if self.kind == kinds.OPTIMIZER and kinds.accepts(build, 1):
                return build  # type: ignore[no-any-return]  # it takes the model
        try:
            inspect.signature(build).bind()
        except TypeError as error:
            raise self._wrong(
                f"cannot be built without arguments ({error})",
                "Bind them with functools.partial; to check a function, pass `lambda: function`, "
                'or say kind="loss" or kind="metric" if it is one.',
            ) from None
        except ValueError:
            pass  # some built-in callables have no signature
        return build  # type: ignore[no-any-return]

    def _checked_input(self, name: str, value: Any) -> Any:
        if isinstance(value, (*SPECS, bool, int, float, str, bytes, type(None))):
            return value
        if is_ragged(value):
            hint = "Pad it to one shape, or make it from plain arrays in `call`."
            raise self._wrong(f"has a ragged array as {name}", hint)
        if hasattr(value, "__array__"):
            return np.array(value)
        raise self._wrong(
            f"has a {type(value).__name__} as {name}",
            "Use floats(), ints(), mask(), a NumPy array or a constant; make anything else in "
            "`call`.",
        )

    def _check_exemptions(self) -> None:
        contract, tolerance = self.input_contract, self.tolerance
        if contract is not None and not (
            _has_reason(contract) and contract[0] in ("float32", "compute")
        ):
            raise self._wrong(
                f"has input_contract={contract!r}", 'Give ("float32" or "compute", "the reason").'
            )
        if tolerance is not None and not (
            _has_reason(tolerance) and isinstance(tolerance[0], float) and 0 < tolerance[0] < 1
        ):
            raise self._wrong(
                f"has tolerance={tolerance!r}",
                'Give a relative error below 1 and why it is acceptable: (0.05, "the reason").',
            )

    def _requirement(self, text: str) -> Requirement:
        try:
            return Requirement(text)
        except (InvalidRequirement, TypeError):
            raise self._wrong(f"requires {text!r}", 'Write it as for pip: "mylib>=2.1".') from None


def is_ragged(value: Any) -> bool:
    """Whether it is an array whose entries are rows of their own, not all of one shape."""
    if not isinstance(value, np.ndarray) or value.dtype.kind != "O":
        return hasattr(value, "row_splits")
    rows = (np.array(entry, dtype=object) for entry in value.flat)
    return len({row.shape for row in rows}) > 1


def unwrap(build: Callable[..., Any]) -> Callable[..., Any]:
    """The class or function behind any `functools.partial`."""
    while isinstance(build, functools.partial):
        build = build.func
    return build


def listed(value: str | Sequence[str]) -> tuple[str, ...]:
    """One name stands for a list of one."""
    return (value,) if isinstance(value, str) else tuple(value)


def _has_reason(pair: Any) -> bool:
    return (
        isinstance(pair, (tuple, list))
        and len(pair) == 2
        and isinstance(pair[1], str)
        and bool(pair[1].strip())
    )


# On a module: all the targets of its decorators, including those of tests that pytest overlooks.
DECLARED = "_conformance_declared"
TARGETS_MARKER = "conformance_targets"
CURRENT_CASE = "_conformance_case"  # the attribute in which a `unittest.TestCase` gets its case

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Case:
    target: Target
    policy: str
    check: str
    mode: str
    _execute: Callable[[Case], None] = field(repr=False, compare=False)

    @property
    def id(self) -> str:
        return case_id(self.target.name, self.policy, self.check, self.mode)

    def run(self) -> None:
        """Run the check, record its cell, and pass, fail, xfail or skip the test."""
        __tracebackhide__ = True
        self._execute(self)


def parametrize(
    *targets: Target | Iterable[Target], public: Mapping[str, str] | None = None
) -> Callable[[Function], Function]:
    """Decorate a test that takes `case` and calls `case.run()`.

    `public` has the import path of each of a library's public classes, by the name that its
    targets start with. Badges then say how many of them were checked.
    """
    import pytest

    if public is not None and not (
        isinstance(public, Mapping) and all(isinstance(x, str) for x in (*public, *public.values()))
    ):
        raise declaration_error(
            "conformance.parametrize() got a `public` that is not a dict of texts.",
            'Give each class its import path, as in public={"Dense": "keras.layers.Dense"}.',
        )
    listed: list[Any] = []
    for entry in targets:
        listed += entry if isinstance(entry, Iterable) and not isinstance(entry, str) else [entry]
    strangers = [entry for entry in listed if not isinstance(entry, Target)]
    if strangers or not listed:
        got = f"a {type(strangers[0]).__name__}" if strangers else "no targets"
        raise declaration_error(
            f"conformance.parametrize() got {got}.",
            'Pass targets, as in parametrize(Target("Dense", build, inputs=[floats(8, 4)])).',
        )

    def decorate(test: Function) -> Function:
        if isinstance(test, Iterable):
            raise declaration_error(
                "conformance.parametrize() got several tests at once.",
                "Put it below absl's @parameterized decorator.",
            )
        module = sys.modules.get(getattr(test, "__module__", ""))
        getattr(module, "__dict__", {}).setdefault(DECLARED, []).extend(listed)
        marker = getattr(pytest.mark, TARGETS_MARKER).with_args(*listed, public=public or {})
        marked = marker(_given_its_case(test))
        decorated: Function = pytest.mark.mixed_precision(marked)
        return decorated

    return decorate


def _given_its_case(test: Any) -> Any:
    """unittest passes a method no arguments, so one that takes `case` gets it from `self`."""
    if inspect.isclass(test):
        for name, member in list(vars(test).items()):
            if name.startswith("test") and inspect.isfunction(member):
                setattr(test, name, _given_its_case(member))
        return test
    names = list(inspect.signature(test).parameters) if inspect.isfunction(test) else []
    if names[:1] != ["self"] or "case" not in names or hasattr(test, CURRENT_CASE):
        return test
    position = names.index("case") - 1

    @functools.wraps(test)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if not isinstance(self, unittest.TestCase):
            return test(self, *args, **kwargs)
        if not hasattr(self, CURRENT_CASE):
            raise ConformanceError(
                "needs-pytest",
                f"{test.__qualname__} gets its cases from a pytest plugin, which is not running.",
                "Run this file with `pytest` or `conformance run`.",
            )
        case = getattr(self, CURRENT_CASE)
        # Decorators such as absl's and mock.patch pass positional arguments of their own.
        if position <= len(args):
            return test(self, *args[:position], case, *args[position:], **kwargs)
        return test(self, *args, case=case, **kwargs)

    @functools.wraps(test)
    async def coroutine(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await method(self, *args, **kwargs)

    wrapper = coroutine if inspect.iscoroutinefunction(test) else method
    setattr(wrapper, CURRENT_CASE, None)  # so that a second decorator does not wrap it again
    return wrapper
