"""What diagnosis asks of a framework in order to write code for people to run."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from keyword import iskeyword
from typing import TYPE_CHECKING, Any, Iterable, Mapping, Protocol, Sequence

from conformance.backends.protocol import Stage
from conformance.core.targets import Target
from conformance.numerics.batches import Input

if TYPE_CHECKING:
    from conformance.backends.instance import Instance
    from conformance.backends.protocol import Call


class Unwritable(Exception):
    """Why there is no script, as a clause such as "the source of f is not available"."""


class Symptom(Enum):
    CRASH = auto()
    OTHER_SHAPES = auto()
    NON_FINITE = auto()  # or, of a gradient, absent or all zero
    WRONG = auto()
    MISSING_KERNEL = auto()
    NARROW_WEIGHTS = auto()
    ROUNDED_WRITE = auto()
    UNSCALED_LOSS = auto()
    NOT_LEARNING = auto()


@dataclass(frozen=True, eq=False)
class Bug:
    """What a script has to show. `policy`, `dtype` and `reload` are as in a `Setup`."""

    symptom: Symptom
    target: Target
    reference: Instance  # built in float32
    policy: str
    dtype: str | None
    reload: tuple[str, str] | None
    call: Call
    phase_matters: bool
    ops: frozenset[str]  # those of the float32 call
    is_costly: bool  # too large to run more often than the checks did
    task_draws: Sequence[tuple[int, int]] = ()  # for a `fit()`, as in `batches.task_draws`
    tensor: str | None = None
    kind: str = "continuous"  # that of the `Part` that is wrong
    magnitudes: tuple[float, float] | None = None  # of that part's entries, unless it has all
    limit: float = 0.0  # the error, or the shortfall in training, above which the bug is there
    op: str | None = None  # the one that has no kernel
    error: BaseException | None = None
    stage: Stage | None = None  # in which it raised


class Writer(Protocol):
    """Writes Python values as source, and collects what that source needs. Raises `Unwritable`."""

    def expression(self, value: Any) -> str: ...

    def application(self, function: Any, /, *args: str, **kwargs: str) -> str:
        """The source of a call of `function` on arguments that are source already."""

    def values_of(self, tensor: Input) -> str:
        """A NumPy expression."""

    def new_name(self, wish: str) -> str: ...

    def require(self, statement: str) -> None:
        """Add an import."""

    def script(self, body: str) -> str:
        """The whole file: a heading, the imports and definitions so far, then `body`."""


class ScriptWriter(Protocol):
    reserved_names: frozenset[str]  # those that its own code uses
    aliases: dict[str, str]  # the framework's modules, by the names that its code gives them
    environment: Mapping[str, str]  # the variables that choose this Keras, ahead of any import

    def expression(self, value: Any, writer: Writer) -> str | None:
        """Source for one of the framework's own values; None for any other."""

    def policy_snippet(self, policy: str) -> str: ...

    def dtype_argument(self, policy: str, writer: Writer) -> str:
        """Source for a layer's `dtype=`."""

    def reproducer(self, bug: Bug, writer: Writer) -> str:
        """A script that exits 1 while the bug is there, 0 once it is gone, and otherwise 2."""


def call_source(callee: str, args: Iterable[str], kwargs: Mapping[str, str]) -> str:
    """From arguments that are source already. A keyword may be any text."""
    named = (
        f"{key}={text}" if key.isidentifier() and not iskeyword(key) else f"**{{{key!a}: {text}}}"
        for key, text in kwargs.items()
    )
    return f"{callee}({', '.join([*args, *named])})"
