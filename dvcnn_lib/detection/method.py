"""`context` as a method that `run` can fit, like any of the paper's."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import keras
import numpy as np
import pandas as pd

from dvcnn_lib.detection import crops, maps, measures, training
from dvcnn_lib.detection.cohorts import Cohort
from dvcnn_lib.experiments import stages
from dvcnn_lib.experiments.folds import Classifier, Fold
from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.files import digest
from dvcnn_lib.models import context, hardware, pretrained


def network(config: Config, outlines: bool = False) -> keras.Model:
    """The network for training crops, with ImageNet's weights in its encoder."""
    assert config.context is not None
    encoder = config.context.encoder
    untrained = context.context(len(config.classes), crops.SIDE, outlines, encoder)
    return pretrained.load_imagenet(untrained, pretrained.ENCODERS[encoder])


def train(
    on_crops: keras.Model, shares: Mapping[Cohort, float], n_crops: int, config: Config, fold: Fold
) -> keras.Model:
    """Train `on_crops` as `training.fit` does. Returns it balanced, and for images of any size."""
    recipe = config.context
    assert recipe is not None
    rates = training.cosine_rates(config.rate, config.epochs)
    schedule = stages.schedule_of("context", on_crops, rates, config, fold)
    of_crops = digest([n_crops, recipe.stain_sigma, recipe.bump_px, list(shares.values())])
    schedule = replace(schedule, checkpoint=schedule.checkpoint.with_suffix(f".{of_crops}.npz"))
    curves = training.fit(on_crops, shares, config.classes, recipe, n_crops, schedule)
    fold.curves["context"] = curves

    outlines = context.has_outlines(on_crops)
    with hardware.precision(hardware.fast_precision()):
        any_size = context.context(len(config.classes), outlines=outlines, encoder=recipe.encoder)
    any_size.set_weights(on_crops.get_weights())
    class_shares = np.bincount(fold.labels) / len(fold.labels)
    factors = class_shares**-recipe.balance
    factors[config.classes.index("inflammatory")] *= recipe.inflammatory_odds
    training.scale_odds(any_size, factors)
    return any_size


def classify(
    trained: keras.Model, config: Config, images: Mapping[str, np.ndarray], nuclei: pd.DataFrame
) -> np.ndarray:
    """(N, classes) probabilities for the rows (image, x, y) of `nuclei`."""
    assert config.context is not None
    probabilities = np.empty((len(nuclei), len(config.classes)))
    xy = nuclei[["x", "y"]].to_numpy(float)
    for image, rows in nuclei.groupby("image").indices.items():
        logits = maps.compute(trained.predict_on_batch, images[str(image)], len(config.classes))
        probabilities[rows] = maps.classify(logits, xy[rows], config.context.temperature)
    return probabilities


def fit(config: Config, fold: Fold) -> Classifier:
    """Train on the fold. A full run on four classes also measures how well it finds nuclei."""
    recipe = config.context
    assert recipe is not None
    on_crops = stages.start("context", partial(network, config), config, fold)
    cohort = Cohort(fold.data.images, fold.data.centres, fold.nuclei)
    n_crops = max(1, len(fold.nuclei) // recipe.nuclei_per_crop)
    trained = train(on_crops, {cohort: 1.0}, n_crops, config, fold)
    forward = trained.predict_on_batch

    def measure(test: pd.DataFrame) -> dict[str, pd.DataFrame]:
        # By nucleus, the centre map has trained on the very images that are held out.
        if config.experiment != "four-class" or config.split == "by-nucleus":
            return {}
        tables = {"detection": measures.detection(forward, fold.data, test, recipe)}
        if config.split == "by-image":
            tables["field"] = measures.field_of_view(forward, fold.data, test)
        return tables

    return Classifier(partial(classify, trained, config, fold.data.images), trained, measure)
