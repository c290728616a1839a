"""What is installed beside Wootz, as far as files tell it."""

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from wootz import _library
from wootz._doctor.remarks import Fact, Note, Problem, Remarks, pip, quoted

_TENSORFLOWS = (
    "tensorflow",
    "tensorflow-cpu",
    "tensorflow-macos",
    "tensorflow-aarch64",
    "tensorflow-rocm",
    "intel-tensorflow",
    "tf-nightly",
    "tf-nightly-cpu",
)
_OLDEST_TENSORFLOW = "2.16"
_OLDEST_KERAS = "3.5"


class Plugin(NamedTuple):
    """A library that TensorFlow loads as it is imported."""

    path: Path
    package: str | None  # None if no installed package owns it.

    @property
    def removal(self) -> str:
        return pip(f"uninstall {shlex.quote(self.package)}") if self.package else f"rm {quoted(self.path)}"


def examine(plugins: list[Plugin]) -> Remarks[bool]:
    """Returns whether there is a TensorFlow that is worth trying."""
    tensorflows = {name: version for name in _TENSORFLOWS if (version := _version_of(name))}
    # A folder that an uninstallation left behind can be imported, but has no origin.
    is_present = bool(getattr(importlib.util.find_spec("tensorflow"), "origin", None))
    listed = ", ".join(f"{version} ({name})" for name, version in tensorflows.items())
    otherwise = "of an unknown version" if is_present else "not installed; the native library needs none"
    yield Fact("TensorFlow", listed.replace(" (tensorflow)", "") or otherwise)
    for name in ("Keras", "tf-keras", "numpy"):
        yield Fact(name, _version_of(name) or "not installed")

    yield from _examine_plugins(plugins, is_present)
    is_sound = yield from _examine_tensorflows(tensorflows, is_present)
    if is_sound:
        yield from _examine_keras()
    return is_sound


def other_plugins() -> list[Plugin]:
    files = [file for folder in sys.path for file in Path(folder, "tensorflow-plugins").glob("*")]
    if extra := os.environ.get("TF_PLUGGABLE_DEVICE_LIBRARY_PATH"):
        files += [Path(extra), *Path(extra).glob("*")]
    libraries = {
        os.path.realpath(file): file for file in files if re.search(r"\.(dylib|so)(\.|$)", file.name)
    }
    libraries.pop(os.path.realpath(_library.PLUGIN_PATH), None)
    return [Plugin(file, _owner_of(file)) for file in sorted(libraries.values())]


def _examine_tensorflows(versions: dict[str, str], is_present: bool) -> Remarks[bool]:
    wanted = f"'tensorflow>={_OLDEST_TENSORFLOW}'"
    start_afresh = f"Run: {pip('uninstall ' + ' '.join(versions))} && {pip(f'install {wanted}')}"
    old = [name for name, version in versions.items() if _is_older(version, _OLDEST_TENSORFLOW)]
    if old:
        yield Problem(
            f"{old[0]} {versions[old[0]]} is older than {_OLDEST_TENSORFLOW}, the first that Wootz serves",
            start_afresh,
        )
    elif versions and not is_present:
        yield Problem(
            "TensorFlow's files are gone, as happens when tensorflow-macos is uninstalled after it",
            f"Run: {pip(f'install --force-reinstall {wanted}')}",
        )
    elif "tensorflow-macos" in versions:
        yield Note("tensorflow-macos is no longer needed, and holds TensorFlow back", start_afresh)
    return is_present and not old


def _examine_plugins(plugins: list[Plugin], has_tensorflow: bool) -> Remarks[None]:
    harm = Problem if has_tensorflow else Note
    effect = "It takes the work away from Wootz, or makes `import tensorflow` fail"
    if _version_of("tensorflow-metal"):
        yield harm(
            f"tensorflow-metal is still installed. {effect}", f"Run: {pip('uninstall tensorflow-metal')}"
        )
    for plugin in plugins:
        if plugin.package == "tensorflow-metal":
            continue
        if plugin.path.name.startswith("libmetal_plugin."):
            yield harm(f"tensorflow-metal has left {plugin.path} behind. {effect}", f"Run: {plugin.removal}")
        elif plugin.path.name == _library.PLUGIN_PATH.name:
            yield Note(
                f"a second copy of Wootz is in {plugin.path.parents[1]}, and TensorFlow may take either",
                "Uninstall one of them.",
            )
        else:
            yield Note(
                f"TensorFlow also loads the plugin {plugin.path}. Work that it takes does not reach Wootz",
                f"If you do not need it, run: {plugin.removal}",
            )


def _examine_keras() -> Remarks[None]:
    version = _version_of("keras")
    if version and _is_older(version, _OLDEST_KERAS):
        yield Note(
            f"Keras {version} is older than {_OLDEST_KERAS}, the first that Wootz is tested with",
            f"Run: {pip('install --upgrade keras')}",
        )
    if version and (backend := _keras_backend()) != "tensorflow":
        yield Note(
            f"Keras is set to run on {backend}, and Wootz speeds it up only on TensorFlow",
            "Run: export KERAS_BACKEND=tensorflow",
        )


def _keras_backend() -> str:
    """As Keras chooses it. To ask Keras would be to import that back end, which may be absent."""
    if backend := os.environ.get("KERAS_BACKEND"):
        return backend
    with contextlib.suppress(OSError, RuntimeError, ValueError, LookupError, TypeError):
        settings = Path(os.environ.get("KERAS_HOME", "~/.keras"), "keras.json").expanduser()
        return str(json.loads(settings.read_text())["backend"])
    return "tensorflow"


def _version_of(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except (importlib.metadata.PackageNotFoundError, KeyError, OSError, ValueError):
        return None  # The others come from metadata that is damaged.


def _is_older(version: str, oldest: str) -> bool:
    ours, theirs = ([int(number) for number in re.findall(r"\d+", each)[:2]] for each in (version, oldest))
    return ours < theirs


def _owner_of(file: Path) -> str | None:
    entry = f"{file.parent.name}/{file.name},"
    for package in importlib.metadata.distributions(path=[str(file.parent.parent)]):
        with contextlib.suppress(KeyError, OSError, ValueError):
            if entry in (package.read_text("RECORD") or ""):
                return package.name
    return None
