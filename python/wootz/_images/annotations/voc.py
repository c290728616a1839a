"""Pascal VOC's XML: a file for each image, with boxes that are given by their corners."""

from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from wootz._images.annotations.records import Record, is_set, number, stated_size, text


def recognizes(root: Element) -> bool:
    return root.tag == "annotation" and any(child.tag in ("filename", "size", "object") for child in root)


def record(source: str, root: Element) -> Record:
    # VOC pairs files by their stems, and renaming a pair leaves <filename> behind, perhaps as another's name.
    stem, written = Path(source).stem, text(root.findtext("filename"))
    names = [written, stem] if PureWindowsPath(written).stem == stem else [stem, written]
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    result = Record(source, list(filter(None, names)), size)
    for each in root.iterfind("object"):
        corners = [number(each.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")]
        result.add(each.findtext("name"), corners, ignored=is_set(each.findtext("difficult")))
    return result
