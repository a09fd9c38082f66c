"""Statistical charts, in seaborn. Each returns its figure, for `figure.savefig("x.pdf")`."""

import textwrap
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from dvcnn_lib.data.colours import colours
from dvcnn_lib.experiments import metrics
from dvcnn_lib.experiments.records import Record
from dvcnn_lib.report import tables
from dvcnn_lib.report.score import Score

WIDTH_IN = 6  # at this width, 12 pt labels stay legible on a phone
LABEL_CHARACTERS = 22  # in a line of a model's name
SPREAD = 0.4  # of a row, over which its splits' points lie
SMALLEST_BIN = 0.002  # a bin of confidence with a smaller share of the nuclei is not drawn

#: For splits and models, never for classes: these colours are no class's.
COLOURS = ("#000000", "#CC79A7", "#56B4E9", "#E69F00", "#808080")
MARKERS = ("o", "s", "^", "D", "v")
SPLIT_ORDER = ("By nucleus", "By image", "By block", "Validation")


def _figure(height_in: float, **grid: Any) -> tuple[Figure, Any]:
    return plt.subplots(figsize=(WIDTH_IN, height_in), layout="constrained", **grid)


def legend_below(figure: Figure, ax: Axes) -> None:
    """Give the figure the legend of `ax`, in place of its panels' own."""
    handles, labels = ax.get_legend_handles_labels()
    for each in figure.axes:
        if legend := each.get_legend():
            legend.remove()
    columns = 2 if len(labels) == 4 else 3
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1)


def draw_intervals(ax: Axes, table: pd.DataFrame, rows: pd.Series, by: str = "split") -> None:
    """A point at each `value` on a line from `low` to `high`, with a colour for each of `by`.

    A split keeps its colour in every chart. For another column to, make it categorical.
    """
    groups = table[by].astype("category")
    if by == "split":
        groups = table.split.map(tables.heading).astype(pd.CategoricalDtype(SPLIT_ORDER))
    styles = sorted(set(groups.cat.codes))
    table = table.assign(row=rows, group=groups.astype(str))
    # seaborn computes its own intervals, so it is given our three numbers as its observations.
    long = table.rename(columns={"value": "middle"}).melt(
        ["row", "group"], ["middle", "low", "high"]
    )
    sns.pointplot(
        long,
        x="value",
        y="row",
        hue="group",
        hue_order=list(groups.cat.categories[styles]),
        estimator=lambda three: three.iloc[0],
        errorbar=lambda three: (three.iloc[1], three.iloc[2]),
        palette=[COLOURS[i] for i in styles],
        markers=[MARKERS[i] for i in styles],
        dodge=SPREAD if len(styles) > 1 else False,
        linestyle="none",
        markersize=5,
        err_kws={"linewidth": 1.8},
        ax=ax,
    )
    ax.set(ylabel=None)
    ax.grid(axis="x", color="0.9")


def intervals(table: pd.DataFrame, title: str = "") -> Figure:
    """A chart of what `compare` gives: a panel for each metric. A star is the paper's figure."""
    names = tables.labels(table).map(
        lambda name: textwrap.fill(name, LABEL_CHARACTERS, break_on_hyphens=False)
    )
    names = names.str.replace("$", r"\$")  # or Matplotlib reads a formula
    lines = max(names.str.count("\n").max() + 1, table.split.nunique() * 0.8)
    panel_height = 0.7 + names.nunique() * (0.12 + 0.2 * lines)
    panels = table.groupby("metric", sort=False)
    figure, axes = _figure(0.7 + panel_height * len(panels), nrows=len(panels), squeeze=False)
    for ax, (metric, own) in zip(axes.flat, panels, strict=True):
        draw_intervals(ax, own, names)
        ax.set(xlabel=f"{metric}, with its 95% interval")
        ax.set(ylim=(own.model.nunique() - 0.5, -0.5))
        ax.locator_params(axis="x", nbins=5)
        if tables.is_difference(own):
            ax.axvline(0, color="0.4", linewidth=1)
        if "paper" in own and own.paper.notna().any():
            ax.scatter(
                own.paper, names[own.index], 160, "#E69F00", "*", label="The paper", zorder=3
            )
    figure.suptitle(title)
    legend_below(figure, max(axes.flat, key=lambda ax: len(ax.get_legend_handles_labels()[1])))
    return figure


def verdicts(judged: pd.DataFrame) -> Figure:
    """Each claim's weakest margin in percentage points, and its verdict, from `verdict.table`."""
    claims = judged.drop_duplicates("claim").reset_index()
    figure, ax = _figure(1.4 + 0.85 * len(claims))
    in_points = judged.assign(
        **{column: judged[column] * 100 for column in ("value", "low", "high")}
    )
    draw_intervals(ax, in_points, judged.claim)
    across = ax.get_yaxis_transform()  # x from 0 to 1, and y in rows
    for row, claim in claims.iterrows():
        words = claim.claim + (" †" if claim.caveat else "")
        ax.text(0, row - 0.42, words, transform=across, weight="bold", in_layout=False)
        ax.vlines(0, row - 0.33, row + 0.33, color="0.4", linewidth=1)
        splits = judged[judged.claim == claim.claim].itertuples()
        for own, offset in zip(splits, (-SPREAD / 2, SPREAD / 2), strict=True):
            word = own.verdict + ("*" if own.provisional else "")
            ax.text(1.02, row + offset, word, transform=across, va="center", size=11)
    ax.grid(False)
    ax.set(yticks=[], ylim=(len(claims) - 0.5, -0.7))
    ax.set(xlabel="margin (percentage points, with 95% interval)")
    sns.despine(ax=ax, left=True)
    legend_below(figure, ax)
    return figure


def class_accuracies(table: pd.DataFrame) -> Figure:
    """The paper's Fig. 4 under each split, from a comparison of each `accuracy <class>`."""
    table = table.assign(name=table.metric.str.removeprefix("accuracy "))
    panels = table.groupby("name", sort=False)
    figure, axes = _figure(1.2 + 0.62 * table.model.nunique() * 2, nrows=2, ncols=2, sharey=True)
    for ax, (name, own) in zip(axes.flat, panels, strict=True):
        draw_intervals(ax, own, own.model)
        for position, (_, rows) in enumerate(own.groupby("model", sort=False)):
            for value, offset in zip(rows.value, (-SPREAD / 2, SPREAD / 2), strict=True):
                ax.text(1.03, position + offset, f"{value:.2f}", va="center", size=11)
        ax.set(title=name, xlabel="accuracy", xlim=(0, 1.3), xticks=[0, 0.5, 1])
    for ax in axes[0]:
        ax.set(xlabel="")
    legend_below(figure, axes[0, 0])
    return figure


def confusion(predictions: pd.DataFrame, title: str = "") -> Figure:
    """Of each true class in a record's predictions, the share that was given each class."""
    classes = metrics.classes_of(predictions)
    shares = pd.crosstab(predictions.label, metrics.likeliest(predictions), normalize="index")
    shares = shares.reindex(index=classes, columns=classes, fill_value=0)
    figure, ax = _figure(1.4 + 0.5 * len(classes))
    sns.heatmap(shares, annot=True, fmt=".0%", cmap="Greys", vmin=0, vmax=1, cbar=False, ax=ax)
    ax.set(title=title, xlabel="predicted class", ylabel="true class")
    ax.tick_params(rotation=0, labelsize=11)
    return figure


def roc(by_title: Mapping[str, pd.DataFrame]) -> Figure:
    """Each class's ROC curve against the rest, in a panel for each table of predictions."""
    figure, axes = _figure(3.9, ncols=len(by_title), sharey=True, squeeze=False)
    for ax, (title, predictions) in zip(axes.flat, by_title.items(), strict=True):
        for name, colour in colours(metrics.classes_of(predictions)).items():
            false, true, _ = roc_curve(predictions.label == name, predictions[f"p_{name}"])
            sns.lineplot(x=false, y=true, estimator=None, color=colour, label=name, ax=ax)
        ax.set(title=title, xlabel="false positive rate", ylabel="true positive rate")
    legend_below(figure, axes[0, 0])
    return figure


def learning_curves(record: Record, title: str = "") -> Figure:
    """The training loss and accuracy of every stage and fold. Fine-tuning follows the branches."""
    parts = []
    for fold, stages in enumerate(record.run["curves"]):
        for stage, curves in stages.items():
            epochs = np.arange(1, len(curves["loss"]) + 1)
            if stage == "dual":
                epochs += len(epochs)
            parts.append(pd.DataFrame(curves).assign(epoch=epochs, stage=stage, fold=fold))
    table = pd.concat(parts, ignore_index=True)
    style = {"hue": "stage", "units": "fold", "estimator": None}
    palette = list(COLOURS[: table.stage.nunique()])
    marker = "o" if record.config.epochs < 10 else None
    figure, axes = _figure(3.4, ncols=2)
    for ax, key in zip(axes, ("loss", "accuracy"), strict=True):
        sns.lineplot(table, x="epoch", y=key, palette=palette, marker=marker, ax=ax, **style)
        ax.set(ylabel=f"training {key}")
    figure.suptitle(f"{title} ({record.shortfall})" if record.shortfall else title)
    legend_below(figure, axes[0])
    return figure


def trends(lines: Mapping[str, Mapping[int, Score]], **labels: str) -> Figure:
    """A line through the scores of each entry, with a band for their intervals.

    `labels` are the axes' `title`, `xlabel` and `ylabel`.
    """
    figure, ax = _figure(4)
    for (name, line), colour, marker in zip(lines.items(), COLOURS, MARKERS, strict=False):
        table = pd.DataFrame([score.numbers() for score in line.values()], index=list(line))
        sns.lineplot(table.value, color=colour, marker=marker, label=name, ax=ax)
        ax.fill_between(table.index, table.low, table.high, color=colour, alpha=0.12, linewidth=0)
    ax.set(**labels)
    legend_below(figure, ax)
    return figure


def reliability(by_name: Mapping[str, pd.DataFrame]) -> Figure:
    """Accuracy against confidence, for up to five tables of predictions."""
    figure, ax = _figure(4.2)
    ax.axline((0.5, 0.5), slope=1, linestyle=":", color="grey", label="perfect")
    for (name, table), colour, marker in zip(by_name.items(), COLOURS, MARKERS, strict=False):
        groups = metrics.confidence(table).groupby("bin")
        bins = groups.mean()[groups.size() > SMALLEST_BIN * len(table)]
        sns.lineplot(
            bins, x="confidence", y="right", color=colour, marker=marker, label=name, ax=ax
        )
    ax.set(title="Accuracy against confidence", xlabel="confidence", ylabel="share that is right")
    legend_below(figure, ax)
    return figure
