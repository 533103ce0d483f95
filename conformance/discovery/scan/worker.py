"""The process that imports the library and searches each class that the pool sends it."""

from __future__ import annotations

import ast
import importlib
import warnings
from typing import Callable, Sequence

from conformance.backends import keras_adapter
from conformance.backends.probing import Probe
from conformance.core.errors import ConformanceError
from conformance.core.kinds import LAYER
from conformance.core.processes import Channel
from conformance.core.settings import limit_memory
from conformance.core.wording import describe_cause
from conformance.discovery.importing import LayerClass, find_layer_classes, require_present
from conformance.discovery.scan import pool
from conformance.discovery.scan.abstract import Abstract, working_call
from conformance.discovery.scan.description import describe
from conformance.discovery.scan.evaluation import Evaluator
from conformance.discovery.scan.finishing import Finisher
from conformance.discovery.scan.guesses import Guess
from conformance.discovery.scan.helpers import helpers
from conformance.discovery.scan.other_kinds import OtherSearch
from conformance.discovery.scan.package import Package
from conformance.discovery.scan.results import TargetText
from conformance.discovery.scan.search import NotCovered, outline, search
from conformance.discovery.scan.variants import variants

Send = Callable[[pool.Message], None]


def scan_class(entry: LayerClass, probe: Probe, package: Package, send: Send) -> None:
    """Each target is sent as it is found, so that a later crash does not lose it."""
    cls = _class_of(entry)
    if entry.kind != LAYER:
        other = OtherSearch(entry, cls, probe, package, lambda guess: send(pool.Trying(str(guess))))
        send(pool.Draft(_text_of(other.outline, probe, package)))
        for guess in other.targets():
            send(pool.TargetFound(_text_of(guess, probe, package)))
        return
    description = describe(entry.name, cls, working_call(cls, probe), package)
    send(pool.Draft(_text_of(outline(description), probe, package)))
    evaluator = Evaluator(probe, description, lambda guess: send(pool.Trying(str(guess))))
    found = search(description, evaluator)
    finisher = Finisher(description, evaluator)

    def send_target(guess: Guess) -> Guess:
        guess, notes = finisher.with_working_dtypes(guess)
        send(pool.TargetFound(_text_of(guess, probe, package)))  # larger sizes may end the search
        grown = _text_of(finisher.with_free_size(guess), probe, package)
        send(pool.TargetFound(grown, replaces_last=True))
        for note in notes:
            send(pool.Gap(note))
        return guess

    plain = send_target(finisher.without_saturation(found.guess))
    for variant in variants(description, evaluator, found._replace(guess=plain)):
        if isinstance(variant, Guess):
            send_target(variant)
        else:
            send(pool.Gap(f"`{variant.name}` is not exercised: {variant.reason}"))


def _class_of(entry: LayerClass) -> type:
    cls: type = getattr(importlib.import_module(entry.module), entry.attribute)
    return cls


def _text_of(guess: Guess, probe: Probe, package: Package) -> TargetText:
    """The target, with the helpers and the package's classes that it names."""
    tree = ast.parse("\n".join([*guess.definitions, guess.source]))
    calls = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    names = sorted({node.id for node in calls if isinstance(node, ast.Name)} - {guess.layer})
    sources = helpers("tf" in probe.modules)
    definitions = [*(sources[name] for name in names if name in sources), *guess.definitions]
    return TargetText(
        probe.spelled(guess.source),
        tuple(map(probe.spelled, definitions)),
        tuple(
            LayerClass(n, package.classes[n].__module__, n) for n in names if n in package.classes
        ),
    )


def main(channel: Channel, module: str, excluded: Sequence[str], memory: float | None) -> None:
    warnings.simplefilter("ignore")
    send = channel.send
    try:
        require_present(module)
        probe = Probe()
        contents = find_layer_classes(module, probe.base, excluded)
    except ConformanceError as error:
        send(error)
        return
    limit_memory(memory)
    package = Package(module, probe.base, {c.name: _class_of(c) for c in contents.classes})
    adapter = keras_adapter()
    fingerprint = f"{package.digest} {adapter.keras.__name__} {adapter.framework_name}"
    send(pool.Imported(contents, adapter.keras_import, fingerprint))
    for entry in channel:
        try:
            scan_class(entry, probe, package, send)
        except Abstract as reason:
            send(pool.Gap(str(reason), is_abstract=True))
        except NotCovered as reason:
            send(pool.Gap(str(reason)))
            if reason.likeliest:
                send(pool.Draft(_text_of(reason.likeliest, probe, package)))
        except Exception as error:
            send(pool.Gap(f"The search itself broke: {describe_cause(error)}"))
        send(pool.ClassDone())
