"""Reads a CSV of numbers, as programs and spreadsheets write it."""

import csv
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wootz._arrays import Array
from wootz._commands.terminal import shape_text
from wootz._model import Info

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)|true|false", re.IGNORECASE)
_MISSING = re.compile(r"n/?a|null|none|#(n/a|[\w/]+[!?])", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")

# The number of a line, and its cells.
Row = tuple[int, list[str]]


def read(path: Path, inputs: Sequence[Info]) -> dict[str, Array]:
    """Returns the first of the inputs, or all of them if the header names a column for each."""
    header, rows = _split_header(_rows_of(path.read_text("utf-8-sig", errors="replace")))
    if header and not header[0]:  # The index of a pandas frame.
        header, rows = header[1:], [(line, cells[1:]) for line, cells in rows]
    if len(inputs) > 1 and all(header.count(info.name) == 1 for info in inputs):
        columns = [header.index(info.name) for info in inputs]
        table = _numbers([(line, [cells[column] for column in columns]) for line, cells in rows])
        return {info.name: _shaped(table[:, [place]], info) for place, info in enumerate(inputs)}
    return {inputs[0].name: _shaped(_numbers(rows), inputs[0])}


def _rows_of(text: str) -> list[Row]:
    if "\0" in text:
        raise ValueError("it is not UTF-8 text. Save it as CSV UTF-8")
    lines = text.split("\n")
    last = next((line for line in reversed(lines) if re.search(r"\d", line)), "")
    delimiter = next((each for each in "\t;|," if each in last), ",")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None
    rows = [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("# ")]
    # A spreadsheet writes the empty columns that were once in use.
    width = max((place + 1 for _, cells in rows for place, cell in enumerate(cells) if cell), default=0)
    return [(line, cells[:width]) for line, cells in rows]


def _split_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The header is the last of the lines with no number that come first. Those before it are titles."""
    places = (place for place, (_, cells) in enumerate(rows) if any(map(_is_value, cells)))
    start = next(places, None)
    if start is None:
        raise ValueError("it has no row of numbers, with commas, semicolons or tabs between them")
    (first_line, first), *rest = data = rows[start:]
    for line, cells in rest:
        if len(cells) != len(first):
            raise ValueError(f"line {line} has {len(cells)} values, but line {first_line} has {len(first)}")
    names = first[1:] if not first[0] else first
    if names == list(map(str, range(len(names)))) and start == 0 and rest:
        if not first[0]:
            return first, rest
        if len(names) > 1 and any("." in cell for _, cells in rest for cell in cells):
            raise ValueError(
                f"line {first_line} may be a header that numbers the columns. Remove it, or write 0 as 0.0"
            )
    header = rows[start - 1][1] if start else []
    return header if len(header) == len(first) else [], data


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell))


def _numbers(rows: list[Row]) -> Array:
    cells = [(line, cell) for line, row in rows for cell in row]
    for line, cell in cells:
        if not _NUMBER.fullmatch(cell):
            raise ValueError(
                f"line {line} has {repr(cell[:40]) if cell else 'nothing'} where it needs a number"
            )
    # A comma is a decimal point, unless the file leaves room for doubt.
    commas = [(line, cell) for line, cell in cells if "," in cell]
    has_points = any("." in cell for _, cell in cells)
    if commas and (has_points or all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in commas)):
        line, cell = commas[0]
        raise ValueError(f"line {line} has '{cell}', whose comma may part thousands. Write numbers as 1234.5")
    words = {"true": "1", "false": "0"}
    numbers = [float(words.get(cell.lower(), cell).replace(",", ".")) for _, cell in cells]
    return np.reshape(numbers, (len(rows), -1))


def _shaped(table: Array, info: Info) -> Array:
    """A row is an example, whose axes may be flattened. Failing that, the table is one example."""
    rows, columns = table.shape
    example = [size for size in info.shape[1:] if size is not None]
    if len(info.shape) > 1 and len(example) == len(info.shape) - 1 and math.prod(example) == columns:
        return table.reshape(rows, *example)
    forms = [(), (table.size,)] if 1 in table.shape else []
    for form in (*forms, (rows, columns), (1, rows, columns), (1, rows, columns, 1), (1, 1, rows, columns)):
        fits = len(form) == len(info.shape) and all(
            a in (None, b) for a, b in zip(info.shape, form, strict=True)
        )
        if fits and math.prod(form) == table.size:
            return table.reshape(form)
    raise ValueError(
        f"it has {rows} by {columns} numbers, but the input '{info.name}' must have the shape "
        f"{shape_text(info.shape)}"
    )
