"""Draws recall against throughput, and the percentiles of one query's latency."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from .results import CUVS, FLOORS, OURS, Row, lone_calls, select, set_names, whole_batches

SIDES = {OURS: ("warpwalk", "#0b62c4"), CUVS: ("cuVS", "#d9730d")}
PERCENTILES = ("p50", "p90", "p99")
LOWEST_RECALL = 0.9
# Text stays text and ids stay the same, so the files are small and diff well.
mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "warpwalk", "font.size": 9})


def frontier(rows: list[Row]) -> list[Row]:
    """The rows that no other beats in both recall and speed."""
    kept: list[Row] = []
    for row in sorted(rows, key=lambda row: (-row["recall"], -row["qps"])):
        if not kept or row["qps"] > kept[-1]["qps"]:
            kept.append(row)
    return kept


def throughput(axes: Axes, rows: list[Row]) -> None:
    for side, (label, colour) in SIDES.items():
        if points := frontier(whole_batches(select(rows, side=side), 10, LOWEST_RECALL)):
            recalls, speeds = [row["recall"] for row in points], [row["qps"] for row in points]
            axes.plot(recalls, speeds, ".-", color=colour, label=label)
    axes.set(xlim=(LOWEST_RECALL, 1), xticks=[LOWEST_RECALL, *FLOORS], xlabel="recall@10", yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_minor_formatter(NullFormatter())


def latency(axes: Axes, rows: list[Row]) -> None:
    for side, (label, colour) in SIDES.items():
        for floor, style in zip(FLOORS, (".-", ".--"), strict=True):
            if lone := lone_calls(select(rows, side=side), floor):
                times = [min(row[f"{percentile}_us"] for row in lone) for percentile in PERCENTILES]
                axes.plot(PERCENTILES, times, style, color=colour, label=f"{label}, recall {floor}")
    axes.set_ylim(bottom=0)


def draw(rows: list[Row], folder: Path) -> None:
    names = set_names(rows)
    plots = (("throughput", "queries a second, one batch", throughput), ("latency", "one query, µs", latency))
    for file, quantity, plot in plots if names else ():
        figure = Figure(figsize=(max(5, 3 * len(names)), 2.9), layout="constrained")
        panels = figure.subplots(1, len(names), squeeze=False)[0]
        legend: dict[object, Artist] = {}
        for axes, name in zip(panels, names, strict=True):
            plot(axes, select(rows, set=name))
            axes.set_title(name)
            axes.grid(color="#e6e6e6")
            axes.spines[["top", "right"]].set_visible(False)
            legend |= {line.get_label(): line for line in axes.get_lines()}
        panels[0].set_ylabel(quantity)
        if legend:
            columns = len(legend) if len(names) > 2 else 2
            figure.legend(handles=legend.values(), loc="outside lower center", ncols=columns, frameon=False)
            figure.savefig(folder / f"{file}.svg", metadata={"Date": None, "Creator": None})
