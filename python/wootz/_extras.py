"""The optional packages, and what to say when one is missing."""

import importlib
import importlib.util
import shlex
import sys
from types import ModuleType

_EXTRAS = {
    "tensorflow": "tensorflow",
    "keras": "tensorflow",
    "tf_keras": "tf-keras",
    **dict.fromkeys(("coremltools", "onnx"), "coreml"),
    **dict.fromkeys(("PIL", "pillow_heif", "huggingface_hub", "safetensors", "matplotlib"), "images"),
}


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def install_command(package: str) -> str:
    return f'{shlex.quote(sys.executable)} -m pip install "wootz[{_EXTRAS[package]}]"'


def check(package: str, purpose: str) -> None:
    """`purpose` is the subject of the error, such as "reading a Core ML model"."""
    if not is_installed(package):
        message = f"{purpose} needs {package}. Install it with: {install_command(package)}"
        raise ModuleNotFoundError(message, name=package)


def check_extra(extra: str, purpose: str) -> None:
    """The same for all the packages of an extra."""
    for package in (package for package, home in _EXTRAS.items() if home == extra):
        check(package, purpose)


def require(package: str, purpose: str) -> ModuleType:
    check(package, purpose)
    return importlib.import_module(package)
