"""Has Keras load a checked copy of a .keras or .h5 file, which names nothing that only training needs."""

import contextlib
import json
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import h5py

from wootz import _extras
from wootz._formats import Format
from wootz._tracing import errors
from wootz._tracing.errors import RefusedError
from wootz._tracing.keras_config import Review, UnknownClassError

MOST_CONFIG_BYTES = 64 << 20

_WEIGHTS = "model.weights.h5"


def load(path: Path, kind: Format, allow_code: bool) -> tuple[ModuleType, Any, Any]:
    """Returns the Keras that took it, the model, and the input shapes that it was built with, if any."""
    version, text = _examine_hdf5(path) if kind is Format.HDF5 else _examine_archive(path)
    failures: list[RefusedError] = []
    for keras in _readers(version, text):
        review = Review(keras, allow_code)
        try:
            config = review.clean(_parse(text, "config"))
            with tempfile.TemporaryDirectory() as folder:
                copy = (_copy_hdf5 if kind is Format.HDF5 else _copy_archive)(path, Path(folder), config)
                model = _load_copy(keras, copy, review, allow_code)
            return keras, model, _built_with(config)
        except UnknownClassError as error:
            failures.append(error)
        except RefusedError:
            raise
        except Exception as error:
            failures.append(RefusedError(f"Keras says: {errors.brief(error)}{review.hint}"))
            failures[-1].__cause__ = error
    if _is_keras_2(version):
        _extras.check("tf_keras", f"reading '{path}', which Keras {version} wrote,")
    raise failures[0]


def _is_keras_2(version: str) -> bool:
    return version.startswith(("1.", "2."))


def _readers(version: str, text: str) -> Iterator[ModuleType]:
    """Keras 3 reads many files of Keras 2, and may be the one whose classes the user has imported."""
    if _is_keras_2(version) and _extras.is_installed("tf_keras"):
        yield _extras.require("tf_keras", "reading a model of Keras 2")
    # Keras 3 has another function of that name, and would silently give other answers.
    if not (_is_keras_2(version) and "hard_sigmoid" in text):
        yield _extras.require("keras", "reading a Keras model")


def _load_copy(keras: ModuleType, copy: Path, review: Review, allow_code: bool) -> Any:
    def load_with(objects: dict[str, Any]) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about how the model was written, or trained.
            return keras.models.load_model(copy, objects, compile=False, safe_mode=not allow_code)

    if review.namesakes:
        with contextlib.suppress(Exception):
            return load_with(review.objects | review.namesakes)
    return load_with(review.objects)


def _built_with(config: Any) -> Any:
    built = config.get("build_config") or {}
    return built.get("input_shape") or next(iter(built.get("shapes_dict", {}).values()), None)


def _parse(text: str, what: str) -> Any:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RefusedError(f"its {what} is damaged: {error}") from None
    if not isinstance(parsed, dict):
        raise RefusedError(f"its {what} is damaged: it is not a JSON object")
    return parsed


def _as_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


# ---- HDF5


@contextlib.contextmanager
def _open_hdf5(source: Path | IO[bytes], what: str) -> Iterator[Any]:
    """Refuses a file that would have HDF5 read others."""
    try:
        with h5py.File(source, "r") as file:
            links: list[tuple[bytes, int]] = []
            file.id.links.visit(lambda name, info: links.append((name, info.type)), info=True)
            for name, kind in links:
                if kind not in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT):
                    raise RefusedError(f"'{_as_text(name)}' in {what} is a link to another file")
            for name, kind in links:
                item = file[name] if kind == h5py.h5l.TYPE_HARD else None
                if isinstance(item, h5py.Dataset) and (item.external or item.is_virtual):
                    raise RefusedError(f"'{_as_text(name)}' in {what} keeps its data in another file")
            yield file
    except (OSError, RuntimeError, KeyError) as error:
        raise RefusedError(f"{what} is damaged or cut short: {errors.brief(error)}") from None


def _examine_hdf5(path: Path) -> tuple[str, str]:
    """Returns the version of Keras that wrote it, and the config."""
    with _open_hdf5(path, "the HDF5 file") as file:
        if "model_config" not in file.attrs:
            raise RefusedError(
                "it describes no model, and may hold only weights. Build the model in Keras, call its "
                '`load_weights`, and then `save("model.keras")`'
            )
        return _as_text(file.attrs.get("keras_version", "1.")), _as_text(file.attrs["model_config"])


def _copy_hdf5(path: Path, folder: Path, config: Any) -> Path:
    copy = Path(shutil.copyfile(path, folder / "model.h5"))
    with h5py.File(copy, "r+") as file:
        file.attrs["model_config"] = json.dumps(config)
    return copy


# ---- Archives, and the same files in a folder


@contextlib.contextmanager
def _open_member(path: Path, name: str) -> Iterator[IO[bytes]]:
    if name not in _members(path):
        raise RefusedError(f"it lacks {name}")
    if path.is_dir():
        with (path / name).open("rb") as file:
            yield file
        return
    try:
        with zipfile.ZipFile(path) as archive, archive.open(name) as member:
            yield member
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise RefusedError(f"its {name} is damaged: {error}") from None


def _members(path: Path) -> list[str]:
    if path.is_dir():
        return [each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_file()]
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


def _read_text(path: Path, name: str) -> str:
    with _open_member(path, name) as member:
        content = member.read(MOST_CONFIG_BYTES + 1)
    if len(content) > MOST_CONFIG_BYTES:
        raise RefusedError(f"its {name} has more than {MOST_CONFIG_BYTES:,} bytes")
    return _as_text(content)


def _examine_archive(path: Path) -> tuple[str, str]:
    metadata = (
        _parse(_read_text(path, "metadata.json"), "metadata") if "metadata.json" in _members(path) else {}
    )
    return str(metadata.get("keras_version", "3.")), _read_text(path, "config.json")


def _copy_archive(path: Path, folder: Path, config: Any) -> Path:
    weights = folder / _WEIGHTS
    with _open_member(path, _WEIGHTS) as member, weights.open("wb") as file:
        shutil.copyfileobj(member, file)
    with _open_hdf5(weights, f"its {_WEIGHTS}"):
        pass  # Opening it is the check.
    copy = folder / "model.keras"
    with zipfile.ZipFile(copy, "w") as archive:
        archive.writestr("config.json", json.dumps(config))
        archive.writestr("metadata.json", "{}")
        archive.write(weights, _WEIGHTS)
        for name in _members(path):
            if name.startswith("assets/") and not name.endswith("/") and ".." not in name.split("/"):
                with _open_member(path, name) as member, archive.open(name, "w", force_zip64=True) as target:
                    shutil.copyfileobj(member, target)
    weights.unlink()
    return copy
