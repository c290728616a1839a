"""Draws docs/performance.svg from the table in docs/performance.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
TICKS = (1, 2, 5, 10, 20, 50, 100)


def read_table() -> list[dict[str, str]]:
    lines = [line for line in PAGE.read_text().splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def draw(rows: list[dict[str, str]]) -> Figure:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    names = [row["Workload"] for row in rows]
    gains, targets = ([float(row[column]) for row in rows] for column in ("Times stock", "Target"))
    axes.barh(names, [gain - 1 for gain in gains], left=1, height=0.62, color="#4c86b6", label="Wootz")
    axes.scatter(targets, names, marker="|", s=190, color="#222222", label="Target", zorder=3)
    for row, gain in zip(rows, gains, strict=True):
        axes.text(1.04 * gain, row["Workload"], row["Times stock"], va="center")  # type: ignore[arg-type]
    axes.set(xscale="log", xlim=(1, 140), xlabel="Times the speed of stock TensorFlow")
    axes.set_xticks(TICKS, map(str, TICKS))
    axes.minorticks_off()
    axes.tick_params(axis="y", length=0)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    return figure


if __name__ == "__main__":
    # Text stays text, and an unchanged table gives an unchanged file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "wootz"})
    draw(read_table()).savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
