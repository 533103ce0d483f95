"""Each backend's process-wide switches count only for the library that sets them."""

import keras
import pytest

from tests.support.libraries import declaration, run_cells, write_modules

# A statement that sets the backend's own switch, and an expression that says if it is set.
SET, IS_SET = {
    "jax": ('jax.config.update("jax_enable_x64", True)', "jax.config.jax_enable_x64"),
    "torch": ("torch.set_default_dtype(torch.float64)", "torch.ones(1).dtype == torch.float64"),
    "tensorflow": (
        "tensorflow.experimental.numpy.experimental_enable_numpy_behavior()",
        'hasattr(tensorflow.ones(1), "ravel")',
    ),
}[keras.backend.backend()]
LIBRARY = """
def double(x):
    assert ({is_set}, keras.config.epsilon() == 1e-3) == ({wanted}, {wanted})
    return x * 2
"""


@pytest.mark.slow
def test_each_library_sees_only_its_own(tmp_path):
    targets = (
        f'conformance.Target("{name}", lambda: {name}.double, [conformance.floats(8, 4)])'
        for name in ("plain", "switching")
    )
    write_modules(
        tmp_path,
        f"import keras, {keras.backend.backend()}",
        plain=LIBRARY.format(is_set=IS_SET, wanted=False),
        switching=f"{SET}\nkeras.config.set_epsilon(1e-3)\n"
        + LIBRARY.format(is_set=IS_SET, wanted=True),
        test_layers=f"import conformance, plain, switching\n{declaration(*targets)}",
    )
    cells, _ = run_cells(tmp_path, ".", "--check=parity", "--policy=mixed_float16", status=0)
    assert [cell.status for cell in cells.values()] == ["pass", "pass"]
