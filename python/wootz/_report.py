"""The report of what ran where, as data and as tables."""

import io
import json
import shutil
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from wootz import _library


class Report(dict[str, Any]):
    """The contents of the `WOOTZ_REPORT` file, which print as tables."""

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = [
            self._programs() if self["programs"] else Text("Nothing has run on Wootz.")
        ]
        if any(program["device"] == "gpu" for program in self["programs"]):
            parts.append(self._gpu_work())
        if any(program["reason"] for program in self["programs"]):
            parts.append(self._choices())
        if self["left_to_tensorflow"]:
            parts.append(self._left_to_tensorflow())
        return Group(*parts)

    def __repr__(self) -> str:
        text = io.StringIO()
        width = shutil.get_terminal_size((110, 24)).columns
        Console(file=text, width=width, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).rstrip()

    def _programs(self) -> Table:
        words, counts = ["name", "device"], ["ops", "kernels", "compilations", "calls"]
        table = _table("Run on Wootz", words, [*counts, "ms a call"])
        for program in self["programs"]:
            milliseconds = 1e3 * program["seconds"] / max(program["calls"], 1)
            cells = [program[key] for key in words + counts]
            _add_row(table, *cells, f"{milliseconds:.3f}")
        return table

    def _gpu_work(self) -> Table:
        totals = ["dispatches", "submits", "bytes_to_gpu", "bytes_from_gpu"]
        table = _table("On the GPU, a call", ["name"], ["dispatches", "submits", "bytes in", "bytes out"])
        for program in self["programs"]:
            if program["device"] == "gpu":
                means = [program[key] / max(program["calls"], 1) for key in totals]
                _add_row(table, program["name"], *(f"{mean:,.1f}".removesuffix(".0") for mean in means))
        return table

    def _choices(self) -> RenderableType:
        choices = {
            (program["device"], program["reason"], program["gpu_seconds"]) for program in self["programs"]
        }
        device, reason, seconds = choices.pop()
        if not choices and seconds is None:
            return Text(f"All of it ran on the {device.upper()}: {reason}.\n")
        table = _table("Why that device", ["name", "device", "reason"], ["CPU ms", "GPU ms"])
        for program in self["programs"]:
            if program["reason"]:
                times = [program["cpu_seconds"], program["gpu_seconds"]]
                cells = ["" if seconds is None else f"{1e3 * seconds:.3f}" for seconds in times]
                _add_row(table, program["name"], program["device"], program["reason"], *cells)
        return table

    def _left_to_tensorflow(self) -> Table:
        table = _table("Left to TensorFlow", ["op", "reason"], ["count"])
        for entry in self["left_to_tensorflow"]:
            _add_row(table, entry["op"], entry["reason"], entry["count"])
        return table


def current_report() -> Report:
    if not _library.is_usable():
        return Report(programs=[], left_to_tensorflow=[])
    return Report(json.loads(_library.report_json()))


def _table(title: str, words: list[str], numbers: list[str]) -> Table:
    columns = [Column(name, overflow="fold") for name in words]
    columns += [Column(name, justify="right", no_wrap=True) for name in numbers]
    return Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD)


def _add_row(table: Table, *cells: object) -> None:
    # As plain strings, shapes in square brackets would be taken for markup.
    table.add_row(*(Text(str(cell)) for cell in cells))
