"""Small pictures of a model's mistakes, for the page."""

import io
from collections.abc import Sequence

from PIL import Image

from wootz._images import decoding, drawing
from wootz._images.examples import Task
from wootz._images.results import Mistake

_LONGER_SIDE: dict[Task, int] = {"classifier": 256, "detector": 512}


def thumbnail(mistake: Mistake, task: Task, labels: Sequence[str] = ()) -> bytes | None:
    """A JPEG file, or None if the image can no longer be read."""
    try:
        header = decoding.probe(mistake.path)
        scale = _LONGER_SIDE[task] / max(header.width, header.height)
        # A tiny image grows by a whole factor, so that its pixels stay sharp and equal.
        scale = int(scale) or scale
        size = max(round(header.width * scale), 1), max(round(header.height * scale), 1)
        picture = decoding.decode(mistake.path, "RGB", at_least=size)
    except (OSError, ValueError):
        return None
    picture = picture.resize(size, Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BICUBIC)
    if task == "detector":
        original = header.width, header.height
        picture = drawing.draw(picture, mistake.found, original, mistake.truth, labels=labels)
    picture.info.clear()  # The original's comment would travel with a page that is shared.
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=82, subsampling="4:4:4")  # Thin colored lines need all the chroma.
    return file.getvalue()
