"""torch's graph mode is `torch.compile`, and a fall back to eager mode never passes for it."""

import shutil
import sys
from functools import partial

import keras
import pytest
from keras import ops

from conformance import Target, floats, labels
from tests.support.verdicts import outcome

torch = sys.modules.get("torch")
pytestmark = pytest.mark.skipif(keras.backend.backend() != "torch", reason="It is about torch.")
slow = pytest.mark.slow
F16, BF16 = "mixed_float16", "mixed_bfloat16"
X = [floats(8, 16)]


def in_graph(build, check="parity", policy=F16, inputs=X, **settings):
    return outcome(Target("target", build, inputs), check, policy, mode="graph", **settings)


class WrongWhenCompiled(keras.layers.Layer):
    def call(self, x):
        is_wrong = torch.compiler.is_compiling() and self.compute_dtype != "float32"
        return ops.tanh(x) * (1.2 if is_wrong else 1.0)


def test_a_fault_of_the_compiled_call_alone_is_found():
    assert outcome(Target("target", WrongWhenCompiled, X), "parity", F16).status == "pass"
    assert in_graph(WrongWhenCompiled).status == "fail"


def test_a_call_that_falls_back_is_not_checked(cells):
    class Uncompiled(keras.layers.Dense):
        @torch.compiler.disable
        def call(self, x):
            return super().call(x)

    # Its cast to float16 is compiled, which must not count.
    target = Target("target", partial(Uncompiled, 16), [floats(8, 16, dtype="float32")])
    cell = cells(target, F16, "parity", "graph")
    assert cell.not_compared
    assert "leaves most of it to eager mode" in cell.message


def test_a_disabled_compiler_checks_nothing():
    with torch._dynamo.config.patch(disable=True):  # as TORCH_COMPILE_DISABLE=1 does
        assert in_graph(keras.layers.ReLU, "forward").is_unavailable


@slow
def test_a_break_in_the_graph_is_no_fall_back():
    class Branching(keras.layers.Dense):
        def call(self, x):
            y = super().call(x)
            return ops.tanh(y) if y.isfinite().all().item() else y

    assert in_graph(partial(Branching, 16)).status == "pass"


@slow
def test_a_draw_inside_the_graph_is_shared():
    assert in_graph(lambda: lambda x: x + torch.randn_like(x), policy=BF16).status == "pass"


@slow
@pytest.mark.usefixtures("without_workarounds")
def test_an_error_of_the_compiler_has_the_line_that_it_was_reading(cells):
    class Mismatched(keras.layers.Layer):
        def call(self, x):
            other = x.float() if torch.compiler.is_compiling() else x
            return torch.linalg.vecdot(x, other)

    cell = cells(Target("target", Mismatched, X), BF16, "forward", "graph")
    assert (cell.status, cell.cause) == ("fail", "dtype-mismatch")
    assert cell.location.source == "return torch.linalg.vecdot(x, other)"


@slow
@pytest.mark.parametrize(
    ("build", "inputs"),
    [
        (keras.losses.MeanSquaredError, [labels("values"), *X]),
        (keras.metrics.MeanAbsoluteError, [labels("values"), *X]),
        (keras.optimizers.SGD, None),
    ],
)
def test_other_kinds_of_target_are_compiled_too(build, inputs):
    assert in_graph(build, inputs=inputs).status == "pass"


@slow
@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler.")
def test_native_kernels_are_inductors():
    """Inductor keeps what it fuses in float32, so it hides an overflow that each op would show."""

    def build():
        return lambda x: x * 1000 * 1000 / 1000 / 1000 + torch.randn_like(x)

    assert in_graph(build, "forward").status == "fail"
    assert in_graph(build, "parity", kernels="native").status == "pass"
