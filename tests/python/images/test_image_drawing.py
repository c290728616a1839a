"""Findings drawn on images."""

import numpy as np
import pytest
from PIL import Image

from wootz._images import drawing, fonts
from wootz._images.results import Finding

GREY = 128


def drawn(findings, truth=(), size=(200, 100), **options):
    image = Image.new("L", (200, 100), GREY)
    picture = drawing.draw(image, findings, size, truth, **options)
    assert image.getextrema() == (GREY, GREY)
    return np.array(picture)


def test_a_box_is_scaled_from_the_original_and_tagged_above():
    pixels = drawn([Finding("cat", 0.9, (200, 160, 600, 320))], size=(800, 400))
    changed = (pixels != GREY).any(axis=2)
    assert np.flatnonzero(changed[60]).tolist() == [50, 51, 149, 150]
    assert np.flatnonzero(changed[:, 140]).tolist() == [40, 41, 79, 80]
    assert (pixels[26:40, 50:100].max(axis=2) < 80).any()  # Black text.


def test_the_truth_is_thin_and_dashed():
    pixels = drawn([], [Finding("cat", 1, (50, 40, 150, 80))])
    assert np.flatnonzero((pixels[60] != GREY).any(axis=1)).tolist() == [50, 150]
    assert set(map(tuple, pixels[80, 50:150].tolist())) == {(0, 0, 0), (255, 255, 255)}


def test_a_class_keeps_its_colour_and_has_it_alone():
    cat, dog = Finding("cat", 1, (10, 40, 60, 80)), Finding("dog", 1, (100, 40, 150, 80))
    both, one = (drawn(findings, labels=["cat", "dog"]) for findings in ([cat, dog], [dog]))
    assert both[60, 10].tolist() != both[60, 100].tolist() == one[60, 100].tolist()


def test_a_label_with_no_box_is_a_caption():
    changed = (drawn([Finding("cat", 0.9)]) != GREY).any(axis=2)
    assert changed[0, 0]
    assert not changed[25:].any()


@pytest.mark.parametrize("label", ["", "кошка", "猫", "🐈", "a\nb\0\x1b", "caf\udce9", "long " * 1000])
def test_any_label_is_drawn_at_any_edge_of_any_image(label):
    findings = [Finding(label, 1), Finding(label, 1, (0, 0, 200, 100)), Finding(label, 1, (199, 99, 199, 99))]
    assert (drawn(findings, findings) != GREY).any()
    assert drawing.draw(Image.new("RGBA", (1, 1)), findings, (200, 100), findings).size == (1, 1)


def test_only_what_no_font_can_write_is_escaped():
    assert fonts.typeset("Ωé кошка", 12)[0] == "Ωé кошка"
    assert fonts.typeset("é\udce9\n\U0010fffd", 12)[0] == "é\\udce9\\n\\U0010fffd"
