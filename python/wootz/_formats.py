"""Tells the formats of models apart: by content if there is some, else by suffix."""

import enum
import zipfile
from pathlib import Path


class Format(enum.Enum):
    NATIVE = enum.auto()  # .wootz and ONNX. The library also names what is no model at all.
    CORE_ML = enum.auto()
    KERAS = enum.auto()
    HDF5 = enum.auto()
    SAVED_MODEL = enum.auto()


_WRITTEN = {
    ".wootz": Format.NATIVE,
    ".onnx": Format.NATIVE,
    ".mlpackage": Format.CORE_ML,
}
_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")

_HDF5_START = b"\x89HDF\r\n\x1a\n"
# What `torch.save` pickled first, before it wrote archives.
_PYTORCH_NUMBER = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")


def to_write(path: Path) -> Format:
    if path.suffix.lower() not in _WRITTEN:
        found = f"the suffix '{path.suffix}'" if path.suffix else "no suffix"
        raise ValueError(f"'{path}' has {found}, but a model is saved as one of {', '.join(_WRITTEN)}")
    return _WRITTEN[path.suffix.lower()]


def to_read(path: Path) -> Format:
    if path.is_dir():
        return _of_folder(path)
    if not path.is_file():
        return Format.NATIVE
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"PK\3\4"):
        return _of_archive(path)
    if start.startswith(_HDF5_START):
        return Format.HDF5
    if start.startswith(b"\x80") and (_PYTORCH_NUMBER in start or path.suffix.lower() in (".pt", ".pth")):
        raise _pytorch_error(path)
    if path.name in _SAVED_MODEL_FILES:
        return Format.SAVED_MODEL
    # Like ONNX, it is a protocol buffer that starts with a version.
    return Format.CORE_ML if path.suffix.lower() == ".mlmodel" and start[:1] == b"\x08" else Format.NATIVE


def _of_folder(path: Path) -> Format:
    if any((path / name).is_file() for name in _SAVED_MODEL_FILES):
        return Format.SAVED_MODEL
    if path.suffix.lower() == ".mlpackage" or (path / "Manifest.json").is_file():
        return Format.CORE_ML
    if all((path / name).is_file() for name in ("config.json", "model.weights.h5")):
        return Format.KERAS
    if (path / "coremldata.bin").is_file():
        raise ValueError(
            f"'{path}' is a compiled Core ML model: give the .mlpackage or .mlmodel it came from"
        )
    raise ValueError(
        f"'{path}' is a folder, but not a SavedModel (it has no saved_model.pb) or an .mlpackage"
    )


def _of_archive(path: Path) -> Format:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        if path.suffix.lower() in (".pt", ".pth"):
            raise _pytorch_error(path) from None
        raise ValueError(
            f"'{path}' is a zip archive whose list of contents is damaged or missing: was it cut short?"
        ) from None
    if "config.json" in names:
        return Format.KERAS
    last_parts = {name.rpartition("/")[2] for name in names}
    if last_parts & {"data.pkl", "archive_format", "serialized_exported_program.json"}:
        raise _pytorch_error(path)
    if last_parts & {"Manifest.json", *_SAVED_MODEL_FILES}:
        raise ValueError(f"'{path}' is a zip archive of a model's folder: unpack it first")
    raise ValueError(f"'{path}' is a zip archive, but not Keras's: it has no config.json")


def _pytorch_error(path: Path) -> ValueError:
    return ValueError(
        f"'{path}' is a PyTorch file, which needs the model's own code. Load it in PyTorch, and export it "
        'with torch.onnx.export(model.eval(), (example_input,), "model.onnx", '
        'dynamic_shapes=({0: "batch"},))'
    )
