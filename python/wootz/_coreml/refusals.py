"""Why a model is refused. As from the native library, damage is a ValueError and a lack a RuntimeError."""

from collections.abc import Iterator
from contextlib import contextmanager


class DamagedError(ValueError):
    """The file breaks the rules of its format."""


class UnsupportedError(RuntimeError):
    """A valid model has something that cannot be translated. The text names that thing."""


class Lacks:
    """Gathers all that cannot be translated, so that one message lists it."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = {}

    def add(self, what: str, place: str) -> None:
        places = self._places.setdefault(what, [])
        if place not in places:
            places.append(place)

    @contextmanager
    def noting(self, kind: str, place: str) -> Iterator[None]:
        """Notes a variant of an op that is lacking, and goes on."""
        try:
            yield
        except UnsupportedError as error:
            self.add(f"{kind} with {error}", place)

    def check(self) -> None:
        if self._places:
            raise UnsupportedError("; ".join(_entry(*item) for item in sorted(self._places.items())))


def _entry(what: str, places: list[str]) -> str:
    more = f" and {len(places) - 1} more" if len(places) > 1 else ""
    return f"{what} ('{places[0]}'{more})"
