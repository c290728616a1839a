"""Small sets of images to train on, and a small ResNet with its plain reference."""

import json

import numpy as np
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw


def stripes(folder, count=24, size=16, seed=0):
    """Two classes, which differ in the direction of their stripes."""
    generator = np.random.default_rng(seed)
    for label, axes in (("across", (0, 1, 2)), ("down <b>", (1, 0, 2))):
        (folder / label).mkdir(parents=True)
        for index in range(count):
            wave = np.sin(np.arange(size) * 20 / size + generator.uniform(0, 6))[:, None, None]
            pixels = (128 + 80 * wave + generator.uniform(-40, 40, (size, size, 3))).astype(np.uint8)
            Image.fromarray(pixels.transpose(axes)).save(folder / label / f"{index}.png")
    return folder


def patches(folder, count=24, seed=0):
    """A red patch and a blue one in each image, with Create ML's annotations."""
    generator, records = np.random.default_rng(seed), []
    folder.mkdir(parents=True)
    for index in range(count):
        image, boxes = Image.new("RGB", (64, 48), "grey"), []
        for label, start in zip(("red", "blue"), generator.permutation([0, 32]), strict=True):
            width, height = generator.integers(20, 28, 2).tolist()
            left, top = int(start + generator.integers(32 - width)), int(generator.integers(48 - height))
            ImageDraw.Draw(image).rectangle((left, top, left + width - 1, top + height - 1), label)
            place = {"x": left + width / 2, "y": top + height / 2, "width": width, "height": height}
            boxes.append({"label": label, "coordinates": place})
        image.save(folder / f"{index}.png")
        records.append({"image": f"{index}.png", "annotations": boxes})
    (folder / "annotations.json").write_text(json.dumps(records))
    return folder


def resnet_weights(bottleneck=False, groups=1):
    generator, weights = np.random.default_rng(1), {"fc.weight": np.zeros((3, 40))}

    def add(conv, norm, filters, reads, size):
        weights[f"{conv}.weight"] = generator.normal(0, 1 / size / reads**0.5, (filters, reads, size, size))
        for part, middle in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            weights[f"{norm}.{part}"] = middle + generator.uniform(-0.3, 0.3, filters)

    add("conv1", "bn1", 8, 3, 7)
    before = 8
    for block in ("layer1.0", "layer2.0", "layer2.1", "layer3.0", "layer4.0"):
        width = 8 * int(block[5])
        shapes = [(width, before, 3), (width, width, 3)]
        if bottleneck:
            shapes = [(8, before, 1), (8, 8 // groups, 3), (width, 8, 1)]
        for number, shape in enumerate(shapes, 1):
            add(f"{block}.conv{number}", f"{block}.bn{number}", *shape)
        if width != before:
            add(f"{block}.downsample.0", f"{block}.downsample.1", width, before, 1)
        before = width
    return {name: each.astype(np.float32) for name, each in weights.items()}


def backbone(folder, weights=None, **settings):
    folder.mkdir()
    safetensors.numpy.save_file(weights or resnet_weights(), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


def plain_resnet(weights, pixels):
    """PyTorch's ResNet up to its last map, in float64."""

    def windows(x, size, stride):
        padded = np.pad(x, [(0, 0), *[(size // 2,) * 2] * 2, (0, 0)])
        return sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]

    def layer(x, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        groups = x.shape[-1] // kernel.shape[1]
        parts = zip(
            np.split(windows(x, kernel.shape[2], stride), groups, 3), np.split(kernel, groups), strict=True
        )
        y = np.concatenate([np.tensordot(a, b, ((3, 4, 5), (1, 2, 3))) for a, b in parts], -1)
        y = (y - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return y * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    x = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = windows(layer(x, "conv1", "bn1", 2).clip(0), 3, 2).max((4, 5))
    for block, stride in (
        ("layer1.0", 1),
        ("layer2.0", 2),
        ("layer2.1", 1),
        ("layer3.0", 2),
        ("layer4.0", 2),
    ):
        is_bottleneck = f"{block}.conv3.weight" in weights
        y = layer(x, f"{block}.conv1", f"{block}.bn1", 1 if is_bottleneck else stride).clip(0)
        y = layer(y, f"{block}.conv2", f"{block}.bn2", stride if is_bottleneck else 1)
        if is_bottleneck:
            y = layer(y.clip(0), f"{block}.conv3", f"{block}.bn3")
        if stride > 1:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + y).clip(0)
    return x
