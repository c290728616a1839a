"""Core ML's descriptions of inputs and outputs, and the arrays that stand for them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from wootz._coreml.package import Message
from wootz._coreml.read import operations
from wootz._coreml.read.graph import Graph, Shape, Value
from wootz._coreml.refusals import DamagedError, UnsupportedError

# Gives an input of a name, a type and a shape: the caller's array, or the result of a pipeline's stage.
Supply = Callable[[str, Any, Shape], Value]


@dataclass
class Results:
    outputs: dict[str, Value]
    labels: list[str] | list[int] | None = None


def choice(message: Message, field: str) -> str:
    """Returns the name of an enumeration's value."""
    number = getattr(message, field)
    value = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number.get(number)
    if value is None:
        raise UnsupportedError(f"{field} {number}")
    return str(value.name)


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Says where a file is damaged. Values that no valid file has fail the translation in many ways."""
    try:
        yield
    except DamagedError as error:
        raise DamagedError(f"{what}: {error}") from None
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise DamagedError(f"{what}: its inputs or parameters are not valid ({error})") from error


def kind(feature: Message) -> str:
    return str(feature.type.WhichOneof("Type")).removesuffix("Type")


def element_type(feature: Message) -> Any:
    is_array = kind(feature) == "multiArray"
    is_whole = is_array and choice(feature.type.multiArrayType, "dataType").startswith("INT")
    return np.int32 if is_whole or kind(feature) == "int64" else np.float32


def array_shape(feature: Message) -> Shape:
    if kind(feature) != "multiArray":
        return (1,)
    array = feature.type.multiArrayType
    if array.shapeRange.sizeRanges:
        return _checked(tuple(map(_fixed, array.shapeRange.sizeRanges)))
    return _common([each.shape for each in array.enumeratedShapes.shapes] or [array.shape])


def image_shape(feature: Message) -> Shape:
    """Returns the height, the width and the channels."""
    image = feature.type.imageType
    channels = 3 if choice(image, "colorSpace") in ("RGB", "BGR") else 1
    if image.HasField("imageSizeRange"):
        ranges = image.imageSizeRange
        return _checked((_fixed(ranges.heightRange), _fixed(ranges.widthRange), channels))
    return _common([(each.height, each.width, channels) for each in image.enumeratedSizes.sizes or [image]])


def _fixed(sizes: Message) -> int | None:
    return int(sizes.lowerBound) if sizes.lowerBound == sizes.upperBound else None


def _common(shapes: list[Any]) -> Shape:
    if len({len(shape) for shape in shapes}) > 1:
        raise UnsupportedError("shapes of several ranks")
    return _checked(tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)))


def _checked(shape: Shape) -> Shape:
    if any(size is not None and not 0 < size < 2**31 for size in shape):
        raise DamagedError(f"its shape is {list(shape)}")
    return shape


def from_pixels(graph: Graph, feature: Message, pixels: Value) -> Value:
    """Takes [batch, height, width, channels] in RGB to Core ML's order of axes and of colours."""
    return operations.transpose(graph, _swap_colours(graph, feature, pixels), [0, 3, 1, 2])


def to_pixels(graph: Graph, feature: Message, image: Value) -> Value:
    if image.rank != 4:
        image = graph.reshape(image, [-1, *graph.sizes(image, slice(-3, None))])
    pixels = _swap_colours(graph, feature, operations.transpose(graph, image, [0, 2, 3, 1]))
    has_bytes = choice(feature.type.imageType, "colorSpace") != "GRAYSCALE_FLOAT16"
    return graph("Clip", pixels, 0, 255) if has_bytes else pixels


def _swap_colours(graph: Graph, feature: Message, pixels: Value) -> Value:
    is_reversed = choice(feature.type.imageType, "colorSpace") == "BGR"
    return operations.reverse(graph, pixels, [3]) if is_reversed else pixels


def class_scores(graph: Graph, scores: Value, classes: int) -> Value:
    """Returns [batch, classes], or for a sequence [batch, steps, classes]."""
    *before, last = [axis for axis, size in enumerate(scores.shape) if size != 1] or [scores.rank - 1]
    if scores.shape[last] not in (classes, None):
        raise DamagedError(f"it has {classes} labels for scores of shape {list(scores.shape)}")
    if last == 0:
        return graph.reshape(scores, [-1, classes])
    return graph.reshape(scores, [classes], keep=max(before, default=0) + 1)
