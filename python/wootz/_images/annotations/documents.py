"""Annotation files as text, JSON and XML, within limits. Each function raises ValueError or OSError."""

import json
import os
import re
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from wootz._images.listing import open_regular

MAX_JSON_BYTES = 512 << 20
"""COCO's own training set takes 448 MB."""
MAX_TEXT_BYTES = 16 << 20
"""For an XML file, which is about one image, and for a list of names."""
MAX_NESTING = 64

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]{0,80}?encoding\s*=\s*["']([\w.-]+)""")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def read_text(path: str, limit: int = MAX_TEXT_BYTES) -> str:
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise ValueError(f"it is larger than the limit of {limit >> 20} MB")
        data = file.read()
    encoding: str = json.detect_encoding(data)  # By the byte-order mark, or by the zeros of UTF-16.
    declared = _DECLARED_ENCODING.match(data)
    if declared and not declared[1].lower().startswith(b"utf"):  # .NET declares UTF-16 and writes UTF-8.
        encoding = declared[1].decode()
    try:
        # Stray bytes are mostly in the annotator's own paths, which do not matter. Labels are checked.
        return data.decode(encoding, errors="replace")
    except LookupError:
        raise ValueError(f"its encoding, {encoding}, is unknown") from None


def read_json(path: str) -> object:
    text = read_text(path, MAX_JSON_BYTES)
    if _nesting(text) > MAX_NESTING:
        _refuse_nesting()
    try:
        return json.loads(text, object_hook=_without_outlines)
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None


def read_xml(path: str) -> Element:
    builder = TreeBuilder()
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_NESTING:
            _refuse_nesting()
        builder.start(_local(tag), attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(_local(tag))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = _refuse_entity
    try:
        parser.Parse(read_text(path).lstrip(), True)
    except expat.ExpatError as error:
        raise ValueError(f"it is not valid XML ({error})") from None
    return builder.close()


def _nesting(text: str) -> int:
    """The parser's only limit is the interpreter's stack."""
    unescaped = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    is_quote = marks == ord('"')
    brackets = marks[~(is_quote | np.logical_xor.accumulate(is_quote))]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _without_outlines(entry: dict[str, Any]) -> dict[str, Any]:
    entry.pop("segmentation", None)  # These would take most of a COCO file's memory.
    return entry


def _local(tag: str) -> str:
    return tag.rpartition(":")[2].lower()


def _refuse_nesting() -> NoReturn:
    raise ValueError(f"it is nested deeper than the limit of {MAX_NESTING} levels")


def _refuse_entity(name: str, *details: object) -> NoReturn:
    raise ValueError(f"it declares the entity '{name}', and entities are not allowed")
