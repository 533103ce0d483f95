"""Build, call, differentiate and trace targets, behind the one protocol in `protocol`."""

from __future__ import annotations

import importlib.util
import os
from typing import TYPE_CHECKING

from conformance.errors import ConformanceError

if TYPE_CHECKING:
    from conformance.backends.protocol import Backend
    from conformance.settings import Settings


def require_framework() -> None:
    """Raise if there is no framework, without the cost of importing one."""
    if importlib.util.find_spec("tensorflow") is None:
        raise ConformanceError(
            "missing-framework",
            "TensorFlow is not installed, and targets run on its Keras 2.",
            "Install the one that your library uses, such as `pip install tensorflow==2.14.1`.",
        )


def require_keras2() -> None:
    require_framework()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        import tensorflow as tf

        is_keras3 = hasattr(tf.keras, "ops")
    except Exception as error:
        raise ConformanceError(
            "broken-framework",
            f"TensorFlow or its Keras does not import: {type(error).__name__}: {error}",
            "Run `pip check`, and reinstall what it names.",
        ) from None
    if is_keras3:
        raise ConformanceError(
            "unsupported-keras",
            "`tf.keras` is Keras 3 here, and this release checks Keras 2 layers.",
            "Install tf-keras and set TF_USE_LEGACY_KERAS=1, or use TensorFlow 2.15 or older.",
        )


def load_backend(settings: Settings) -> Backend:
    require_keras2()
    from conformance.backends.keras2.backend import Keras2Backend

    return Keras2Backend(settings)
