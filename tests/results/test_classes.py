"""Which class a target counts for, and how many public classes that covers."""

import collections
import json
from functools import partial

import pytest

from conformance.core.packages import import_path
from conformance.core.targets import Target
from conformance.results.classes import class_names, unchecked


@pytest.mark.parametrize(
    "name", ["Dense", "Dense(relu)", "Dense[2]", "Dense.0123abcd", "Dense(units=4)[8x16].0123abcd"]
)
def test_a_variant_is_named_after_its_class(name):
    assert class_names({name: None}) == {name: "Dense"}


def test_a_declared_class_outweighs_the_name_and_namesakes_stay_apart():
    paths = {
        "small": "a.Dense",
        "Dense(x)": None,
        "M": "a.losses.M",
        "M2": "a.metrics.M",
        "(": None,
    }
    assert list(class_names(paths).values()) == ["Dense", "Dense", "a.losses.M", "a.metrics.M", "("]


def test_a_name_alone_covers_a_public_class_only_if_no_other_has_it():
    public = ["a.Dense", "a.Conv", "a.losses.M", "a.metrics.M"]
    assert unchecked(public, {"Dense(x)": None, "M": None, "own": None}) == public[1:]
    assert unchecked(public, {"M": "a.losses.M"}) == ["a.Conv", "a.Dense", "a.metrics.M"]


def test_an_import_path_is_the_shortest_and_is_never_guessed():
    def path(build, **options):
        return import_path(Target("name", build, inputs=[], **options))

    class Local:
        pass

    assert json.JSONDecoder.__module__ == "json.decoder"
    assert path(partial(json.JSONDecoder, strict=False)) == "json.JSONDecoder"
    assert path(lambda: json.JSONDecoder()) is None
    assert path(Local) is None
    assert path(collections.OrderedDict, library="another") is None
