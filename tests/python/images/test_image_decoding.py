"""Image files as people have them come out upright, in 8 bits, or are refused with the cause."""

import io
import os
import pickle

import numpy as np
import pillow_heif
import pytest
from picture_files import encoded, exif, png_claiming, put
from PIL import Image, ImageFile, ImageOps, features

from wootz._images import decoding

pytestmark = pytest.mark.filterwarnings("error")

COLORS = np.array([[[220, 30, 30], [30, 220, 30]], [[30, 30, 220], [230, 230, 30]]], np.uint8)
QUARTERS = Image.fromarray(COLORS).resize((64, 32), Image.Resampling.NEAREST)
AVIF = pytest.param(
    "AVIF", marks=pytest.mark.skipif("avif" not in features.get_supported(), reason="this Pillow has no AVIF")
)


def saved(tmp_path, image, kind="PNG", **options):
    """The suffix is never the format's."""
    if kind != "HEIF":
        return put(tmp_path / "é 猫.JPE", encoded(image, kind, **options))
    buffer = io.BytesIO()
    pillow_heif.from_pillow(image).save(buffer, **options)
    return put(tmp_path / "é 猫.JPE", buffer.getvalue())


def assert_looks_like(image, expected):
    """Compares the quarters' centres. Lossy formats are off by a few levels; a wrong turn, by 190."""
    found, wanted = (np.asarray(each.resize((2, 2), Image.Resampling.NEAREST)) for each in (image, expected))
    assert image.size == expected.size
    np.testing.assert_allclose(found.astype(int), wanted.astype(int), atol=12)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "HEIF", AVIF])
def test_a_format_is_known_by_its_content(tmp_path, kind):
    path = saved(tmp_path, QUARTERS, kind)
    assert decoding.probe(path) == (64, 32, False)
    for mode in ("RGB", "L"):
        assert_looks_like(decoding.decode(path, mode), QUARTERS.convert(mode))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", AVIF])
def test_an_image_is_turned_once(tmp_path, kind, orientation):
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(QUARTERS, exif=exif(orientation)))))
    path = saved(tmp_path, QUARTERS, kind, exif=exif(orientation))
    assert decoding.probe(path)[:2] == expected.size
    assert decoding.orientation_of(path) == orientation
    assert_looks_like(ImageOps.exif_transpose(decoding.decode(path, "RGB")), expected)


@pytest.mark.parametrize("damaged", [b"Exif\0\0nonsense", exif(6)[:18], exif(99)])
def test_damaged_metadata_does_not_spoil_the_picture(tmp_path, damaged):
    assert_looks_like(decoding.decode(saved(tmp_path, QUARTERS, "JPEG", exif=damaged), "RGB"), QUARTERS)


@pytest.mark.parametrize(
    ("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGBA", "PNG"), ("LAB", "TIFF")]
)
def test_other_color_spaces_become_rgb_or_grey(tmp_path, mode, kind):
    path = saved(tmp_path, QUARTERS.convert(mode), kind)
    for wanted in ("RGB", "L"):
        assert_looks_like(decoding.decode(path, wanted), QUARTERS.convert(wanted))


@pytest.mark.parametrize(
    ("mode", "kind"), [("1", "PNG"), ("L", "JPEG"), ("LA", "PNG"), ("P", "PNG"), ("L", "GIF")]
)
def test_grey_is_told_from_the_header(tmp_path, mode, kind):
    grey = QUARTERS.convert("L").convert(mode)
    path = saved(tmp_path, grey, kind)
    assert decoding.probe(path).is_grey
    assert_looks_like(decoding.decode(path, "RGB"), grey.convert("RGB"))


@pytest.mark.parametrize(
    ("values", "dtype", "kind", "expected"),
    [
        ([0, 257, 32896, 65535], "<u2", "PNG", [0, 1, 128, 255]),
        ([0, 257, 514, 32896], ">u2", "TIFF", [0, 1, 2, 128]),
        ([-100, 0, 100, 155], "i4", "TIFF", [0, 100, 200, 255]),
        ([0, 0.2, 1, np.nan], "f4", "TIFF", [0, 51, 255, 0]),
        ([0, 20, 100, 200], "f4", "TIFF", [0, 20, 100, 200]),
    ],
)
def test_deep_values_are_scaled_and_not_clipped(tmp_path, values, dtype, kind, expected):
    path = saved(tmp_path, Image.fromarray(np.array([values], dtype)), kind)
    assert decoding.probe(path).is_grey
    assert np.asarray(decoding.decode(path, "L")).tolist() == [expected]


@pytest.mark.parametrize("mode", ["LA", "RGBA"])
@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        pytest.param([(100, 255), (0, 0), (0, 128)], [100, 255, 127], id="on white"),
        pytest.param([(0, 255), (0, 0)], [0, 255], id="black drawing"),
        pytest.param([(255, 255), (255, 0), (0, 0)], [255, 0, 0], id="white drawing"),
        pytest.param([(10, 0), (200, 0)], [10, 200], id="unused alpha"),
    ],
)
def test_transparency_never_erases_the_picture(tmp_path, mode, pixels, expected):
    path = saved(tmp_path, Image.fromarray(np.array([pixels], np.uint8)).convert(mode))
    assert np.asarray(decoding.decode(path, "L")).tolist() == [expected]


@pytest.mark.parametrize("kind", ["PNG", "GIF"])
def test_a_palettes_transparent_color_is_white(tmp_path, kind):
    image = Image.frombytes("P", (2, 1), b"\0\1")
    image.putpalette([0, 255, 0, 200, 0, 0])
    path = saved(tmp_path, image, kind, transparency=0)
    assert np.asarray(decoding.decode(path, "RGB")).tolist() == [[[255, 255, 255], [200, 0, 0]]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(("at_least", "size"), [((8, 16), (8, 16)), ((16, 4), (16, 32)), ((99, 1), (32, 64))])
def test_scaling_down_stops_at_the_upright_size_asked_for(tmp_path, kind, at_least, size):
    assert decoding.decode(saved(tmp_path, QUARTERS, kind, exif=exif(6)), "RGB", at_least).size == size


def test_probing_decodes_no_pixels(tmp_path, monkeypatch):
    path = saved(tmp_path, QUARTERS.quantize())
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: pytest.fail("it was loaded"))
    assert decoding.probe(path) == (64, 32, False)


def test_the_limit_admits_a_phones_photo_and_is_applied_to_the_header(tmp_path):
    assert decoding.probe(put(tmp_path / "phone.png", png_claiming(12000, 9000))) == (12000, 9000, True)
    path = put(tmp_path / "vast.png", png_claiming(60000, 50000))
    for read in (decoding.probe, lambda path: decoding.decode(path, "L")):
        with pytest.raises(decoding.TooLarge, match=r"vast.png' has 60000x50000 pixels.* 120 megapixels"):
            read(path)


def test_pillows_own_limit_gives_no_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1500)
    assert decoding.decode(saved(tmp_path, QUARTERS, "TIFF"), "L").size == (64, 32)
    assert Image.MAX_IMAGE_PIXELS == 1500


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: put(path, b""), "the file is empty"),
        (lambda path: put(path, "<html>Not found</html>"), "it is not a JPEG, PNG"),
        (lambda path: put(path, encoded(QUARTERS, "EPS")), "it is not a JPEG, PNG"),
        (lambda path: put(path, encoded(QUARTERS, "JPEG")[:-60]), "the image is damaged"),
        (lambda path: put(path, encoded(QUARTERS)[:20]), "the image is damaged"),
        (lambda path: put(path, b"\0\0\0\x18ftypheic" + bytes(30)), "the image is damaged"),
        (lambda path: path.symlink_to("gone"), "No such file"),
        (lambda path: path.symlink_to(path.name), "Too many levels"),
        (lambda path: path.mkdir(), "Is a directory"),
        (os.mkfifo, "Not a regular file"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, make, reason):
    make(path := tmp_path / "a.jpg")
    with pytest.raises(decoding.Unreadable, match=r"a\.jpg") as caught:
        decoding.decode(str(path), "RGB")
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.path == str(path)
    assert error.reason.startswith(reason)


def test_image_names():
    names = ["a.JPG", "b c.HeIc", "猫.tiff", "._a.jpg", ".DS_Store", "Thumbs.db", "a.xml", "jpg"]
    assert list(filter(decoding.is_image_name, names)) == names[:3]
