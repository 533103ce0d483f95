import codecs
import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from conformance.core.errors import ConformanceError
from conformance.results import storage
from conformance.results.run import Declared
from conformance.results.stamping import stamped
from tests.support.samples import MARKUP, OVERFLOW, run, saved, target

SCHEMA = json.loads(Path(storage.__file__).with_name("schema.json").read_text())
SMALLEST = {
    "schema": 1,
    "environment": {"python": "3", "keras": "2", "backend": "b", "device": "cpu", "packages": {}},
    "cells": [
        {
            "library": "lib",
            "target": "A",
            "policy": "mixed_float16",
            "check": "forward",
            "mode": "eager",
            "status": "pass",
        }
    ],
}


def written(tmp_path, data):
    path = tmp_path / "shard-7.json"
    path.write_text(json.dumps(data))
    return path


def refusal(path):
    with pytest.raises(ConformanceError) as raised:
        storage.read_results(path)
    assert path.name in raised.value.message
    return raised.value


def test_results_survive_a_round_trip(tmp_path):
    results = run(target("A", **OVERFLOW, known="Reported."), target(MARKUP + "é\ud800"), seed=7)
    loaded = storage.read_results(saved(results, tmp_path))
    assert loaded.cells == results.cells
    assert set(loaded.declared) == set(results.declared)
    assert (loaded.environment, loaded.seed, loaded.partial) == (results.environment, 7, False)


def test_written_results_follow_the_schema(tmp_path):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    results = run(target("A", **OVERFLOW, known="Reported."), target("B")[:5], interrupted=True)
    data = json.loads(saved(results, tmp_path).read_text())
    jsonschema.validate(data, SCHEMA)
    assert data["partial"]


def test_the_schema_refuses_an_absolute_path():
    cell = {**SMALLEST["cells"][0], "location": {"file": "/home/me/lib.py", "line": 1}}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**SMALLEST, "cells": [cell]}, SCHEMA)


def test_measurements_become_strict_json(tmp_path):
    measurements = {
        "curve": np.array([0.5, np.inf, np.nan], "float16"),
        "error": np.float32(0.1),
        "budget": np.float64("inf"),
        "steps": np.int64(3),
        "applied": np.True_,
        "range": (0, 1e-4),
    }
    path = saved(run(target("A", measurements=measurements)), tmp_path)
    cells = json.loads(path.read_text(), parse_constant=pytest.fail)["cells"]
    assert [cell["measurements"] for cell in cells if cell["measurements"]] == [
        {
            "curve": [0.5, None, None],
            "error": 0.1,
            "budget": None,
            "steps": 3,
            "applied": True,
            "range": [0, 1e-4],
        }
    ]


def test_the_order_of_cells_does_not_change_the_file(tmp_path):
    cells = target("b") + target("A") + target("a")
    forward, backward = saved(run(cells), tmp_path / "1"), saved(run(cells[::-1]), tmp_path / "2")
    assert forward.read_bytes() == backward.read_bytes()


def test_only_the_required_keys_are_needed_and_unknown_ones_are_passed_over(tmp_path):
    jsonschema.validate(SMALLEST, SCHEMA)
    data = {**SMALLEST, "later": 1, "cells": [{**SMALLEST["cells"][0], "later": 2}]}
    (cell,) = storage.read_results(written(tmp_path, data)).cells
    assert (cell.id, cell.status) == ("A-mixed_float16-forward", "pass")


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_a_file_that_passed_through_windows_loads(tmp_path, mark, encoding):
    path = saved(run(target("A", **OVERFLOW)), tmp_path)
    clean = storage.read_results(path)
    path.write_bytes(mark + path.read_text().replace("\n", "\r\n").encode(encoding))
    assert storage.read_results(path) == clean


def test_a_file_cut_at_any_point_is_refused(tmp_path):
    path = saved(run(target("A", **OVERFLOW)), tmp_path)
    whole = path.read_bytes().rstrip()
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(path).message


def test_a_newer_schema_asks_for_an_upgrade(tmp_path):
    error = refusal(written(tmp_path, {"schema": 2, "rows": []}))
    assert (error.code, error.hint) == ("results-too-new", "Upgrade keras-conformance.")


def test_an_absent_file_is_refused(tmp_path):
    assert refusal(tmp_path / "nowhere.json").code == "results-unreadable"


@pytest.mark.parametrize(
    "data",
    [
        [],
        {"cells": []},
        {**SMALLEST, "cells": {}},
        {**SMALLEST, "cells": ["A"]},
        {**SMALLEST, "checks": "forward"},
        {**SMALLEST, "declared": [{"target": 3}]},
        {**SMALLEST, "environment": {"python": "3"}},
        {**SMALLEST, "environment": {**SMALLEST["environment"], "name": 3}},
        {**SMALLEST, "environment": {**SMALLEST["environment"], "packages": {"lib": 1.0}}},
    ],
)
def test_a_file_of_another_shape_is_refused(tmp_path, data):
    assert refusal(written(tmp_path, data)).code == "results-malformed"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"status": "ok"}, "'ok'"),
        ({"policy": "../float8"}, "float8"),
        ({"mode": "lazy"}, "'lazy'"),
        ({"target": None}, "'target'"),
        ({"cause": 5}, "'cause'"),
        ({"location": {"file": ["a"], "line": 1}}, "'file'"),
        ({"location": {"file": "a"}}, "'line'"),
        ({"workarounds": [{"kind": "policy", "summary": "s"}]}, "'snippet'"),
    ],
)
def test_a_bad_cell_is_refused_with_what_is_wrong(tmp_path, change, named):
    data = {**SMALLEST, "cells": [{**SMALLEST["cells"][0], **change}]}
    assert named in refusal(written(tmp_path, data)).message


def test_a_run_says_when_and_how_it_was_measured_and_an_older_file_does_not(tmp_path):
    facts = {"declared": (Declared("A", "lib", "lib.A"),), "public": {"lib": ("lib.A", "lib.B")}}
    results = stamped(run(target("A"), **facts), "quick")
    data = json.loads(saved(results, tmp_path).read_text())
    jsonschema.validate(data, SCHEMA)
    assert {"measured_at", "profile", "version"} <= data.keys()
    assert storage.read_results(tmp_path) == results
    older = storage.read_results(written(tmp_path, SMALLEST))
    assert (older.measured_at, older.profile, older.version, older.public) == (None, None, None, {})


@pytest.mark.parametrize(
    "more", [{"measured_at": "yesterday"}, {"profile": 3}, {"public": {"lib": 12}}, {"public": 12}]
)
def test_a_malformed_date_or_list_of_classes_is_refused(tmp_path, more):
    assert refusal(written(tmp_path, {**SMALLEST, **more})).code == "results-malformed"


@pytest.mark.parametrize(("worst", "compared"), [("output", False), ("gradient of w", None)])
def test_an_older_null_gradient_error_is_told_from_one_that_is_not_finite(
    tmp_path, worst, compared
):
    measured = {"gradient_error": None, "tensors": [{"name": worst, "error": None}]}
    cell = {**SMALLEST["cells"][0], "check": "parity", "measurements": measured}
    (read,) = storage.read_results(written(tmp_path, {**SMALLEST, "cells": [cell]})).cells
    assert read.measurements.get("gradient_compared") is compared
