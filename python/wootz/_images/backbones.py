"""The part of a network that turns pixels into maps of features, and the one that starts from nothing."""

from typing import Protocol

from wootz import layers, ops
from wootz._graph import Value
from wootz._model import Model


class Backbone(Protocol):
    @property
    def name(self) -> str: ...

    def __call__(self, pixels: Value) -> list[Value]:
        """From pixels of 0 to 255. Each map has half the sides of the one before, rounded up."""

    def fill(self, model: Model) -> None:
        """Gives a model that has these layers their first weights, and freezes those that never train."""


def conv_block(x: Value, filters: int, size: int, name: str, strides: int = 1) -> Value:
    x = layers.conv(x, filters, size, strides=strides, padding="same", bias=False, name=f"{name}/conv")
    # A short run must leave the moving averages caught up.
    return ops.relu(layers.batch_norm(x, momentum=0.9, name=f"{name}/norm"))


class SmallNet:
    """Stages of a convolution and a pooling."""

    name = "a small net"

    def __init__(self, stages: int) -> None:
        self._stages = stages

    def __call__(self, pixels: Value) -> list[Value]:
        maps = [pixels / 127.5 - 1]
        for stage in range(self._stages):
            x = conv_block(maps[-1], min(32 << stage, 128), 3, f"stage{stage + 1}")
            maps.append(layers.pool(x, "max", 2, padding="same"))
        return maps[1:]

    def fill(self, model: Model) -> None:
        """The layers' own random weights serve."""
