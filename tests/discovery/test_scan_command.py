"""One real scan of a small library whose layers each defeat a naive guess."""

import os
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest

from conformance.core.specs import Floats, Ints, Mask
from conformance.results.storage import read_results

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("scan")]

PARTS = """
from conformance.backends import keras_adapter
from conformance.backends.selection import generation

keras = keras_adapter().keras
Layer, Dense = keras.layers.Layer, keras.layers.Dense
if generation() == 3:
    from keras.ops import cast, log, take
else:
    from tensorflow import cast, gather as take
    from tensorflow.math import log
"""

LAYERS = '''
import os
import random
import sys

from oddities._parts import Dense, Layer, cast, keras, log, take

print("{} on import")


class Aborts(Layer):
    def call(self, inputs):
        os.abort()


class Cell(Layer):
    def __init__(self, dropout=0.0, **options):
        super().__init__(**options)
        self.kept = 1 - dropout * random.uniform(0.5, 1)

    def call(self, inputs, training=None):
        return inputs * self.kept if training else inputs


class Exits(Layer):
    def call(self, inputs):
        sys.exit("no licence")


class FromExample(Layer):
    """Example:

    >>> spell = [3, 1, 4]
    >>> layer = FromExample(spell)
    """

    def __init__(self, spell, **options):
        super().__init__(**options)
        if list(spell) != [3, 1, 4]:
            raise ValueError("Wrong.")
        spell.append(1)
        self.spell = spell

    def call(self, inputs):
        return inputs


class FromMessage(Layer):
    def __init__(self, style, units=None, **options):
        super().__init__(**options)
        if style not in ("gothic", "roman"):
            raise ValueError("style must be one of 'gothic', 'roman'.")
        if units is None:
            raise ValueError("Give units.")

    def call(self, inputs):
        return inputs


class FromSpec(Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.input_spec = keras.layers.InputSpec(ndim=4, axes={-1: 5})

    def call(self, inputs, extra=None):
        return inputs


class Loads(Layer):
    def __init__(self, filepath):
        open(str(filepath), "w").close()

    def call(self, inputs):
        return inputs


class Logarithm(Layer):
    def call(self, inputs):
        return log(inputs)


class Lookup(Layer):
    def call(self, inputs):
        return take(cast(list(range(9)), self.compute_dtype), cast(abs(inputs), "int32"))


class Masked(Layer):
    def __init__(self, dropout=0.0, **options):
        super().__init__(**options)

    def call(self, inputs, mask=None, memory=None, memory_mask=None, hint=None, training=None):
        if hint is not None:
            raise ValueError("No hints.")
        if memory is not None:
            inputs += memory if memory_mask is None else memory * self.weigh(memory_mask)
        if mask is not None:
            if str(inputs.dtype).count("float16"):
                raise TypeError("The mask is float32.")
            inputs *= self.weigh(mask)
        return inputs

    def weigh(self, mask):
        return cast(mask, self.compute_dtype)[..., None]


class OnlyInfers(Layer):
    def call(self, inputs, training=None):
        if training:
            raise NotImplementedError("Frozen.")
        return inputs


class Ranks(Layer):
    def __call__(self, logits, labels):
        if logits.dtype != labels.dtype:
            raise TypeError("They differ.")
        if logits.shape != labels.shape:
            raise ValueError("They differ.")
        return logits * labels


class Scores(Layer):
    def call(self, labels, predictions):
        return cast(labels, predictions.dtype) * predictions


class Wraps(Layer):
    def __init__(self, layer, **options):
        super().__init__(**options)
        self.layer = layer

    def call(self, inputs):
        return self.layer(inputs)


class _Private(Layer):
    pass


Alias = Wraps
keras.mixed_precision.set_global_policy(os.environ.get("POLICY", "float32"))
'''


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scan")
    package = directory / "oddities"
    package.mkdir()
    files = {"__init__": "", "_parts": PARTS, "layers": LAYERS, "optional": "import not_installed"}
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)
    # As the installed command starts: without the current directory on its path.
    code = "import sys; del sys.path[0]; from conformance.cli import main; sys.exit(main())"
    selection = ["--policy=mixed_float16", "--check=forward", "-k", "Masked or Wraps"]
    run = subprocess.run(
        [sys.executable, "-c", code, "scan", "oddities", "--out=out", "-n1", *selection],
        cwd=directory,
        env={**os.environ, "POLICY": "mixed_float16"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1, run.stdout + run.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        targets = runpy.run_path(str(directory / "out" / "oddities_scan.py"))["TARGETS"]
    return SimpleNamespace(
        directory=directory, printed=run.stdout, targets={t.name: t for t in targets}
    )


def test_coverage_counts_each_public_class_once(scan):
    assert "covered 10 of 14 layer classes (71%), with 15 targets" in scan.printed
    assert "oddities.optional: ModuleNotFoundError: No module named 'not_installed'" in scan.printed


@pytest.mark.parametrize(
    "reason",
    [
        "Aborts()(floats(4, 6, 16)): The search ended the process with SIGABRT.",
        "Cell: `dropout` is not exercised: It keeps its noise from one call to the next.",
        "Exits()(floats(4, 6, 16)): SystemExit: no licence.",
        "FromSpec: `extra` is not exercised: It makes no difference to the output.",
        "Loads: It needs `filepath`",
        "OnlyInfers()(floats(4, 6, 16)): NotImplementedError: Frozen.",
        "Masked: `hint` is not exercised: ValueError: No hints.",
    ],
)
def test_what_is_left_out_has_its_reason(scan, reason):
    assert reason in scan.printed
    assert reason in (scan.directory / "out" / "oddities_scan.py").read_text()


def test_arguments_come_from_examples_and_error_messages(scan):
    for _ in range(2):  # the first build changes its list
        assert list(scan.targets["FromExample"].build().spell) == [3, 1, 4, 1]
    assert scan.targets["FromMessage"].build.keywords == {"style": "gothic", "units": 16}


def test_inputs_keep_to_the_domain_of_the_layer(scan):
    _, height, width, channels = scan.targets["FromSpec"].inputs[0].shape
    assert (height, height.up_to, channels) == (width, 256, 5)
    assert scan.targets["Logarithm"].inputs[0].low > 0
    assert isinstance(scan.targets["Lookup"].inputs[0], Ints)
    logits, labels = scan.targets["Ranks"].inputs
    assert isinstance(logits, Floats)
    assert labels.sum(axis=-1).tolist() == [1, 1, 1, 1]
    labels, predictions = scan.targets["Scores"].inputs
    assert labels.high == 2
    assert 0 < predictions.low < predictions.high < 1


def test_each_optional_argument_has_a_target_in_which_it_matters(scan):
    def kinds(name):
        return {key: type(spec) for key, spec in scan.targets[name].kwargs.items()}

    assert kinds("Masked(mask)") == {"mask": Mask}
    assert kinds("Masked(memory_mask)") == {"memory": Floats, "memory_mask": Mask}
    assert scan.targets["Masked(dropout)"].build.keywords == {"dropout": 0.2}


def test_an_inner_layer_is_fresh_and_takes_the_dtype_of_its_wrapper(scan):
    build = scan.targets["Wraps"].build
    assert build().layer is not build().layer
    assert build(dtype="mixed_bfloat16").layer.compute_dtype == "bfloat16"


def test_the_suite_is_run_and_finds_the_fault_behind_the_mask(scan):
    cells = read_results(scan.directory / "out").cells
    assert len(cells) == 6
    assert [(c.target, c.status) for c in cells if c.status != "pass"] == [("Masked(mask)", "fail")]
