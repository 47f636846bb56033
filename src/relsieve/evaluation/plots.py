"""The papers' figures, each for one model or for several side by side."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relsieve.modeling.rows import NOVEL

# Each model's `scores.json`: sorted `known` and `novel` novelties, `points` and their `labels`.
Scores = Mapping[str, Mapping[str, Any]]
_COLOURS = {"known": "#3b6fb6", "novel": "#d1372b"}
_COLUMNS = 3


def histograms(scores: Scores) -> Figure:
    figure = Figure(layout="constrained")
    for axes, own in _panels(figure, scores):
        edges = np.histogram_bin_edges(own["known"] + own["novel"], 40).tolist()
        for group, colour in _COLOURS.items():
            if own[group]:
                shares = np.full(len(own[group]), 100 / len(own[group]))
                axes.hist(own[group], edges, weights=shares, color=colour, alpha=0.6, label=group)
        axes.set(xlabel="novelty", ylabel="% of rows")
        axes.legend(frameon=False)
    return figure


def boxes(scores: Scores) -> Figure:
    figure = Figure((7, 1.2 + 0.55 * len(scores)), layout="constrained")
    axes = figure.subplots()
    for shift, (group, colour) in zip((-0.18, 0.18), _COLOURS.items(), strict=True):
        axes.boxplot(
            [own[group] for own in scores.values()],
            positions=np.arange(len(scores)) + shift,
            orientation="horizontal",
            widths=0.3,
            whis=(5, 95),
            showfliers=False,
            patch_artist=True,
            boxprops={"facecolor": colour, "alpha": 0.7},
            medianprops={"color": "black"},
            label=group,
        )
    axes.set_yticks(range(len(scores)), list(scores))
    axes.set(xlabel="novelty (whiskers at 5 and 95%)")
    axes.invert_yaxis()
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def false_alarms(scores: Scores) -> Figure:
    """The share of novel rows that each threshold finds, against the known rows that it rejects."""
    figure = Figure((7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    for n, (name, own) in enumerate(scores.items()):
        if own["known"] and own["novel"]:
            limits = np.r_[-1, np.unique(own["known"] + own["novel"])]
            shares = (1 - np.searchsorted(own[g], limits, "right") / len(own[g]) for g in _COLOURS)
            axes.plot(
                *(100 * share for share in shares), label=name, linestyle="-" if n < 10 else "--"
            )
    axes.set(
        xlabel="false alarms, % of known rows",
        ylabel="novel recall, %",
        xlim=(0, 100),
        ylim=(0, 100),
    )
    axes.grid(alpha=0.3)
    if axes.lines:
        figure.legend(loc="outside right upper", frameon=False)
    return figure


def tsne(scores: Scores) -> Figure:
    figure = Figure(layout="constrained")
    for axes, own in _panels(figure, {n: own for n, own in scores.items() if own["points"]}):
        (x, y), labels = np.array(own["points"]).T, np.array(own["labels"])
        novel = labels == NOVEL
        relations = np.unique(labels[~novel], return_inverse=True)[1]
        colours = colormaps["tab20"](np.r_[0:20:2, 1:20:2])
        axes.scatter(
            x[~novel],
            y[~novel],
            s=10,
            color=colours[relations % len(colours)],
            label="known, by relation",
        )
        axes.scatter(
            x[novel], y[novel], s=12, marker="x", linewidths=0.9, color="black", label="novel"
        )
        axes.set(xticks=[], yticks=[])
    if figure.axes:
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=2,
            frameon=False,
        )
    return figure


def bars(panels: Mapping[str, Mapping[str, float]]) -> Figure:
    """A panel for each quantity, with a bar for each model."""
    figure = Figure(layout="constrained")
    for axes, values in _panels(figure, panels, width=5):
        axes.bar_label(
            axes.barh(list(values), list(values.values()), color=_COLOURS["known"]),
            fmt=lambda value: f"{value:.3g}" if value < 100 else f"{value:,.0f}",
            padding=2,
        )
        axes.margins(x=0.15)
        axes.invert_yaxis()
    return figure


def lines(panels: Mapping[str, Mapping[float, Sequence[float]]], label: str) -> Figure:
    """A panel for each metric, with the mean and spread of its values at each setting."""
    figure = Figure(layout="constrained")
    for axes, values in _panels(figure, panels, columns=2):
        means, spreads = ([100 * f(v) for v in values.values()] for f in (np.mean, np.std))
        axes.errorbar(list(values), means, spreads, marker="o", color=_COLOURS["known"])
        axes.set(xlabel=label, ylabel="%", xticks=list(values))
    return figure


SCORE_PLOTS: dict[str, Callable[[Scores], Figure]] = {
    "histograms": histograms,
    "boxes": boxes,
    "false-alarms": false_alarms,
    "tsne": tsne,
}


def save(path: Path, draw: Callable[..., Figure], *arguments: Any) -> bool:
    """Draw a figure into a file, unless there is nothing to show."""
    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = draw(*arguments)
        if shown := any(axes.has_data() for axes in figure.axes):
            figure.savefig(path, dpi=100)
    return shown


def _panels(
    figure: Figure, contents: Mapping[str, Any], width: float = 3.8, columns: int = _COLUMNS
) -> Iterator[tuple[Axes, Any]]:
    columns = max(1, min(columns, len(contents)))
    rows = max(1, math.ceil(len(contents) / columns))
    figure.set_size_inches(max(6, width * columns), max(4, 3.1 * rows))
    for place, (title, content) in enumerate(contents.items(), start=1):
        yield figure.add_subplot(rows, columns, place, title=title), content
