"""Trains an image classifier or an object detector from a folder."""

import argparse
import dataclasses
from pathlib import Path

from wootz._commands import models
from wootz._commands.terminal import say
from wootz._images.options import USUAL_BACKBONE, Options
from wootz._images.phrases import counted, metric_name, score_text


def describe(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", choices=("classifier", "detector"))
    add(
        "folder",
        type=Path,
        help="a subfolder for each class; or images with Create ML JSON, Pascal VOC XML or COCO JSON",
    )
    add("-o", "--output", type=Path, required=True, help="a .wootz; the report is the .html beside it")
    add(
        "--backbone",
        metavar="NAME",
        help=f"a ResNet on the Hugging Face hub or in a folder, or none; by default {USUAL_BACKBONE}, "
        "or none for small images",
    )
    add(
        "--fine-tune",
        action="store_true",
        help="train the backbone too: slower, and better on unusual images",
    )
    add("--epochs", type=int, metavar="N", help="train so long, with no early stop")
    add("--steps", type=int, metavar="N", help="the same, in batches")
    add("--no-flip", dest="flip", action="store_false", help="if a mirror changes an image's class")
    add("--seed", type=int, default=0, metavar="N", help="for the split, the order and the first weights")
    models.describe_device(parser)
    add("--resume", action="store_true", help="go on with a run that was stopped")
    add("--restart", action="store_true", help="drop a run that was stopped")
    add("--quiet", action="store_true", help="show no progress")


def run(arguments: argparse.Namespace) -> None:
    from wootz import images

    train = images.train_classifier if arguments.task == "classifier" else images.train_detector
    options = {each.name: getattr(arguments, each.name) for each in dataclasses.fields(Options)}
    training = train(arguments.folder, arguments.output, **options)

    for name, result in (("Validation", training.validation), ("Test", training.test)):
        if result:
            score = score_text(result.metric, result.score)
            say(f"{name} {metric_name(result.metric)}: {score}, on {counted(result.images, 'image')}.")
    if training.skipped:
        say(f"Skipped: {len(training.skipped):,}. The report names them.")
    say(f"Wrote {training.model} and {training.report}.")
