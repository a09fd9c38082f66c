"""Measures that need the weights. Each is taken at the end of a run, as counts per image."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from dvcnn_lib.data import patches
from dvcnn_lib.data.crc import CLASSES, Dataset
from dvcnn_lib.detection import maps
from dvcnn_lib.detection.matching import UNLABELLED, match, outcomes
from dvcnn_lib.experiments.protocol import ContextRecipe

Classify = Callable[[pd.DataFrame], np.ndarray]  # nuclei -> (N, classes) probabilities


def confusion_counts(
    nuclei: pd.DataFrame, probabilities: np.ndarray, classes: Sequence[str], condition: object
) -> pd.DataFrame:
    """condition, image, label, predicted, count."""
    return count(nuclei.assign(predicted=np.take(classes, probabilities.argmax(axis=1))), condition)


def count(table: pd.DataFrame, condition: object) -> pd.DataFrame:
    """The same from a table with a row (image, label, predicted) per nucleus."""
    return (
        table.assign(condition=str(condition))
        .groupby(["condition", "image", "label", "predicted"])
        .size()
        .reset_index(name="count")
    )


def shifts(classify: Classify, nuclei: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Move every centre by 0 to 6 px. A nucleus keeps its direction in every run."""
    angle = nuclei.index.to_numpy() * np.pi * (3 - 5**0.5)  # the golden angle spreads them evenly
    tables = []
    for px in range(7):
        moved = nuclei.assign(x=nuclei.x + px * np.cos(angle), y=nuclei.y + px * np.sin(angle))
        tables.append(confusion_counts(nuclei, classify(moved), classes, px))
    return pd.concat(tables)


def detection(
    forward: maps.Forward, data: Dataset, nuclei: pd.DataFrame, recipe: ContextRecipe
) -> pd.DataFrame:
    """Find and classify the nuclei of each held-out image, against all of its centres."""
    tables = []
    for image, labelled in nuclei.groupby("image"):
        centres = data.centres.loc[data.centres.image == image, ["x", "y"]].to_numpy()
        truth = pd.DataFrame({"x": centres[:, 0], "y": centres[:, 1], "label": UNLABELLED})
        rows, owners = match(labelled[["x", "y"]].to_numpy(), centres)
        truth.loc[owners, "label"] = labelled.label.to_numpy()[rows]
        output = maps.compute(forward, data.images[str(image)])
        xy = maps.find(output, recipe.threshold)
        classes = np.take(CLASSES, maps.classify(output, xy, recipe.temperature).argmax(axis=1))
        tables.append(
            outcomes(classes, truth.label.to_numpy(), *match(xy, centres)).assign(image=image)
        )
    return count(pd.concat(tables), "found")


def field_of_view(forward: maps.Forward, data: Dataset, nuclei: pd.DataFrame) -> pd.DataFrame:
    """Classify every eighth nucleus from a square of 32 to 256 px round it, and nothing else."""
    nuclei, tables = nuclei.iloc[::8], []
    for side in 32, 64, 96, 160, 256:
        middle = np.full((1, 2), side // 2 + 0.5)
        squares = patches.windows(data.images, nuclei, side)
        outputs = (
            output
            for start in range(0, len(squares), 32)
            for output in forward(squares[start : start + 32])
        )
        probabilities = np.concatenate(
            [maps.classify(maps.unfold(output), middle, 1) for output in outputs]
        )
        tables.append(confusion_counts(nuclei, probabilities, CLASSES, side))
    return pd.concat(tables)
