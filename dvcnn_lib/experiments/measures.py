"""Measures that need the weights. Each is taken at the end of a run, as counts per image."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

Classify = Callable[[pd.DataFrame], np.ndarray]  # nuclei -> (N, classes) probabilities


def confusion_counts(nuclei: pd.DataFrame, probabilities: np.ndarray, classes: Sequence[str], condition: object) -> pd.DataFrame:
    """condition, image, label, predicted, count."""
    table = nuclei.assign(condition=str(condition), predicted=np.take(classes, probabilities.argmax(axis=1)))
    return table.groupby(["condition", "image", "label", "predicted"]).size().reset_index(name="count")


def shifts(classify: Classify, nuclei: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Move every centre by 0 to 6 px. A nucleus keeps its direction in every run."""
    angle = nuclei.index.to_numpy() * np.pi * (3 - 5**0.5)  # the golden angle spreads them evenly
    tables = []
    for px in range(7):
        moved = nuclei.assign(x=nuclei.x + px * np.cos(angle), y=nuclei.y + px * np.sin(angle))
        tables.append(confusion_counts(nuclei, classify(moved), classes, px))
    return pd.concat(tables)
