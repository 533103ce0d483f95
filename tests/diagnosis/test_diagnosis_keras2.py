import pytest
import tensorflow as tf

from conformance import Target, floats
from conformance.backends.tensorflow.ops import Tracer
from conformance.results.causes import USUAL_FIX
from conformance.results.findings import group_findings
from tests.support.samples import run
from tests.support.speed import sample_of_zoo
from tests.zoo.keras2 import ENTRIES

F16 = "mixed_float16"
X = [floats(8, 4)]
Layer = tf.keras.layers.Layer


@pytest.mark.parametrize("entry", sample_of_zoo(ENTRIES), ids=lambda entry: entry.name)
def test_each_fault_in_the_zoo_gets_its_cause_and_line(cells, entry):
    cell = cells(entry.faulty, entry.policies[0], entry.check)
    assert "diagnosis_error" not in cell.measurements
    assert (cell.status, cell.cause) == (entry.status, entry.cause), cell
    assert (cell.location.file, cell.location.line) == entry.location(), cell


class AddsArgument(Layer):
    def call(self, x, y):
        return x + y


class AddsConstant(Layer):
    def call(self, x):
        ramp = tf.range(4.0)
        return x + 2 * ramp


class AddsChild(Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.child = tf.keras.layers.Dense(4, dtype="float32")

    def call(self, x):
        return x + self.child(x)


class AddsVariable(Layer):
    def build(self, shape):
        self.bias = tf.Variable(tf.ones(4))

    def call(self, x):
        return x + self.bias


@pytest.mark.parametrize(
    ("layer", "inputs", "origin"),
    [
        (AddsArgument, X * 2, "the argument inputs[1], which Keras did not cast"),
        (AddsConstant, X, "a constant that is made in float32 at test_diagnosis_keras2.py:"),
        (AddsChild, X, "the child layer child, whose policy is float32"),
        (AddsVariable, X, "a variable that Keras does not cast"),
    ],
)
def test_a_mismatch_says_where_the_float32_operand_came_from(cells, layer, inputs, origin):
    cell = cells(Target("a", layer, inputs), F16, "inputs")
    assert cell.cause == "dtype-mismatch"
    assert origin in cell.evidence


def test_a_scalar_is_not_taken_for_the_source_of_a_float32_operand(cells):
    def boost(x):
        diagonal = tf.eye(8, 4)
        return x + diagonal * 3.0

    cell = cells(Target("a", lambda: boost, X), F16, "forward")
    assert cell.evidence.endswith(f":{cell.location.line - 1}.")


class PassesDtypeToWeight(Layer):
    def __init__(self, dtype=None, **options):
        super().__init__(**options)
        self.gain = self.add_weight("gain", (4,), dtype=dtype)

    def call(self, x):
        return x * self.gain


def test_a_constructor_that_refuses_its_config_gives_its_own_line_and_error(cells):
    cell = cells(Target("a", PassesDtypeToWeight, X), F16, "reload")
    assert cell.status == "fail"
    assert "self.add_weight" in cell.location.source
    assert "while loading a config: Cannot convert" in cell.message


def test_a_message_leaves_out_the_values_of_a_tensor(cells):
    cell = cells(
        Target("a", lambda: lambda x: tf.convert_to_tensor(x, "float32"), X), F16, "forward"
    )
    assert cell.message.endswith("<tf.Tensor: shape=(8, 4), dtype=float16>")


def test_a_crash_in_traced_code_is_placed_in_its_source(cells):
    def shift(row):
        return row + tf.ones(4)

    def each_row(x):
        return next(iter(tf.data.Dataset.from_tensor_slices(x).map(shift).batch(8)))

    cell = cells(Target("a", lambda: each_row, X), F16, "forward")
    assert (cell.cause, cell.location.source) == ("dtype-mismatch", "return row + tf.ones(4)")
    assert "in user code" not in cell.message


def test_a_handwritten_gradient_of_the_wrong_dtype_is_placed_at_its_line(cells):
    @tf.custom_gradient
    def double(x):
        def gradient(upstream):
            return 2 * tf.cast(upstream, tf.float32)

        return 2 * x, gradient

    cell = cells(Target("a", lambda: lambda x: x + double(x), X), F16, "gradient")
    assert cell.location.source == "return 2 * tf.cast(upstream, tf.float32)"


def test_the_location_has_the_sublayers_path(cells):
    class Outer(Layer):
        def __init__(self):
            super().__init__()
            self.blocks = [tf.keras.layers.Dense(4), tf.keras.Sequential([AddsConstant()])]

        def call(self, x):
            return self.blocks[1](self.blocks[0](x))

    location = cells(Target("a", Outer, X), F16, "forward").location
    assert (location.sublayer, location.source) == ("blocks.1.layers.0", "return x + 2 * ramp")


@pytest.mark.parametrize("masked", [float("-inf"), -1e9])
def test_a_harmless_infinity_is_not_the_culprit(cells, masked):
    def attend(x):
        weights = tf.nn.softmax(x + tf.constant([0, 0, 0, masked], x.dtype))
        return tf.exp(weights * 20) * 1e-6

    cell = cells(Target("a", lambda: attend, [floats(8, 4, std=3)]), F16, "forward")
    assert cell.cause == "value-overflow"
    assert cell.location.source == "return tf.exp(weights * 20) * 1e-6"


def test_the_cause_is_unknown_where_the_evidence_does_not_decide(cells):
    def moody(x):
        if x.dtype != tf.float32:
            raise RuntimeError("not today")
        return x

    cell = cells(Target("a", lambda: moody, X), F16, "forward")
    assert (cell.status, cell.cause) == ("fail", "unknown")
    assert cell.location.source == 'raise RuntimeError("not today")'


def test_a_branch_that_only_16_bits_take_is_blamed_and_not_the_line_behind_it(cells):
    def two_formulas(x):
        if x.dtype == tf.float32:
            y = tf.nn.log_softmax(x)
        else:
            clipped = tf.maximum(tf.nn.softmax(x), 0.01)
            y = tf.math.log(clipped)
        return tf.reduce_mean(y, axis=-1)

    cell = cells(Target("a", lambda: two_formulas, [floats(8, 4, std=4)]), F16, "parity")
    assert cell.status == "fail"
    assert cell.location.source == "clipped = tf.maximum(tf.nn.softmax(x), 0.01)"
    assert "the float32 run does not" in cell.evidence
    assert "at Mean" in cell.evidence


def test_an_optimizer_that_returns_no_op_is_blamed_at_that_method(cells):
    class ReturnsNothing(tf.keras.optimizers.legacy.SGD):
        def apply_gradients(self, *arguments, **options):
            super().apply_gradients(*arguments, **options)

    cell = cells(Target("a", ReturnsNothing), F16, "forward", "graph")
    assert cell.status == "fail"
    assert cell.location.source == "def apply_gradients(self, *arguments, **options):"
    assert "return what that of Keras does" in cell.fix


def test_zeros_that_were_never_anything_else_are_no_lost_epsilon(cells):
    def shifted(x):
        shift = [3.0 * (x.dtype == tf.float32)] * 4
        return x + tf.constant(shift, x.dtype)

    cell = cells(Target("a", lambda: shifted, X), F16, "parity")
    assert (cell.status, cell.cause) == ("fail", "unknown")
    assert "reads zeros where float32 has other values" in cell.evidence


def test_passing_cells_are_not_diagnosed(cells, monkeypatch):
    traced = []
    monkeypatch.setattr(Tracer, "__init__", lambda *arguments: traced.append(arguments))
    target = Target("a", lambda: tf.keras.layers.Dense(4), X)
    found = [cells(target, F16, check) for check in ("forward", "inputs", "gradient", "parity")]
    assert {(cell.status, cell.reproducer, cell.workarounds) for cell in found} == {
        ("pass", None, ())
    }
    assert traced == []


def test_a_diagnosis_that_breaks_changes_no_verdict(cells, monkeypatch):
    monkeypatch.setattr("conformance.runner.steps.diagnose", lambda *arguments: 1 / 0)
    cell = cells(Target("a", AddsConstant, X), F16, "forward")
    assert (cell.status, cell.cause) == ("fail", "unknown")
    assert cell.location.source == "return x + 2 * ramp"
    assert "ZeroDivisionError" in cell.measurements["diagnosis_error"]


def test_each_cause_has_a_section_in_the_docs(pytestconfig):
    lines = (pytestconfig.rootpath / "docs/causes.md").read_text().splitlines()
    assert {line[4:] for line in lines if line.startswith("### ")} == set(USUAL_FIX)


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("ScaledScores", "Cast `width` to `scores.dtype`."),
        ("DropPath", "Cast `kept` to `x.dtype`, or make it in that dtype at hard_coded.py:"),
        ("StartToken", "Cast `tf.zeros((x.shape[0], 1))` to `x.dtype`."),
        ("Modulation", "Cast `shift` to `x.dtype`."),
        (
            "Float32Gate",
            "Give `gate` this layer's policy, with `dtype=self.dtype_policy`. "
            "If it has to be float32, cast its output to `x.dtype`.",
        ),
        ("StoredTableDtype", "Cast `table` to `x.dtype`."),
        ("Head", "Pass `dtype=self.dtype_policy` to `dense`."),
        ("FourierMixing", "Cast `x` to float32 for this line"),
        ("Ramp", "Compute `steps` in float32"),
        ("EnergyPenalty", "Compute `tf.reduce_sum(energy)` in float32"),
        ("MaskedSoftmax", "Replace `-1e9` with"),
        ("LayerScale", "Create `scale` in float32"),
    ],
)
def test_the_fix_names_the_operand_or_the_attribute(cells, without_workarounds, name, fix):
    (entry,) = (entry for entry in ENTRIES if entry.name == name)
    assert cells(entry.faulty, entry.policies[0], entry.check).fix.startswith(fix)


def test_the_fix_names_the_attribute_that_holds_a_lost_constant(cells, without_workarounds):
    class LogEnergy(Layer):
        floor = 1e-10

        def call(self, x):
            return tf.math.log(tf.nn.relu(x) + self.floor)

    assert cells(Target("a", LogEnergy, X), F16, "forward").fix.startswith("Raise `self.floor` to")


def test_lines_that_break_on_one_float32_value_are_one_finding(cells, without_workarounds):
    def ramp():
        return tf.range(4.0)

    def add(x):
        return x + ramp()

    def multiply(x):
        return x * ramp()

    found = [cells(Target(f.__name__, lambda f=f: f, X), F16, "forward") for f in (add, multiply)]
    (finding,) = group_findings(run(found))
    assert len(finding.lines) == 2
