"""Measures that need the weights. Each is taken at the end of a run, as counts per image."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dvcnn_lib.experiments.folds import Classify

LARGEST_SHIFT_PX = 6  # about a nucleus's radius
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)  # its multiples spread evenly round a circle


def count(outcomes: pd.DataFrame, condition: object) -> pd.DataFrame:
    """Rows of condition, image, label, predicted and count, from a row for each nucleus."""
    table = outcomes.assign(condition=str(condition))
    sizes = table.groupby(["condition", "image", "label", "predicted"]).size()
    return sizes.reset_index(name="count")


def confusion_counts(
    nuclei: pd.DataFrame, probabilities: np.ndarray, classes: Sequence[str], condition: object
) -> pd.DataFrame:
    """`count`, of labelled nuclei and their (N, classes) probabilities."""
    predicted = np.take(classes, probabilities.argmax(axis=1))
    return count(nuclei.assign(predicted=predicted), condition)


def shifts(classify: Classify, nuclei: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """The counts with every centre moved by 0 to 6 px. Each keeps its direction in every run."""
    angle = nuclei.index.to_numpy() * GOLDEN_ANGLE
    tables = []
    for px in range(LARGEST_SHIFT_PX + 1):
        moved = nuclei.assign(x=nuclei.x + px * np.cos(angle), y=nuclei.y + px * np.sin(angle))
        tables.append(confusion_counts(nuclei, classify(moved), classes, px))
    return pd.concat(tables)
