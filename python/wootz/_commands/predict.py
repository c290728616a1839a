"""Runs a model on the arrays in some files."""

import argparse
from pathlib import Path

import numpy as np

from wootz._commands import arrays, models
from wootz._commands.terminal import say, shape_text

_MOST_SHOWN = 1000


def describe(parser: argparse.ArgumentParser) -> None:
    models.describe(parser, runs=True)
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=arrays.HELP)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--json", action="store_true", help="print the outputs as a JSON object, by name")
    where.add_argument("-o", "--output", type=Path, help="write the outputs to a .npy, .npz, .csv or .json")


def run(arguments: argparse.Namespace) -> None:
    if arguments.output:
        arrays.check_suffix(arguments.output)
        models.check_output(arguments.output, [arguments.model, *arrays.paths_of(arguments.inputs)])
    model = models.open_model(arguments)
    results = model.predict(arrays.read(arguments.inputs, model.inputs))
    names = [info.name for info in model.outputs]
    outputs = dict(zip(names, results if len(names) > 1 else [results], strict=True))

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
