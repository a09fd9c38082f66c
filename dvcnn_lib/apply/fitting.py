"""Fitting a Keras network to the user's labels."""

from pathlib import Path

import keras
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dvcnn_lib.data import patches
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.detection import crops, maps, outlines
from dvcnn_lib.detection import training as context_training
from dvcnn_lib.detection.cohorts import Cohort
from dvcnn_lib.detection.matching import RADIUS
from dvcnn_lib.experiments import training
from dvcnn_lib.experiments.methods import MODELS
from dvcnn_lib.models import context, export, hardware, runtime, store

CONTEXT_RECIPE = MODELS["context-pooled"].settings
CONTEXT_FINE_TUNING_RATE = 7e-4  # random weights start at the recipe's own rate
NUCLEI_PER_CROP = 24
CROPS_PER_EPOCH = (64, 800)  # the fewest and the most
DUAL_RATE = 1e-3
DUAL_BATCH_SIZE = 64


def _with_own_finds(data: Dataset, finder: store.Saved) -> Cohort:
    """The user's labels, with the centres and outlines that `finder` gives in their images.

    So unlabelled nuclei are not learnt as background, a click beside a centre does not move it,
    and the outlines are not forgotten. A given nucleus that `finder` misses becomes a centre too.
    """
    network = runtime.compile_network(finder)
    tables, instances = [], {}
    for scene, given in data.centres.groupby("image"):
        pixels = data.images[str(scene)]
        logits = maps.compute(network, pixels, len(finder.classes))
        found = maps.find(logits, finder.card["threshold"], finder.card["peak_cells"])
        xy = given[["x", "y"]].to_numpy()
        distance, _ = KDTree(found).query(xy)
        centres = np.vstack([found, xy[distance > RADIUS]])
        tables.append(pd.DataFrame(centres, columns=["x", "y"]).assign(image=scene))
        if finder.outlines_nuclei:
            instances[str(scene)] = outlines.label_image(maps.outline(logits, found), pixels.shape)
    return Cohort(data.images, pd.concat(tables), data.nuclei, instances)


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
            network = context.context(len(classes), crops.SIDE, source.outlines_nuclei)
        else:
            network = export.rebuild(source, classes, crops.SIDE)
    labels = pd.Index(classes).get_indexer(data.nuclei.label)

    if source.finds_nuclei:
        rate = CONTEXT_RECIPE["rate"] if fresh else CONTEXT_FINE_TUNING_RATE
        rates = context_training.cosine_rates(rate, epochs)
        schedule = training.Schedule(rates, CONTEXT_RECIPE["batch_size"], [seed], checkpoint)
        n_crops = int(np.clip(len(labels) / NUCLEI_PER_CROP, *CROPS_PER_EPOCH))
        shares = {_with_own_finds(data, source): 1.0}
        context_training.fit(network, shares, classes, CONTEXT_RECIPE["context"], n_crops, schedule)
    else:
        rates = context_training.cosine_rates(DUAL_RATE, epochs)
        schedule = training.Schedule(rates, DUAL_BATCH_SIZE, [seed], checkpoint)
        windows = patches.windows(data.images, data.nuclei)
        draw = training.patch_epoch(windows, labels, training.view_sizes(network))
        training.fit(training.compile_classifier(network), draw, schedule)
    return network
