"""Load a `.keras` file, an `.h5` file or a SavedModel, and say plainly why one does not load."""

from __future__ import annotations

import inspect
import json
import os
import re
import zipfile
from pathlib import Path
from types import ModuleType
from typing import Any, Mapping, NamedTuple, Sequence, Sized, TypeVar

from conformance.backends import keras_adapter
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32
from conformance.core.trees import leaves
from conformance.core.wording import describe_error, printable_line
from conformance.models.layers import global_policy, sublayers
from conformance.models.safe_mode import objections

Text = TypeVar("Text", bound=Sized)

_SAVE_AGAIN = "Copy the file again, or save the whole model with model.save('model.keras')."
_LARGEST_CONFIG = 64 * 2**20
_COMPILE_KEYS = ("compile_config", "training_config")
_UNKNOWN = re.compile(
    r"(?:Could not locate (?:class|function)|Unknown [a-z ]+:|Could not deserialize class|"
    r"Could not interpret [a-z ]+ identifier:) '?([\w>.]+)"
)


class Loaded(NamedTuple):
    model: Any
    custom_objects: Mapping[str, str]  # for each name that the file uses, the module that has it
    has_safe_mode: bool


def load(
    path: Path, modules: Sequence[ModuleType], safe_mode: bool, compiled: bool = False
) -> Loaded:
    configs = _read_configs(path, safe_mode)
    if not compiled:  # the loader passes over these too
        configs = [{**config, **dict.fromkeys(_COMPILE_KEYS)} for config in configs]
    words = {text.rpartition(">")[2] for _, text in leaves(configs) if isinstance(text, str)}
    keras = keras_adapter().keras
    homes = {
        name: module
        for module in modules
        for name, value in vars(module).items()
        if name in words and _is_custom(value)
    }
    given = {name: getattr(home, name) for name, home in homes.items()}
    found = sorted(set(objections(configs, given)), key=lambda x: (not x.is_code, x.name))
    if safe_mode and found:
        raise (_unsafe if found[0].is_code else _unknown)(path, found[0].name)
    options: dict[str, Any] = {"custom_objects": given}
    if "safe_mode" in inspect.signature(keras.models.load_model).parameters:
        options["safe_mode"] = safe_mode
    try:
        with global_policy(FLOAT32):
            model = keras.models.load_model(str(path), compile=compiled, **options)
    except Exception as error:
        # Keras 2 fails on an unknown class without naming it.
        undefined = next((x.name for x in found if not x.is_code), None)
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


def _read_configs(path: Path, safe_mode: bool) -> list[Any]:
    """Every config that the loader could read. One file can be both a zip and an HDF5 file."""
    import h5py  # type: ignore[import-untyped, import-not-found, unused-ignore]

    try:
        if path.is_dir():
            return _directory_configs(path, safe_mode)
        if not path.is_file():
            raise _bad_file(path, "is no .keras or .h5 file")
        with path.open("rb") as stream:
            is_zip = stream.read(2) == b"PK" or zipfile.is_zipfile(stream)
        configs = [_archive_config(path, safe_mode)] if is_zip else []
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                configs.append(_hdf5_config(path, file.attrs))
    except PermissionError:
        raise _bad_file(path, "cannot be read", "Check its permissions.") from None
    except ConformanceError:
        raise
    except Exception as error:  # zipfile, zlib, h5py, json and protobuf each have their own
        raise _bad_file(path, f"is truncated or damaged ({type(error).__name__})") from None
    if not configs:
        raise _bad_file(path, "is no .keras or .h5 file")
    return configs


def _archive_config(path: Path, safe_mode: bool) -> Any:
    with zipfile.ZipFile(path) as archive:
        if "config.json" not in archive.namelist():
            raise _bad_file(path, "is an archive with no Keras model in it")
        if path.suffix != ".keras":
            raise _bad_file(path, "is a .keras file by another name", "Rename it to *.keras.")
        _refuse_pickled_weights(path, archive.namelist(), safe_mode)
        metadata, config = (
            _parse(path, archive.open(name).read(_LARGEST_CONFIG + 1))
            for name in ("metadata.json", "config.json")
        )
    _require_generation(path, metadata["keras_version"])
    return {**config}


def _directory_configs(path: Path, safe_mode: bool) -> list[Any]:
    adapter = keras_adapter()
    if (path / "metadata.json").exists() and not adapter.loads_saved_models:  # an unzipped .keras
        _refuse_pickled_weights(path, os.listdir(path), safe_mode)
        return [{**_parse(path, _head(path / "config.json"))}]
    if not (path / "saved_model.pb").exists():
        hint = "Name a .keras or .h5 file, a SavedModel, or package.module:factory."
        raise _bad_file(path, "is a directory with no SavedModel in it", hint)
    if not (path / "keras_metadata.pb").exists():
        hint = "Save the model with model.save(), not with export() or tf.saved_model.save()."
        raise _bad_file(path, "holds a float32 graph, and no Keras layers to rebuild", hint)
    if not adapter.loads_saved_models:
        raise _needs_keras2(path)
    content = _within_the_limit(path, _head(path / "keras_metadata.pb"))
    configs = []
    for is_metric, text in adapter.saved_model_nodes(content):
        node = {**_parse(path, text)}
        # The loader looks a metric up among the metrics, and passes over one that it does not know.
        is_harmless = is_metric and not node.get("module")
        configs.append({**node, "class_name": None} if is_harmless else node)
    return configs


def _hdf5_config(path: Path, attributes: Mapping[str, Any]) -> Any:
    if "model_config" not in attributes:
        hint = "Save the whole model, or load them in a function and pass package.module:factory."
        raise _bad_file(path, "holds weights but no model", hint)
    training = _parse(path, attributes.get("training_config", "null"))
    return {**_parse(path, attributes["model_config"]), "training_config": training}


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_LARGEST_CONFIG + 1)


def _within_the_limit(path: Path, text: Text) -> Text:
    if len(text) > _LARGEST_CONFIG:
        hint = "Build the model in a function, and pass package.module:factory."
        raise _bad_file(path, f"has a config of more than {_LARGEST_CONFIG >> 20} MiB", hint)
    return text


def _parse(path: Path, text: str | bytes) -> Any:
    config = json.loads(_within_the_limit(path, text))
    sum(1 for _ in leaves(config))  # too deep a nesting raises here, and not in the loader
    return config


def _refuse_pickled_weights(path: Path, names: Sequence[str], safe_mode: bool) -> None:
    if safe_mode and any(name.endswith(".npz") for name in names):
        raise _unsafe(path, "weights in a format that can hold pickles")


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


def _explained(
    path: Path, error: BaseException, safe_mode: bool, undefined: str | None
) -> ConformanceError:
    chain: list[BaseException] = [error]
    while chain[-1].__context__ is not None and len(chain) < 20:
        chain.append(chain[-1].__context__)
    text = "\n".join(map(str, chain))
    if safe_mode and "safe_mode=False" in text:
        return _unsafe(path, "Python code")
    unknown = [undefined] if undefined else _UNKNOWN.findall(text)
    if unknown:
        return _unknown(path, unknown[-1].rstrip("."))
    hint = "Use the Keras and the custom layers that saved it, or copy the file again."
    return _bad_file(path, f"does not load: {describe_error(chain[-1])[:-1]}", hint)


def _unknown(path: Path, name: str) -> ConformanceError:
    return ConformanceError(
        "unknown-layer",
        f"{path.name} uses {printable_line(name)}, which Keras does not know.",
        "Name the module that defines it: --import MODULE.",
    )


def _unsafe(path: Path, what: str) -> ConformanceError:
    return ConformanceError(
        "unsafe-model",
        f"{path.name} holds {printable_line(what)}, so loading it could run any code.",
        "If you trust the file, pass --no-safe-mode.",
    )


def _bad_file(path: Path, problem: str, hint: str = _SAVE_AGAIN) -> ConformanceError:
    return ConformanceError("bad-model-file", f"{path.name} {problem}.", hint)
