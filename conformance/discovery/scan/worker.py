"""The process that imports the library and searches each class that the pool sends it."""

from __future__ import annotations

import importlib
import inspect
import warnings
from typing import Callable

from conformance.backends import keras_adapter
from conformance.backends.probing import Probe
from conformance.core.errors import ConformanceError
from conformance.core.processes import Channel
from conformance.core.settings import limit_memory
from conformance.core.wording import describe_cause
from conformance.discovery.importing import LayerClass, find_layer_classes, require_present
from conformance.discovery.scan import pool
from conformance.discovery.scan.description import describe
from conformance.discovery.scan.evaluation import Evaluator
from conformance.discovery.scan.guesses import Guess
from conformance.discovery.scan.search import NotCovered, search
from conformance.discovery.scan.variants import variants


def scan_class(entry: LayerClass, probe: Probe, send: Callable[[pool.Message], None]) -> None:
    """Each target is sent as it is found, so that a later crash does not lose it."""
    cls = getattr(importlib.import_module(entry.module), entry.attribute)
    if inspect.isabstract(cls):
        raise NotCovered("It is abstract.")
    call = probe.call_method(cls)
    if call is None:
        raise NotCovered("It defines no `call`.")
    description = describe(entry.name, cls, call, probe.base)
    evaluator = Evaluator(probe, description, cls, lambda guess: send(pool.Trying(str(guess))))
    found = search(description, evaluator)

    def send_target(guess: Guess) -> None:
        send(pool.TargetFound(probe.spelled(guess.source), probe.spelled(guess.definition)))

    send_target(found.guess)
    for variant in variants(description, evaluator, found):
        if isinstance(variant, Guess):
            send_target(variant)
        else:
            send(pool.Gap(f"`{variant.name}` is not exercised: {variant.reason}"))


def main(channel: Channel, module: str, memory_limit: float | None) -> None:
    warnings.simplefilter("ignore")
    send = channel.send
    try:
        require_present(module)
        probe = Probe()
        contents = find_layer_classes(module, probe.base)
    except ConformanceError as error:
        send(error)
        return
    limit_memory(memory_limit)
    send(pool.Imported(*contents, keras_adapter().keras_import))
    for entry in channel:
        try:
            scan_class(entry, probe, send)
        except NotCovered as reason:
            send(pool.Gap(str(reason)))
        except Exception as error:
            send(pool.Gap(f"The search itself broke: {describe_cause(error)}"))
        send(pool.ClassDone())
