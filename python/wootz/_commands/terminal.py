"""What the commands print. Names come from files, so they are never markup or escape sequences."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from wootz._text import printable as printable


def say(line: str) -> None:
    print(printable(line))


def complain(text: str) -> None:
    print(f"wootz: {printable(' '.join(text.splitlines()))}", file=sys.stderr)


def shape_text(shape: Sequence[int | None]) -> str:
    return f"[{','.join('?' if size is None else str(size) for size in shape)}]"


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]], numbers: Sequence[str] = ()) -> None:
    """`numbers` are the headings of the columns that are set to the right."""
    columns = [
        Column(each, justify="right" if each in numbers else "left", overflow="fold") for each in headings
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # In a pipe, a row stays one line.
    Console(width=None if sys.stdout.isatty() else 4096).print(table)
    print()


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """Drops what goes to stderr, from C++ too: TensorFlow logs before any of its settings is read."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nothing, contextlib.redirect_stdout(sys.stderr):  # noqa: PTH123
            os.dup2(nothing.fileno(), 2)
            yield
    finally:
        sys.stderr.flush()
        os.dup2(kept, 2)
        os.close(kept)
