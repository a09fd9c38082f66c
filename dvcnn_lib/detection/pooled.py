"""`context-pooled`, the model that ships: a small `context` with outlines, trained on every cohort.

It first learns from the other cohorts alone, and then from those and the paper's data together.
The first stage does not depend on the fold, so all the runs of one seed share it.
"""

from dataclasses import replace

import keras
import numpy as np
import pandas as pd
from PIL import Image

from dvcnn_lib.data import crc
from dvcnn_lib.detection import cohorts, method, training
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import stages
from dvcnn_lib.experiments.folds import Classifier, Fold
from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.experiments.training import Schedule
from dvcnn_lib.files import digest
from dvcnn_lib.models import hardware

CROPS_PER_EPOCH = 400
ENLARGEMENT = crc.MPP / cohorts.MPP

#: Each cohort's share of the crops, in the first stage and in the second.
FIRST_SHARES = {"consep": 0.28, "brca": 0.24, "monuseg": 0.28, "nuinsseg": 0.20}
SECOND_SHARES = {"consep": 0.17, "brca": 0.16, "monuseg": 0.14, "nuinsseg": 0.08, "paper": 0.45}


def network(config: Config) -> keras.Model:
    """The network of `context`, with outlines."""
    return method.network(config, outlines=True)


def _enlarged_points(points: pd.DataFrame) -> pd.DataFrame:
    return points.assign(x=points.x * ENLARGEMENT, y=points.y * ENLARGEMENT)


def _enlarged_image(pixels: np.ndarray) -> np.ndarray:
    height, width, _ = pixels.shape
    size = round(width * ENLARGEMENT), round(height * ENLARGEMENT)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def first_stage(config: Config, fold: Fold, pool: dict[str, cohorts.Cohort]) -> keras.Model:
    """The network once it has learnt from the other cohorts."""
    assert config.context is not None
    fold_0 = replace(fold, number=0)
    trained = stages.start("cohorts", lambda: network(config), config, fold_0)
    rates = training.cosine_rates(config.rate, config.context.cohort_epochs)
    identity = [
        crc.checksum(*trained.get_weights()),
        [crc.checksum(cohort.centres[["x", "y"]].to_numpy()) for cohort in pool.values()],
        [rates, config.batch_size, config.context.stain_sigma, config.context.bump_px],
        [FIRST_SHARES, keras.backend.backend(), hardware.fast_precision()],
    ]
    checkpoint = fold.checkpoints / f"cohorts-{digest(identity)}.npz"
    schedule = Schedule(rates, config.batch_size, [config.seed], checkpoint)
    shares = {pool[name]: share for name, share in FIRST_SHARES.items()}
    fold.curves["cohorts"] = training.fit(
        trained, shares, config.classes, config.context, CROPS_PER_EPOCH, schedule
    )
    return trained


def fit(config: Config, fold: Fold) -> Classifier:
    """Train on the cohorts' training parts and on the fold, all at the cohorts' scale."""
    if config.experiment != "four-class":
        raise InputError("context-pooled has four classes. Choose four-class.")
    pool = {name: cohorts.read(name, "train") for name in FIRST_SHARES}
    on_crops = first_stage(config, fold, pool)

    images = {name: _enlarged_image(pixels) for name, pixels in fold.data.images.items()}
    nuclei = _enlarged_points(fold.nuclei)
    pool["paper"] = cohorts.Cohort(images, nuclei, nuclei, teaches_finding=False)
    shares = {pool[name]: share for name, share in SECOND_SHARES.items()}
    trained = method.train(on_crops, shares, CROPS_PER_EPOCH, config, fold)

    def classify(test: pd.DataFrame) -> np.ndarray:
        return method.classify(trained, config, images, _enlarged_points(test))

    return Classifier(classify, trained)
