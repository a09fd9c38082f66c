"""Fitting a Keras network to the user's labels."""

from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dvcnn_lib.data import patches
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.detection import crops, maps
from dvcnn_lib.detection import training as context_training
from dvcnn_lib.detection.matching import RADIUS
from dvcnn_lib.experiments import training
from dvcnn_lib.experiments.methods import MODELS
from dvcnn_lib.models import context, export, hardware, runtime, store

CONTEXT_RECIPE = MODELS["context"].settings
CONTEXT_FINE_TUNING_RATE = 7e-4  # random weights start at the recipe's own rate
NUCLEI_PER_CROP = 24
CROPS_PER_EPOCH = (64, 800)  # the fewest and the most
DUAL_RATE = 1e-3
DUAL_BATCH_SIZE = 64


def _with_found_centres(data: Dataset, finder: store.Saved) -> Dataset:
    """Add the nuclei that `finder` sees, so that unlabelled ones are not learnt as background."""
    network = runtime.compile_network(finder)
    tables = [data.centres]
    for scene, given in data.centres.groupby("image"):
        logits = maps.compute(network, data.images[str(scene)])
        found = maps.find(logits, finder.card["threshold"])
        distance, _ = KDTree(given[["x", "y"]]).query(found)
        further = pd.DataFrame(found[distance > RADIUS], columns=["x", "y"])
        tables.append(further.assign(image=scene))
    return replace(data, centres=pd.concat(tables))


def fit(
    source: store.Saved,
    fresh: bool,
    data: Dataset,
    classes: list[str],
    epochs: int,
    seed: int,
    checkpoint: Path,
) -> keras.Model:
    """Train on `data`, from the weights of `source` or, if `fresh`, from random ones."""
    keras.utils.set_random_seed(seed)
    with hardware.precision(hardware.fast_precision()):
        if fresh:
            network = context.context(len(classes), crops.SIDE)
        else:
            network = export.rebuild(source, classes, crops.SIDE)
    labels = pd.Index(classes).get_indexer(data.nuclei.label)

    if source.finds_nuclei:
        rate = CONTEXT_RECIPE["rate"] if fresh else CONTEXT_FINE_TUNING_RATE
        rates = context_training.cosine_rates(rate, epochs)
        schedule = training.Schedule(rates, CONTEXT_RECIPE["batch_size"], [seed], checkpoint)
        n_crops = int(np.clip(len(labels) / NUCLEI_PER_CROP, *CROPS_PER_EPOCH))
        data = _with_found_centres(data, source)
        context_training.fit(network, data, data.nuclei, labels, n_crops, schedule)
    else:
        rates = context_training.cosine_rates(DUAL_RATE, epochs)
        schedule = training.Schedule(rates, DUAL_BATCH_SIZE, [seed], checkpoint)
        windows = patches.windows(data.images, data.nuclei)
        draw = training.patch_epoch(windows, labels, training.view_sizes(network))
        training.fit(training.compile_classifier(network), draw, schedule)
    return network
