"""Core ML on disk: the specification's protocol buffer, and the folder of an .mlpackage."""

import errno
import functools
import importlib
import importlib.util
import json
import os
import sys
import tempfile
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wootz._coreml.refusals import DamagedError

# A message of coremltools' schema, whose classes are made at run time.
Message = Any

# The key of the metadata that gives back the names and types of inputs and outputs that Core ML cannot have.
PORTS_KEY = "wootz.ports"
# Keys of the metadata for which Core ML has fields of its own.
METADATA_FIELDS = {
    "author": "author",
    "description": "shortDescription",
    "license": "license",
    "version": "versionString",
}

_MANIFEST = "Manifest.json"


@functools.cache
def _schema() -> Any:
    """Returns coremltools' schema without importing coremltools, which imports TensorFlow and PyTorch."""
    found = importlib.util.find_spec("coremltools")
    assert found is not None and found.submodule_search_locations is not None
    folder = types.ModuleType(f"{__name__}_schema")
    folder.__path__ = [str(Path(place, "proto")) for place in found.submodule_search_locations]
    sys.modules[folder.__name__] = folder
    return importlib.import_module(f"{folder.__name__}.Model_pb2")


class Source:
    """An .mlmodel or an .mlpackage, opened for reading."""

    def __init__(self, path: Path) -> None:
        self._root = path.resolve() if path.is_dir() else path.resolve().parent
        self._model_file = self._find_model() if path.is_dir() else path
        self.specification: Message = _parse(self._model_file.read_bytes())

    def weight_file(self, name: str) -> Path:
        relative = name.removeprefix("@model_path/")
        return self._inside(self._model_file.resolve().parent, relative, "the weight file")

    def _find_model(self) -> Path:
        text = self._inside(self._root, _MANIFEST, "the manifest").read_bytes()
        try:
            manifest = json.loads(text)
            name = manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]["path"]
        except (ValueError, RecursionError) as error:
            raise DamagedError(f"{_MANIFEST} is not JSON: {error}") from None
        except (KeyError, TypeError):
            name = None
        if not isinstance(name, str):
            raise DamagedError(f"{_MANIFEST} does not give the path of the root model")
        return self._inside(self._root / "Data", name, "the root model")

    def _inside(self, folder: Path, name: str, what: str) -> Path:
        try:
            path = (folder / name).resolve()
        except (ValueError, RuntimeError):
            raise DamagedError(f"{what} {name!r} is not a valid path") from None
        if not path.is_relative_to(self._root):
            raise DamagedError(f"{what} {name!r} lies outside the model's folder")
        if not path.is_file():
            raise DamagedError(f"{what} {name!r} is missing")
        return path


def _parse(content: bytes) -> Message:
    schema = _schema()
    try:
        specification = schema.Model.FromString(content)
    except importlib.import_module("google.protobuf.message").DecodeError:
        raise DamagedError("its specification is cut short, or is not a protocol buffer") from None
    if specification.WhichOneof("Type") is None:
        raise DamagedError("its specification holds no model")
    return specification


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path beside `path`, at which to make a package. Unless that fails, it takes `path`'s place."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.parent))
    if path.exists() and not _is_replaceable(path):
        raise FileExistsError(errno.EEXIST, "what is there is not a Core ML package, so it stays", str(path))
    with tempfile.TemporaryDirectory(prefix=".wootz-", dir=path.parent) as folder:
        new, old = Path(folder, "new.mlpackage"), Path(folder, "old.mlpackage")
        yield new
        # No portable call swaps two folders.
        try:
            if path.exists():
                path.rename(old)
            new.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


def _is_replaceable(path: Path) -> bool:
    if not path.is_dir():
        return False
    names = {entry.name for entry in path.iterdir()} - {".DS_Store"}
    if not names:
        return True
    return names == {_MANIFEST, "Data"} and b"rootModelIdentifier" in (path / _MANIFEST).read_bytes()
