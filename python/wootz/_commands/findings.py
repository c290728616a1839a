"""Writes what a model finds as a table, JSON or CSV, an image at a time, so that none of it is held."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from rich.cells import cell_len

from wootz._commands.terminal import printable
from wootz._images.description import Description
from wootz._images.examples import Skipped
from wootz._images.results import Finding

Outcomes = Iterable[tuple[str, list[Finding] | Skipped]]

_EDGES = ("left", "top", "right", "bottom")
_EDGE_WIDTH = 6


def show(outcomes: Outcomes, paths: Sequence[str], description: Description) -> None:
    """The columns' widths follow from the paths and labels, so each row is printed as it comes."""
    headings = _headings(description)
    nothing = "(nothing)"
    texts = ((headings[0], *paths), (headings[1], nothing, *description.labels))
    widths = [max(cell_len(printable(each)) for each in column) for column in texts]
    widths += [max(len(each), _EDGE_WIDTH) for each in headings[2:]]

    def show_row(cells: Sequence[str]) -> None:
        padded = []
        for column, (cell, width) in enumerate(zip(map(printable, cells), widths, strict=False)):
            padding = " " * (width - cell_len(cell))
            padded.append(cell + padding if column < len(texts) else padding + cell)
        print("   ".join(padded).rstrip())

    show_row(headings)
    for path, found in outcomes:
        if not isinstance(found, Skipped):
            for label, confidence, box in found:
                show_row([path, label, f"{confidence:.1%}", *(f"{edge:.0f}" for edge in box or ())])
            if not found:
                show_row([path, nothing])


def write_json(outcomes: Outcomes, file: TextIO) -> None:
    """A list with an object for each image, on a line of its own."""
    file.write("[")
    for place, (path, found) in enumerate(outcomes):
        facts = (
            {"error": found.reason} if isinstance(found, Skipped) else {"findings": list(map(_facts, found))}
        )
        file.write(f"{',' * bool(place)}\n  {json.dumps({'image': path, **facts})}")
    file.write("\n]\n")


def write_csv(outcomes: Outcomes, file: TextIO, description: Description) -> None:
    """A row for each finding. An image with none has a row with only its name."""
    headings = _headings(description)
    writer = csv.writer(file)
    writer.writerow(headings)
    for path, found in outcomes:
        if not isinstance(found, Skipped):
            for facts in map(_facts, found):
                writer.writerow([path, facts["label"], facts["confidence"], *facts.get("box", ())])
            if not found:
                writer.writerow([path, *[""] * len(headings[1:])])


def _headings(description: Description) -> list[str]:
    return ["image", "label", "confidence", *(_EDGES if description.task == "detector" else ())]


def _facts(finding: Finding) -> dict[str, Any]:
    box = {"box": [round(edge, 2) for edge in finding.box]} if finding.box else {}
    return {"label": finding.label, "confidence": round(finding.confidence, 6), **box}
