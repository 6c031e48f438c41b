"""Draws segfuse's speed-up over its fastest peers from the benchmark's JSON, as OUTPUT.svg and OUTPUT.png."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

SUITES = {
    "gpu": "GPU, data resident",
    "host": "GPU, from host memory",
    "cpu": "CPU",
    "h2o": "CPU, H2O group-by",
    "relational": "Windows and joins",
}
COLUMNS = [("gpu", "host"), ("cpu", "h2o", "relational")]
PEERS = {"cub": "CUB", "polars": "Polars", "duckdb": "DuckDB", "numpy": "NumPy", "datafusion": "DataFusion"}
FASTER, SLOWER, QUIET = "#0072b2", "#d55e00", "#555555"
# In bars: what a panel's title and axis take.
PANEL_MARGIN = 3


@dataclass(frozen=True)
class Bar:
    workload: str
    ms: float
    speed_up: float
    peer: str


@dataclass(frozen=True)
class Panel:
    title: str
    bars: list[Bar]


def read_panels(paths: list[Path]) -> dict[str, Panel]:
    """By suite. Several files may have different rows of one suite, if they come from one kind of machine."""
    panels: dict[str, Panel] = {}
    for path in paths:
        results = json.loads(path.read_text())
        machine = results["machine"]
        hardware = ", ".join(filter(None, [machine["gpu"], f"{machine['threads']} CPU threads"]))
        for suite, title in SUITES.items():
            rows = [row for row in results["rows"] if row["suite"] == suite]
            if wrong := [row["workload"] for row in rows if row["problems"]]:
                raise SystemExit(f"{path}: failed, or answered differently: {', '.join(wrong)}")
            bars = [
                Bar(row["workload"], row["ms"], row["speed_up"], PEERS[row["fastest_peer"]])
                for row in rows
                if row["speed_up"] is not None
            ]
            if bars:
                panels.setdefault(suite, Panel(f"{title} ({hardware})", [])).bars.extend(bars)
    return panels


def short(value: float) -> str:
    return f"{value:.0f}" if value >= 20 else f"{value:.1f}" if value >= 1.1 else f"{value:.2f}"


def draw(axes: Axes, panel: Panel, limits: tuple[float, float]) -> None:
    """Bars grow from 1× on a log scale, so that half the speed is as long as twice the speed."""
    for index, bar in enumerate(panel.bars):
        colour = FASTER if bar.speed_up >= 1 else SLOWER
        axes.barh(index, bar.speed_up - 1, left=1, height=0.7, color=colour)
        label = f" {short(bar.speed_up)}× {bar.peer}"
        axes.text(max(bar.speed_up, 1), index, label, va="center", color=colour, fontweight="bold")
        time = f"{short(bar.ms)} ms"
        axes.text(1, index, time, transform=axes.get_yaxis_transform(), ha="right", va="center", color=QUIET)
    axes.set_xscale("log")
    ticks = [tick for tick in (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1000) if limits[0] <= tick <= limits[1]]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.set_yticks(range(len(panel.bars)), [bar.workload for bar in panel.bars])
    axes.set(xlim=limits, ylim=(len(panel.bars) - 0.4, -0.6))
    axes.minorticks_off()
    axes.tick_params(axis="y", length=0)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.set_title(panel.title, loc="left", fontsize=11, fontweight="bold")


def chart(panels: dict[str, Panel]) -> Figure:
    columns = [column for suites in COLUMNS if (column := [panels[suite] for suite in suites if suite in panels])]
    speed_ups = [1.0] + [bar.speed_up for panel in panels.values() for bar in panel.bars]
    least, most = min(speed_ups) / 1.3, max(speed_ups) * 1.3
    # The right of the axis is room for the labels.
    limits = (least, most * (most / least) ** 0.7)
    height = max(sum(len(panel.bars) + PANEL_MARGIN for panel in column) for column in columns)
    figure = Figure(figsize=(6.5 * len(columns), 0.25 * height + 0.7), layout="constrained", facecolor="white")
    legend = "Blue: segfuse is faster. Orange: slower."
    figure.suptitle(f"Speed-up over the fastest peer, and segfuse's time\n{legend}")
    for part, column in zip(figure.subfigures(1, len(columns), squeeze=False)[0], columns, strict=True):
        grid = part.add_gridspec(len(column), height_ratios=[len(panel.bars) for panel in column])
        for index, panel in enumerate(column):
            draw(part.add_subplot(grid[index]), panel, limits)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="files that segfuse-bench --json wrote")
    parser.add_argument("--output", type=Path, default=Path("docs/speed"), help="default: %(default)s")
    arguments = parser.parse_args()
    panels = read_panels(arguments.results)
    if not panels:
        parser.error("no row of these files has a peer's time")
    # The same results give the same bytes.
    rcParams["svg.hashsalt"] = "segfuse"
    figure = chart(panels)
    figure.savefig(arguments.output.with_suffix(".svg"), metadata={"Date": None})
    figure.savefig(arguments.output.with_suffix(".png"), dpi=120)


if __name__ == "__main__":
    main()
