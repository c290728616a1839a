"""Lists a model's inputs, outputs and layers, with the device and the time of each layer."""

import argparse
import json
import math
from typing import Any

import numpy as np

from wootz import _precision
from wootz._arrays import Array
from wootz._commands import arrays, models
from wootz._commands.terminal import say, shape_text, show_table
from wootz._model import Info, Model, arrange

# For an open size other than the batch's, the first of these that the model takes.
_STAND_INS = (32, 224, 256, 1)


def describe(parser: argparse.ArgumentParser) -> None:
    models.describe(parser)
    models.describe_device(parser)
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=f"what to time it on: {arrays.HELP}")
    parser.add_argument("--json", action="store_true", help="print it all as a JSON object")


def run(arguments: argparse.Namespace) -> None:
    model = models.open_model(arguments, arguments.device)
    inputs: list[Array] | None = None
    failure = None
    if arguments.inputs:
        inputs = arrange((arrays.read(arguments.inputs, model.inputs),), model.inputs)
    else:
        try:
            inputs = _made_up_inputs(model)
        except (ValueError, MemoryError) as error:
            failure = str(error).removeprefix("wootz_model_predict: ")
    facts = _facts(model, inputs) | {"not_timed_because": failure}
    if arguments.json:
        print(json.dumps(facts, indent=2))
    else:
        _show(facts)


def _made_up_inputs(model: Model) -> list[Array]:
    failures = []
    for size in _STAND_INS:
        try:
            inputs = [_made_up(info, size) for info in model.inputs]
            model.predict(inputs)
            return inputs
        except ValueError as error:
            failures.append(error)
    raise failures[0]


def _made_up(info: Info, open_size: int) -> Array:
    """Ones are ids of any vocabulary, and are not padding."""
    shape = [size if size is not None else open_size if axis else 1 for axis, size in enumerate(info.shape)]
    if info.dtype.kind == "f":
        return np.asarray(np.random.default_rng(0).random(shape, np.float32))
    return np.ones(shape, info.dtype)


def _facts(model: Model, inputs: list[Array] | None) -> dict[str, Any]:
    rows = model._handle.layers(inputs)
    device = None if inputs is None else model.device
    kept = _precision.float32_layers(model)
    layers = [
        {
            "name": name,
            "device": device,
            "precision": "float32" if kept is None or name in kept else "float16",
            "seconds": seconds if seconds >= 0 else None,
            "fused_into": host or None,
        }
        for name, seconds, host in rows
    ]
    return {
        "inputs": list(map(_port, model.inputs)),
        "outputs": list(map(_port, model.outputs)),
        "parameters": sum(math.prod(size or 0 for size in info.shape) for info in model.weights),
        "device": device,
        "timed_shapes": None if inputs is None else [array.shape for array in inputs],
        "layers": layers,
    }


def _port(info: Info) -> dict[str, Any]:
    return {"name": info.name, "dtype": info.dtype.name, "shape": info.shape}


def _show(facts: dict[str, Any]) -> None:
    for role in ("input", "output"):
        rows = [(port["name"], port["dtype"], shape_text(port["shape"])) for port in facts[role + "s"]]
        show_table((role, "type", "shape"), rows)

    layers = facts["layers"]
    total = sum(layer["seconds"] or 0 for layer in layers)

    def row(layer: dict[str, Any]) -> list[str]:
        cells = [layer["name"] or "(no name)", layer["device"] or "", layer["precision"]]
        if layer["seconds"] is not None:
            return [*cells, f"{1e3 * layer['seconds']:.3f}", f"{layer['seconds'] / (total or 1):.0%}", ""]
        if layer["fused_into"]:
            return [*cells, "", "", f"fused into {layer['fused_into']}"]
        return [*cells, "", "", "no kernel of its own" if total else ""]

    show_table(("layer", "device", "precision", "ms", "share", ""), map(row, layers), numbers=("ms", "share"))
    say(f"Parameters: {facts['parameters']:,}.")
    if facts["not_timed_because"]:
        say(f"Not timed: on made-up inputs, {facts['not_timed_because']}. Name some input files.")
    elif total:
        shapes = ", ".join(map(shape_text, facts["timed_shapes"]))
        say(f"Its kernels take {1e3 * total:.3f} ms on the {facts['device'].upper()}, for {shapes}.")
