"""The process that imports the library. It is told classes, and answers in lines of JSON."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import warnings
from typing import Any, Callable

from conformance.backends.probing import Probe
from conformance.backends.selection import keras_import
from conformance.core.errors import ConformanceError
from conformance.core.settings import limit_memory
from conformance.core.wording import summary
from conformance.discovery.scan.classes import LayerClass, require_present, take_census
from conformance.discovery.scan.description import describe
from conformance.discovery.scan.guesses import Guess
from conformance.discovery.scan.search import NotCovered, search
from conformance.discovery.scan.trials import Trials
from conformance.discovery.scan.variants import variants

Send = Callable[..., None]


def examine(entry: LayerClass, probe: Probe, send: Send) -> None:
    """Each target is sent as it is found, so that a later crash does not lose it."""
    cls = getattr(importlib.import_module(entry.module), entry.attribute)
    if inspect.isabstract(cls):
        raise NotCovered("It is abstract.")
    call = probe.call_method(cls)
    if call is None:
        raise NotCovered("It defines no `call`.")
    subject = describe(entry.name, cls, call, probe.base)
    trials = Trials(probe, subject, cls, lambda guess: send(trying=str(guess)))
    found = search(subject, trials)

    def send_target(guess: Guess) -> None:
        send(target=probe.spelled(guess.source), definition=probe.spelled(guess.definition))

    send_target(found.guess)
    for variant in variants(subject, trials, found):
        if isinstance(variant, Guess):
            send_target(variant)
        else:
            send(gap=f"`{variant.name}` is not exercised: {variant.reason}")


def main(module: str, memory_limit: float | None) -> None:
    # The library may print, or read its input, so the conversation moves to other descriptors.
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")

    def send(**message: Any) -> None:
        print(json.dumps(message), file=answers, flush=True)

    try:
        require_present(module)
        probe = Probe()
        census = take_census(module, probe.base)
    except ConformanceError as error:
        send(error=error.args)
        return
    limit_memory(memory_limit)
    send(census=census, keras_import=keras_import())
    for request in requests:
        try:
            examine(LayerClass(*json.loads(request)), probe, send)
        except NotCovered as reason:
            send(gap=str(reason))
        except Exception as error:
            send(gap=f"The search itself broke: {summary(error)}")
        send(done=True)
