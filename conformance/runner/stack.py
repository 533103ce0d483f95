"""Keep the depth of the call stack from slowing a target down.

Since 3.11, CPython keeps frames in blocks of 16 KiB, and maps and unmaps a block each time that the
stack crosses its edge. Under pytest that edge can lie inside an op's dispatch, which then takes
twice as long. A frame too large for a block gets one of nearly twice its size, and the calls below
it fit in the rest.
"""

from __future__ import annotations

import sys
from typing import Callable, TypeVar

Value = TypeVar("Value")


def with_room(work: Callable[[], Value]) -> Value:
    return work()


if sys.version_info >= (3, 11):
    with_room.__code__ = with_room.__code__.replace(co_stacksize=2**15)
