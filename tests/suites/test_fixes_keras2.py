"""`conformance fix` on the libraries' real faults."""

import pytest

from tests.support.installed import command
from tests.support.mending import mend, new_lines
from tests.support.suite_targets import targets_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("library", "name", "expected"),
    [
        ("tensorflow-addons", "crf_decode(length=128)", "inputs = tf.cast(inputs, tf.float32)"),
        ("transformers", "TFT5EncoderModel", "mask_value = max(-1e9, "),
    ],
)
def test_a_real_fault_is_mended(library, name, expected):
    changes, problems = mend(targets_of(library)[name])
    assert problems == []
    assert expected in new_lines(changes)


def test_recommenders_passes_its_own_tests_with_the_patch(tmp_path):
    targets_of("tensorflow-recommenders")
    modules = ("tasks.retrieval", "layers.loss", "layers.feature_interaction.dcn")
    own = " ".join(f"tensorflow_recommenders.{module}_test" for module in modules)
    chosen = "Retrieval- or accidental_hits or hard_negatives or Cross"
    arguments = ("-k", chosen, "--profile=quick", "-n0", f"--test=python -m pytest --pyargs {own}")
    done = command(tmp_path, "conformance", "fix", "tensorflow-recommenders", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passes on a copy with the patch, and without it" in done.stdout
    patch = (tmp_path / "fixes/fixes.patch").read_text()
    assert "--- a/tensorflow_recommenders/tasks/retrieval.py\n" in patch
    assert "+    return x0 * prod_output + tf.cast(x, x0.dtype)\n" in patch
