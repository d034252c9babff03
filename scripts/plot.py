#!/usr/bin/env python3
"""Plots the JSON of `vkguest bench`: each program against native code, and translation time by size."""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

Json = dict[str, Any]

FORMAT = 2
PLAIN = FuncFormatter(lambda value, _: f"{value:,g}")


def plot_ratios(axes: Axes, reports: list[Json], key: str, title: str) -> None:
    """Draws a bar for each program, device and compiler, from the native time outward."""
    series: dict[str, list[Json]] = {}
    for report in reports:
        for row in report["programs"]["programs"]:
            series.setdefault(f"{report['device']}, {row['compiler'].upper()}", []).append(row)
    rows = list(dict.fromkeys(row["name"] for programs in series.values() for row in programs))
    height = 0.8 / len(series)
    for index, (label, programs) in enumerate(series.items()):
        measured = [row for row in programs if row[key]]
        places = [rows.index(row["name"]) - 0.4 + (index + 0.5) * height for row in measured]
        ratios = [row[key]["ratio"] for row in measured]
        bars = axes.barh(places, [ratio - 1 for ratio in ratios], height, left=1, label=label)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=2, fontsize=6)
    axes.set_yticks(range(len(rows)), rows)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    axes.xaxis.set_major_locator(LogLocator(base=2))
    axes.xaxis.set_major_formatter(PLAIN)
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(title=title, xlabel="translated / native (less is better)")


def plot_sizes(axes: Axes, shaders: list[Json]) -> None:
    for shape, marker in zip(dict.fromkeys(row["shape"] for row in shaders), "os^", strict=False):
        rows = [row for row in shaders if row["shape"] == shape]
        milliseconds = [1e3 * (row["pack_seconds"] + row["translate_seconds"]) for row in rows]
        axes.loglog([row["instructions"] for row in rows], milliseconds, marker=marker, label=shape)
    axes.xaxis.set_major_formatter(PLAIN)
    axes.yaxis.set_major_formatter(PLAIN)
    axes.set(title="Pack and translate", xlabel="guest instructions", ylabel="ms")
    axes.grid(alpha=0.3)
    axes.legend()


def plot(reports: list[Json]) -> Figure:
    devices = [report for report in reports if report["programs"]]
    sizes = [report["sizes"] for report in reports if report["sizes"]]
    panels = 2 * bool(devices) + bool(sizes)
    if not panels:
        raise ValueError("no file has the section `programs` or `sizes`")
    names = {row["name"] for report in devices for row in report["programs"]["programs"]}
    figure = Figure(figsize=(4.2 * panels, max(6.5, 0.28 * len(names))), layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    if devices:
        plot_ratios(axes[0], devices, "run_seconds", "Run time")
        plot_ratios(axes[1], devices, "compile_seconds", "Driver compile time")
        axes[1].tick_params(labelleft=False)
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    if sizes:
        plot_sizes(axes[-1], sizes[0]["shaders"])
    return figure


def read_report(path: Path) -> Json:
    try:
        report = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    if not isinstance(report, dict) or report.get("format") != FORMAT or "programs" not in report:
        raise ValueError(f"{path} is not from `vkguest bench --json`, in format {FORMAT}")
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, help="one file for each device; the first gives the sizes")
    parser.add_argument("--out", required=True, type=Path, help="the picture, such as bench.svg or bench.png")
    arguments = parser.parse_args()
    # Equal figures then give an equal file.
    mpl.rcParams.update({"svg.hashsalt": "vkguest", "svg.fonttype": "none"})
    try:
        plot([read_report(path) for path in arguments.reports]).savefig(arguments.out, metadata={"Date": None})
    except (OSError, ValueError) as error:
        parser.exit(1, f"plot.py: {error}\n")


if __name__ == "__main__":
    main()
