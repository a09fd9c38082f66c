"""Staged training: each branch on its own, then both together."""

from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pandas as pd

from dvcnn_lib.data import patches, splits
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.experiments import training
from dvcnn_lib.experiments.protocol import STAGES, Config
from dvcnn_lib.models import baselines, dvcnn, hardware
from dvcnn_lib.models.architecture import VIEWS


def trained(config: Config, data: Dataset, fold: int, checkpoints: Path) -> tuple[keras.Model, dict[str, training.Curves]]:
    """The network of one fold, and the curves of each of its stages.

    Stages that `checkpoints` already holds are loaded, not trained again.
    """
    config = replace(config, model=config.network)
    curves: dict[str, training.Curves] = {}
    branches = []
    for stage in STAGES[:-1] if config.model == "dual" else ():
        model, earlier = trained(replace(config, model=stage), data, fold, checkpoints)
        branches.append(model)
        curves |= earlier

    seed = [config.seed, fold, *config.model.encode()]
    keras.utils.set_random_seed(int(np.random.default_rng(seed).integers(2**31)))
    policy = hardware.fast_precision()
    with hardware.precision(policy):
        if config.model == "dual":
            model = dvcnn.dual(branches[0], branches[1], config.architecture.fusion)
        elif config.model == "sspp":
            model = baselines.softmax_cnn(len(config.classes))
        elif config.model == "vgg16":
            model = baselines.vgg16(len(config.classes))
        else:
            model = dvcnn.branch(config.model, len(config.classes), config.architecture)

    train, _ = splits.folds(splits.assign(data.nuclei, config.experiment, config.split))[fold]
    draw = training.patch_epoch(
        patches.windows(data.images, train, edge=config.edge),
        pd.Index(config.classes).get_indexer(train.label),
        VIEWS[config.model],
        config.orientations == "all",
        config.centre_late,
    )
    identity = [config.to_json(), fold, data.checksum, keras.backend.backend(), policy]
    checkpoint = training.checkpoint_path(checkpoints, f"{config.model}-fold{fold}", identity)
    training.compile_classifier(model)
    curves[config.model] = training.fit(model, draw, config.rates, config.batch_size, seed, checkpoint)
    return model, curves


def classify(model: keras.Model, config: Config, data: Dataset, nuclei: pd.DataFrame) -> np.ndarray:
    """(N, classes) probabilities. `nep` averages them over the centres near each given one."""
    radius = config.nep_radius if config.model == "nep" else 0
    wide = patches.windows(data.images, nuclei, patches.WINDOW + 2 * radius, config.edge)
    offsets = [at for at in np.ndindex(2 * radius + 1, 2 * radius + 1) if np.hypot(*np.subtract(at, radius)) <= radius]
    total = np.zeros((len(nuclei), len(config.classes)))
    for top, left in offsets if len(nuclei) else ():
        window = wide[:, top : top + patches.WINDOW, left : left + patches.WINDOW]
        inputs = training.as_inputs(patches.views(window, VIEWS[config.network], config.centre_late))
        total += model.predict(inputs, batch_size=config.batch_size, verbose=0)
    return total / len(offsets)
