"""Keeps the names in a graph apart."""

from collections import Counter
from collections.abc import Iterable


class Names:
    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)
        self._counts: Counter[str] = Counter()

    def take(self, stem: str) -> str:
        """Returns the stem, with a number after it if it is taken."""
        name = stem
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
