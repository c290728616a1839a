"""Convolutions, pooling, resizing and the like, on [batch, channels, ...]."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wootz._coreml.read import operations
from wootz._coreml.read.graph import Graph, Size, Value
from wootz._coreml.read.program_ops.op import Op, Rule
from wootz._coreml.refusals import UnsupportedError
from wootz._coreml.rule_table import RuleTable

OPS = RuleTable[Rule]()


def _window(op: Op) -> tuple[list[int], list[int], int, str, list[int]]:
    ones = [1] * (op["x"].rank - 2)
    steps = op.integers("strides", ones), op.integers("dilations", ones)
    return *steps, op.scalar("groups", 1), op.scalar("pad_type", "valid").lower(), op.integers("pad")


def _pool(kind: str) -> Rule:
    def rule(graph: Graph, op: Op) -> Value:
        strides, _, _, mode, amounts = _window(op)
        kernel, counts = op.integers("kernel_sizes"), not op.scalar("exclude_padding_from_average", False)
        window = operations.padding(op["x"], mode, amounts, kernel, strides)
        window |= {
            "kernel_shape": kernel,
            "strides": strides,
            "ceil_mode": int(op.scalar("ceil_mode", False)),
        }
        return operations.pool(graph, kind, op["x"], counts, **window)

    return rule


def _pair(op: Op, stem: str) -> list[Any]:
    return [op.scalar(f"{stem}_{axis}", 1) for axis in ("height", "width")]


def _sampling(op: Op, sizes: Sequence[Size]) -> str:
    mode = op.scalar("sampling_mode", "DEFAULT")
    if mode == "OFFSET_CORNERS" or (mode == "ALIGN_CORNERS" and 1 in sizes):
        raise UnsupportedError(f"sampling_mode {mode}")
    return {"DEFAULT": "asymmetric", "UNALIGN_CORNERS": "half_pixel"}.get(mode, "align_corners")


@OPS.add("upsample_bilinear")
def _upsample_bilinear(graph: Graph, op: Op) -> Value:
    aligns = op.scalar("align_corners", True)
    centred = "half_pixel" if op.scalar("half_pixel_centers", True) else "asymmetric"
    return operations.upsample(
        graph, op["x"], _pair(op, "scale_factor"), "align_corners" if aligns else centred
    )


@OPS.add("resize_bilinear")
def _resize_bilinear(graph: Graph, op: Op) -> Value:
    sizes = _pair(op, "target_size")
    return operations.resize(graph, op["x"], sizes, _sampling(op, sizes))


@OPS.add("resize_nearest_neighbor")
def _resize_nearest(graph: Graph, op: Op) -> Value:
    sizes = _pair(op, "target_size")
    if any(not old or new % old for old, new in zip(op["x"].shape[-2:], sizes, strict=True)):
        # Which pixel counts as the nearest is not published.
        raise UnsupportedError("a size that is not a multiple of the input's")
    return operations.resize(graph, op["x"], sizes, "nearest")


@OPS.add("resize")
def _resize(graph: Graph, op: Op) -> Value:
    if op.scalar("resized_dims") != 2:
        raise UnsupportedError("resized_dims other than 2")
    wanted = zip(graph.elements(op["shape"])[-2:], (-2, -1), strict=True)
    sizes = [size or graph.size(op["x"], axis) for size, axis in wanted]
    sampling = _sampling(op, sizes)
    if op.scalar("interpolation_mode", "LINEAR") == "LINEAR":
        return operations.resize(graph, op["x"], sizes, sampling)
    if sampling != "asymmetric":
        raise UnsupportedError(f"NEAREST_NEIGHBOR and {op.scalar('sampling_mode')}")
    return operations.resize(graph, op["x"], sizes, "nearest")


@OPS.add("crop")
def _crop(graph: Graph, op: Op) -> Value:
    return operations.crop(graph, op["x"], op.integers("crop_height") + op.integers("crop_width"))


@OPS.add("pixel_unshuffle")
def _pixel_unshuffle(graph: Graph, op: Op) -> Value:
    size = op.scalar("downscale_factor")
    x = graph("SpaceToDepth", op["x"], blocksize=size)
    if (channels := x.shape[1]) is None:
        raise UnsupportedError("channels that are not fixed")
    return graph("Gather", x, np.arange(channels).reshape(size * size, -1).T.ravel(), axis=1)


OPS.update(
    avg_pool=_pool("average"),
    conv=lambda graph, op: operations.convolve(graph, (op["x"], op["weight"], op.get("bias")), *_window(op)),
    conv_transpose=lambda graph, op: operations.convolve_transposed(
        graph, (op["x"], op["weight"], op.get("bias")), *_window(op), op.integers("output_shape")[2:]
    ),
    depth_to_space=lambda graph, op: graph("DepthToSpace", op["x"], blocksize=op.scalar("block_size")),
    l2_pool=_pool("l2"),
    max_pool=_pool("max"),
    pixel_shuffle=lambda graph, op: graph(
        "DepthToSpace", op["x"], blocksize=op.scalar("upscale_factor"), mode="CRD"
    ),
    space_to_depth=lambda graph, op: graph("SpaceToDepth", op["x"], blocksize=op.scalar("block_size")),
    upsample_nearest_neighbor=lambda graph, op: operations.upsample(
        graph, op["x"], _pair(op, "scale_factor"), "nearest"
    ),
)
