"""Figures and names in words, the same in the terminal and on the page."""

import math
from collections.abc import Sequence

_MOST_LISTED = 10


def metric_name(metric: str) -> str:
    return "mAP@0.5" if metric == "map50" else metric


def score_text(metric: str, score: float | None) -> str:
    if score is None or math.isnan(score):
        return "n/a"
    return f"{score:.3f}" if metric == "map50" else f"{score:.2%}"


def duration_text(seconds: float) -> str:
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {whole_seconds} s" if minutes else f"{whole_seconds} s"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more
