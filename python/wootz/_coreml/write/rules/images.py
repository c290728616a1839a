"""Convolutions, pooling and resizing, on [batch, channels, ...]."""

from typing import Any

from wootz._coreml.rule_table import RuleTable
from wootz._coreml.write.builder import Builder, Size, Var, type_of
from wootz._coreml.write.node import Node, Rule

RULES = RuleTable[Rule]()


def _window(node: Node) -> dict[str, Any]:
    count = node[0].rank - 2
    pads = node.get("pads", [0] * 2 * count)
    same = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower"}.get(node.get("auto_pad"))
    pairs = [size for pair in zip(pads[:count], pads[count:], strict=True) for size in pair]
    return {"strides": node.get("strides"), "pad_type": same or "custom", "pad": None if same else pairs}


def _filter(node: Node) -> dict[str, Any]:
    return {"x": node[0], "weight": node[1], "dilations": node.get("dilations"), "groups": node.get("group")}


@RULES.add("ConvTranspose")
def _convolve_transposed(build: Builder, node: Node) -> Var:
    window, extra = _window(node), []
    for axis, more in enumerate(node.get("output_padding", ())):
        spared = min(more, window["pad"][2 * axis + 1])
        window["pad"][2 * axis + 1] -= spared
        extra += [0, more - spared]
    if not any(extra):
        return build("conv_transpose", bias=node[2], **_filter(node), **window)
    x = build.pad(build("conv_transpose", **_filter(node), **window), extra, 0)
    return x if node[2] is None else build.binary("add", x, build.unsqueeze(node[2], range(1, x.rank - 1)))


def _pool(build: Builder, node: Node, kind: str, **more: bool) -> Var:
    shape = {"kernel_sizes": node.get("kernel_shape"), "ceil_mode": bool(node.get("ceil_mode"))}
    return build(kind, x=node[0], **shape, **_window(node), **more)


@RULES.add("Resize")
def _resize(build: Builder, node: Node) -> Var:
    x, sizes, grid = node[0], build.elements(node[3])[2:], node.get("coordinate_transformation_mode")
    if node.get("mode") == "nearest":
        # It is written only for whole multiples of fixed sizes.
        height, width = (new // int(old) for new, old in zip(sizes, x.shape[2:], strict=True))
        return build("upsample_nearest_neighbor", x=x, scale_factor_height=height, scale_factor_width=width)
    if all(isinstance(size, int) for size in sizes):
        modes = {
            "asymmetric": "DEFAULT",
            "align_corners": "STRICT_ALIGN_CORNERS",
            "half_pixel": "UNALIGN_CORNERS",
        }
        target = {"target_size_height": sizes[0], "target_size_width": sizes[1]}
        return build("resize_bilinear", x=x, sampling_mode=modes[grid], **target)
    for axis, size in enumerate(sizes, 2):
        x = _interpolate(build, x, axis, size, grid)
    return x


def _interpolate(build: Builder, x: Var, axis: int, size: Size, grid: str) -> Var:
    """Core ML resizes only to sizes that are fixed."""
    old, new = (
        build.cast(build("identity", x=build.scalar(each)), "fp32") for each in (build.size(x, axis), size)
    )
    last = build.binary("sub", old, 1)
    if grid == "align_corners":
        spacing = build.binary("real_div", last, build.binary("maximum", build.binary("sub", new, 1), 1))
    else:
        spacing = build.binary("real_div", old, new)
    half = 0.5 if grid == "half_pixel" else 0.0
    places = build.binary(
        "mul", build.binary("add", build("range_1d", start=0.0, end=new, step=1.0), half), spacing
    )
    places = build.binary("minimum", build.binary("maximum", build.binary("sub", places, half), 0), last)
    below = build("floor", x=places)
    lower, upper = (
        build.gather(x, build.cast(each, "int32"), axis) for each in (below, build("ceil", x=places))
    )
    share = build.unsqueeze(
        build.cast(build.binary("sub", places, below), type_of(x)), range(1, x.rank - axis)
    )
    return build.binary("add", lower, build.binary("mul", build.binary("sub", upper, lower), share))


@RULES.add("DepthToSpace")
def _depth_to_space(build: Builder, node: Node) -> Var:
    if node.get("mode") == "CRD":
        return build("pixel_shuffle", x=node[0], upscale_factor=node.get("blocksize"))
    return build("depth_to_space", x=node[0], block_size=node.get("blocksize"))


RULES.update(
    AveragePool=lambda build, node: _pool(
        build, node, "avg_pool", exclude_padding_from_average=not node.get("count_include_pad")
    ),
    Conv=lambda build, node: build("conv", bias=node[2], **_filter(node), **_window(node)),
    MaxPool=lambda build, node: _pool(build, node, "max_pool"),
    SpaceToDepth=lambda build, node: build("space_to_depth", x=node[0], block_size=node.get("blocksize")),
)
