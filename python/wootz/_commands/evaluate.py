"""Measures a trained classifier or detector on a folder of labelled images."""

import argparse
import json
from pathlib import Path
from typing import Any, get_args

from wootz import _extras
from wootz._commands import models
from wootz._commands.terminal import complain, say, show_table
from wootz._images.examples import Split
from wootz._images.phrases import counted, score_text
from wootz._images.results import ClassFigures, Evaluation
from wootz._images.suppression import DEFAULT_CONFIDENCE

_MOST_NAMED = 20


def describe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="one from train, also as an .onnx or an .mlpackage")
    parser.set_defaults(imports=[], allow_code=False)  # Those serve only Keras's files.
    parser.add_argument("folder", type=Path, help="images with their labels, laid out as for train")
    parser.add_argument(
        "--split",
        choices=get_args(Split),
        help="by default the folder's test images, or else its validation images, or else all",
    )
    models.describe_device(parser)
    parser.add_argument("--json", action="store_true", help="print the figures as a JSON object")


def run(arguments: argparse.Namespace) -> None:
    for package in ("PIL", "pillow_heif"):
        _extras.check(package, "reading images")
    from wootz._images.evaluation import evaluate_split

    model = models.open_model(arguments, arguments.device)
    split, result = evaluate_split(model, arguments.folder, arguments.split)
    for path, reason in result.skipped[:_MOST_NAMED]:
        complain(f"skipped '{path}': {reason}")
    if len(result.skipped) > _MOST_NAMED:
        complain(f"skipped {len(result.skipped) - _MOST_NAMED:,} more. The output of --json names them all")
    if arguments.json:
        print(json.dumps(_facts(split, result), indent=2))
    else:
        _show(split, result)


def _facts(split: str, result: Evaluation) -> dict[str, Any]:
    def figures(each: ClassFigures) -> dict[str, Any]:
        return {key: value for key, value in each._asdict().items() if key != "ap50" or is_detector}

    is_detector = result.task == "detector"
    return {
        result.metric: result.score,
        "images": result.images,
        "split": split,
        "classes": list(map(figures, result.classes)),
        **({} if result.confusion is None else {"confusion": result.confusion.tolist()}),
        "skipped": [each._asdict() for each in result.skipped],
    }


def _show(split: str, result: Evaluation) -> None:
    is_detector = result.task == "detector"
    headings = ["class", "boxes" if is_detector else "images", "precision", "recall"]
    headings += ["AP@0.5"] * is_detector

    def row(each: ClassFigures) -> list[str]:
        shares = ["-" if share is None else f"{share:.1%}" for share in (each.precision, each.recall)]
        average = "-" if each.ap50 is None else score_text(result.metric, each.ap50)
        return [each.label, f"{each.count:,}", *shares, *[average] * is_detector]

    show_table(headings, map(row, result.classes), numbers=headings[1:])
    metric, score = "mAP@0.5" if is_detector else "Accuracy", score_text(result.metric, result.score)
    source = "the whole folder" if split == "all" else f"the {split} split"
    say(f"{metric}: {score}, on {counted(result.images, 'image')} ({source}).")
    if is_detector:
        say(f"Precision and recall are at a confidence of {DEFAULT_CONFIDENCE}.")
    if result.skipped:
        say(f"Skipped: {len(result.skipped):,}.")
