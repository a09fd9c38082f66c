"""Training `context`, on the data set or on a user's labels."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import pandas as pd

from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.detection import crops, maps
from dvcnn_lib.experiments import training
from dvcnn_lib.models import context


def fit(
    model: keras.Model,
    data: Dataset,
    train: pd.DataFrame,
    classes: Sequence[str],
    n_crops: int,
    rates: Sequence[float],
    batch_size: int,
    seed: Sequence[int],
    checkpoint: Path,
) -> tuple[keras.Model, training.Curves]:
    """Train on `n_crops` crops per epoch. Returns the same network for images of any size."""
    labels = pd.Index(classes).get_indexer(train.label)
    whole_batches = -(-n_crops // batch_size) * batch_size
    draw = crops.crop_epoch(data.images, train, labels, data.centres, whole_batches)
    curves = training.fit(context.compile_context(model), draw, rates, batch_size, seed, checkpoint)
    any_size = context.context(len(classes))
    any_size.set_weights(model.get_weights())
    return any_size, curves


def classify(
    forward: maps.Forward,
    images: dict[str, np.ndarray],
    nuclei: pd.DataFrame,
    n_classes: int,
    temperature: float,
) -> np.ndarray:
    """(N, classes) probabilities at the rows (image, x, y) of `nuclei`."""
    probabilities, xy = np.empty((len(nuclei), n_classes)), nuclei[["x", "y"]].to_numpy(float)
    for image, rows in nuclei.groupby("image").indices.items():
        probabilities[rows] = maps.classify(
            maps.compute(forward, images[str(image)]), xy[rows], temperature
        )
    return probabilities
