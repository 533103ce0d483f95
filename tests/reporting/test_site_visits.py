"""What a visitor does on the site of the published results, and on one the size of a census."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlencode, urlparse

import pytest

from census.table import with_table
from conformance.core.settings import EAGER
from conformance.reporting.escaping import markdown_text
from conformance.reporting.site.publishing import publish_site
from conformance.results.merge import read_environments
from conformance.results.run import Declared
from tests.reporting.site_browser import follow, row_names, settle, visit
from tests.support.manual import read
from tests.support.samples import BF16, F16

pytestmark = pytest.mark.xdist_group("browser")
REPORTS = Path(__file__).parents[2] / "reports"
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    path, environments = tmp_path_factory.mktemp("site"), read_environments([REPORTS])
    shutil.copy(REPORTS / "site" / "history.json", path)
    badges = publish_site(environments, (), path).badges
    by_label = {results.environment.label: results for results in environments}
    return SimpleNamespace(path=path, results=by_label, badges={one.path: one for one in badges})


def first_cell(published, is_wanted, label="tf214"):
    """The first cell that suits, and the link to it."""
    cell = next(filter(is_wanted, published.results[label].cells))
    return cell, urlencode({"cell": cell.id, "env": label, "library": cell.library})


def search(page, words):
    page.get_by_label("Search").fill(words)
    settle(page)


def test_the_committed_badges_and_the_readme_are_those_of_the_committed_results(published):
    for path, badge in published.badges.items():
        assert (
            json.loads((REPORTS / "site" / f"{path}.json").read_text())["message"] == badge.message
        )
    readme = read("README.md")
    assert readme == with_table(readme, list(published.results.values()), REPORTS), "make table"
    newest = (one for one in published.badges.values() if one.environment is None)
    for badge in (one for one in newest if one.policy == F16):
        (row,) = (line for line in readme.splitlines() if f"/{badge.path}.svg" in line)
        assert row.split(" | ")[1] == (badge.score.coverage or str(badge.score.total))


@pytest.mark.parametrize(
    ("path", "releases"),
    [(f"keras/{F16}", 2), (f"tensorflow-lattice/{F16}", 1), (f"tensorflow-addons/tf25/{BF16}", 1)],
)
def test_a_badge_leads_to_its_figure_its_rule_and_the_classes_that_fail(
    page, published, path, releases
):
    badge = published.badges[f"badges/{path}"]
    score = badge.score
    visit(page, published, badge.link.partition("#")[2])
    assert badge.message.startswith(page.locator(".share").inner_text())
    text = page.locator("#summary").inner_text()
    assert f"{score.compatible} of {score.total} classes are compatible" in text
    assert "Each class counts once, with the verdict of its worst target" in text
    assert (score.coverage or "do not say how many public classes") in text
    failing = sorted(name for name, status in score.verdicts.items() if status == "fail")
    assert failing
    assert sorted(page.locator("h3:has-text('Fail (') + ul a").all_inner_texts()) == failing
    # The figure is the newest release's, while the list below it has every release.
    listed = rf"\d+ classes, in {releases} releases" if releases > 1 else f"{score.total} classes"
    assert re.fullmatch(listed, page.get_by_role("status").inner_text())


def test_what_fails_on_jax_is_found_in_every_environment_that_has_it(page, published):
    on_jax = [one for one in published.results.values() if one.environment.backend == "jax"]
    assert len(on_jax) > 1
    failing = {
        (cell.library, re.split(r"[(\[]", cell.target)[0])
        for results in on_jax
        for cell in results.cells
        if cell.status == "fail"
    }
    visit(page, published)
    page.get_by_label("Backend").select_option("jax")
    page.get_by_label("Verdict").select_option("fail")
    rows = row_names(page)  # a loss and a metric of one name are told apart by their paths
    assert {row.rpartition(".")[2] for row in rows} == {name for _, name in failing}
    assert len(rows) == len(set(rows))
    page.get_by_label("Keras version").select_option("2")
    assert row_names(page) == []
    page.get_by_label("Backend").select_option("")
    page.get_by_label("Keras version").select_option("2.14.0")
    places = page.locator("#targets tbody th small").all_inner_texts()
    assert places
    assert all(place.endswith("; Keras 2.14.0 on tensorflow") for place in places)


def test_import_paths_and_usual_aliases_are_found(page, published):
    visit(page, published)
    for words, library, name in [
        ("tfrs", "tensorflow-recommenders", "Retrieval"),
        ("tfrs.tasks.Retrieval", "tensorflow-recommenders", "Retrieval"),
        ("keras.layers.Dense", "keras", "Dense"),
        ("tf.keras.layers.Dense", "keras", "Dense"),
        ("keras_rs", "keras-rs", "FeatureCross"),
        ("tfa.layers.MultiHeadAttention", "tensorflow-addons", "MultiHeadAttention"),
        ("transformers==4.49", "transformers", "TFBertModel"),
    ]:
        search(page, words)
        assert name in row_names(page), words
        places = page.locator("#targets tbody th small").all_inner_texts()
        assert {place.split()[0] for place in places} == {library}, words


def test_an_unknown_release_lists_those_that_were_checked(page, published):
    checked = {one.environment.packages.get("transformers") for one in published.results.values()}
    visit(page, published)
    search(page, "transformers 4.4")
    assert row_names(page) == []
    links = page.locator(".notice", has_text="no results for release 4.4").get_by_role("link")
    assert set(links.all_inner_texts()) == {f"transformers {one}" for one in checked if one}
    follow(page, links.last)
    assert "TFBertModel" in row_names(page)
    search(page, "keras 3.0.2")
    assert row_names(page) == [], "that is a release of transformers, and not of Keras"


def test_the_history_is_searched_by_cause_and_by_version(page, published):
    visit(page, published, "view=history")
    search(page, "dtype-mismatch")
    changes = page.locator(".changes li").all_inner_texts()
    assert changes
    assert all("dtype-mismatch" in change for change in changes)
    search(page, "transformers 3.0.2")
    assert {text.split()[0] for text in page.locator("#history h2").all_inner_texts()} == {"tf25"}


def test_a_bug_report_is_that_of_the_cell_that_was_clicked(page, published):
    def is_wanted(cell):
        has_script = cell.reproducer and cell.reproducer.script
        return has_script and (cell.policy, cell.mode, cell.status) == (BF16, "xla", "fail")

    cell, link = first_cell(published, is_wanted)
    visit(page, published, link)
    report = page.locator("#cell details", has_text="Bug report").locator("pre").text_content()
    assert report.startswith(f"# {markdown_text(cell.target)} fails under {BF16}: {cell.cause}\n")
    assert "in `xla` mode" in report
    assert cell.reproducer.script.strip() in report


def test_a_finding_in_a_filtered_list_opens_a_cell_that_the_filters_select(page, published):
    target = "TFBertModel(token_type_ids)"  # its finding describes another target, policy and mode
    filters = {"view": "findings", "policy": BF16, "mode": "xla", "q": target}
    visit(page, published, urlencode(filters))
    row = page.locator(".finding").first
    message = row.locator("p").inner_text()
    follow(page, row)
    assert page.locator("h1:visible").inner_text() == target
    assert f"under {BF16}, xla" in page.locator("#cell h2").inner_text()
    assert page.locator("#cell .message").inner_text().startswith(message[:100])


def test_a_class_has_one_page_with_its_variants(page, published):
    visit(page, published, "target=Retrieval")
    follow(page, page.get_by_role("link", name="other variants"))
    variants = page.locator("#variants tbody tr")
    cells = published.results["tfkeras"].cells
    assert variants.count() == len({c.target for c in cells if re.match(r"Retrieval\b", c.target)})
    assert "value-overflow" in variants.filter(has_text="large_batch").inner_text()
    from_target = page.url.partition("#")[2]
    visit(page, published, "q=Retrieval")
    follow(page, page.get_by_role("link", name="Retrieval", exact=True).first)
    assert page.url.partition("#")[2] == from_target


def test_a_workaround_is_plain_keras_or_says_what_to_install(page, published):
    visit(page, published, urlencode({"cell": f"GDN(alpha=2,std=100)-{F16}-forward"}))
    snippets = page.locator(".workaround pre").all_text_contents()
    ours = [code for code in snippets if "conformance" in code]
    assert ours
    assert all("pip install" in code for code in ours)
    plain = 'layer = GDN(alpha_parameter=2, epsilon_parameter=0.5, dtype="float32")'
    assert any(code.endswith(plain) for code in snippets if code not in ours)


def test_a_gradient_that_was_not_compared_is_not_called_infinite(page, published):
    _, link = first_cell(published, lambda c: c.measurements.get("gradient_compared") is False)
    visit(page, published, link)
    assert page.locator("dt:text('Gradient error') + dd").inner_text() == "Not compared"


def test_a_plot_and_its_text_have_one_unit_and_one_limit(page, published):
    cell, link = first_cell(published, lambda c: (c.check, c.status) == ("parity", "fail"))
    error, budget = re.findall(r"[\d.]+%", cell.message)
    visit(page, published, link)
    assert page.locator(".errors .row b").first.inner_text() == f"{error}, over {budget}"
    assert page.locator("dt:text('Its budget') + dd").inner_text() == budget
    assert all(tick.endswith("%") for tick in page.locator(".axis span").all_inner_texts())
    assert "Difference from float32" in page.locator(".errors .title").inner_text()
    beside_script = page.locator("details:has(summary:text('Reproducer'))").text_content()
    assert f"limit is the budget of {budget}" in beside_script


def test_the_baseline_and_accelerator_kernels_are_explained_where_they_appear(page, published):
    visit(page, published, first_cell(published, lambda cell: cell.known)[1])
    assert "known already" in page.locator("dt:text('In the baseline') + dd").inner_text()
    visit(page, published, "view=findings")
    assert "The baseline is a list of failures" in page.locator(".lede:visible").inner_text()
    visit(page, published, "view=environments")
    assert "imitates a GPU" in page.locator("dd", has_text="accelerator kernels").first.inner_text()


def test_code_has_room_on_a_phone(page, published):
    page.set_viewport_size(PHONE)
    visit(page, published, first_cell(published, lambda cell: cell.workarounds)[1])
    characters = page.locator(".workaround pre").first.evaluate(
        """pre => {
            const probe = pre.appendChild(document.createElement("span"));
            probe.textContent = "x".repeat(10);
            const padding = 2 * parseFloat(getComputedStyle(pre).paddingLeft);
            return (10 * (pre.clientWidth - padding)) / probe.offsetWidth;
        }"""
    )
    assert characters >= 40


def census(environments, size=100_000):
    """Copies of the published targets as new classes. In one mode, they are the most per cell."""
    eager = [[cell for cell in one.cells if cell.mode == EAGER] for one in environments]
    copies = range(size // sum(map(len, eager)) + 1)
    for results, own in zip(environments, eager):
        cells = [replace(cell, target=f"Copy{n}{cell.target}") for n in copies for cell in own]
        targets = dict.fromkeys((cell.target, cell.library) for cell in cells)
        declared = [
            Declared(name, library, f"{library.replace('-', '_')}.layers.{name.partition('(')[0]}")
            for name, library in targets
        ]
        public = {
            library: tuple(
                {
                    one.import_path + end
                    for one in declared
                    if one.library == library
                    for end in ("", "Too")
                }
            )
            for _, library in targets
        }
        yield replace(results, cells=tuple(cells), declared=tuple(declared), public=public)


@pytest.mark.slow
def test_a_census_opens_from_disk_in_under_500_kb(page, published, tmp_path):
    large = list(census(list(published.results.values())))
    assert sum(len(results.cells) for results in large) >= 100_000
    publish_site(large, (), tmp_path)
    page.set_viewport_size(PHONE)
    files = []
    page.on("request", lambda sent: files.append(Path(unquote(urlparse(sent.url).path))))
    for link, words in {
        "": "Copy",
        f"library=keras&policy={F16}": "public classes were checked",
        "class=Copy3Retrieval": "value-overflow",
        f"cell=Copy3Retrieval-{F16}-inputs": "Bug report",
    }.items():
        files.clear()
        visit(page, SimpleNamespace(path=tmp_path), link)
        assert words in page.locator("#view").inner_text()
        size = sum(file.stat().st_size for file in files)
        print(f"#{link}: {size:,} bytes")
        assert size < 500_000
