"""Random convolutions, poolings, paddings and resizings, in one to three dimensions, as in `model_layers`."""

from model_layers import activation, weight_options
from model_script import Layer, call


def _per_axis(script, x, *choices):
    """A choice for each spatial axis, which is often the same for all."""
    if script.chance(0.5):
        return (script.pick(*choices),) * (x.rank - 1)
    return tuple(script.pick(*choices) for _ in range(x.rank - 1))


def _slide(x, window, strides, padding, rates=None):
    """The spatial sizes that a sliding window leaves."""
    rates = rates or (1,) * len(window)
    reaches = [
        (size - 1) * rate if padding == "valid" else 0 for size, rate in zip(window, rates, strict=True)
    ]
    return tuple(
        (size - reach - 1) // stride + 1
        for size, reach, stride in zip(x.shape[:-1], reaches, strides, strict=True)
    )


def _window(script, x):
    """A kernel's size, and its options. Keras allows strides or dilation, but not both."""
    ones = (1,) * (x.rank - 1)
    spread = script.pick("neither", "neither", "strides", "strides", "dilation")
    return _per_axis(script, x, 1, 2, 3, 3, 3, 4, 5), {
        "strides": _per_axis(script, x, 1, 2, 2, 3) if spread == "strides" else ones,
        "padding": script.pick("valid", "same", "same"),
        # TensorFlow has no gradient for a dilated convolution in three dimensions.
        "dilation_rate": _per_axis(script, x, 1, 2, 2, 3) if spread == "dilation" and x.rank < 4 else ones,
    }


def convolution(script, x):
    if x.rank not in (2, 3, 4):
        return None
    window, options = _window(script, x)
    if x.rank == 2 and script.chance(0.25):
        options["padding"] = "causal"
    groups = 1
    if x.rank < 4 and script.chance(0.2):
        groups = script.pick(*(count for count in range(1, 9) if x.width % count == 0))
        script.has_second_gradient &= groups == 1
    filters = script.size() if groups == 1 else groups * script.between(1, 3)
    code = call(
        f"layers.Conv{x.rank - 1}D",
        filters,
        window,
        **options,
        groups=groups if groups > 1 else None,
        activation=activation(script),
        **weight_options(script),
    )
    return Layer(code, (*_slide(x, window, *options.values()), filters))


def depthwise_convolution(script, x):
    if x.rank not in (2, 3):
        return None
    window, options = _window(script, x)
    # TensorFlow takes only equal strides here.
    options["strides"] = options["strides"][:1] * (x.rank - 1)
    sizes = _slide(x, window, *options.values())
    multiplier, filters = script.pick(1, 1, 2, 3), script.size()
    options |= {"depth_multiplier": multiplier, "activation": activation(script)}
    options |= weight_options(script, "depthwise")
    if script.chance(0.5):
        return Layer(
            call(f"layers.SeparableConv{x.rank - 1}D", filters, window, **options), (*sizes, filters)
        )
    return Layer(
        call(f"layers.DepthwiseConv{x.rank - 1}D", window, **options), (*sizes, x.width * multiplier)
    )


def transposed_convolution(script, x):
    if x.rank not in (2, 3, 4):
        return None
    window, options = _window(script, x)
    # On the CPU, TensorFlow has no gradient for a dilated one.
    del options["dilation_rate"]
    sizes = [
        size * stride + (max(reach - stride, 0) if options["padding"] == "valid" else 0)
        for size, reach, stride in zip(x.shape[:-1], window, options["strides"], strict=True)
    ]
    if options["padding"] == "valid" and min(options["strides"]) > 1 and script.chance(0.4):
        options["output_padding"] = script.between(0, 1)
        sizes = [
            (size - 1) * stride + reach + options["output_padding"]
            for size, reach, stride in zip(x.shape[:-1], window, options["strides"], strict=True)
        ]
    filters = script.size()
    options |= {"activation": activation(script), **weight_options(script)}
    return Layer(call(f"layers.Conv{x.rank - 1}DTranspose", filters, window, **options), (*sizes, filters))


def pooling(script, x):
    if x.rank not in (2, 3, 4):
        return None
    kind = script.pick("Max", "Average")
    if not (script.is_legacy or x.open) and x.rank < 4 and script.chance(0.1):
        sizes = tuple(script.between(1, size) for size in x.shape[:-1])
        code = call(f"layers.Adaptive{kind}Pooling{x.rank - 1}D", sizes if x.rank > 2 else sizes[0])
        return Layer(code, (*sizes, x.width))
    window = _per_axis(script, x, 1, 2, 2, 3, 3, 4)
    strides = window if script.chance(0.4) else _per_axis(script, x, 1, 2, 3)
    padding = script.pick("valid", "same")
    code = call(f"layers.{kind}Pooling{x.rank - 1}D", window, strides, padding)
    return Layer(code, (*_slide(x, window, strides, padding), x.width))


def global_pooling(script, x, keepdims=None):
    kind = script.pick("Max", "Average")
    script.divides_by_mask |= x.masked and kind == "Average"
    code = call(f"layers.Global{kind}Pooling{x.rank - 1}D", keepdims=keepdims)
    return Layer(code, (1,) * (x.rank - 1) * bool(keepdims) + (x.width,))


def border(script, x):
    if x.rank not in (2, 3, 4):
        return None
    kind, sign = script.pick(("ZeroPadding", 1), ("Cropping", -1))
    edges = _per_axis(script, x, (0, 0), (0, 1), (1, 0), (1, 1), (2, 1), (0, 3))
    sizes = [size + sign * sum(pair) for size, pair in zip(x.shape[:-1], edges, strict=True)]
    return Layer(call(f"layers.{kind}{x.rank - 1}D", edges if x.rank > 2 else edges[0]), (*sizes, x.width))


def resizing(script, x):
    if x.rank not in (2, 3, 4):
        return None
    script.has_second_gradient = False
    method = script.pick("nearest", "nearest", "bilinear", "bilinear", "bicubic") if x.rank == 3 else None
    if x.rank == 3 and script.chance(0.35):
        sizes = script.between(1, 11), script.between(1, 11)
        return Layer(call("layers.Resizing", *sizes, interpolation=method), (*sizes, x.width))
    factors = _per_axis(script, x, 1, 2, 2, 3)
    sizes = [size * factor for size, factor in zip(x.shape[:-1], factors, strict=True)]
    code = call(
        f"layers.UpSampling{x.rank - 1}D", factors if x.rank > 2 else factors[0], interpolation=method
    )
    return Layer(code, (*sizes, x.width))


def channels_first(script, x):
    """Layers that TensorFlow runs either way round, and that the plugin must not take for channels-last."""
    if x.rank != 3 or x.open or script.is_legacy:
        return None
    channels, height, width = x.shape
    filters = script.between(1, 4)
    kind, arguments, shape = script.pick(
        ("Conv2D", (filters, 2, 1, "same"), (filters, height, width)),
        ("MaxPooling2D", (2, 2, "same"), (channels, (height + 1) // 2, (width + 1) // 2)),
        ("AveragePooling2D", (2, 1, "same"), x.shape),
        ("ZeroPadding2D", (1,), (channels, height + 2, width + 2)),
        ("GlobalAveragePooling2D", (), (channels,)),
    )
    return Layer(call(f"layers.{kind}", *arguments, data_format="channels_first"), shape)
