"""What is inside a traced function."""

from collections.abc import Iterator
from typing import Any


def family_of(*functions: Any) -> Iterator[Any]:
    """Yields the AtomicFunctions, and once each those that they call, loop over or branch to."""
    seen, pending = set(map(id, functions)), list(functions)
    while pending:
        member = pending.pop()
        yield member
        for child in member.children:
            if id(child) not in seen:
                seen.add(id(child))
                pending.append(child)
