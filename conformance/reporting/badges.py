"""Badges, as SVG and as shields.io endpoint JSON. Their paths never change."""

from __future__ import annotations

import functools
import json
import re
from dataclasses import dataclass
from typing import Iterable
from urllib.parse import urlencode

import anybadge

from conformance.core.files import slug
from conformance.core.policies import POLICIES
from conformance.results.history import History
from conformance.results.libraries import Library
from conformance.results.summary import NO_DATA, Score

# shields.io's colour names, in shades dark enough for white text.
_SHADES = {
    "brightgreen": "#2e7d32",
    "yellow": "#946f00",
    "orange": "#c2500a",
    "red": "#c62828",
    "lightgrey": "#757575",
}
# anybadge measures each text dozens of times, and tries an import for every character.
_text_width = functools.lru_cache(maxsize=None)(anybadge.Badge("label", "value").get_text_width)


@dataclass(frozen=True)
class Badge:
    """Without an `environment`, it is about the library's newest release."""

    library: str
    policy: str
    environment: str | None = None
    score: Score = NO_DATA

    @property
    def path(self) -> str:
        """From the site's root, without a suffix."""
        folders = [self.library] if self.environment is None else [self.library, self.environment]
        return "/".join(["badges", *map(slug, folders), self.policy])

    @property
    def link(self) -> str:
        query = {"library": self.library, "policy": self.policy, "env": self.environment}
        given = {key: value for key, value in query.items() if value}
        return "index.html#" + urlencode(given, errors="replace")

    @property
    def label(self) -> str:
        return self.policy if self.environment is None else f"{self.policy} on {self.environment}"

    @property
    def message(self) -> str:
        if self.score.percent is None:
            return "no data"
        share = f"{self.score.percent}%" + (
            ", partial run" if self.score.partial else " compatible"
        )
        return f"{share}, {self.score.coverage} checked" if self.score.coverage else share

    @property
    def color(self) -> str:
        percent = self.score.percent
        if percent is None or self.score.partial:
            return "lightgrey"
        if self.score.unchecked:
            percent = min(percent, 99)  # green would speak for classes that nobody looked at
        steps = ((100, "brightgreen"), (75, "yellow"), (50, "orange"), (0, "red"))
        return next(color for least, color in steps if percent >= least)

    def markdown(self, site: str) -> str:
        """`site` is the address of the site's root, with its last slash."""
        return f"[![{self.policy}]({site}{self.path}.svg)]({site}{self.link})"


def list_badges(libraries: Iterable[Library], history: History) -> list[Badge]:
    """A badge that was ever published stays, as "no data", so no README shows a stale one."""
    badges = [
        Badge(library, policy, environment)
        for label, known in history.environments.items()
        for library in known.libraries
        for environment in (None, label)
        for policy in POLICIES
    ]
    for library in libraries:
        for policy in POLICIES:
            badges.append(Badge(library.name, policy, score=library.score(policy)))
            badges += [
                Badge(library.name, policy, one.environment, one.scores[policy])
                for one in library.installations
            ]
    return list({badge.path: badge for badge in badges}.values())


def badge_files(badges: Iterable[Badge]) -> dict[str, str]:
    """The text of each file, by its path from the site's root."""
    files = {}
    for badge in badges:
        endpoint = {
            "schemaVersion": 1,
            "label": badge.label,
            "message": badge.message,
            "color": badge.color,
        }
        files[f"{badge.path}.json"] = json.dumps(endpoint) + "\n"
        files[f"{badge.path}.svg"] = _svg(badge.label, badge.message, badge.color)
    return files


@functools.lru_cache(maxsize=None)
def _svg(label: str, message: str, color: str) -> str:
    # Only some releases of anybadge escape their text, so give it none that needs it.
    drawing = anybadge.Badge(
        re.sub(r"[^\w .+-]", "_", label), message, default_color=_SHADES[color]
    )
    drawing.get_text_width = _text_width
    # Its mask ids count up within a process, which would make equal badges differ.
    return re.sub(r'(id="|url\(#)anybadge_\d+', r"\1outline", drawing.badge_svg_text) + "\n"
