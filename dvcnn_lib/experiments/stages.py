"""Staged training: each branch on its own, then both together."""

from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pandas as pd

from dvcnn_lib.data import patches, splits
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.detection import crops
from dvcnn_lib.detection import training as context_training
from dvcnn_lib.experiments import training
from dvcnn_lib.experiments.protocol import STAGES, Config
from dvcnn_lib.models import baselines, context, dvcnn, hardware
from dvcnn_lib.models.architecture import VIEWS
from dvcnn_lib.models.pretrained import load_imagenet


def _untrained(config: Config, branches: list[keras.Model]) -> keras.Model:
    n_classes = len(config.classes)
    match config.model:
        case "dual":
            return dvcnn.dual(branches[0], branches[1], config.architecture.fusion)
        case "sspp":
            return baselines.softmax_cnn(n_classes)
        case "vgg16":
            return load_imagenet(baselines.vgg16(n_classes), baselines.VGG16)
        case "context":
            return load_imagenet(context.context(n_classes, crops.SIDE), context.ENCODER)
    return dvcnn.branch(config.model, n_classes, config.architecture)


def trained(
    config: Config, data: Dataset, fold: int, checkpoints: Path
) -> tuple[keras.Model, dict[str, training.Curves]]:
    """The network of one fold, and the curves of each of its stages.

    Stages that `checkpoints` already holds are loaded, not trained again.
    """
    balance = config.context.balance if config.context else 0
    recipe = config.context and replace(config.context, threshold=0, temperature=1, balance=0)
    config = replace(config, model=config.network, context=recipe)  # only what shapes the training
    curves: dict[str, training.Curves] = {}
    branches = []
    for stage in STAGES[:-1] if config.model == "dual" else ():
        model, earlier = trained(replace(config, model=stage), data, fold, checkpoints)
        branches.append(model)
        curves |= earlier

    seed = [config.seed, fold, *config.model.encode()]
    keras.utils.set_random_seed(int(np.random.default_rng(seed).integers(2**31)))
    policy = hardware.fast_precision()
    identity = [config.to_json(), fold, data.checksum, keras.backend.backend(), policy]
    checkpoint = training.checkpoint_path(checkpoints, f"{config.model}-fold{fold}", identity)
    train, _ = splits.folds(splits.assign(data.nuclei, config.experiment, config.split))[fold]
    schedule = config.rates, config.batch_size, seed, checkpoint

    with hardware.precision(policy):
        model = _untrained(config, branches)
        if config.context:
            n_crops = len(train) // config.context.nuclei_per_crop
            model, own = context_training.fit(
                model, data, train, config.classes, n_crops, *schedule
            )
            shares = train.label.value_counts(normalize=True)[list(config.classes)].to_numpy()
            context.scale_odds(model, shares**-balance)
        else:
            draw = training.patch_epoch(
                patches.windows(data.images, train, edge=config.edge),
                pd.Index(config.classes).get_indexer(train.label),
                VIEWS[config.model],
                config.orientations == "all",
                config.centre_late,
            )
            own = training.fit(training.compile_classifier(model), draw, *schedule)
    return model, curves | {config.model: own}


def classify(model: keras.Model, config: Config, data: Dataset, nuclei: pd.DataFrame) -> np.ndarray:
    """(N, classes) probabilities. `nep` averages them over the centres near each given one."""
    if config.context:
        n_classes, temperature = len(config.classes), config.context.temperature
        return context_training.classify(
            model.predict_on_batch, data.images, nuclei, n_classes, temperature
        )
    radius = config.nep_radius if config.model == "nep" else 0
    wide = patches.windows(data.images, nuclei, patches.WINDOW + 2 * radius, config.edge)
    offsets = [
        at
        for at in np.ndindex(2 * radius + 1, 2 * radius + 1)
        if np.hypot(*np.subtract(at, radius)) <= radius
    ]
    total = np.zeros((len(nuclei), len(config.classes)))
    for top, left in offsets if len(nuclei) else ():
        window = wide[:, top : top + patches.WINDOW, left : left + patches.WINDOW]
        inputs = training.as_inputs(
            patches.views(window, VIEWS[config.network], config.centre_late)
        )
        parts = training.batches(inputs, config.batch_size)
        total += np.concatenate([model.predict_on_batch(part) for part in parts])
    return total / len(offsets)
