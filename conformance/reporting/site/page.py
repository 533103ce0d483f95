"""Put the template, the styles, the scripts and the data together."""

from __future__ import annotations

import base64
import hashlib
import json
from pathlib import Path
from typing import Any, Sequence

import jinja2
from markupsafe import Markup

from conformance.core.policies import FLOAT32, MIXED_POLICIES
from conformance.core.settings import MODES
from conformance.reporting.site.data import collect_index, list_targets, measured, results_path
from conformance.reporting.site.details import collect_details
from conformance.results.history import History
from conformance.results.libraries import Library, list_libraries, release_of
from conformance.results.run import Results
from conformance.results.summary import VERDICTS

PAGE, DETAILS = "index.html", "details/{}.js"
_ASSETS = Path(__file__).with_name("assets")
# They become one script, as a page that is opened from disk cannot import modules.
_SCRIPTS = (
    "dom",
    "data",
    "search",
    "plots",
    "finding",
    "target",
    "libraries",
    "lists",
    "badges",
    "main",
)
_STYLES = ("base", "views", "plots")
# Mixed policies first: they are what a visitor came for.
_POLICIES = (*MIXED_POLICIES, FLOAT32)


def render_site(
    environments: Sequence[Results],
    absent: Sequence[str],
    libraries: Sequence[Library],
    history: History,
) -> dict[str, str]:
    """The text of the page and of its details, by their paths from the site's root."""
    targets = list_targets(environments)
    # They are scripts, as a page that is opened from disk can load nothing else.
    files = {
        DETAILS.format(name): f"// Written by keras-conformance.\n"
        f"document.currentScript.details = {_embedded(value)};\n"
        for name, value in collect_details(environments, targets, history)
    }
    digest = hashlib.sha256()
    for text in files.values():
        digest.update(text.encode())
    index = {**collect_index(environments, libraries, targets), "digest": digest.hexdigest()[:12]}
    return {**files, PAGE: _render_page(environments, absent, libraries, index)}


def render_single_page(results: Results) -> str:
    """With its details inside it, for the results of one model."""
    targets, libraries = list_targets([results]), list_libraries([results], (), History())
    details = dict(collect_details([results], targets, History()))
    index = {**collect_index([results], libraries, targets), "details": details}
    return _render_page([results], (), libraries, index)


def _render_page(
    environments: Sequence[Results],
    absent: Sequence[str],
    libraries: Sequence[Library],
    index: dict[str, Any],
) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["embedded"] = _embedded
    templates.filters["measured"] = measured
    script = _concatenate(_SCRIPTS, "js")
    present = {cell.mode for results in environments for cell in results.cells}
    modes = [mode for mode in MODES if mode in present]
    releases = sorted({one.environment.keras for one in environments}, key=release_of, reverse=True)
    generations = (version.partition(".")[0] for version in releases)
    return templates.get_template("index.html").render(
        environments=environments,
        keras_versions=list(dict.fromkeys([*generations, *releases])),
        absent=absent,
        libraries=libraries,
        policies=_POLICIES,
        modes=modes,
        verdicts=VERDICTS,
        results_path=results_path,
        index={**index, "policies": _POLICIES, "modes": modes, "verdicts": VERDICTS},
        style=Markup(_concatenate(_STYLES, "css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _concatenate(names: Sequence[str], suffix: str) -> str:
    return "\n".join((_ASSETS / f"{name}.{suffix}").read_text("utf-8") for name in names)


def _embedded(value: Any) -> Markup:
    """JSON for a script element, which only a `<` could end."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c"))
