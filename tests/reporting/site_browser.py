"""Drive Chromium for the site's tests. As a script (`make picture`), take the README's picture."""

from __future__ import annotations

import itertools
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

# The site needs no network, and neither should the browser that shows it.
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
NOT_FOUND = "No Chromium or Chrome is on PATH. On Debian: apt-get install chromium."
_VISITS = itertools.count()


def find_chromium() -> str | None:
    found = map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))
    return next(filter(None, found), None)


@contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE)


def visit(page: Any, site: Any, fragment: str = "") -> None:
    # A new query makes it a fresh load, as when a link is followed from elsewhere.
    page.goto(f"{(site.path / 'index.html').as_uri()}?{next(_VISITS)}#{fragment}")
    settle(page)


def follow(page: Any, link: Any) -> None:
    page.evaluate("() => { arrived = new Promise(done => addEventListener('hashchange', done)) }")
    link.click()
    page.evaluate("arrived.then(() => {})")
    settle(page)


def settle(page: Any) -> None:
    """Wait for the details that the view loads."""
    page.locator("#view[aria-busy=false]").wait_for(state="attached")


def row_names(page: Any) -> Any:
    return page.locator("#targets tbody th a").all_inner_texts()


def take_picture(site: str, picture: str) -> None:
    index = Path(site, "index.html").resolve()
    if not index.is_file():
        sys.exit(f"There is no site in {site}. Write one with `make site`.")
    if find_chromium() is None:
        sys.exit(NOT_FOUND)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1180, "height": 800}, device_scale_factor=1.5)
        page.goto(index.as_uri())
        # End below a whole row, a few targets down.
        rows = page.locator("#targets tbody tr")
        last = rows.nth(min(rows.count(), 4) - 1).bounding_box()
        page.set_viewport_size({"width": 1180, "height": round(last["y"] + last["height"])})
        page.screenshot(path=picture)


if __name__ == "__main__":
    take_picture(*sys.argv[1:])
