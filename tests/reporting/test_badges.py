import json
from xml.etree import ElementTree

import pytest

from conformance.results.run import Declared
from tests.support.samples import F16, MARKUP, run, skipped, target

GREEN = ("100% compatible", "brightgreen")
NO_DATA = ("no data", "lightgrey")


def release(version, status, name):
    return run(target("A", status), name=name, packages={"lib": version})


def svg_texts(path):
    return {node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_paths_and_keys_are_the_public_contract(site):
    site.report(run(target("A", library="my-lib"), name="tf214"))
    badges = site.path / "badges"
    assert {path.relative_to(badges).as_posix() for path in badges.rglob("*.*")} == {
        f"{folder}/{policy}.{suffix}"
        for folder in ("my-lib", "my-lib/tf214")
        for policy in ("float32", "mixed_float16", "mixed_bfloat16")
        for suffix in ("svg", "json")
    }
    assert json.loads((badges / "my-lib/mixed_float16.json").read_text()) == {
        "schemaVersion": 1,
        "label": "mixed_float16",
        "message": "100% compatible",
        "color": "brightgreen",
    }
    assert svg_texts(badges / "my-lib/mixed_float16.svg") == {"mixed_float16", "100% compatible"}


def test_a_name_that_is_no_plain_file_name_has_a_fixed_path_too(site):
    site.report(run(target("A", library="zope.Layers")))
    assert site.badge("zope_layers_e5a0c0/mixed_float16") == GREEN


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        (["pass", "warn"], GREEN),
        (["pass"] * 249 + ["fail"], ("99% compatible", "yellow")),
        (["pass", "pass", "fail"], ("66% compatible", "orange")),
        (["pass", "error"], ("50% compatible", "orange")),
        (["fail", "error"], ("0% compatible", "red")),
        (["error", "error"], NO_DATA),
    ],
)
def test_the_share_of_compatible_classes_is_rounded_down(site, statuses, expected):
    site.report(run(*(target(f"T{n}", status) for n, status in enumerate(statuses))))
    assert site.badge() == expected
    assert site.badge("lib/mixed_bfloat16") == GREEN


def test_a_skipped_target_is_not_compatible(site):
    site.report(run(target("A"), skipped("B"), skipped("C", library="other")))
    assert site.badge() == ("50% compatible", "orange")
    assert site.badge("other/mixed_float16") == NO_DATA


def test_a_failure_in_the_baseline_still_counts(site):
    site.report(run(target("A", "fail", known="Reported.")))
    assert site.badge() == ("0% compatible", "red")


@pytest.mark.parametrize(
    ("results", "message"),
    [
        (run(target("A"), interrupted=True), "100%, partial run"),
        (run([cell for cell in target("A") if cell.check == "forward"]), "100%, partial run"),
        (run(target("A"), declared=(Declared("B", "lib"),)), "50%, partial run"),
        (run(target("A"), declared=(Declared("B", None),)), "100%, partial run"),
    ],
    ids=["interrupted", "one-check", "one-shard", "unbuilt-target"],
)
def test_a_partial_run_is_never_green(site, results, message):
    site.report(results)
    assert site.badge() == site.badge("lib/env/mixed_float16") == (message, "lightgrey")


def test_a_gap_in_another_library_or_policy_does_not_matter(site):
    cells = [cell for cell in target("A") if cell.policy == F16]
    site.report(run(cells, declared=(Declared("B", "other"),)))
    assert site.badge() == GREEN
    assert site.badge("lib/mixed_bfloat16") == site.badge("other/mixed_float16") == NO_DATA


def test_a_target_must_hold_in_every_mode_that_checked_it(site):
    site.report(run(target("A"), skipped("A", mode="graph")))
    assert site.badge() == GREEN
    site.report(run(target("A"), target("A", "fail", mode="xla")))
    assert site.badge() == ("0% compatible", "red")


def test_an_old_release_does_not_drag_the_current_one_down(site):
    site.report(release("0.9", "fail", "old"), release("0.10", "pass", "new"))
    assert site.badge() == site.badge("lib/new/mixed_float16") == GREEN
    assert site.badge("lib/old/mixed_float16") == ("0% compatible", "red")


def test_the_current_release_must_hold_in_each_of_its_environments(site):
    site.report(release("1.0", "pass", "cpu"), release("1.0", "fail", "gpu"))
    assert site.badge() == ("0% compatible", "red")


def test_an_environment_that_did_not_install_has_no_data(site):
    old, new = release("1.0", "pass", "old"), release("2.0", "pass", "new")
    site.report(old, new)
    site.report(old, expect=["new"])
    assert site.badge("lib/old/mixed_float16") == GREEN
    # An older release is no stand-in for the newest one.
    assert site.badge() == site.badge("lib/new/mixed_float16") == NO_DATA
    site.report(new, expect=["old"])
    assert site.badge() == GREEN


def test_a_badge_outlives_its_library_but_does_not_go_stale(site):
    site.report(run(target("A")))
    site.report(run(target("B", library="other")))
    assert site.badge() == site.badge("lib/env/mixed_float16") == NO_DATA


def test_equal_badges_are_equal_files(site):
    site.report(run(target("A"), target("B", library="other")))
    first, second = (site.path / f"badges/{name}/mixed_float16.svg" for name in ("lib", "other"))
    assert first.read_text() == second.read_text()


def test_names_stay_text_in_svg_and_in_paths(site, tmp_path):
    libraries = [MARKUP, "..", "Lib", "lib"]
    site.report(
        run(*(target(f"T{n}", library=name) for n, name in enumerate(libraries)), name=MARKUP)
    )
    assert {path.name for path in tmp_path.iterdir()} == {"inputs", "site"}
    assert len({path.name.lower() for path in (site.path / "badges").iterdir()}) == 4
    drawings = list(site.path.glob("badges/*/*/mixed_float16.svg"))
    assert len(drawings) == 4
    for drawing in drawings:
        assert any("img src" in text for text in svg_texts(drawing))


@pytest.mark.parametrize("status", ["fail", "error"])
def test_a_class_counts_once_by_its_worst_target(site, status):
    variants = (target(f"A({n})") for n in range(9))
    site.report(run(*variants, target("A(large)", status), target("B")))
    assert site.badge() == ("50% compatible", "orange")


def test_a_variant_that_was_not_checked_does_not_hide_behind_a_sound_one(site):
    site.report(run(target("A"), skipped("A(large)"), target("B")))
    assert site.badge() == ("50% compatible", "orange")
    site.report(run(target("A"), target("B"), declared=(Declared("A(large)", "lib"),)))
    assert site.badge() == ("50%, partial run", "lightgrey")


def test_coverage_stands_beside_the_share_and_green_needs_all_of_it(site):
    public = {"lib": ("lib.A", "lib.B")}
    site.report(run(target("A"), target("helper"), public=public))
    assert site.badge() == ("100% compatible, 1 of 2 checked", "yellow")
    site.report(run(target("A"), target("B", "error"), public=public))
    assert site.badge() == ("50% compatible, 1 of 2 checked", "orange")
    site.report(run(target("A"), target("B"), public=public))
    assert site.badge() == ("100% compatible, 2 of 2 checked", "brightgreen")


def test_a_failing_class_that_is_no_longer_checked_improves_nothing(site):
    public = {"lib": ("lib.A", "lib.B")}
    site.report(run(target("A"), target("B(4)", "fail"), public=public))
    site.report(run(target("A"), public=public))
    assert site.badge() == ("100%, partial run, 1 of 2 checked", "lightgrey")
