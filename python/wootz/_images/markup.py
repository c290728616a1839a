"""Builds HTML in which a string is always text: only what `tag` gives is markup."""

import base64
import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from wootz._text import printable

_VOID = frozenset(("img", "meta"))
_LONGEST_NAME = 300


@dataclass(frozen=True)
class Markup:
    source: str


Content: TypeAlias = "str | Markup | Iterable[Content] | None"


def tag(element: str, /, *content: Content, **attributes: str) -> Markup:
    """An attribute such as `class` or `http-equiv` is spelled `class_` or `http_equiv`."""
    opening = element + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_source_of(value)}"' for key, value in attributes.items()
    )
    return Markup(f"<{opening}>" if element in _VOID else f"<{opening}>{_source_of(content)}</{element}>")


def name(text: str) -> Markup:
    """The user's text, set apart so that a right-to-left script does not reorder what is around it."""
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[-_LONGEST_NAME // 2 :]}"
    return tag("bdi", text)


def image(media_type: str, data: bytes, description: str) -> Markup:
    source = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return tag("img", src=source, alt=description)


def _source_of(content: Content) -> str:
    if isinstance(content, Markup):
        return content.source
    if isinstance(content, str):
        return html.escape(content if content.isprintable() else printable(content))
    return "".join(map(_source_of, content or ()))
