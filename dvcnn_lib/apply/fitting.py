"""Fitting a Keras network to the user's labels."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dvcnn_lib.data import patches
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.detection import crops, maps
from dvcnn_lib.detection.matching import RADIUS
from dvcnn_lib.experiments.protocol import cosine_rates
from dvcnn_lib.models import runtime, store
from dvcnn_lib.models.architecture import VIEWS, Architecture

if TYPE_CHECKING:
    import keras


def _with_found_centres(data: Dataset, finder: store.Saved) -> Dataset:
    """Add the nuclei that `finder` sees, so that unlabelled ones are not learnt as background."""
    network, tables = runtime.compile_network(finder), [data.centres]
    for scene, given in data.centres.groupby("image"):
        found = maps.find(maps.compute(network, data.images[str(scene)]), finder.card["threshold"])
        distance, _ = KDTree(given[["x", "y"]]).query(found)
        tables.append(
            pd.DataFrame(found[distance > RADIUS], columns=["x", "y"]).assign(image=scene)
        )
    return replace(data, centres=pd.concat(tables))


def fit(
    source: store.Saved,
    fresh: bool,
    data: Dataset,
    classes: list[str],
    epochs: int,
    seed: int,
    checkpoint: Path,
) -> "keras.Model":
    """Train on `data`, from the weights of `source` or, if `fresh`, from random ones."""
    import keras

    from dvcnn_lib.detection import training as context_training
    from dvcnn_lib.experiments import training
    from dvcnn_lib.models import export, hardware

    keras.utils.set_random_seed(seed)
    with hardware.precision(hardware.fast_precision()):
        if fresh:
            model = export.build("context", len(classes), Architecture(), crops.SIDE)
        else:
            model = export.rebuild(source, classes, crops.SIDE)
        if source.finds_nuclei:
            n_crops = int(np.clip(len(data.nuclei) / 24, 64, 800))
            rates = cosine_rates(2e-3 if fresh else 7e-4, epochs)
            data = _with_found_centres(data, source)
            return context_training.fit(
                model, data, data.nuclei, classes, n_crops, rates, 8, [seed], checkpoint
            )[0]
    numbers = pd.Index(classes).get_indexer(data.nuclei.label)
    draw = training.patch_epoch(patches.windows(data.images, data.nuclei), numbers, VIEWS["dual"])
    training.fit(
        training.compile_classifier(model), draw, cosine_rates(1e-3, epochs), 64, [seed], checkpoint
    )
    return model
