"""Training `context`: one recipe, for the data set and for a user's labels."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import keras
import numpy as np

from dvcnn_lib.detection import crops, loss
from dvcnn_lib.detection.cohorts import Cohort
from dvcnn_lib.experiments import training
from dvcnn_lib.experiments.context_recipe import ContextRecipe
from dvcnn_lib.experiments.folds import Curves
from dvcnn_lib.models import context
from dvcnn_lib.models.hardware import uses_xla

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
    shares: Mapping[Cohort, float],
    classes: Sequence[str],
    recipe: ContextRecipe,
    n_crops: int,
    schedule: training.Schedule,
) -> Curves:
    """Train a network for crops of `crops.SIDE` in place, with AdamW.

    Args:
        network: `context`, untrained or not.
        shares: The cohorts to learn from, each with its share of the crops.
        classes: The network's classes.
        recipe: For the stains and the bumps.
        n_crops: The crops in an epoch. They are rounded up to whole batches.
        schedule: The rates, the batch size, the seed and the checkpoint.
    """
    optimizer = keras.optimizers.AdamW(weight_decay=WEIGHT_DECAY, beta_2=0.99)
    optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
    total = partial(loss.loss, n_classes=len(classes))
    accuracy = keras.metrics.MeanMetricWrapper(
        loss.accuracy, name="accuracy", n_classes=len(classes)
    )
    network.compile(optimizer, total, metrics=[accuracy], jit_compile=uses_xla())
    n_crops = math.ceil(n_crops / schedule.batch_size) * schedule.batch_size
    draw = crops.crop_epoch(shares, classes, recipe, n_crops, context.has_outlines(network))
    return training.fit(network, draw, schedule)


def scale_odds(network: keras.Model, factors: np.ndarray) -> None:
    """Multiply each class's odds by its own of the (classes,) factors, in the weights."""
    bias = network.get_layer("scores").bias
    bias.assign(bias.numpy() + np.tile(np.log(factors), context.CELLS))
