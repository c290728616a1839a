"""Tiny models whose answers follow from an image's colours, and images for them."""

import numpy as np
from PIL import Image

import wootz
from wootz import layers, ops
from wootz._images.description import Description

COLORS = ("red", "green", "blue")
# The detector's cells, as left, top, right and bottom.
QUARTERS = [[0, 0, 0.5, 0.5], [0.5, 0, 1, 0.5], [0, 0.5, 0.5, 1], [0.5, 0.5, 1, 1]]


def classifier(labels=COLORS):
    """Its probabilities are the shares of red, green and blue."""
    image = wootz.Graph().input("image", (None, 8, 8, 3))
    means = ops.mean(image, (1, 2))
    model = wootz.Model(image, {"probabilities": means / ops.sum(means, 1, keepdims=True)})
    Description("classifier", list(labels), 8, 8, 3).store_in(model)
    return model


def detector():
    """Each quarter is a box, whose scores are its mean red, green and blue."""
    graph = wootz.Graph()
    image = graph.input("image", (None, 32, 32, 3))
    scores = ops.reshape(layers.pool(image, "mean", 16), (None, 4, 3)) / 255
    boxes = scores[:, :, :1] * 0 + graph.constant(np.array(QUARTERS))
    model = wootz.Model(image, {"scores": scores, "boxes": boxes})
    Description("detector", list(COLORS), 32, 32, 3).store_in(model)
    return model


def plain(path, color):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (12, 10), color).save(path)


def quartered(path, colors, **options):
    """Writes an image of 200 by 100, black but for the colours of the quarters that are given by number."""
    image = Image.new("RGB", (200, 100))
    for quarter, color in colors.items():
        image.paste(color, [round(edge) for edge in np.multiply(QUARTERS[quarter], [200, 100, 200, 100])])
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def truncated(path):
    """Its header is whole, so the fault shows only when it is decoded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[:2000])
