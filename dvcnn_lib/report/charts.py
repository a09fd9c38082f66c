"""Figures made from run records. A model without a record is left out."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import ConfusionMatrixDisplay, roc_curve

from dvcnn_lib.data.colours import colours
from dvcnn_lib.experiments import metrics
from dvcnn_lib.experiments.records import Record
from dvcnn_lib.report.scores import Score, predictions, scores

#: Lines that stand for models, not classes: these colours are no class's.
STYLES = (("black", "o"), ("#CC79A7", "s"), ("#56B4E9", "^"), ("#E69F00", "D"), ("grey", "v"))


def _error(score: Score) -> list[list[float]]:
    low, high = score.interval
    return [[max(score.value - low, 0)], [max(high - score.value, 0)]]


def per_class(experiment: str, split: str, models: Sequence[str]) -> None:
    """Each class's F1 for each model, with its interval: the paper's Fig. 4."""
    found = {model: own for model in models if (own := scores(experiment, split, model))}
    classes = [
        key.removeprefix("F1 ") for key in next(iter(found.values())) if key.startswith("F1 ")
    ]
    figure, axes = plt.subplots(1, len(classes), figsize=(9, 1.3 + 0.3 * len(found)), sharey=True)
    for ax, (name, colour) in zip(axes, colours(classes).items(), strict=True):
        for model, own in found.items():
            ax.barh(model, own[f"F1 {name}"].value, xerr=_error(own[f"F1 {name}"]), color=colour)
        ax.set(title=name, xlabel="F1", xlim=(0, 1))
    axes[0].invert_yaxis()
    figure.suptitle(f"F1 of each class, {split}, with 95% intervals")
    plt.show()


def confusion_and_roc(experiment: str, model: str, splits: Sequence[str]) -> None:
    """The first seed's confusion matrix and ROC curves, under each split that has a record."""
    found = {
        split: tables[0] for split in splits if (tables := predictions(experiment, split, model))
    }
    if not found:
        return
    _, axes = plt.subplots(len(found), 2, figsize=(9, 3.9 * len(found)), squeeze=False)
    for (left, right), (split, table) in zip(axes, found.items(), strict=True):
        (truth, p), classes = metrics.arrays(table), metrics.classes_of(table)
        options = {"cmap": "Greys", "colorbar": False, "xticks_rotation": 25, "values_format": ","}
        ConfusionMatrixDisplay.from_predictions(
            truth, p.argmax(axis=1), display_labels=classes, ax=left, **options
        )
        left.set(title=f"{model}, {split}: nuclei", xlabel="predicted class", ylabel="true class")
        for i, (name, colour) in enumerate(colours(classes).items()):
            right.plot(*roc_curve(truth == i, p[:, i])[:2], color=colour, label=name, linewidth=2)
        right.set(
            title="ROC: each class against the rest",
            xlabel="false positive rate",
            ylabel="true positive rate",
        )
        right.legend(loc="lower right")
    plt.show()


def learning_curves(record: Record, title: str) -> None:
    """Training loss and accuracy of every stage and fold. Fine-tuning follows the branches."""
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.3))
    for fold, stages in enumerate(record.run["curves"]):
        for (stage, curves), (colour, _) in zip(
            stages.items(), STYLES[::-1][-len(stages) :], strict=True
        ):
            epochs = np.arange(len(curves["loss"])) + 1 + len(curves["loss"]) * (stage == "dual")
            for ax, key in zip(axes, ("loss", "accuracy"), strict=True):
                ax.plot(
                    epochs,
                    curves[key],
                    ".-" if len(epochs) < 10 else "-",
                    color=colour,
                    label=None if fold else stage,
                )
                ax.set(xlabel="epoch", ylabel=f"training {key}")
    axes[0].legend()
    figure.suptitle(title)
    plt.show()


def trends(ax: Axes, lines: Mapping[str, Mapping[float, Score]]) -> None:
    """A line through the scores of each entry, with a band for their intervals."""
    for (name, line), (colour, marker) in zip(lines.items(), STYLES, strict=False):
        ax.plot(
            list(line), [s.value for s in line.values()], color=colour, marker=marker, label=name
        )
        low, high = np.transpose([s.interval for s in line.values()])
        ax.fill_between(list(line), low, high, color=colour, alpha=0.12, linewidth=0)
    ax.legend()


def accuracy_against_time(seconds: pd.Series, splits: Sequence[str]) -> None:
    """Each model's four-class weighted F1, with its interval, against its seconds per mm²."""
    figure, axes = plt.subplots(1, len(splits), figsize=(9, 4), sharex=True, sharey=True)
    for ax, split in zip(axes, splits, strict=True):
        for (model, time), (colour, _), marker in zip(
            seconds.sort_values().items(), cycle(STYLES), cycle("os^DvPX<>pd*")
        ):
            if score := scores("four-class", split, model).get("weighted F1"):
                style = {"fmt": marker, "color": colour, "elinewidth": 0.6, "label": model}
                ax.errorbar(time, score.value, _error(score), **style)
        ax.set(title=split, xlabel="seconds per mm²", xscale="log")
    axes[0].set(ylabel="weighted F1")
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", title="Fastest first")
    plt.show()


def reliability(tables: Mapping[str, pd.DataFrame]) -> None:
    """Accuracy against confidence, for tables of predictions."""
    _, ax = plt.subplots(figsize=(5.5, 4.2))
    ax.plot([0.25, 1], [0.25, 1], ":", color="grey", label="perfect")
    for (name, table), (colour, marker) in zip(tables.items(), STYLES, strict=False):
        groups = metrics.confidence(table).groupby("bin")
        bins = groups.mean()[groups.size() > 0.002 * len(table)]
        ax.plot(bins.confidence, bins.right, color=colour, marker=marker, label=name)
    ax.set(
        title="Does confidence mean what it says?",
        xlabel="confidence",
        ylabel="share that is right",
    )
    ax.legend()
    plt.show()
