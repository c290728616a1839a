"""Runs train.py on stock TensorFlow and then on Wootz, and prints both times and losses."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Column, Table


def train(**settings: str) -> Any:
    """Runs the script with these environment variables, showing its output, and returns its figures."""
    command = [sys.executable, "-u", str(Path(__file__).with_name("train.py"))]
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True) as script:
        for line in script.stdout or ():
            if not line.startswith("{"):
                print(line, end="", flush=True)
    if script.returncode:
        sys.exit(f"train.py failed with WOOTZ={settings['WOOTZ']}")
    return json.loads(line)


def comparison(stock: Any, wootz: Any) -> Table:
    columns = (Column(header, justify="right") for header in ("stock", "Wootz", "speed-up"))
    caption = "The times include tracing and compiling. Rounding makes the two runs part slowly."
    table = Table("", *columns, caption=caption)
    for label, key in (("training (fit)", "training"), ("writing (predict)", "writing")):
        table.add_row(label, f"{stock[key]:.2f} s", f"{wootz[key]:.2f} s", f"{stock[key] / wootz[key]:.1f}x")
    table.add_section()
    for epoch, losses in enumerate(zip(stock["losses"], wootz["losses"], strict=True), start=1):
        table.add_row(f"loss, epoch {epoch}", *(f"{loss:.4f}" for loss in losses))
    return table


def main() -> None:
    console = Console()
    console.rule("Stock TensorFlow")
    stock = train(WOOTZ="off")

    console.rule("Wootz")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        wootz = train(WOOTZ="on", WOOTZ_REPORT=str(report))
        if not report.exists() or not json.loads(report.read_text())["programs"]:
            sys.exit(f"Wootz compiled nothing. Is it installed for {sys.executable}?")
    console.print(comparison(stock, wootz))


if __name__ == "__main__":
    main()
