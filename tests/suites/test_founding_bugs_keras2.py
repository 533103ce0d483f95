"""The four bugs that the project began with, on the releases that had them: `make test-tf25`."""

from importlib import import_module

import pytest

from conformance.core.packages import version_of
from tests.support.mending import mend

pytestmark = pytest.mark.skipif(
    not str(version_of("tensorflow")).startswith("2.5."), reason="needs the tf25 environment"
)


def target(library, name):
    return next(t for t in import_module(f"suites.{library}_suite").TARGETS if t.name == name)


@pytest.mark.parametrize(
    ("library", "name", "check", "line"),
    [
        ("transformers", "TFBertModel", "forward", "modeling_tf_bert.py:260"),
        ("transformers", "TFBertEmbeddings", "override", "modeling_tf_bert.py:192"),
        ("tensorflow_addons", "Float32Decoder(short)", "forward", "crf.py:420"),
        ("tensorflow_addons", "crf_decode(short)", "inputs", "crf.py:420"),
        ("tensorflow_recommenders", "Retrieval", "inputs", "retrieval.py:132"),
        ("tensorflow_compression", "GDN", "forward", "gdn.py:366"),
        ("tensorflow_compression", "SignalConv2D", "forward", "signal_conv.py:840"),
        (
            "tensorflow_compression",
            "ContinuousBatched(deep_factorized)",
            "forward",
            "deep_factorized.py:184",
        ),
    ],
)
def test_each_fails_at_its_line(cells, library, name, check, line):
    cell = cells(target(library, name), "mixed_float16", check)
    assert (cell.status, cell.cause) == ("fail", "dtype-mismatch"), cell
    assert str(cell.location).endswith(f"/{line}"), cell


@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("transformers", "TFBertModel"),
        ("tensorflow_addons", "Float32Decoder(short)"),
        ("tensorflow_recommenders", "Retrieval"),
        ("tensorflow_compression", "GDN"),
    ],
)
def test_each_is_mended(library, name):
    changes, problems = mend(target(library, name), ("forward", "inputs", "gradient", "parity"))
    assert changes
    assert problems == []


def test_a_target_that_needs_a_newer_release_skips(cells):
    cell = cells(target("tensorflow_compression", "PowerLaw"), "mixed_float16", "forward")
    assert (cell.status, cell.message) == (
        "skip",
        "Needs tensorflow-compression>=2.9; 2.2 is installed.",
    )


def test_a_kernel_that_only_this_old_cpu_build_lacks_is_no_fault(cells):
    cell = cells(target("tensorflow_addons", "GroupNormalization"), "mixed_bfloat16", "parity")
    assert cell.status == "pass", cell


@pytest.mark.usefixtures("without_workarounds")
def test_lookahead_loses_its_slow_weights_if_the_first_step_is_skipped(cells):
    cell = cells(target("tensorflow_addons", "Lookahead"), "mixed_float16", "parity")
    assert (cell.status, cell.cause) == ("fail", "skipped-step"), cell
    assert str(cell.location).endswith("/lookahead.py:109"), cell
