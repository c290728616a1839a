"""Writes a model in another format, or in half precision."""

import argparse
from pathlib import Path

from wootz import _extras, _formats, _precision
from wootz._commands import arrays, models
from wootz._commands.terminal import say


def describe(parser: argparse.ArgumentParser) -> None:
    models.describe(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a .wootz, .onnx or .mlpackage")
    parser.add_argument("--precision", choices=("float16", "float32"), help="by default, the model's own")
    parser.add_argument(
        "--samples",
        action="append",
        default=[],
        metavar="FILE",
        help="typical inputs, as for predict, on which to find the layers that must stay in float32",
    )


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    is_core_ml = _formats.to_write(output) is _formats.Format.CORE_ML
    models.check_output(output, [arguments.model, *arrays.paths_of(arguments.samples)])
    if arguments.samples and arguments.precision != "float16":
        raise ValueError("--samples serves only --precision float16")
    if is_core_ml:
        _extras.check_extra("coreml", "writing a Core ML model")  # Before a load that may take long.

    model = models.open_model(arguments)
    samples = arrays.read(arguments.samples, model.inputs) if arguments.samples else None
    conversion = _precision.convert(model, arguments.precision, samples)
    conversion.model.save(output)

    size = sum(each.stat().st_size for each in (output, *output.rglob("*")) if each.is_file())
    say(f"Wrote {output} ({size:,} bytes).")
    if arguments.precision:
        for line in conversion.summary():
            say(line)
    if is_core_ml:
        say("Apple's runtime has not run it: try it in Xcode before you ship it.")
