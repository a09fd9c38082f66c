"""The measures of `context` that need its weights, as counts per image for its record."""

import numpy as np
import pandas as pd

from dvcnn_lib.data import patches
from dvcnn_lib.data.crc import CLASSES, Dataset
from dvcnn_lib.detection import maps
from dvcnn_lib.detection.matching import UNLABELLED, match, outcomes
from dvcnn_lib.experiments.context_recipe import ContextRecipe
from dvcnn_lib.experiments.measures import confusion_counts, count

FIELD_SIDES_PX = (32, 64, 96, 160, 256)
FIELD_EVERY = 8  # of this many nuclei, one is tried in each field
FIELD_BATCH = 32


def detection(
    forward: maps.Forward, data: Dataset, nuclei: pd.DataFrame, recipe: ContextRecipe
) -> pd.DataFrame:
    """Find and classify the nuclei in each image of `nuclei`, against all of its centres."""
    tables = []
    for image, labelled in nuclei.groupby("image"):
        centres = data.centres.loc[data.centres.image == image, ["x", "y"]].to_numpy()
        labels = np.full(len(centres), UNLABELLED, object)
        rows, own_centres = match(labelled[["x", "y"]].to_numpy(), centres)
        labels[own_centres] = labelled.label.to_numpy()[rows]

        logits = maps.compute(forward, data.images[str(image)], len(CLASSES))
        found = maps.find(logits, recipe.threshold, recipe.peak_cells)
        probabilities = maps.classify(logits, found, recipe.temperature)
        predicted = np.take(CLASSES, probabilities.argmax(axis=1))
        tables.append(outcomes(predicted, labels, *match(found, centres)).assign(image=image))
    return count(pd.concat(tables), "found")


def field_of_view(forward: maps.Forward, data: Dataset, nuclei: pd.DataFrame) -> pd.DataFrame:
    """Classify some of the nuclei from a square of each side round them, and from nothing else."""
    nuclei = nuclei.iloc[::FIELD_EVERY]

    def classify_middles(squares: np.ndarray) -> np.ndarray:
        middle = np.full((1, 2), squares.shape[1] // 2 + 0.5)
        logits = [maps.unfold(output, len(CLASSES)) for output in forward(squares)]
        return np.vstack([maps.classify(own, middle, temperature=1) for own in logits])

    tables = []
    for side in FIELD_SIDES_PX:
        squares = patches.windows(data.images, nuclei, side)
        probabilities = patches.classify_in_batches(classify_middles, [squares], FIELD_BATCH)
        tables.append(confusion_counts(nuclei, probabilities, CLASSES, side))
    return pd.concat(tables)
