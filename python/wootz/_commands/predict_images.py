"""The half of `wootz predict` that takes images."""

import argparse
import mimetypes
import sys
from collections.abc import Sequence
from pathlib import Path

from wootz import _extras, _files
from wootz._commands import arrays, findings, pictures
from wootz._commands.terminal import complain, printable, say
from wootz._images.description import Description, description_of, has_description
from wootz._images.examples import Skipped
from wootz._images.phrases import counted
from wootz._images.suppression import DEFAULT_CONFIDENCE
from wootz._model import Model

_DEFAULT_FOLDER = Path("predictions")


def describe(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for images")
    group.add_argument("--top", type=int, metavar="N", help="the most findings for an image; for labels, 1")
    group.add_argument(
        "--confidence",
        type=float,
        metavar="C",
        help=f"the least that a finding must have, from 0 to 1; for boxes, {DEFAULT_CONFIDENCE}",
    )
    group.add_argument(
        "--draw",
        nargs="?",
        const="",
        metavar="FOLDER",
        help=f"write each image with its findings drawn on it, by default to {_DEFAULT_FOLDER}",
    )


def settle_draw(arguments: argparse.Namespace) -> None:
    """The parser gives `--draw` the word after it. This hands that back if it is an input, or the model."""
    if not arguments.draw:
        return
    word = Path(arguments.draw)
    if word.suffix.lower() in (".wootz", ".onnx", ".mlpackage"):
        arguments.inputs = [str(arguments.model), *arguments.inputs]
        arguments.model, arguments.draw = word, ""
    elif not arguments.inputs or word.is_file() or (_is_named_as_image(word) and not word.is_dir()):
        arguments.inputs = [arguments.draw, *arguments.inputs]
        arguments.draw = ""


def is_meant(arguments: argparse.Namespace, model: Model) -> bool:
    """Whether the inputs are images, as opposed to arrays."""
    paths = [Path(each) for each in arguments.inputs]
    if any(path.is_dir() or _is_named_as_image(path) for path in paths):
        return True
    if has_description(model) and all(path.suffix.lower() not in arrays.SUFFIXES for path in paths):
        return True
    for option in ("top", "confidence", "draw"):
        if getattr(arguments, option) is not None:
            raise ValueError(f"--{option} serves only images, but the inputs are not images")
    return False


def _is_named_as_image(path: Path) -> bool:
    """Pillow knows better, but may not be installed."""
    kind, _ = mimetypes.guess_type(f"file{path.suffix}", strict=False)
    return (kind or "").startswith("image/") or path.suffix.lower() in (".heic", ".heif", ".webp", ".jfif")


def run(arguments: argparse.Namespace, model: Model) -> None:
    description = description_of(model)
    output = arguments.output
    if output and output.suffix.lower() not in (".json", ".csv"):
        raise ValueError(f"'{output}' cannot hold what is found in images: use .json or .csv")
    for package in ("PIL", "pillow_heif"):
        _extras.check(package, "reading images")
    from wootz._images import prediction

    paths = _find_images(arguments.inputs)
    outcomes: findings.Outcomes = prediction.predict(
        model, paths, confidence=arguments.confidence, top=arguments.top
    )
    if arguments.draw is not None:
        _extras.check("matplotlib", "drawing labels")
        folder = Path(arguments.draw or _DEFAULT_FOLDER)
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"the pictures cannot go to '{folder}', which is not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        outcomes = pictures.drawn(outcomes, paths, description.labels, folder)
    failures: list[Skipped] = []
    outcomes = _with_complaints(outcomes, failures)

    if output:
        _write(output, outcomes, description)
        say(f"Wrote {output}.")
    elif arguments.json:
        findings.write_json(outcomes, sys.stdout)
    else:
        findings.show(outcomes, paths, description)
    sys.stdout.flush()
    if arguments.draw is not None and (count := len(paths) - len(failures)):
        print(printable(f"Drew {counted(count, 'picture')} in {folder}."), file=sys.stderr)
    if failures:
        raise ValueError(f"{len(failures):,} of {len(paths):,} images could not be read")


def _find_images(inputs: Sequence[str]) -> list[str]:
    """A folder's images do not include the pictures that an earlier run drew there."""
    from wootz._images import folders

    paths = []
    for each in map(Path, inputs):
        if not each.is_dir():
            paths.append(str(each))
        elif found := [path for path in folders.find_images([each]) if not pictures.is_picture(path)]:
            paths += found
        else:
            raise ValueError(f"the folder '{each}' has no images")
    return paths


def _with_complaints(outcomes: findings.Outcomes, failures: list[Skipped]) -> findings.Outcomes:
    for path, found in outcomes:
        if isinstance(found, Skipped):
            complain(f"skipped '{path}': {found.reason}")
            failures.append(found)
        yield path, found


def _write(path: Path, outcomes: findings.Outcomes, description: Description) -> None:
    with (
        _files.replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        if path.suffix.lower() == ".json":
            findings.write_json(outcomes, file)
        else:
            findings.write_csv(outcomes, file, description)
