"""Training `context`: one recipe, for the data set and for a user's labels."""

import math

import keras
import numpy as np
import pandas as pd

from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.detection import crops, loss
from dvcnn_lib.experiments import training
from dvcnn_lib.experiments.folds import Curves
from dvcnn_lib.models import context
from dvcnn_lib.models.hardware import has_gpu

WARM_UP_EPOCHS = 2
WEIGHT_DECAY = 0.05


def cosine_rates(peak: float, epochs: int) -> list[float]:
    """The learning rate of each epoch: a warm-up, and half a cosine down to zero."""
    rates = []
    for epoch in range(epochs):
        warm_up = min(1, (epoch + 0.5) / WARM_UP_EPOCHS)
        rates.append(peak * warm_up * (1 + math.cos(math.pi * epoch / epochs)) / 2)
    return rates


def fit(
    network: keras.Model,
    data: Dataset,
    nuclei: pd.DataFrame,
    labels: np.ndarray,
    n_crops: int,
    schedule: training.Schedule,
) -> Curves:
    """Train a network for crops of `crops.SIDE` in place, with AdamW.

    Args:
        network: `context`, untrained or not.
        data: The images, and all their centres.
        nuclei: `image`, `x` and `y` of the nuclei whose classes it learns.
        labels: (N,) their class numbers.
        n_crops: The crops in an epoch. They are rounded up to whole batches.
        schedule: The rates, the batch size, the seed and the checkpoint.
    """
    optimizer = keras.optimizers.AdamW(weight_decay=WEIGHT_DECAY, beta_2=0.99)
    optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
    network.compile(optimizer, loss.loss, metrics=[loss.accuracy], jit_compile=has_gpu())
    batches = math.ceil(n_crops / schedule.batch_size)
    draw = crops.crop_epoch(
        data.images, nuclei, labels, data.centres, batches * schedule.batch_size
    )
    return training.fit(network, draw, schedule)


def scale_odds(network: keras.Model, factors: np.ndarray) -> None:
    """Multiply each class's odds by its own of the (classes,) factors, in the weights."""
    bias = network.get_layer("scores").bias
    bias.assign(bias.numpy() + np.tile(np.log(factors), context.CELLS))
