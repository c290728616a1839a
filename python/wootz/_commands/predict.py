"""Runs a model on images, or on the arrays in some files."""

import argparse
from pathlib import Path

import numpy as np

from wootz._commands import arrays, models, predict_images
from wootz._commands.terminal import say, shape_text
from wootz._model import Model, as_list

_MOST_SHOWN = 1000


def describe(parser: argparse.ArgumentParser) -> None:
    models.describe(parser)
    models.describe_device(parser)
    inputs = parser.add_argument(
        "inputs", nargs="+", default=[], metavar="INPUT", help=f"images, or folders of them; or {arrays.HELP}"
    )
    # The only one may follow --draw. With nargs="*", none could follow any option.
    inputs.required = False
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--json", action="store_true", help="print the outputs as JSON")
    where.add_argument("-o", "--output", type=Path, help="write the outputs to a .npy, .npz, .csv or .json")
    predict_images.describe(parser)


def run(arguments: argparse.Namespace) -> None:
    predict_images.settle_draw(arguments)
    if not arguments.inputs:
        raise ValueError("the following arguments are required: INPUT. See `wootz predict --help`")
    if arguments.output:
        arrays.check_suffix(arguments.output)
        models.check_output(arguments.output, [arguments.model, *arrays.paths_of(arguments.inputs)])
    model = models.open_model(arguments, arguments.device)
    if predict_images.is_meant(arguments, model):
        predict_images.run(arguments, model)
    else:
        _run_on_arrays(arguments, model)


def _run_on_arrays(arguments: argparse.Namespace, model: Model) -> None:
    results = as_list(model.predict(arrays.read(arguments.inputs, model.inputs)))
    outputs = {info.name: result for info, result in zip(model.outputs, results, strict=True)}

    if arguments.output:
        arrays.write(arguments.output, outputs)
        say(f"Wrote {arguments.output}.")
    elif arguments.json:
        print(arrays.to_json(outputs))
    else:
        for name, array in outputs.items():
            say(f"{name}: {array.dtype}{shape_text(array.shape)}")
            print(np.array2string(array, threshold=_MOST_SHOWN, max_line_width=110))
        if any(array.size > _MOST_SHOWN for array in outputs.values()):
            say("Some numbers are left out. --json or -o FILE gives them all.")
