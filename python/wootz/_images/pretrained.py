"""Finds a pretrained backbone's files, in a folder or on the Hugging Face hub, and reads them."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from wootz._images.examples import Floats

_WEIGHTS, _SETTINGS = "model.safetensors", "config.json"
_MOST_BYTES = {_WEIGHTS: 1 << 30, _SETTINGS: 1 << 24}


class Pretrained(NamedTuple):
    name: str
    settings: dict[str, Any]
    path: Path

    def weights(self) -> dict[str, Floats]:
        try:
            tensors = safetensors.numpy.load_file(self.path)
        except (safetensors.SafetensorError, TypeError) as error:
            raise ValueError(f"the backbone's file '{self.path}' cannot be read: {error}") from None
        return {name: tensor.astype(np.float32, copy=False) for name, tensor in tensors.items()}


def find(name: str) -> Pretrained:
    """`name` is a folder, a .safetensors file, or else a repository of the hub."""
    place = Path(name).expanduser()
    if place.is_dir():
        settings, weights = place / _SETTINGS, place / _WEIGHTS
    elif place.is_file():
        settings, weights = place.with_name(_SETTINGS), place
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        settings, weights = _download(name, _SETTINGS), _download(name, _WEIGHTS)
    else:
        raise ValueError(f"the backbone '{name}' is no folder, and no name on the hub such as OWNER/MODEL")
    if not weights.is_file():
        raise ValueError(f"the backbone's folder '{name}' has no {_WEIGHTS}. Pickled weights are never read")
    _check_size(weights, _WEIGHTS)
    return Pretrained(name, _read_settings(settings) if settings.is_file() else {}, weights)


def _download(repository: str, file: str) -> Path:
    import huggingface_hub  # Slow to import, and not needed for a folder.

    # The cache comes first: it needs no network, and a resumed run gets the weights that it began with.
    cached = huggingface_hub.try_to_load_from_cache(repository, file)
    try:
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(repository, file))
    except Exception as error:  # Its HTTP library, and so its errors, change between releases.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise OSError(
            f"the backbone '{repository}' could not be downloaded ({cause}). To work offline, copy "
            f"{_WEIGHTS} and {_SETTINGS} from https://huggingface.co/{repository} to a folder, and give "
            "`--backbone FOLDER`. `--backbone none` trains from scratch"
        ) from error


def _check_size(path: Path, kind: str) -> None:
    if path.stat().st_size > _MOST_BYTES[kind]:
        raise ValueError(f"the backbone's file '{path}' is over the limit of {_MOST_BYTES[kind] >> 20} MiB")


def _read_settings(path: Path) -> dict[str, Any]:
    _check_size(path, _SETTINGS)
    try:
        settings = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the backbone's file '{path}' is not JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ValueError(f"the backbone's file '{path}' is not a JSON object")
    return settings
