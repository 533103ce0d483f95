"""Which Keras this process checks: `tf.keras` where that is Keras 2, and otherwise Keras 3."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
from typing import Any

from conformance.backends.adapter import KerasAdapter
from conformance.core.errors import ConformanceError
from conformance.core.packages import version_of

FRAMEWORKS = ("tensorflow", "jax", "torch")


def installed_frameworks() -> list[str]:
    return [name for name in FRAMEWORKS if importlib.util.find_spec(name) is not None]


def generation() -> int:
    """2 or 3, without the cost of importing a framework.

    It stays once Keras is loaded, since some libraries set TF_USE_LEGACY_KERAS on import.
    """
    return _loaded()[0] if _loaded.cache_info().currsize else _generation_to_load()


def _generation_to_load() -> int:
    is_legacy = os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True")
    major = (version_of("keras") or version_of("keras-nightly") or "2").partition(".")[0]
    return 2 if major == "2" or (is_legacy and "tensorflow" in installed_frameworks()) else 3


def require_framework() -> None:
    """Raise if there is no framework, without the cost of importing one."""
    installed = installed_frameworks()
    if "tensorflow" not in installed and not (installed and generation() == 3):
        raise ConformanceError(
            "missing-framework",
            "There is no Keras to run targets on: neither TensorFlow, nor Keras 3 with JAX or "
            "torch.",
            "Install the one that your library uses, such as `pip install keras jax`.",
        )


def load_keras() -> None:
    """Raise if Keras does not import."""
    _loaded()


def keras_module() -> Any:
    return _loaded()[1]


@functools.lru_cache(maxsize=None)
def keras_adapter() -> KerasAdapter:
    """Import Keras, and return its adapter. It needs no settings, and touches no device."""
    adapter: KerasAdapter = getattr(generation_module("adapter"), f"Keras{generation()}Adapter")()
    return adapter


@functools.lru_cache(maxsize=None)
def generation_module(name: str) -> Any:
    """The module of this name in `keras2` or in `keras3`, whichever is in use."""
    return importlib.import_module(f"conformance.backends.keras{_loaded()[0]}.{name}")


def keras_import() -> str:
    """The statement with which a user's code gets this Keras, under `keras_name()`."""
    return "import tensorflow as tf" if generation() == 2 else "import keras"


def keras_name() -> str:
    return "tf.keras" if generation() == 2 else "keras"


def framework_name() -> str:
    return "tensorflow" if generation() == 2 else str(keras_module().backend.backend())


@functools.lru_cache(maxsize=None)
def _loaded() -> tuple[int, Any]:
    require_framework()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        if _generation_to_load() == 3:
            return 3, importlib.import_module("keras")
        keras = importlib.import_module("tensorflow").keras
        keras.layers.Layer  # noqa: B018 - it loads on first use
    except Exception as error:
        raise _does_not_import(error) from None
    return 2, keras


def _does_not_import(error: Exception) -> ConformanceError:
    hint = "Run `pip check`, and reinstall what it names."
    absent = (getattr(error, "name", None) or "").partition(".")[0]
    if absent in FRAMEWORKS:
        other = installed_frameworks()[0]
        hint = f"Keras is set to use {absent}. Set KERAS_BACKEND={other}, or install {absent}."
    elif generation() == 2 and "TF_USE_LEGACY_KERAS" in os.environ and not version_of("tf-keras"):
        hint = "Run `pip install tf-keras`, or unset TF_USE_LEGACY_KERAS."
    return ConformanceError(
        "broken-framework", f"Keras does not import: {type(error).__name__}: {error}", hint
    )
