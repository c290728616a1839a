"""Pretrained ResNets, Wide ResNets and ResNeXts, as timm, torchvision and transformers store them."""

import itertools
import re
from typing import NoReturn

import numpy as np

from wootz import layers, ops
from wootz._graph import Value
from wootz._images.examples import Floats
from wootz._images.pretrained import Pretrained
from wootz._model import Model

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_ARCHITECTURES = re.compile(r"(wide_)?resne(x?)t\d+(_2|_\d+x\d+d)?")
# What transformers' settings must say, if anything, for its layers to be those built here.
_PLAIN = {
    "model_type": "resnet",
    "hidden_act": "relu",
    "downsample_in_first_stage": False,
    "downsample_in_bottleneck": False,
}
_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")
_UNUSED = re.compile(r"(fc|classifier)\..*|.*\.num_batches_tracked")
_NEVER_TUNED = ("conv1", "layer1.")  # Edges and textures suit any images, and cost the most to train.


class ResNet:
    """The weights' names and shapes tell the depth, the widths and the kind of block."""

    def __init__(self, source: Pretrained) -> None:
        self.name = source.name
        self._source = source
        self._weights: dict[str, Floats] = {}
        self._pairs: list[tuple[str, str]] = []

        settings = source.settings
        architecture = str(settings.get("architecture", "resnet18"))
        if not _ARCHITECTURES.fullmatch(architecture):
            self._refuse(f"its architecture is {architecture}")
        for key, plain in _PLAIN.items():
            if settings.get(key, plain) != plain:
                self._refuse(f"its {key} is {settings[key]}")
        try:
            stated = _IMAGENET | settings.get("pretrained_cfg", {})
            self._mean, self._spread = (255 * np.array(stated[key], float).reshape(3) for key in _IMAGENET)
        except (TypeError, ValueError):
            self._refuse("its mean and std are not three numbers each")

    def __call__(self, pixels: Value) -> list[Value]:
        named = ((_timm_name(name), tensor) for name, tensor in self._source.weights().items())
        self._weights = {name: tensor for name, tensor in named if not _UNUSED.fullmatch(name)}
        self._pairs = []

        maps = [ops.relu(self._conv((pixels - self._mean) * (1 / self._spread), "conv1", "bn1", 2))]
        x = layers.pool(maps[0], "max", 3, strides=2, padding="symmetric")
        for stage in range(1, 5):
            for index in itertools.count():
                block = f"layer{stage}.{index}"
                if index > 0 and f"{block}.conv1.weight" not in self._weights:
                    break
                x = self._block(x, block, 2 if stage > 1 and index == 0 else 1)
            maps.append(x)

        used = {f"{conv}.weight" for conv, _ in self._pairs}
        used |= {f"{norm}.{part}" for _, norm in self._pairs for part in _NORM_PARTS}
        if others := self._weights.keys() - used:
            self._refuse(f"it has other layers, such as {min(others)}")
        return maps

    def fill(self, model: Model) -> None:
        for conv, norm in self._pairs:
            kernel = self._weights.pop(f"{conv}.weight").transpose(2, 3, 1, 0)
            gamma, beta, mean, variance = (self._weights.pop(f"{norm}.{part}") for part in _NORM_PARTS)
            # Adam's steps do not scale with the weights. Kernels of size 1, which the norm makes up for,
            # change slowly at the rate that suits a new head, however the backbone was trained.
            size = float(kernel.std()) or 1
            model.set_weight(f"{conv}/kernel", kernel / size)
            model.set_weight(f"{norm}/gamma", gamma * size)
            model.set_weight(f"{norm}/beta", beta)
            model.set_weight(f"{norm}/moving_mean", mean / size)
            model.set_weight(f"{norm}/moving_variance", variance)
            model.freeze(norm)
            model.freeze(conv, conv.startswith(_NEVER_TUNED))

    def _block(self, x: Value, block: str, stride: int) -> Value:
        strides = (1, stride, 1) if f"{block}.conv3.weight" in self._weights else (stride, 1)
        y = x
        for number, each in enumerate(strides, 1):
            y = ops.relu(y) if number > 1 else y
            y = self._conv(y, f"{block}.conv{number}", f"{block}.bn{number}", each)
        if f"{block}.downsample.0.weight" in self._weights:
            x = self._conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        if x.shape != y.shape:
            self._refuse(f"the two paths of {block} differ in shape")
        return ops.relu(x + y)

    def _conv(self, x: Value, conv: str, norm: str, stride: int) -> Value:
        kernel, channels = self._weight(f"{conv}.weight"), x.shape[-1] or 0
        if kernel.ndim != 4 or not kernel.size or channels % kernel.shape[1]:
            self._refuse(f"{conv} has the shape {list(kernel.shape)}, for {channels} channels")
        filters, reads, *size = kernel.shape
        if any(self._weight(f"{norm}.{part}").shape != (filters,) for part in _NORM_PARTS):
            self._refuse(f"{norm} does not have {filters} channels")
        self._pairs.append((conv, norm))
        groups = channels // reads
        x = layers.conv(
            x, filters, size, strides=stride, padding="symmetric", groups=groups, bias=False, name=conv
        )
        return layers.batch_norm(x, epsilon=1e-5, name=norm)

    def _weight(self, name: str) -> Floats:
        if name not in self._weights:
            self._refuse(f"it has no {name}")
        if not np.isfinite(self._weights[name]).all():
            self._refuse(f"{name} is not finite")
        return self._weights[name]

    def _refuse(self, cause: str) -> NoReturn:
        raise ValueError(
            f"the backbone '{self.name}' is not a ResNet, a Wide ResNet or a ResNeXt, such as "
            f"timm/resnet18.a1_in1k: {cause}"
        )


def _timm_name(name: str) -> str:
    """Translates the names that transformers gives."""
    found = re.fullmatch(
        r"(?:resnet\.)?(?:embedder\.embedder|encoder\.stages\.(\d)\.layers\.(\d+)\.(?:layer\.(\d)|shortcut))"
        r"\.(convolution|normalization)\.(\w+)",
        name,
    )
    if not found:
        return name
    stage, block, layer, kind, part = found.groups()
    is_conv = kind == "convolution"
    prefix = "" if stage is None else f"layer{int(stage) + 1}.{block}."
    if prefix and layer is None:
        return f"{prefix}downsample.{0 if is_conv else 1}.{part}"
    return f"{prefix}{'conv' if is_conv else 'bn'}{int(layer or 0) + 1}.{part}"
