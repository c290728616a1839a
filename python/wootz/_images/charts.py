"""The page's curves, as SVG. No label of the user's comes here: the legends are HTML."""

import io
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import ArrayLike

COLORS = ("#3b82f6", "#ea7317", "#16a37b", "#d6479b", "#9467e0", "#b59a00", "#e5484d", "#22a6c3")
"""Each stands out on both a light and a dark page."""

# Text and rules are drawn in a stand-in, which then gives way to a color that follows the reader's theme.
_INK = "#010203"
_THEME = "<style>svg{color:#59636e}@media(prefers-color-scheme:dark){svg{color:#9ba5b0}}</style>"
_INCHES = (4.4, 2.8)
_PLOT_AREA = (0.135, 0.17, 0.825, 0.79)
_MOST_MARKERS = 40
_WIDEST_LINEAR_RATIO = 100


class Curve(NamedTuple):
    values: ArrayLike
    color: str


def losses(steps: Sequence[int], curves: Sequence[Curve], best_step: int) -> str:
    axes = _over_steps(steps, curves, best_step)
    values = np.array([curve.values for curve in curves], float)
    values = values[np.isfinite(values)]
    if values.size and 0 < values.min() < values.max() / _WIDEST_LINEAR_RATIO:
        axes.set_yscale("log")
    elif not (values < 0).any():
        axes.set_ylim(0, 1.06 * values.max(initial=0) or 1)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    return _svg_of(axes)


def scores(steps: Sequence[int], curve: Curve, best_step: int, as_percent: bool) -> str:
    axes = _over_steps(steps, [curve], best_step)
    low, high = axes.get_ylim()
    low, high = max(min(low, high - 0.02), 0), min(max(high, low + 0.02), 1)
    axes.set_ylim(low, high)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda score, _: f"{100 * score:g}%" if as_percent else f"{score:g}")
    return _svg_of(axes)


def precision_by_recall(curves: Sequence[Curve]) -> str:
    axes = _axes("recall")
    for values, color in curves:
        axes.plot(np.linspace(0, 1, np.size(values)), values, color=color, linewidth=1.6, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_ylabel("precision", color=_INK, fontsize=10)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    return _svg_of(axes)


def _over_steps(steps: Sequence[int], curves: Sequence[Curve], best_step: int) -> Axes:
    axes = _axes("step")
    axes.axvline(best_step, color=_INK, linewidth=1, linestyle=(0, (3, 3)))
    for values, color in curves:
        # A point with no neighbor shows only by its marker.
        marker = "o" if np.isfinite(values).sum() <= _MOST_MARKERS else ""
        axes.plot(steps, values, color=color, linewidth=1.6, marker=marker, markersize=3, clip_on=False)
    axes.set_xlim(0, 1.02 * max([*steps, best_step, 1]))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return axes


def _axes(x_label: str) -> Axes:
    axes = Figure(figsize=_INCHES, frameon=False).add_axes(_PLOT_AREA, frameon=False)
    axes.set_xlabel(x_label, color=_INK, fontsize=10)
    axes.tick_params(length=0, pad=6, labelcolor=_INK, labelsize=10)
    axes.grid(color=_INK, alpha=0.22, linewidth=0.6, linestyle="-", clip_on=False)
    axes.set_axisbelow(True)
    return axes


def _svg_of(axes: Axes) -> str:
    axes.minorticks_off()
    for text in axes.findobj(Text):
        text.set_usetex(False)  # The user's settings may ask for LaTeX, which is slow, or absent.
    file = io.StringIO()
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    canvas = FigureCanvasSVG(cast(Figure, axes.figure))
    canvas.print_svg(file, metadata=metadata)  # type: ignore[no-untyped-call]
    svg = file.getvalue()
    return svg[svg.index("<svg") :].replace(_INK, "currentColor").replace("</svg>", f"{_THEME}</svg>")
