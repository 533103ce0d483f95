import os
from importlib.util import find_spec

import pytest

from tests.reporting import site_browser


@pytest.fixture(scope="module")
def browser():
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if site_browser.find_chromium() is None:
        give_up(site_browser.NOT_FOUND)
    if find_spec("playwright") is None:
        give_up("playwright is not installed. It is in requirements/test.txt.")
    with site_browser.chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """Fails its test if the page logs an error or asks for anything that is not on disk."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(20_000)
    page.problems = problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda entry: entry.type == "error" and problems.append(entry.text))
    page.on("request", lambda sent: sent.url.startswith("file:") or problems.append(sent.url))
    yield page
    page.context.close()
    assert problems == []
