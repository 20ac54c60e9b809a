"""The plots of a comparison. Each takes `comparison.runs_table`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure


def panels(count: int, columns: int = 3, height: float = 3.3, width: float = 4.0) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(width * columns + 2, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(text: object) -> str:
    """Dollar signs would start a formula."""
    return str(text).replace("$", r"\$")


def add_legend(figure: Figure) -> None:
    handles = {
        label: handle for panel in figure.axes for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles.keys(), loc="outside right upper", frameon=False)


def colours(runs: pd.DataFrame) -> dict[str, str]:
    return {name: f"C{place % 10}" for place, name in enumerate(runs["name"].unique())}


def plot_accuracy(runs: pd.DataFrame) -> Figure:
    """Accuracy against the noise rate or, where there is only one rate, a dot for each seed."""
    by_noise = runs["noise_rate"].nunique() > 1
    colour = colours(runs)
    figure, axes = panels(runs["data"].nunique(), height=3.3 if by_noise else 1.2 + 0.3 * len(colour))
    for panel, (data, own) in zip(axes, runs.groupby("data", sort=False), strict=True):
        panel.set_title(plain(data))
        accuracy = f"{own['split'].iloc[0]} accuracy"
        for name, system in own.groupby("name", sort=False):
            if by_noise:
                scores = system.groupby("noise_rate")["accuracy"]
                panel.plot(scores.mean(), "o-", color=colour[str(name)], label=plain(name))
                panel.fill_between(scores.min().index, scores.min(), scores.max(), color=colour[str(name)], alpha=0.15)
            else:
                panel.plot(system["accuracy"], [plain(name)] * len(system), "o", color="C0", alpha=0.45)
                panel.plot(system["accuracy"].mean(), plain(name), "k|", markersize=14)
        if by_noise:
            panel.set(xlabel="share of labels changed", ylabel=f"{accuracy} (band: seeds)")
        else:
            panel.set(xlabel=f"{accuracy}\n(dots: seeds, bar: mean)")
            panel.invert_yaxis()
            panel.locator_params(axis="x", nbins=4)
    if by_noise:
        add_legend(figure)
    return figure


def plot_curves(runs: pd.DataFrame) -> Figure | None:
    """Validation accuracy by epoch, averaged over seeds, at the median noise rate."""
    rates = np.sort(runs["noise_rate"].unique())
    rate = rates[(len(rates) - 1) // 2]
    if "curve" not in runs or (runs := runs[runs["noise_rate"].eq(rate) & runs["curve"].str.len().gt(1)]).empty:
        return None
    colour = colours(runs)
    figure, axes = panels(runs["data"].nunique())
    for panel, (data, own) in zip(axes, runs.groupby("data", sort=False), strict=True):
        for name, system in own.groupby("name", sort=False):
            points = pd.DataFrame([point for curve in system["curve"] for point in curve])
            panel.plot(points.groupby(0)[1].mean(), color=colour[str(name)], label=plain(name))
        title = plain(data) + (f", {rate:.0%} changed" if rate else "")
        panel.set(title=title, xlabel="epoch", ylabel="validation accuracy")
    add_legend(figure)
    return figure


def plot_projections(runs: pd.DataFrame, classes: dict[str, list[str]]) -> Figure | None:
    if "projection" not in runs or (shown := runs[runs["projection"].notna() & runs["seed"].eq(0)]).empty:
        return None
    figure, axes = panels(len(shown), columns=5, height=2.8, width=2.5)
    for panel, run in zip(axes, shown.to_dict("records"), strict=True):
        picture = run["projection"]
        points, labels = np.array(picture["points"]), np.array(picture["labels"])
        for label, name in enumerate(classes[run["data"]]):
            panel.scatter(*points[labels == label].T, s=6, label=plain(name))
        title = f"{run['data']}: {run['name']}\nseparability {picture['separability']:.2f}"
        panel.set_title(plain(title), fontsize=9)
        panel.set_axis_off()
    add_legend(figure)
    return figure
