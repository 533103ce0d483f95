"""Load a `.keras` file, an `.h5` file or a SavedModel, and say plainly why one does not load."""

from __future__ import annotations

import inspect
import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, Collection, Iterator, Mapping, NamedTuple, Sequence

from conformance.backends import keras_adapter
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32
from conformance.core.wording import describe_error
from conformance.models.constructors import is_layer_config
from conformance.models.layers import global_policy, sublayers

_HDF5 = b"\x89HDF"
_SAVE_AGAIN = "Copy the file again, or save the whole model with model.save('model.keras')."
_LAMBDA = re.compile(r'"__lambda__\\*"|_type\\*":\s*\\*"lambda\\*"')
_UNKNOWN = re.compile(
    r"(?:Could not locate (?:class|function)|Unknown [a-z ]+:|Could not deserialize class|"
    r"Could not interpret [a-z ]+ identifier:) '?([\w>.]+)"
)


class Loaded(NamedTuple):
    model: Any
    custom_objects: Mapping[str, str]  # for each name that the file uses, the module that has it
    has_safe_mode: bool


def load(path: Path, modules: Sequence[ModuleType], safe_mode: bool) -> Loaded:
    config = _config_text(path)
    # Keras 2 guards only `.keras` files, and would run the bytecode in the other two formats.
    if safe_mode and _LAMBDA.search(config):
        raise _unsafe(path)
    words = set(re.findall(r'[">](\w+)\\*"', config))
    keras = keras_adapter().keras
    homes = {
        name: module
        for module in modules
        for name, value in vars(module).items()
        if name in words and _is_custom(value)
    }
    options = {"custom_objects": {name: getattr(home, name) for name, home in homes.items()}}
    if "safe_mode" in inspect.signature(keras.models.load_model).parameters:
        options["safe_mode"] = safe_mode  # type: ignore[assignment]
    try:
        with global_policy(FLOAT32):
            model = keras.models.load_model(str(path), compile=False, **options)
    except Exception as error:
        undefined = next(_undefined_layers(config, homes), None)
        raise _explained(path, error, safe_mode, undefined) from None
    for part in sublayers(model).values():
        if "saved_model" in type(part).__module__:  # only its float32 trace was loaded
            raise _unknown(path, type(part).__name__)
    return Loaded(
        model, {name: home.__name__ for name, home in homes.items()}, "safe_mode" in options
    )


def _is_custom(value: Any) -> bool:
    is_code = inspect.isclass(value) or inspect.isfunction(value)
    return is_code and value.__module__.partition(".")[0] not in ("keras", "tf_keras", "tensorflow")


def _config_text(path: Path) -> str:
    try:
        if path.is_dir():
            return _directory_config(path)
        with path.open("rb") as stream:
            start = stream.read(4)
        if start == _HDF5:
            return _hdf5_config(path)
        if start[:2] != b"PK":
            raise _bad_file(path, "is no .keras or .h5 file")
        with zipfile.ZipFile(path) as archive:
            if "config.json" not in archive.namelist():
                raise _bad_file(path, "is an archive with no Keras model in it")
            if path.suffix != ".keras":
                raise _bad_file(path, "is a .keras file by another name", "Rename it to *.keras.")
            _require_generation(path, json.loads(archive.read("metadata.json"))["keras_version"])
            return archive.read("config.json").decode()
    except PermissionError:
        raise _bad_file(path, "cannot be read", "Check its permissions.") from None
    except (OSError, zipfile.BadZipFile, KeyError, ValueError) as error:
        cause = f"is truncated or damaged ({type(error).__name__})"
        raise _bad_file(path, cause) from None


def _directory_config(path: Path) -> str:
    loads_saved_models = keras_adapter().loads_saved_models
    if (path / "metadata.json").exists() and not loads_saved_models:  # an unzipped .keras file
        return (path / "config.json").read_text("utf-8")
    if not (path / "saved_model.pb").exists():
        hint = "Name a .keras or .h5 file, a SavedModel, or package.module:factory."
        raise _bad_file(path, "is a directory with no SavedModel in it", hint)
    if not (path / "keras_metadata.pb").exists():
        hint = "Save the model with model.save(), not with export() or tf.saved_model.save()."
        raise _bad_file(path, "holds a float32 graph, and no Keras layers to rebuild", hint)
    if not loads_saved_models:
        raise _needs_keras2(path)
    return (path / "keras_metadata.pb").read_bytes().decode("utf-8", "replace")


def _hdf5_config(path: Path) -> str:
    import h5py  # type: ignore[import-untyped, import-not-found, unused-ignore]

    with h5py.File(path, "r") as file:
        config = file.attrs.get("model_config")
    if config is None:
        hint = "Save the whole model, or load them in a function and pass package.module:factory."
        raise _bad_file(path, "holds weights but no model", hint)
    return config.decode() if isinstance(config, bytes) else str(config)


def _require_generation(path: Path, saved_by: str) -> None:
    if saved_by.startswith(str(keras_adapter().generation)):
        return
    if saved_by.startswith("3"):
        hint = "Check it in an environment that has Keras 3."
        raise _bad_file(path, f"was saved by Keras {saved_by}, and this is Keras 2", hint)
    if saved_by.startswith("2"):
        raise _needs_keras2(path)


def _needs_keras2(path: Path) -> ConformanceError:
    hint = "Install tf-keras and set TF_USE_LEGACY_KERAS=1."
    return _bad_file(path, "was saved by Keras 2, in a format that Keras 3 does not load", hint)


def _undefined_layers(config: str, given: Collection[str]) -> Iterator[str]:
    """The layer classes that nothing defines. Keras 2 fails on one without naming it."""
    keras, found = keras_adapter().keras, []
    with suppress(ValueError):  # a SavedModel's is no JSON
        json.loads(config, object_hook=lambda entry: found.append(entry) or entry)  # type: ignore[func-returns-value]
    known = {*given, *keras.utils.get_custom_objects(), *dir(keras.layers)}
    for entry in filter(is_layer_config, found):
        names = {entry["class_name"], entry.get("registered_name")}
        is_stock = str(entry.get("module")).startswith(("keras.", "tf_keras."))
        if not (is_stock or names & {*known, "Functional", "Sequential", "Model", "TFOpLambda"}):
            yield entry["class_name"]


def _explained(
    path: Path, error: BaseException, safe_mode: bool, undefined: str | None
) -> ConformanceError:
    chain: list[BaseException] = [error]
    while chain[-1].__context__ is not None and len(chain) < 20:
        chain.append(chain[-1].__context__)
    text = "\n".join(map(str, chain))
    if safe_mode and "safe_mode=False" in text:
        return _unsafe(path)
    unknown = [undefined] if undefined else _UNKNOWN.findall(text)
    if unknown:
        return _unknown(path, unknown[-1].rstrip("."))
    hint = "Use the Keras and the custom layers that saved it, or copy the file again."
    return _bad_file(path, f"does not load: {describe_error(chain[-1])[:-1]}", hint)


def _unknown(path: Path, name: str) -> ConformanceError:
    return ConformanceError(
        "unknown-layer",
        f"{path.name} uses {name}, which Keras does not know.",
        "Name the module that defines it: --import MODULE.",
    )


def _unsafe(path: Path) -> ConformanceError:
    return ConformanceError(
        "unsafe-model",
        f"{path.name} holds Python code, as a Lambda layer does, which loading it would run.",
        "If you trust the file, pass --no-safe-mode.",
    )


def _bad_file(path: Path, problem: str, hint: str = _SAVE_AGAIN) -> ConformanceError:
    return ConformanceError("bad-model-file", f"{path.name} {problem}.", hint)
