"""Tell the harness's own errors from the target's.

The hooks run in the middle of the target's code, so a traceback mixes the frames of both. An error
is the target's if the innermost frame of the harness was only passing a call on. Nothing is checked
until an error is raised.
"""

from __future__ import annotations

import os
import traceback
from types import CodeType, FrameType
from typing import Any, Callable, Iterator, TypeVar

from conformance import numerics
from conformance.core.files import is_full_disk

Function = TypeVar("Function", bound=Callable[..., Any])

# The modules and packages that run a target or hook into it. Keras's adapter is not among them,
# because the wrappers of `conformance.precision` use it as part of a target.
_RUNNING = ("backend", "contents", "evaluation", "faults", "instance", "saving", "training")
_TRAINING = ("fitting", "predicting", "optimizer", "scorers")
_HOOKING = ("observer", "patching", "trace", "jax", "tensorflow", "torch")
_HARNESS = (
    os.path.dirname(numerics.__file__),
    *(os.path.join(os.path.dirname(__file__), name) for name in (*_RUNNING, *_TRAINING, *_HOOKING)),
)

_acting_for_target: set[CodeType] = set()


class HarnessFault(Exception):
    """The harness's own code raised while a target ran. The cause is the original error."""


def acts_for_target(function: Function) -> Function:
    """Marks a function whose errors are the target's. Keep the harness's own logic out of it."""
    _acting_for_target.add(function.__code__)
    return function


@acts_for_target
def for_target(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call the target's code, or the framework on what the target gave it."""
    return function(*args, **kwargs)


def chain_of(error: BaseException, earlier: BaseException | None) -> Iterator[BaseException]:
    """The error and those behind it, since frameworks wrap what they catch in errors of their own.

    `earlier` is any error that was already being handled when the target started.
    """
    seen = {id(earlier)}
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        link = link.__cause__ or link.__context__


def behind_loading(error: BaseException) -> BaseException:
    """Keras replaces what a constructor raises on a config, so that its line would be lost."""
    inner = error.__context__
    is_wrapped = inner is not None and str(error).endswith(f"Exception encountered: {inner}")
    return behind_loading(inner) if inner is not None and is_wrapped else error


def is_harness_fault(error: BaseException) -> bool:
    if isinstance(error, RecursionError):
        return False  # a target that calls itself for ever runs out of stack in any frame
    if is_full_disk(error):
        return True  # it says nothing about the target, whichever code was writing
    ours = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if _is_harness(frame)]
    return bool(ours) and ours[-1].f_code not in _acting_for_target


def _is_harness(frame: FrameType) -> bool:
    # To show where a gradient's op was written, JAX chains an error with imitation frames.
    is_real = "__file__" in frame.f_globals
    return is_real and frame.f_code.co_filename.startswith(_HARNESS)
