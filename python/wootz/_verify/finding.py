"""What the replaying process tells the command."""

import dataclasses
import json
from pathlib import Path


@dataclasses.dataclass
class Finding:
    """Of one program on one device."""

    key: str
    title: str
    device: str = ""
    ops: int = 0
    calls: int = 0  # Those that have been dealt with, if only by a line in `unchecked`.
    largest_difference: float | None = None
    needed_noise: bool = False
    fault: str | None = None
    unchecked: list[str] = dataclasses.field(default_factory=list)
    seconds: tuple[float, float] | None = None  # On stock, and on Wootz.
    why_untimed: str | None = None

    def append_to(self, path: Path) -> None:
        with path.open("a", encoding="ascii") as file:
            file.write(json.dumps(dataclasses.asdict(self)) + "\n")

    @classmethod
    def read_all(cls, path: Path) -> list["Finding"]:
        """Returns the latest of each. The writer may have died at any point."""
        *lines, _ = path.read_text(encoding="ascii").split("\n") if path.exists() else [""]
        return list(
            {finding.key: finding for finding in (cls(**json.loads(each)) for each in lines)}.values()
        )
