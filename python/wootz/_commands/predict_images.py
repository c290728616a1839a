"""The half of `wootz predict` that takes images."""

import argparse
import contextlib
import itertools
import mimetypes
import os
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from wootz import _extras
from wootz._commands import arrays, findings
from wootz._commands.terminal import complain, printable, say
from wootz._images.description import Description, description_of, has_description
from wootz._images.examples import Skipped
from wootz._images.suppression import DEFAULT_CONFIDENCE
from wootz._model import Model

_DEFAULT_FOLDER = Path("predictions")
# In every picture's name, so that none takes the place of a photograph.
_MARK = ".predicted"
_LONGEST_STEM_BYTES = 200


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
    if has_description(model) and not any(map(_is_named_as_arrays, paths)):
        return True
    for option in ("top", "confidence", "draw"):
        if getattr(arguments, option) is not None:
            raise ValueError(f"--{option} serves only images, but the inputs are not images")
    return False


def _is_named_as_image(path: Path) -> bool:
    """Pillow knows better, but may not be installed."""
    kind, _ = mimetypes.guess_type(f"file{path.suffix}", strict=False)
    return (kind or "").startswith("image/") or path.suffix.lower() in (".heic", ".heif", ".webp", ".jfif")


def _is_named_as_arrays(path: Path) -> bool:
    try:
        arrays.check_suffix(path)
    except ValueError:
        return False
    return True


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
        outcomes = _drawn(outcomes, _picture_paths(folder, paths), description)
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
        print(printable(f"Drew {count:,} picture{'s' * (count != 1)} in {folder}."), file=sys.stderr)
    if failures:
        raise ValueError(f"{len(failures):,} of {len(paths):,} images could not be read")


def _find_images(inputs: Sequence[str]) -> list[str]:
    """A folder's images do not include the pictures that an earlier run drew there."""
    from wootz._images import folders

    paths = []
    for each in map(Path, inputs):
        if not each.is_dir():
            paths.append(str(each))
        elif found := [path for path in folders.find_images([each]) if not Path(path).stem.endswith(_MARK)]:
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


def _drawn(
    outcomes: findings.Outcomes, targets: Iterator[Path], description: Description
) -> findings.Outcomes:
    from wootz._images import decoding, drawing

    for (path, found), target in zip(outcomes, targets, strict=True):
        if not isinstance(found, Skipped):
            try:
                picture = drawing.picture_of(path, found, description.labels)
            except decoding.Unreadable as error:
                yield path, Skipped(path, error.reason)
                continue
            with _replacing(target) as draft:
                # Halving the colours' resolution, as JPEG does by default, would smear the thin lines.
                picture.save(draft, "PNG" if target.suffix == ".png" else "JPEG", quality=90, subsampling=0)
        yield path, found


def _picture_paths(folder: Path, paths: Sequence[str]) -> Iterator[Path]:
    """One for each image. No two are the same, even where case does not count, and none is an input."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    places = (Path(place) for path in paths for place in (path, os.path.realpath(path)))
    taken = {key(each.name) for each in places if _MARK in key(each.name) and _is_in(each, folder)}
    counters: dict[str, Iterator[int]] = {}
    for path in map(Path, paths):
        stem = os.fsencode(path.stem)[:_LONGEST_STEM_BYTES].decode(errors="ignore") or "image"
        suffix = ".jpg" if path.suffix.lower() in (".jpg", ".jpeg", ".heic", ".heif") else ".png"
        numbers = counters.setdefault(key(stem + suffix), itertools.count(1))
        names = (f"{stem}{f'-{number}' * (number > 1)}{_MARK}{suffix}" for number in numbers)
        name = next(each for each in names if key(each) not in taken)
        taken.add(key(name))
        yield folder / name


def _is_in(path: Path, folder: Path) -> bool:
    return path.parent.is_dir() and path.parent.samefile(folder)


def _write(path: Path, outcomes: findings.Outcomes, description: Description) -> None:
    with (
        _replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        if path.suffix.lower() == ".json":
            findings.write_json(outcomes, file)
        else:
            findings.write_csv(outcomes, file, description)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Gives a draft that becomes the file once it is whole. A link at the path is replaced, not followed."""
    draft = path.with_name(f".wootz-{os.getpid()}{path.suffix}.part")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
