"""Which Keras this process checks: `tf.keras` where that is Keras 2, and otherwise Keras 3."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
from types import ModuleType

from packaging.version import Version

from conformance.backends.adapter import KerasAdapter
from conformance.core.errors import ConformanceError
from conformance.core.packages import version_of, versions_of
from conformance.core.wording import describe_error

FRAMEWORKS = ("tensorflow", "jax", "torch")
OLDEST_KERAS_3 = (3, 7)


def installed_frameworks() -> list[str]:
    return [name for name in FRAMEWORKS if importlib.util.find_spec(name) is not None]


def generation() -> int:
    """2 or 3, without the cost of importing a framework.

    It is fixed once Keras is loaded, because some libraries set TF_USE_LEGACY_KERAS on import.
    """
    is_loaded = keras_adapter.cache_info().currsize
    return keras_adapter().generation if is_loaded else _generation_to_load()


def _keras_version() -> str:
    return version_of("keras") or version_of("keras-nightly") or "2"


def _generation_to_load() -> int:
    is_legacy = os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True")
    major = _keras_version().partition(".")[0]
    return 2 if major == "2" or (is_legacy and "tensorflow" in installed_frameworks()) else 3


def require_framework() -> None:
    """Raise if there is no framework, or Keras is too old, without the cost of importing one."""
    installed = installed_frameworks()
    if "tensorflow" not in installed and not (installed and generation() == 3):
        raise ConformanceError(
            "missing-framework",
            "There is no Keras to run targets on: neither TensorFlow, nor Keras 3 with JAX or "
            "torch.",
            "Install the one that your library uses, such as `pip install keras jax`.",
        )
    if generation() == 3 and Version(_keras_version()).release < OLDEST_KERAS_3:
        oldest = ".".join(map(str, OLDEST_KERAS_3))
        raise ConformanceError(
            "old-keras",
            f"Keras {_keras_version()} is too old: the oldest Keras 3 that works is {oldest}.",
            f"Run `pip install 'keras>={oldest}'`.",
        )


@functools.lru_cache(maxsize=None)
def keras_adapter() -> KerasAdapter:
    """Import Keras, and return its adapter. It needs no settings, and touches no device."""
    require_framework()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    number = _generation_to_load()
    try:
        if number == 3:
            importlib.import_module("keras")
        else:
            importlib.import_module("tensorflow").keras.layers.Layer  # noqa: B018 - it loads lazily
    except Exception as error:
        raise _does_not_import(error) from None
    adapter: KerasAdapter = import_hooks(f"keras{number}.adapter").ADAPTER
    return adapter


def import_hooks(module: str) -> ModuleType:
    """A module of this package that imports private names, which a release may have moved."""
    try:
        return importlib.import_module(f"keras_conformance.backends.{module}")
    except (ImportError, AttributeError) as error:
        raise unsupported_release(module.partition(".")[0], describe_error(error)) from None


def unsupported_release(framework: str, problem: str) -> ConformanceError:
    versions = versions_of(["keras", framework]).items()
    installed = " with ".join(f"{name} {version}" for name, version in versions)
    return ConformanceError(
        "unsupported-release",
        f"The harness's hooks do not work on {installed}, so verdicts could be wrong: {problem}",
        "Install an earlier release, or a newer keras-conformance.",
    )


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
