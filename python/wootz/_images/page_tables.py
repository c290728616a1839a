"""The page's tables. Each is bounded, so that the page stays small whatever the set's size."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from wootz._images.examples import Skipped
from wootz._images.markup import Content, Markup, name, tag
from wootz._images.phrases import score_text
from wootz._images.results import ClassFigures, Evaluation
from wootz._images.suppression import DEFAULT_CONFIDENCE

_MOST_CONFUSED = 20
_MOST_CLASSES = 50
_MOST_SKIPPED = 1000
_LONGEST_LEVEL_HEADING = 5


def remark(*content: Content) -> Markup:
    return tag("p", content, class_="remark")


def confusion(counts: NDArray[np.int64], labels: Sequence[str]) -> Content:
    shown = _most_confused(counts)
    explanation = "A row for each true class, and a column for each predicted one."
    if not shown:
        return remark(f"None of the {len(labels):,} classes was taken for another.")
    headings = [name(labels[each]) for each in shown]
    cells, totals = counts[np.ix_(shown, shown)], counts.sum(axis=1)[shown]
    if len(shown) < len(labels):
        explanation += f" These are the {len(shown)} most confused of {len(labels):,} classes."
        headings.append(tag("i", "others"))
        cells = np.column_stack([cells, totals - cells.sum(axis=1)])
    rows = (
        (
            tag("th", tag("span", headings[row]), scope="row"),
            (_cell(count, totals[row], column == row) for column, count in enumerate(cells[row])),
        )
        for row in range(len(shown))
    )
    head = tag("td"), (tag("th", tag("span", each), scope="col") for each in headings)
    is_level = max(len(labels[each]) for each in shown) <= _LONGEST_LEVEL_HEADING or len(shown) <= 3
    return remark(explanation), _table("confusion" if is_level else "confusion turned", head, rows)


def _most_confused(counts: NDArray[np.int64]) -> list[int]:
    """All the classes if they are few; or else those of the commonest confusions, each beside its partner."""
    if len(counts) <= _MOST_CONFUSED:
        return list(range(len(counts)))
    pairs = np.argwhere(counts)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    pairs = pairs[np.argsort(-counts[pairs[:, 0], pairs[:, 1]], kind="stable")]
    return list(dict.fromkeys(pairs[: _MOST_CONFUSED**2].ravel().tolist()))[:_MOST_CONFUSED]


def _cell(count: int, total: int, is_right: bool) -> Markup:
    if not count:
        return tag("td", "0", class_="none")
    # The root keeps a few mistakes among a thousand images visible.
    shade = f"--shade:{0.06 + 0.5 * (count / total) ** 0.5:.2f}"
    return tag("td", f"{count:,}", class_="right" if is_right else "wrong", style=shade)


def weakness(figures: ClassFigures) -> float:
    """A key that sorts the weakest class first, and those with no examples last."""
    score = figures.recall if figures.ap50 is None else figures.ap50
    return np.inf if score is None else score


def classes(evaluation: Evaluation) -> Content:
    shown, explanation = evaluation.classes, None
    if len(shown) > _MOST_CLASSES:
        explanation = remark(
            f"The {_MOST_CLASSES} weakest of {len(shown):,} classes. ",
            tag("code", "wootz evaluate"),
            " gives them all.",
        )
        shown = sorted(shown, key=weakness)[:_MOST_CLASSES]
    has_boxes = evaluation.task == "detector"
    headings = ["Class", "Boxes" if has_boxes else "Images", "Precision", "Recall"]
    if has_boxes:
        headings.append("AP@0.5")
    rows = (
        [
            tag("th", name(each.label), scope="row"),
            tag("td", f"{each.count:,}"),
            (tag("td", "n/a" if part is None else f"{part:.1%}") for part in (each.precision, each.recall)),
            tag("td", score_text("map50", each.ap50)) if has_boxes else None,
        ]
        for each in shown
    )
    table = _table("classes", (tag("th", each, scope="col") for each in headings), rows)
    threshold = remark(f"Precision and recall count boxes with a confidence of {DEFAULT_CONFIDENCE} or more.")
    return explanation, threshold if has_boxes else None, table


def skipped(items: Sequence[Skipped]) -> Content:
    rows = ([tag("td", name(path)), tag("td", name(reason))] for path, reason in items[:_MOST_SKIPPED])
    head = (tag("th", each, scope="col") for each in ("File", "Why"))
    is_cut = len(items) > _MOST_SKIPPED
    explanation = remark(f"The first {_MOST_SKIPPED:,} of {len(items):,}.") if is_cut else None
    return explanation, _table("skipped", head, rows)


def _table(kind: str, head: Content, rows: Iterable[Content]) -> Markup:
    body = tag("tbody", (tag("tr", row) for row in rows))
    return tag("div", tag("table", tag("thead", tag("tr", head)), body, class_=kind), class_="scrolls")
