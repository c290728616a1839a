"""Brings what TensorFlow, Keras and h5py raise to one line that names the file."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

_MOST_CHARACTERS = 500


class RefusedError(ValueError):
    """The file is not loaded, for a reason that is ours and needs no shortening."""


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        raise ValueError(f"'{path}' cannot be loaded: {error}") from error.__cause__
    except Exception as error:
        if isinstance(error, MemoryError | ModuleNotFoundError) or getattr(error, "filename", None):
            raise
        if type(error) is RuntimeError:  # The library's, for what it lacks.
            raise RuntimeError(f"'{path}' cannot be loaded: {error}") from None
        raise ValueError(f"'{path}' cannot be loaded: {brief(error)}") from error


def brief(error: BaseException) -> str:
    # Keras wraps an error in one for each object around it, and puts their whole configs in.
    text = str(getattr(error, "message", error)).rpartition("Exception encountered: ")[2]
    text = re.sub(r"(?s)^in user code:.*\n +\w+Error: ", "", text)
    text = re.split(r"Full object config|Full config|(?:Call a|A)rguments received by", text)[0]
    text = " ".join(re.sub(r"\x1b\[\d+m", "", text).split())
    if isinstance(error, KeyError):
        text = f"it lacks {text}"
    return text[:_MOST_CHARACTERS] + "..." * (len(text) > _MOST_CHARACTERS) or type(error).__name__
