"""Put the template, the styles, the scripts and the data together."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any, Sequence
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from conformance.core.policies import FLOAT32, MIXED_POLICIES
from conformance.core.settings import MODES
from conformance.reporting.badges import Badge
from conformance.reporting.site.data import collect_data, results_path
from conformance.results.history import History
from conformance.results.libraries import Library
from conformance.results.run import Environment, Results
from conformance.results.summary import VERDICTS

_ASSETS = Path(__file__).with_name("assets")
# They become one script, as a page that is opened from disk cannot import modules.
_SCRIPTS = ("dom", "data", "plots", "finding", "target", "lists", "main")
_STYLES = ("base", "views", "plots")
# Mixed policies first: they are what a visitor came for.
_POLICIES = (*MIXED_POLICIES, FLOAT32)


def render_site(
    environments: Sequence[Results],
    absent: Sequence[str],
    libraries: Sequence[Library],
    history: History,
    time: str,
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
    templates.filters["urlencode"] = partial(urlencode, errors="replace")  # for lone surrogates
    script = _concatenate(_SCRIPTS, "js")
    present = {cell.mode for results in environments for cell in results.cells}
    modes = [mode for mode in MODES if mode in present]
    platforms = {one.environment.label: _platform(one.environment) for one in environments}
    index, details = collect_data(environments, libraries, history)
    return templates.get_template("index.html").render(
        environments=environments,
        platforms=platforms,
        absent=absent,
        libraries=libraries,
        policies=_POLICIES,
        modes=modes,
        verdicts=VERDICTS,
        time=time,
        Badge=Badge,
        results_path=results_path,
        index={
            **index,
            "policies": _POLICIES,
            "modes": modes,
            "verdicts": VERDICTS,
            "platforms": list(platforms.items()),
        },
        details=details,
        style=Markup(_concatenate(_STYLES, "css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _platform(environment: Environment) -> str:
    return f"Keras {environment.keras}, {environment.backend}, {environment.device}"


def _concatenate(names: Sequence[str], suffix: str) -> str:
    return "\n".join((_ASSETS / f"{name}.{suffix}").read_text("utf-8") for name in names)


def _embedded(value: Any) -> Markup:
    """JSON for a script element, which only a `<` could end."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c"))
