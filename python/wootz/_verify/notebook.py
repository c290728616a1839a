"""Runs a notebook's code cells in IPython, up to the first that fails: `python -m` this NOTEBOOK [ARGS]."""

import json
import sys
from pathlib import Path
from typing import Any


def read_cells(path: Path) -> list[str]:
    try:
        notebook = json.loads(path.read_bytes())
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"'{path}' is not a notebook of format 4: {error!r}") from error
    if not str(language).lower().startswith("python"):
        raise ValueError(f"'{path}' is a notebook in {language}, not in Python")
    return cells


def _run(cells: list[str]) -> Any:
    """Returns what to exit with."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Shell(InteractiveShell):
        def enable_gui(self, gui: str | None = None) -> None:
            """`%matplotlib` asks for an event loop, and there is no one to look at a window."""

    settings = Config(
        HistoryManager={"enabled": False}, InteractiveShell={"xmode": "Plain", "colors": "nocolor"}
    )
    shell: Any = Shell.instance(config=settings)
    for cell in cells:
        result = shell.run_cell(cell, store_history=True)
        if isinstance(result.error_in_exec, SystemExit):
            return result.error_in_exec.code
        if not result.success:
            return 130 if isinstance(result.error_in_exec, KeyboardInterrupt) else 1
    return 0


if __name__ == "__main__":
    del sys.argv[0]
    sys.exit(_run(read_cells(Path(sys.argv[0]))))
