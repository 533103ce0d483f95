"""A reproducer exits 1 on a faulty layer, 0 on the mended one, and 2 when it cannot tell."""

import dataclasses
import importlib
import shlex
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import conformance
from conformance import Target, Task, floats, ints, mask
from conformance.core.builtin_suites import builtin_suites
from conformance.core.settings import Settings
from conformance.numerics.batches import draw_batch
from conformance.reproducers import Wording, command_for
from conformance.results.cells import Cell
from conformance.runner import Runner
from conformance.runner.steps import explain
from tests.support.mendable import Mendable, squared_error, zeros
from tests.support.releasing import before_and_after, dry_run, imports_of, own, releases
from tests.support.speed import slow_but_the_first_of_each
from tests.zoo.keras2 import ENTRIES

F16, BF16 = "mixed_float16", "mixed_bfloat16"
layers = tf.keras.layers
pytestmark = pytest.mark.usefixtures("without_workarounds")


project = pytest.fixture(scope="module")(releases)


@pytest.mark.parametrize(
    "entry",
    slow_but_the_first_of_each(
        lambda entry: (entry.check, entry.symptom), [e for e in ENTRIES if e.status == "fail"]
    ),
    ids=lambda entry: entry.name,
)
def test_each_kind_of_fault_is_shown_until_it_is_mended(project, entry):
    before_and_after(project, entry.faulty, entry.twin.build, entry.policies[0], entry.check)


class Opacity(layers.Layer):
    """1 - exp(-small) loses its digits, beside steps that a plain CPU run gets wrong."""

    def __init__(self, mended=False, rate=0.0, **options):
        super().__init__(**options)
        self.mended, self.dropout = mended, layers.Dropout(rate)

    def call(self, x, training=None):
        small = tf.abs(self.dropout(x, training=training)) * 2e-4
        if self.mended or (self.dropout.rate and not training):
            return -tf.math.expm1(-small) * 1e3
        return (1 - tf.exp(-small)) * 1e3


class SummedOpacity(Opacity):
    def call(self, x, training=None):
        return tf.reduce_sum(super().call(x), axis=0)


class Total(Mendable):
    def call(self, x):
        return tf.reduce_mean(x, axis=0) if self.mended else tf.reduce_sum(x, axis=0) / len(x)


class Scores(Mendable):
    def call(self, queries, keys):
        return tf.matmul(queries, tf.cast(keys, queries.dtype) if self.mended else keys)


class Squeezed(Mendable):
    def call(self, x):
        return x if self.mended or x.dtype == tf.float32 else x[0]


class Ranks(Mendable):
    def call(self, x):
        return tf.argmax((tf.cast(x, tf.float32) if self.mended else x) + 4000, axis=-1)


class Stalled(tf.keras.Model):
    """Its step is too small to move a 16-bit copy of the weights."""

    def __init__(self, mended=False):
        super().__init__()
        self.mended, self.dense = mended, layers.Dense(1, kernel_initializer="ones")

    def call(self, x):
        return self.dense(x)

    def train_step(self, data):
        before = [tf.identity(v) for v in self.trainable_variables]
        logs = super().train_step(data)
        for old, variable in zip(before, self.trainable_variables):
            if not self.mended:
                large = tf.cast(old + 1000, self.compute_dtype)
                moved = large + tf.cast(variable - old, self.compute_dtype) - large
                variable.assign(old + tf.cast(moved, tf.float32))
        return logs


def test_noise_is_shared_so_that_dropout_is_not_the_bug(project):
    faulty = own(partial(Opacity, rate=0.3), [floats(32, 32)])
    assert "draw_in_float32" in before_and_after(project, *faulty, F16, "parity")


@pytest.mark.parametrize(
    ("faulty", "policy", "check"),
    [
        (own(SummedOpacity, [floats(8192, 8)]), F16, "parity"),
        (own(Total, [floats(8192, 8, mean=20)]), F16, "forward"),
    ],
)
def test_the_cpus_16_bit_sums_are_not_the_bug(project, faulty, policy, check):
    assert "accumulate_in_float32" in before_and_after(project, *faulty, policy, check)


def test_a_script_that_needs_no_private_interface_uses_none(project):
    assert "pywrap" not in before_and_after(project, *own(Opacity, [floats(8, 8)]), F16, "parity")


def test_a_kernel_that_only_the_cpu_has_is_shown(project):
    faulty = own(Scores, [floats(4, 4), floats(4, 4)])
    assert "SparseMatMul" in before_and_after(project, *faulty, BF16, "inputs")


def test_another_shape_is_shown(project):
    assert "shape" in before_and_after(project, *own(Squeezed, [floats(4, 4)]), F16, "forward")


def test_wrong_integers_are_shown(project):
    script = before_and_after(project, *own(Ranks, [floats(64, 8)]), F16, "parity")
    assert "actual != expected" in script


@pytest.mark.slow
def test_a_model_that_does_not_learn_is_shown(project):
    loss = tf.keras.losses.Huber()
    task = Task(zeros, squared_error, 1.0, loss=loss, steps=8, learning_rate=0.1)
    faulty = own(Stalled, [floats(4, 4)], task=task)
    assert "shortfall" in before_and_after(project, *faulty, F16, "training")


SCALE, TABLE = 2.0, np.linspace(0, 1, 4, dtype="float32")
LARGE = np.random.RandomState(0).normal(size=(2, 128, 128))
UNSEEDED = np.random.normal(size=(128, 128))
CORPUS = tf.data.Dataset.range(3)
run = layer = 3.0  # the script's own names


@dataclasses.dataclass
class Options:
    width: int


def plus_ones(x: "conformance.Target", count: int = 4) -> "Unimported":  # noqa: F821
    return x + tf.ones(count)


@tf.custom_gradient
def straight_through(x):
    return tf.round(x), lambda dy: dy


class Base(layers.Layer):
    def call(self, x):
        return plus_ones(x * SCALE)


class Derived(Base):
    def call(self, x):
        return super().call(straight_through(x) + TABLE.sum())


def local_class(offset):
    class Local(Base):
        shift = offset

        def call(self, x, factor=offset):
            return super().call(x * factor + self.shift + offset)

    return Local


def closure(factor):
    return lambda x: plus_ones(x * factor)


def two_closures(first=closure(2.0), second=closure(3.0)):  # noqa: B008
    return lambda x: second(first(x))


def on_one_line():
    return [lambda: tf.abs, lambda: plus_ones, lambda: tf.square][1]


def takes_a_nest(nest, *, flag):
    assert flag == "it's"
    return plus_ones(nest["a"][0]) * tf.cast(nest["a"][1], tf.float32) + nest["ids"].shape[0]


X = [floats(3, 4)]
WRITABLE = {
    "inherited and decorated": Target("T", Derived, X),
    "local class": Target("T", local_class(0.5), X),
    "closures with one name": Target("T", two_closures, X),
    "lambdas on one line": Target("T", on_one_line(), X),
    "names of the script's own": Target("T", lambda: lambda x: plus_ones(x * run * layer), X),
    "objects": Target(
        "T",
        partial(
            lambda options, start, dtype, nan: (
                lambda x: plus_ones(x + start([options.width], dtype))
            ),
            Options(4),
            tf.keras.initializers.Constant(2),
            dtype=tf.float32,
            nan=float("nan"),
        ),
        X,
    ),
    "a global made by a statement": Target("T", lambda: lambda x: plus_ones(x, len(CORPUS) + 1), X),
    "nests": Target(
        "T",
        lambda: takes_a_nest,
        [{"a": (floats(3, 4, low=0), mask(3, 4)), "ids": ints(2, high=5)}],
        kwargs={"flag": "it's"},
    ),
    "keywords that Python reserves": Target(
        "T", lambda: lambda x, **_: plus_ones(x), X, kwargs={"from": 1, "a-b": 2}
    ),
    "call": Target("T", Base, X, call=lambda base, x: base(x)[0]),
    "given arrays": Target(
        "T", lambda: lambda x, *_: plus_ones(x), [TABLE, LARGE[0, :20], LARGE[1]]
    ),
}


@pytest.mark.parametrize("target", WRITABLE.values(), ids=list(WRITABLE))
def test_what_a_test_file_defines_is_written_out(cells, pytestconfig, target):
    reproducer = cells(target, F16, "forward").reproducer
    assert reproducer.script, reproducer.reason
    imported = {name.partition(".")[0] for name in imports_of(reproducer.script)}
    assert not imported & {"conformance", "tests", "test_reproducers", "pytest"}
    assert str(pytestconfig.rootpath) not in reproducer.script


@pytest.mark.parametrize(
    "spec",
    [
        floats(5, 4, mean=3, std=0.1),
        floats(5, 4, low=1),
        floats(5, 4, high=0),
        floats(5, 4, low=-1, high=2),
        np.eye(4)[[3, 0, 1]],
        np.float32([[0.1, np.inf, -2e-30, 7]]),
    ],
)
def test_the_script_has_the_inputs_of_the_check(cells, spec):
    def shows_its_input(x):
        return x if x.dtype == tf.float32 else x * np.nan

    target = Target("T", lambda: shows_its_input, [spec])
    script = cells(target, F16, "forward").reproducer.script
    np.testing.assert_allclose(dry_run(script).expected, draw_batch(target, 0).inputs[0].values)


def test_a_module_of_declarations_is_copied_whatever_its_name(tmp_path, monkeypatch):
    (tmp_path / "conformance_targets.py").write_text(
        "import tensorflow as tf\nfrom conformance import Target\n"
        "def raised(x):\n    return x + tf.ones(4)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    raised = importlib.import_module("conformance_targets").raised
    cell = Runner(Settings(), tmp_path).cell(Target("T", lambda: raised, X), F16, "forward")
    assert "def raised(x):" in cell.reproducer.script


def test_the_same_failure_gives_the_same_script(cells):
    first, second = (cells(Target("T", Derived, X), F16, "forward") for _ in range(2))
    assert first.reproducer.script == second.reproducer.script


def holding(value):
    return lambda: lambda x: plus_ones(x) if value is not None else x


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (Target("T", holding(object()), X), "neither imported nor written out"),
        (Target("T", holding(__file__), X), "a path of this machine"),
        (Target("T", holding(conformance), X), "uses conformance itself"),
        (Target("T", eval("lambda: plus_ones"), X), "not defined in a file"),
        (Target("T", lambda: lambda x, _: plus_ones(x), [*X, UNSEEDED]), "too many to write out"),
    ],
)
def test_without_a_script_there_is_a_command_and_the_reason(cells, target, words):
    cell = cells(
        target, F16, "forward", test_id="tests/reproducers/test_reproducers_keras2.py::test[T]"
    )
    assert (cell.status, cell.reproducer.script) == ("fail", None)
    assert words in cell.reproducer.reason
    assert shlex.split(cell.reproducer.command) == [
        "pytest",
        "tests/reproducers/test_reproducers_keras2.py::test[T]",
    ]


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (Target("T", holding(object()), X), "it needs the model"),
        (Target("T", holding(conformance), X), "it needs the model"),
        (Target("T", holding(__file__), X), "it would hold a path of this machine"),
        (
            Target("T", lambda: lambda x, _: plus_ones(x), [*X, UNSEEDED]),
            "it uses an array of 16,384 values, too many to write out",
        ),
    ],
)
def test_the_reason_is_worded_for_its_reader(pytestconfig, target, reason):
    runner = Runner(Settings(), pytestconfig.rootpath, Wording("the model", gives_hints=False))
    reproducer = runner.cell(target, F16, "forward").reproducer
    assert reproducer.reason == f"There is no standalone script: {reason}."


def test_names_and_messages_stay_text(cells):
    def complains(x):
        if x.dtype != tf.float32:
            raise ValueError(bytes.fromhex("2222220d0c0a").decode() + "raise SystemExit(7)")
        return x

    name = '""" \'$(touch x)`; coding: utf-7 {0} \\'
    test_id = f"test_x.py::test[{name}]"
    cell = cells(Target(name, lambda: complains, X), F16, "forward", test_id=test_id)
    assert dry_run(cell.reproducer.script).status == 1
    assert [line[0] for line in cell.reproducer.script.splitlines() if "touch" in line] == ["#"]
    assert shlex.split(cell.reproducer.command) == ["pytest", test_id]


def test_a_stress_warning_has_a_script_and_a_pass_has_nothing(cells):
    target = Target("T", lambda: lambda x: tf.sqrt(tf.reduce_sum(x * x, axis=1) + 1), X)
    assert cells(target, F16, "forward").reproducer is None
    cell = cells(target, F16, "stress")
    assert (cell.status, dry_run(cell.reproducer.script).status) == ("warn", 1)


def test_a_step_that_breaks_changes_no_verdict(cells, monkeypatch):
    monkeypatch.setattr("conformance.runner.steps.with_script", lambda *_: 1 / 0)
    cell = cells(Target("T", Derived, X), F16, "forward")
    assert (cell.status, cell.cause) == ("fail", "dtype-mismatch")
    assert cell.reproducer.command
    assert "ZeroDivisionError" in cell.measurements["diagnosis_error"]


def test_a_diagnosis_that_is_cut_short_keeps_what_it_had_found(pytestconfig):
    heard = []
    runner = Runner(Settings(), pytestconfig.rootpath)
    cell = explain(runner.verdict(Target("T", Derived, X), F16, "forward"), heard.append)
    assert heard[-1] == cell  # as it stood before the workarounds, of which there are none here
    assert (heard[-2].location, heard[-2].reproducer.script) == (cell.location, None)
    assert heard[-2].reproducer.command


def test_commands_hold_the_options_that_matter(tmp_path):
    def command(test_id, check, marks=(), **settings):
        cell, target = Cell("lib", "T", F16, check), Target("T", Base, X, marks=marks)
        return command_for(cell, target, Settings(**settings), tmp_path, test_id)

    nightly = {"profile": "nightly", "stress_seed": 0, "seed": 3}
    assert command("t.py::t", "parity", **nightly) == "pytest t.py::t --conformance-seed=3"
    assert command("t.py::t", "stress", **nightly) == (
        "pytest t.py::t --conformance-seed=3 --conformance-profile=nightly "
        "--conformance-stress-seed=0"
    )
    name, suite = next(iter(builtin_suites().items()))
    assert command(
        f"suites/{suite.path.name}::t[T]", "forward", "pretrained", kernels="native"
    ) == (f"conformance run '{name}::t[T]' --out=conformance-rerun --kernels=native --pretrained")


@pytest.mark.slow
def test_in_a_new_interpreter(tmp_path, monkeypatch):
    """The library is a directory of the project, and is not installed."""
    (tmp_path / "src").mkdir()
    library = tmp_path / "src" / "shifting.py"
    source = "import tensorflow as tf\ndef shift(x):\n    return x + {}\n"
    library.write_text(source.format("tf.ones(4)"))
    monkeypatch.syspath_prepend(tmp_path / "src")
    shift = importlib.import_module("shifting").shift
    cell = Runner(Settings(), tmp_path).cell(Target("T", lambda: shift, X), F16, "forward")
    (tmp_path / "repro.py").write_text(cell.reproducer.script)

    def outcome(term):
        library.write_text(source.format(term))
        command = [sys.executable, "-B", "repro.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    faulty = outcome("tf.ones(4)")
    assert faulty.returncode == 1
    assert "float32: tf.Tensor(" in faulty.stdout
    assert "mixed_float16: Traceback" in faulty.stdout
    assert outcome("tf.ones(4, x.dtype)").returncode == 0
    assert outcome("tf.ones(5)  # broken in float32 too").returncode == 2


def test_a_reload_that_no_script_could_show_is_no_failure(cells):
    """Loaded under float32 it reports float32, so its second argument is float32 too."""

    class Forgetful(layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight("gain", (), initializer="ones")

        def call(self, x, y):
            return x * self.gain + y

        def get_config(self):
            return {}

    outcome = cells(Target("T", Forgetful, X * 2), F16, "reload")
    assert "from a config" not in outcome.message
    assert "config" in outcome.measurements["routes"]
