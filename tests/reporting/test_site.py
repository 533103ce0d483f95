"""The site, opened from disk in a real browser."""

import itertools
import os
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlencode

import pytest

from conformance.results.cells import NOT_COMPARED, Location, Reproducer, Workaround
from conformance.results.run import Declared
from conformance.results.storage import read_results
from tests.reporting import site_browser
from tests.support.samples import (
    F16,
    HARNESS_ERROR,
    MARKUP,
    OVERFLOW,
    TRACEBACK,
    run,
    skipped,
    target,
)

pytestmark = pytest.mark.xdist_group("browser")
PUBLISHED = Path(__file__).parents[2] / "reports" / "tf214"
VISITS = itertools.count()
MEASUREMENTS = {
    "tensors": [
        {"name": "output", "error": 1e-3, "budget": 1e-2},
        {"name": "kernel", "error": 0.1, "budget": 1e-2},
        {"name": "bias", "error": None, "budget": 1e-2},
    ],
    "curve": [3.0, 2.0, None, 1.5],
    "reference_curve": [3.0, 2.0, 1.5, 1.0],
    "ranges": [
        {"axis": "std", "declared": [1, 1], "safe": [1e-4, 1], "tested": [1e-4, 1e4]},
        {"axis": "offset", "declared": [0, 0], "safe": None, "tested": [0, 100]},
    ],
    "loss_scale": 2048.0,
}
BROKEN = target("Mask", **OVERFLOW, known="Reported upstream.", measurements=MEASUREMENTS)
BROKEN_CELL = "cell=Mask-mixed_float16-forward"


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
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda entry: entry.type == "error" and problems.append(entry.text))
    page.on("request", lambda sent: sent.url.startswith("file:") or problems.append(sent.url))
    yield page
    page.context.close()
    assert problems == []


def visit(page, site, fragment=""):
    # A new query makes it a fresh load, as when a link is followed from elsewhere.
    page.goto(f"{(site.path / 'index.html').as_uri()}?{next(VISITS)}#{fragment}")


def target_names(page):
    return page.locator("#targets tbody th a").all_inner_texts()


def test_retrievals_float16_failure_is_found_by_filter_and_by_link(page, site):
    results = read_results(PUBLISHED)
    (failure,) = (cell for cell in results.cells if cell.id == "Retrieval-mixed_float16-inputs")
    assert failure.status == "fail"
    site.report(results)

    visit(page, site)
    page.locator("[data-library=tensorflow-recommenders] [data-policy=mixed_float16] a").click()
    page.locator("#targets thead th", has_text="float32").wait_for(state="detached")
    page.get_by_label("Verdict").select_option("fail")
    page.get_by_label("Search").fill("retrieval")
    row = page.locator("#targets tr", has=page.get_by_role("link", name="Retrieval", exact=True))
    row.get_by_role("link", name="fail").click()
    by_filter = page.locator("#cell").inner_text()
    for part in (failure.message, failure.cause, str(failure.location)):
        assert part in by_filter

    for link in (page.url.partition("#")[2], f"cell={failure.id}"):
        visit(page, site, link)
        assert page.locator("#cell").inner_text() == by_filter


@pytest.mark.slow
def test_filters_narrow_the_targets_and_live_in_the_address(page, site):
    new = run(BROKEN, target("Dense"), target("Conv", "warn", library="other"), name="new")
    site.report(new, run(target("Dense", "fail"), name="old", packages={"lib": "0.1"}))
    for fragment, names in {
        "": ["Mask", "Conv", "Dense", "Dense"],
        "library=other": ["Conv"],
        "env=old": ["Dense"],
        "status=fail": ["Mask", "Dense"],
        "status=fail&policy=mixed_bfloat16": [],
        "q=loss.py+OVERFLOW": ["Mask"],
        "q=0.1": ["Dense"],
    }.items():
        visit(page, site, fragment)
        assert target_names(page) == names, fragment

    visit(page, site)
    page.get_by_label("Search").press_sequentially("mask lib")
    page.get_by_role("link", name="Mask").click()
    page.get_by_role("heading", name="Mask").wait_for()
    page.go_back()
    page.locator("#targets").wait_for()
    assert (page.get_by_label("Search").input_value(), target_names(page)) == ("mask lib", ["Mask"])
    page.get_by_role("button", name="Clear").click()
    page.get_by_text("4 targets").wait_for()


def test_a_finding_shows_all_that_is_known_about_it(page, site):
    site.report(run(BROKEN, target("Second", **{**OVERFLOW, "reproducer": None})))
    visit(page, site, "view=findings")
    page.get_by_text("Mask and 1 other target: constant-overflow").click()
    page.locator("#cell").wait_for()
    for summary in page.locator("#cell summary").all():
        summary.click()
    text = page.locator("#cell").inner_text()
    for part in (
        "The loss is NaN",
        "lib/loss.py:147 in Mask.call",
        "return x + m * MIN_FLOAT",
        "task/mask",
        "-3.4e36 became -inf",
        "Take the constant from the tensor's dtype",
        "Reported upstream.",
        "Use mixed_bfloat16. 75% of matrix products stay 16-bit.",
        "Verified.",
        "set_global_policy(...)",
        "print(lib.loss())",
        "2048",
    ):
        assert part in text
    assert "2.14.0" in page.locator("details", has_text="Bug report").inner_text()
    page.get_by_role("link", name="Second-mixed_float16-forward").click()
    page.get_by_text("Reproducer from Mask-mixed_float16-forward").wait_for()


def test_headroom_is_drawn_for_each_layer_with_the_tightest_first(page, site):
    measured = {
        "steps_measured": [1, 2, 5],
        "headroom": {"roomy": [16, 16, 16], "<b>head</b>": [8, None, 4], "silent": [None] * 3},
        "underflow": {"roomy": [0, 0.25, 0]},
    }
    site.report(run(target("Mask", **OVERFLOW, measurements=measured)))
    visit(page, site, BROKEN_CELL)
    assert page.locator(".headroom code").all_inner_texts() == ["<b>head</b>", "roomy"]
    assert page.locator(".headroom path").first.get_attribute("d") == "M0 50h0L100 75h0"
    assert "least 16; up to 25% underflow" in page.locator(".headroom").inner_text()


def test_plots_put_their_marks_where_the_numbers_say(page, site):
    site.report(run(BROKEN))
    visit(page, site, BROKEN_CELL)

    def right_edge(row, mark):
        track, box = row.locator(".track").bounding_box(), row.locator(mark).bounding_box()
        width = box["width"] / 2 if mark == ".mark" else box["width"]
        return round((box["x"] + width - track["x"]) / track["width"], 2)

    rows = page.locator(".errors .row").all()
    assert [row.locator("code").inner_text() for row in rows] == ["bias", "kernel", "output"]
    assert [right_edge(row, ".budget") for row in rows] == [0.5] * 3
    assert [right_edge(row, ".mark") for row in rows] == [1, 1, 0]
    assert "not finite, over" in rows[0].inner_text()

    std, offset = page.locator(".ranges .row").all()
    assert (right_edge(std, ".safe"), right_edge(std, ".tested")) == (0.5, 1)
    assert "no safe range" in offset.inner_text()

    strokes = [page.locator(f"path.{kind}").get_attribute("d") for kind in ("reference", "mixed")]
    assert [re.findall("[ML]", stroke) for stroke in strokes] == [list("MLLL"), list("MLM")]


def test_modes_have_a_filter_a_grid_and_links_of_their_own(page, site):
    site.report(run(target("A"), skipped("A", mode="graph"), target("A", "fail", mode="xla")))
    for mode, status in {"": "fail", "eager": "pass", "graph": "skip", "xla": "fail"}.items():
        visit(page, site, f"policy={F16}&mode={mode}")
        assert page.locator("#targets .chip").inner_text() == status
    page.locator("#targets .chip").click()
    assert "forward under mixed_float16, xla" in page.locator("#cell").inner_text()
    assert page.locator(".checks").count() == 3


def test_a_target_that_one_mode_never_compared_is_not_shown_as_usable(page, site):
    details = {"check": "parity", "message": "It draws noise.", "measurements": NOT_COMPARED}
    site.report(run(target("A"), target("A", "skip", mode="xla", **details)))
    for mode, status in {"": "skip", "eager": "pass"}.items():
        visit(page, site, f"policy={F16}&mode={mode}")
        assert page.locator("#targets .chip").inner_text() == status
    visit(page, site, "target=A")
    answer = page.locator(".answer").first.inner_text()
    assert "never compared" in answer
    assert "parity: It draws noise." in answer


def test_what_did_not_run_is_not_shown_as_an_answer(page, site):
    site.report(run(target("A"), name="gone"))
    unfinished = [cell for cell in target("A") if cell.check == "forward"]
    site.report(run(unfinished, declared=(Declared("B", "lib"),)), expect=["gone"])
    visit(page, site)
    assert page.locator("[data-env=gone] td").all_inner_texts() == ["no data"] * 3
    assert "(partial)" in page.locator("[data-env=env] td").first.inner_text()
    for fragment, words in {
        "target=A": "Unknown: some checks did not run.",
        "target=B": "Unknown: this run left it out.",
        "cell=A-mixed_float16-parity": "This run has no cell A-mixed_float16-parity.",
        "cell=nonsense": "Not in these results",
    }.items():
        visit(page, site, fragment)
        assert words in page.locator("#view").inner_text()


def test_history_shows_a_change_of_verdict_with_the_release_that_brought_it(page, site):
    site.report(run(target("Mask")))
    site.report(run(BROKEN, packages={"lib": "1.1"}))
    visit(page, site, "view=history")
    latest, first = (" ".join(t.split()) for t in page.locator("#history .card").all_inner_texts())
    assert "lib 1.0 to 1.1 pass to fail Mask mixed_float16" in latest
    assert "First results." in first


def test_a_badge_snippet_holds_the_address_and_leads_back_to_its_library(page, site):
    site.report(run(BROKEN, target("Conv", library="other")))
    visit(page, site, "view=badges")
    page.wait_for_function("() => document.querySelector('.badge img').naturalWidth > 0")
    page.get_by_label("Where this site is published").fill(site.path.as_uri())
    snippet = page.locator(".badge pre").first.inner_text()
    image, link = re.fullmatch(r"\[!\[mixed_float16\]\((.+)\)\]\((.+)\)", snippet).groups()
    assert image == (site.path / "badges/lib/mixed_float16.svg").as_uri()
    visit(page, site, link.partition("index.html#")[2])
    assert target_names(page) == ["Mask"]


@pytest.mark.slow
def test_the_theme_follows_the_system_until_one_is_chosen(page, site):
    def is_dark():
        color = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", color))) < 64

    site.report(run(BROKEN))
    visit(page, site)
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    page.reload()
    assert is_dark()
    page.get_by_role("button", name="Light").click()
    page.reload()
    assert not is_dark()


def test_each_status_has_its_own_word_and_sign(page, site):
    site.report(run(BROKEN))
    visit(page, site)
    looks = page.locator(".legend .chip").evaluate_all(
        "chips => chips.map(chip => [chip.innerText, getComputedStyle(chip, '::before').content])"
    )
    assert [len(set(column)) for column in zip(*looks)] == [5, 5]


@pytest.mark.slow
def test_every_view_fits_a_phone_and_a_linked_cell_is_in_sight(page, site):
    name = "LocationScaleIndexedEntropyModel(compression=True,with_a_long_name)"
    site.report(run(BROKEN, target(name, "error", library="tensorflow-recommenders")))
    page.set_viewport_size({"width": 360, "height": 740})
    views = [f"view={view}" for view in ("matrix", "findings", "history", "badges", "environments")]
    for fragment in (*views, urlencode({"target": name}), BROKEN_CELL):
        visit(page, site, fragment)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, fragment
    assert 0 <= page.locator("#cell").bounding_box()["y"] < 100


def test_names_and_messages_stay_text(page, site):
    cells = target(
        MARKUP,
        "fail",
        library=MARKUP,
        message=MARKUP,
        evidence=MARKUP,
        known=MARKUP,
        location=Location(MARKUP, 1, MARKUP, MARKUP, MARKUP),
        workarounds=(Workaround(MARKUP, MARKUP, MARKUP),),
        reproducer=Reproducer(MARKUP, MARKUP, MARKUP),
        measurements={MARKUP: MARKUP, "tensors": [{"name": MARKUP, "error": 1, "budget": 1}]},
    )
    passing = [replace(cell, status="pass") for cell in cells]
    for night in (passing, cells):
        site.report(run(night, name=MARKUP, packages={MARKUP: MARKUP}))
    for view in ("findings", "history", "badges", "environments", "matrix"):
        visit(page, site, f"view={view}")
        assert "<img src=x" in page.locator("main").inner_text()
        assert page.locator("img[onerror]").count() == 0
    page.locator("#targets").get_by_role("link", name="fail").click()
    assert page.locator("#cell .message").text_content() == MARKUP
    assert page.locator("img[onerror]").count() == 0


@pytest.mark.slow
def test_a_long_list_opens_a_page_at_a_time_and_is_searched_whole(page, site):
    site.report(run(*(target(f"Layer{n:03}") for n in range(130))))
    visit(page, site)
    assert len(target_names(page)) == 50
    page.get_by_role("button", name="Show more (80 left)").click()
    assert len(target_names(page)) == 100
    page.get_by_label("Search").fill("layer129")
    assert target_names(page) == ["Layer129"]


def test_many_libraries_open_a_page_at_a_time_and_are_filtered_whole(page, site):
    site.report(run(*(target(f"Layer{n}", library=f"lib{n:02}") for n in range(30))))
    visit(page, site)
    names = page.locator("#libraries tbody th a:visible")
    assert names.count() == 25
    page.get_by_role("button", name="Show more (5 left)").click()
    assert names.count() == 30
    page.get_by_label("Library").select_option("lib29")
    assert names.all_inner_texts() == ["lib29"]
    assert page.locator("#libraries button:visible").count() == 0


def test_a_traceback_keeps_its_lines(page, site):
    site.report(run(target("Mask", **HARNESS_ERROR)))
    visit(page, site, BROKEN_CELL)
    assert page.locator("#cell dd pre").inner_text() == TRACEBACK


def test_a_cell_with_nothing_but_its_status_opens(page, site):
    site.report(run(BROKEN))
    visit(page, site, "cell=Mask-float32-forward")
    assert page.locator("#cell p").all_inner_texts() == ["Checked, and right."]
