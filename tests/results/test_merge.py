import gzip
from dataclasses import replace
from itertools import permutations

import pytest

from conformance.core.errors import ConformanceError
from conformance.results.merge import Shard, merge, read_environments, require_alike_workers
from conformance.results.run import Declared
from conformance.results.storage import results_to_json
from tests.support.samples import OVERFLOW, run, saved, target

TARGETS = {"A": target("A", **OVERFLOW), "B": target("B"), "C": target("C", library="other")}
VERSIONS = {"lib": "1.0", "other": "2.0"}


def shard(name):
    """A shard knows every target's name, but only its own targets' libraries."""
    library = TARGETS[name][0].library
    declared = tuple(Declared(each, library if each == name else None) for each in TARGETS)
    return Shard(name, run(TARGETS[name], declared=declared, packages={library: VERSIONS[library]}))


@pytest.mark.parametrize("order", list(permutations(TARGETS)), ids="".join)
def test_shards_in_any_order_add_up_to_the_whole_run(order):
    (merged,) = merge(map(shard, order))
    assert results_to_json(merged) == results_to_json(run(*TARGETS.values(), packages=VERSIONS))
    assert not merged.partial


def test_a_lost_or_interrupted_shard_leaves_the_run_partial():
    assert merge(map(shard, "AB"))[0].partial
    stopped = Shard("C", replace(shard("C").results, interrupted=True))
    assert merge([shard("A"), shard("B"), stopped])[0].partial


def test_overlapping_shards_may_differ_in_their_numbers():
    first, second = (run(target("A", measurements={"error": error})) for error in (0.1, 0.2))
    (merged,) = merge([Shard("1", first), Shard("2", second)])
    assert merged.cells == first.cells


def test_environments_stay_apart():
    shards = [Shard(name, run(target("A", name), name=name)) for name in ("pass", "fail")]
    assert [results.environment.label for results in merge(shards)] == ["fail", "pass"]


ON_GPU = replace(run().environment, device="gpu")


@pytest.mark.parametrize(
    ("other", "subject", "hint"),
    [
        (run(target("A", **OVERFLOW)), "A-mixed_float16-forward", "leave out"),
        (run(target("B"), packages={"lib": "1.1"}), "'1.1'", "--name"),
        (replace(run(target("B")), environment=ON_GPU), "device", "--name"),
        (run(target("B"), seed=5), "seed", "--seed"),
    ],
)
def test_a_conflict_names_both_files(tmp_path, other, subject, hint):
    paths = [saved(run(target("A")), tmp_path / "first"), saved(other, tmp_path / "second")]
    with pytest.raises(ConformanceError) as raised:
        read_environments(paths)
    assert raised.value.code == "results-conflict"
    assert all(text in raised.value.message for text in (*map(str, paths), subject))
    assert hint in raised.value.hint


def test_a_file_that_contradicts_itself_is_refused(tmp_path):
    with pytest.raises(ConformanceError, match="A-mixed_float16-forward"):
        read_environments([saved(run(target("A"), target("A", "fail")), tmp_path)])


def test_directories_are_searched_at_any_depth(tmp_path):
    saved(shard("A").results, tmp_path / "job-1")
    saved(shard("B").results, tmp_path / "job-2" / "report")
    saved(shard("C").results, tmp_path / "job-3")
    (merged,) = read_environments([tmp_path, tmp_path / "job-1"])
    assert len(merged.cells) == 81


def test_a_directory_without_results_is_refused(tmp_path):
    with pytest.raises(ConformanceError, match=f"no results.json in .*{tmp_path.name}"):
        read_environments([tmp_path])


def test_a_merged_run_is_as_old_as_its_oldest_shard_and_knows_no_more_than_they_do():
    def merged(*parts):
        return merge(Shard("file", run(target("A"), **part)) for part in parts)[0]

    early = {"measured_at": "2026-01-01T00:00:00Z", "profile": "quick", "public": {"a": ("a.A",)}}
    late = {"measured_at": "2026-01-02T00:00:00Z", "profile": "default", "public": {"a": ("a.B",)}}
    both = merged(late, early)
    assert (both.measured_at, both.profile) == (early["measured_at"], "default, quick")
    assert both.public == {"a": ("a.A", "a.B")}
    assert (merged(late, {}).measured_at, merged(late, {}).profile) == (None, None)


def test_a_run_in_fewer_modes_leaves_no_gap_but_a_lost_shard_does(tmp_path):
    suite = run(target("A"), target("A", mode="xla"))
    (merged,) = merge([Shard("suite", suite), Shard("scan", run(target("B")))])
    assert not merged.partial
    assert [one.modes for one in merged.declared] == [(), ("eager",)]
    assert read_environments([saved(merged, tmp_path)]) == [merged]
    expects_b = replace(suite, declared=(*suite.declared, Declared("B", "lib")))
    assert merge([Shard("suite", expects_b), Shard("scan", run(target("B")))])[0].partial


@pytest.mark.parametrize("content", [b"{}", gzip.compress(b"{}" * 99)[:-9]], ids=["plain", "cut"])
def test_a_damaged_compressed_file_is_explained(tmp_path, content):
    (tmp_path / "results.json.gz").write_bytes(content)
    with pytest.raises(ConformanceError, match=r"gzip's format|cut short"):
        read_environments([tmp_path])


def on_a(model, name):
    return replace(run(target(name)), environment=replace(ON_GPU, device_model=model))


def compiled_for(gpu, name):
    results = run(target(name))
    cells = (replace(cell, measurements={"compiled_for": gpu}) for cell in results.cells)
    return replace(results, cells=tuple(cells))


@pytest.mark.parametrize("shard", [on_a, compiled_for])
def test_shards_for_two_models_of_gpu_are_not_one_run(tmp_path, shard):
    wanted = (("T4", "A"), ("T4", "B"), ("H100", "C"))
    paths = [saved(shard(model, name), tmp_path / name) for model, name in wanted]
    (alike,) = read_environments(paths[:2])
    assert {cell.target for cell in alike.cells} == {"A", "B"}
    with pytest.raises(ConformanceError, match="'T4' in the first and 'H100' in the second"):
        read_environments(paths)


@pytest.mark.parametrize(("other", "merged"), [("T4", "T4"), ("", "")])
def test_a_merged_run_names_the_model_only_if_each_shard_does(other, merged):
    (results,) = merge([Shard("first", on_a("T4", "A")), Shard("second", on_a(other, "B"))])
    assert results.environment.device_model == merged


def test_workers_on_two_models_of_gpu_are_refused():
    facts = {name: on_a(name, "A").environment.versions for name in ("T4", "H100")}
    with pytest.raises(ConformanceError, match=r"'device_model' is 'T4'.*CUDA_VISIBLE_DEVICES"):
        require_alike_workers(facts)
