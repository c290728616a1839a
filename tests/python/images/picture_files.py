"""Small image files for the tests of decoding and of folders."""

import io
import struct
import zlib

from PIL import ExifTags, Image


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def put_images(folder, *names, size=(40, 20)):
    content = encoded(Image.new("RGB", size, "teal"))
    for name in names:
        put(folder / name, content)


def exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags.tobytes()


def png_claiming(width, height):
    """A PNG whose header states this size, and whose pixels are those of a small one."""
    small = encoded(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
