"""The files of arrays that the commands read and write."""

import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wootz import _arrays, _files
from wootz._arrays import Array
from wootz._commands import tables
from wootz._model import Info

HELP = (
    "a .npy, .csv or .json for each input, in order or as NAME=FILE; or one .npz or .json with all, by name"
)

SUFFIXES = (".npy", ".npz", ".csv", ".json")


def check_suffix(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"'{path}' is not a file of arrays: its suffix must be one of {', '.join(SUFFIXES)}")
    return path.suffix.lower()


def paths_of(arguments: Sequence[str]) -> list[Path]:
    return [_split(each)[1] for each in arguments]


def _split(argument: str) -> tuple[str | None, Path]:
    name, sign, path = argument.partition("=")
    return (name, Path(path)) if sign and not Path(argument).exists() else (None, Path(argument))


def read(arguments: Sequence[str], inputs: Sequence[Info]) -> dict[str, Array]:
    """Returns an array for each input, by name."""
    infos = {info.name: info for info in inputs}
    listed = f"the model's inputs are {list(infos)}"
    found: dict[str, Array] = {}
    # The files that name no input take those that are left.
    for name, path in sorted(map(_split, arguments), key=lambda each: each[0] is None):
        if name is not None and name not in infos:
            raise ValueError(f"there is no input '{name}': {listed}")
        open_inputs = [info for info in inputs if info.name not in found] if name is None else [infos[name]]
        if not open_inputs:
            raise ValueError(f"'{path}' is one file too many: {listed}")
        try:
            for key, array in _read_file(path, open_inputs).items():
                if key in found:
                    raise ValueError(f"the input '{key}' is given twice")
                if key not in infos:
                    raise ValueError(f"it has an array '{key}', but {listed}")
                found[key] = _converted(array, infos[key])
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"'{path}': {error}") from None
    if missing := [name for name in infos if name not in found]:
        raise ValueError(f"nothing is given for {missing}: {listed}")
    return found


def _read_file(path: Path, open_inputs: Sequence[Info]) -> Mapping[str, Any]:
    suffix = check_suffix(path)
    if path.stat().st_size == 0 and path.is_file():
        raise ValueError("it is empty")
    if suffix == ".csv":
        return tables.read(path, open_inputs)
    content = _read_json(path) if suffix == ".json" else _read_numpy(path)
    if not isinstance(content, dict):
        return {open_inputs[0].name: content}
    # The one array is for the one input, and `np.savez(path, x, y)` gives them in order.
    if len(content) == len(open_inputs) and (
        len(content) == 1 or all(f"arr_{i}" in content for i in range(len(content)))
    ):
        return dict(zip((info.name for info in open_inputs), content.values(), strict=True))
    return content


def _read_json(path: Path) -> Any:
    def by_name(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("an object has a name twice")
        return dict(pairs)

    try:
        return json.loads(path.read_bytes(), object_pairs_hook=by_name)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"it is not JSON: {error}") from None


def _read_numpy(path: Path) -> Any:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError("it is not a file of numpy's")
        file.seek(0)
        try:
            content = np.load(file, allow_pickle=False)
            return content if isinstance(content, np.ndarray) else dict(content)
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
            if "allow_pickle" in str(error):
                raise ValueError("it holds Python objects, not numbers") from None
            raise ValueError(f"it is damaged: {error}") from None


def _converted(given: Any, info: Info) -> Array:
    """A file cannot be cast by its user, so floats serve as integers if they are whole."""
    array = _arrays.as_array(given, info.name)
    if info.dtype.kind != "f" and array.dtype.kind == "f":
        if (odd := array[(array != np.round(array)) | ~(np.abs(array) <= 2**53)]).size:
            raise ValueError(f"the input '{info.name}' is {info.dtype}, but this has {odd[0]}")
        array = array.astype(np.int64)
    return _arrays.to_tensor(array, info.dtype, info.name)


def to_json(outputs: Mapping[str, Array]) -> str:
    """JSON has no NaN or infinity, so those are null."""

    def listed(array: Array) -> Any:
        if array.dtype.kind != "f":
            return array.tolist()
        shortest = array.astype(str).astype(np.float64)
        return np.where(np.isfinite(array), shortest.astype(object), np.array(None)).tolist()

    return json.dumps({name: listed(array) for name, array in outputs.items()})


def write(path: Path, outputs: Mapping[str, Array]) -> None:
    """Leaves what was at the path if it fails."""
    suffix = check_suffix(path)
    first, *others = outputs.values()
    if others and suffix in (".npy", ".csv"):
        raise ValueError(
            f"a {suffix} holds one array, but the outputs are {list(outputs)}: use .npz or .json"
        )
    with _files.replacing(path) as draft, draft.open("wb") as file:
        if suffix == ".npy":
            np.save(file, first)
        elif suffix == ".csv":
            rows = np.atleast_1d(first)
            np.savetxt(file, rows.reshape(len(rows), rows[:1].size).astype(str), "%s", ",")
        elif suffix == ".json":
            file.write(to_json(outputs).encode() + b"\n")
        else:
            # `np.savez` takes the names as keywords, and has some of its own.
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in outputs.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array)
