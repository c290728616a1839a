"""Makes names that come from files safe to show."""


def printable(text: str) -> str:
    """Spells out control characters, marks of direction and undecodable bytes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
