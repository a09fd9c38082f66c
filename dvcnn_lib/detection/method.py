"""`context` as a method that `run` can fit, like any of the paper's."""

from dataclasses import replace
from functools import partial

import keras
import numpy as np
import pandas as pd

from dvcnn_lib.detection import crops, maps, measures, training
from dvcnn_lib.experiments import stages
from dvcnn_lib.experiments.folds import Classifier, Fold
from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.models import context, hardware, pretrained


def network(config: Config) -> keras.Model:
    """The network for training crops, with ImageNet's weights in its encoder."""
    untrained = context.context(len(config.classes), crops.SIDE)
    return pretrained.load_imagenet(untrained, pretrained.RESNET18)


def _train(config: Config, fold: Fold) -> keras.Model:
    """The trained and balanced network, for images of any size."""
    assert config.context is not None
    on_crops = stages.start("context", partial(network, config), config, fold)
    rates = training.cosine_rates(config.rate, config.epochs)
    n_crops = max(1, len(fold.nuclei) // config.context.nuclei_per_crop)
    schedule = stages.schedule_of("context", on_crops, rates, config, fold)
    schedule = replace(schedule, checkpoint=schedule.checkpoint.with_suffix(f".{n_crops}.npz"))
    curves = training.fit(on_crops, fold.data, fold.nuclei, fold.labels, n_crops, schedule)
    fold.curves["context"] = curves

    with hardware.precision(hardware.fast_precision()):
        any_size = context.context(len(config.classes))
    any_size.set_weights(on_crops.get_weights())
    shares = np.bincount(fold.labels) / len(fold.labels)
    training.scale_odds(any_size, shares**-config.context.balance)
    return any_size


def fit(config: Config, fold: Fold) -> Classifier:
    """Train on the fold. A full run on four classes also measures how well it finds nuclei."""
    recipe = config.context
    assert recipe is not None
    trained = _train(config, fold)
    forward = trained.predict_on_batch

    def classify(nuclei: pd.DataFrame) -> np.ndarray:
        probabilities = np.empty((len(nuclei), len(config.classes)))
        xy = nuclei[["x", "y"]].to_numpy(float)
        for image, rows in nuclei.groupby("image").indices.items():
            logits = maps.compute(forward, fold.data.images[str(image)])
            probabilities[rows] = maps.classify(logits, xy[rows], recipe.temperature)
        return probabilities

    def measure(test: pd.DataFrame) -> dict[str, pd.DataFrame]:
        # By nucleus, the centre map has trained on the very images that are held out.
        if config.experiment != "four-class" or config.split == "by-nucleus":
            return {}
        tables = {"detection": measures.detection(forward, fold.data, test, recipe)}
        if config.split == "by-image":
            tables["field"] = measures.field_of_view(forward, fold.data, test)
        return tables

    return Classifier(classify, trained, measure)
