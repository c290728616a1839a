"""Writes a file whole, or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = ".wootz-"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft that becomes the file once it is whole. A link at the path is replaced, not followed."""
    try:
        # A folder, since a temporary file would be private to its owner, whatever the umask.
        with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=path.parent) as folder:
            draft = Path(folder, "draft")
            yield draft
            draft.replace(path)
    except OSError as error:
        is_about_draft = error.filename is None or _PREFIX in str(error.filename)
        if error.errno is None or not is_about_draft:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
