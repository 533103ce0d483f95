"""The site, opened from disk in a real browser."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import pytest

from conformance.reporting.site.page import render_single_page
from conformance.results.cells import NOT_COMPARED, Location, Reproducer, Workaround
from conformance.results.classes import class_in_name
from conformance.results.run import Declared
from conformance.results.storage import read_results
from tests.reporting.site_browser import follow, row_names, visit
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
    follow(page, row.get_by_role("link", name="fail"))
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
        assert row_names(page) == names, fragment

    visit(page, site)
    page.get_by_label("Search").press_sequentially("mask lib")
    page.get_by_role("link", name="Mask").click()
    page.get_by_role("heading", name="Mask").wait_for()
    page.go_back()
    page.locator("#targets").wait_for()
    assert (page.get_by_label("Search").input_value(), row_names(page)) == ("mask lib", ["Mask"])
    page.get_by_role("button", name="Clear").click()
    page.get_by_text("3 classes").wait_for()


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
    page.get_by_text("no script of its own. There is one for Mask-mixed_float16-forward").wait_for()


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
    follow(page, page.locator("#targets .chip"))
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
    visit(page, site, "library=lib")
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
    assert row_names(page) == ["Mask"]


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
    for fragment in (*views, "library=lib", "class=Mask", urlencode({"target": name}), BROKEN_CELL):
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
    places = [{"library": MARKUP}, {"class": class_in_name(MARKUP)}]
    views = ("findings", "history", "badges", "environments", "matrix")
    for state in (*places, *({"view": view} for view in views)):
        visit(page, site, urlencode(state))
        assert "<img src=x" in page.locator("main").inner_text()
        assert page.locator("img[onerror]").count() == 0
    page.locator("#targets").get_by_role("link", name="fail").click()
    assert page.locator("#cell .message").text_content() == MARKUP
    assert page.locator("img[onerror]").count() == 0


@pytest.mark.slow
def test_a_long_list_opens_a_page_at_a_time_and_is_searched_whole(page, site):
    site.report(run(*(target(f"Layer{n:03}") for n in range(130))))
    visit(page, site)
    assert len(row_names(page)) == 50
    page.get_by_role("button", name="Show more (80 left)").click()
    assert len(row_names(page)) == 100
    page.get_by_label("Search").fill("layer129")
    assert row_names(page) == ["Layer129"]


def test_many_libraries_open_a_page_at_a_time_and_are_filtered_whole(page, site):
    site.report(run(*(target(f"Layer{n}", library=f"lib{n:02}") for n in range(30))))
    visit(page, site)
    names = page.locator("#libraries tbody th a")
    assert names.count() == 25
    page.get_by_role("button", name="Show more (5 left)").click()
    assert names.count() == 30
    page.get_by_label("Library").select_option("lib29")
    assert page.locator("#summary h2").first.inner_text() == "lib29"


def test_a_traceback_keeps_its_lines(page, site):
    site.report(run(target("Mask", **HARNESS_ERROR)))
    visit(page, site, BROKEN_CELL)
    assert page.locator("#cell dd pre").inner_text() == TRACEBACK


def test_a_cell_with_nothing_but_its_status_opens(page, site):
    site.report(run(BROKEN))
    visit(page, site, "cell=Mask-float32-forward")
    assert page.locator("#cell p").all_inner_texts() == ["Checked, and right."]


def test_each_environment_says_when_it_was_measured_or_that_it_does_not_know(page, site):
    stamps = {"measured_at": "2026-03-04T05:06:07Z", "profile": "nightly", "version": "0.9"}
    site.report(run(target("A"), name="dated", **stamps), run(target("B"), name="undated"))
    visit(page, site, "view=environments")
    dated, undated = (" ".join(text.split()) for text in page.locator("dl").all_inner_texts())
    assert dated.startswith("Measured 2026-03-04 05:06 UTC Profile nightly keras-conformance 0.9")
    assert undated.count("not recorded") == 3
    assert "05:06 UTC, apart from some results that give no date" in page.inner_text("footer")
    for name, words in {"A": "Measured on 2026-03-04 05:06", "B": "do not say when"}.items():
        visit(page, site, f"target={name}")
        assert words in page.locator("#view .lede").inner_text()


def test_a_redraw_keeps_the_link_to_the_last_real_changes(page, site):
    for results in (run(target("Mask")), run(BROKEN), run(BROKEN)):
        site.report(results)
    visit(page, site)
    link = page.get_by_role("link", name="Changes since the run before").get_attribute("href")
    assert "1 regression," in (site.path / link).read_text()


def test_coverage_and_import_paths_are_shown_where_the_results_have_them(page, site):
    declared = (Declared("small", "lib", "lib.nn.Dense"), Declared("Own", "lib"))
    public = {"lib": ("lib.nn.Dense", "lib.nn.Conv", "lib.nn.Pool")}
    site.report(run(target("small"), target("Own"), declared=declared, public=public))
    visit(page, site, f"library=lib&policy={F16}")
    assert "1 of 3 public classes were checked" in page.inner_text("#summary")
    assert "The share also counts 1 more" in page.inner_text("#summary")
    visit(page, site, "q=lib.nn.Conv")
    assert page.inner_text("#view .notice") == "Public, but not checked: lib.nn.Conv."
    visit(page, site, "q=lib.nn.Dense")
    follow(page, page.get_by_role("link", name="Dense"))
    assert "It was checked in eager mode" in page.inner_text("#view")
    assert "Import path: lib.nn.Dense" in page.inner_text("#view .lede")
    visit(page, site, "class=Own")
    assert "No import path is recorded" in page.inner_text("#view .lede")


def test_a_search_that_finds_one_variant_does_not_speak_for_its_class(page, site):
    site.report(run(target("A(sound)"), target("A(broken)", "fail")))
    for words, row in {"a": ("A", "fail"), "sound": ("A(sound)", "pass")}.items():
        visit(page, site, f"policy={F16}&q={words}")
        assert (*row_names(page), page.inner_text("#targets .chip")) == row
    follow(page, page.get_by_role("link", name="A(sound)"))
    assert page.inner_text("#view .notice") == "A has 1 other variant, of which 1 fails."


def test_the_history_finds_a_mended_cause_and_the_release_of_its_day(page, site):
    for version, cells in (("1.0", BROKEN), ("1.1", target("Mask")), ("1.2", target("Mask"))):
        site.report(run(cells, packages={"lib": version}))
    for words, count in {"constant-overflow": 1, "lib 1.2": 1, "1.0": 2, "1.3": 0}.items():
        visit(page, site, urlencode({"view": "history", "q": words}))
        assert page.locator("#history .card").count() == count, words


def test_a_failure_without_a_workaround_says_so_and_borrows_none(page, site):
    site.report(run(BROKEN, target("Second", **{**OVERFLOW, "workarounds": ()})))
    visit(page, site, "cell=Second-mixed_float16-forward")
    for part in ("#cell", ".answer"):
        assert "No workaround is known" in page.inner_text(part)
    assert page.locator(".workaround").count() == 0


def test_a_gradient_error_that_is_not_finite_says_so(page, site):
    site.report(
        run(target("Mask", measurements={"gradient_error": None, "gradient_compared": True}))
    )
    visit(page, site, BROKEN_CELL)
    assert page.locator("#cell dd").all_inner_texts() == ["not finite"]


def test_a_targets_page_gives_its_cost_in_units(page, site):
    cost = {
        "batch_size": None,
        "memory_bytes": 3 * 2**19,
        "memory_ratio": 0.62,
        "matmul_share_16bit": 0.9,
    }
    site.report(run(target("Mask", measurements=cost)))
    visit(page, site, "target=Mask")
    assert page.locator(".panels dd").all_inner_texts() == ["1.5 MiB", "62% of the memory", "90%"]


def test_any_address_of_the_site_gives_a_snippet_that_works(page, site):
    site.report(run(BROKEN))
    visit(page, site, "view=badges")
    for typed, root in {
        "https://me.example/site/index.html": "https://me.example/site/",
        "https://me.example/site/index.html?a=b#view=badges": "https://me.example/site/",
        "https://me.example/site#top": "https://me.example/site/",
        "  me.example/my site (new) ": "https://me.example/my%20site%20%28new%29/",
        "localhost:8000": "http://localhost:8000/",
        "docs/site/index.html": "docs/site/",
        "": "SITE_URL/",
    }.items():
        page.get_by_label("Where this site is published").fill(typed)
        image, link = f"{root}badges/lib/{F16}.svg", f"{root}index.html#library=lib&policy={F16}"
        assert page.inner_text(".badge pre") == f"[![{F16}]({image})]({link})"


def test_what_was_typed_before_the_script_came_is_kept(page, site):
    site.report(run(BROKEN, target("Dense")))
    # The document is parsed, and its script has not run.
    page.add_init_script(
        """document.addEventListener("readystatechange", () => {
            const field = document.querySelector("[name=q]");
            if (document.readyState === "interactive") field.value = "den";
        })"""
    )
    visit(page, site, "library=lib")
    assert (page.get_by_label("Search").input_value(), row_names(page)) == ("den", ["Dense"])
    assert page.get_by_label("Library").input_value() == "lib"


def test_details_that_are_gone_or_are_another_targets_are_not_shown(page, site):
    site.report(run(BROKEN))
    visit(page, site)
    site.report(run(target("Earlier"), BROKEN))
    follow(page, page.get_by_role("link", name="Mask"))
    assert "Reload the page" in page.get_by_role("alert").inner_text()
    shutil.rmtree(site.path / "details")
    visit(page, site, "view=findings")
    assert "keep the folder details" in page.get_by_role("alert").inner_text()
    assert "ERR_FILE_NOT_FOUND" in page.problems.pop()


def test_a_single_page_needs_no_other_file(page, site):
    site.path.mkdir()
    (site.path / "index.html").write_text(render_single_page(run(BROKEN)), "utf-8")
    visit(page, site, "view=findings")
    follow(page, page.locator(".finding"))
    assert page.locator("#cell figure").count() == 3


def test_going_back_keeps_the_place_and_another_list_keeps_the_filters(page, site):
    site.report(run(*(target(f"Layer{n:03}")[:1] for n in range(170))))
    visit(page, site)
    for _ in range(2):
        page.locator("#targets + .more").click()
    link = page.locator("#targets tbody th a").nth(130)
    link.scroll_into_view_if_needed()
    place = link.bounding_box()
    follow(page, link)
    assert page.evaluate("scrollY") == 0
    page.go_back()
    assert link.bounding_box() == place

    page.get_by_label("Backend").select_option("tensorflow")
    page.get_by_label("Search").fill("layer007")
    for view in ("Findings", "Badges", "Matrix"):
        follow(page, page.get_by_role("link", name=view, exact=True))
        assert view == "Badges" or page.url.endswith("q=layer007&backend=tensorflow")
    assert row_names(page) == ["Layer007"]
