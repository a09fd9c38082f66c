"""What `run` and a method hand each other: a fold to fit to, and the classifier that results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dvcnn_lib.data import splits
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.experiments.protocol import Config

type Curves = dict[str, list[float]]  # the loss, accuracy and seconds of each epoch
type Classify = Callable[[pd.DataFrame], np.ndarray]  # image, x, y -> (N, classes) probabilities
type Measure = Callable[[pd.DataFrame], dict[str, pd.DataFrame]]  # test nuclei -> tables, by name


@dataclass(frozen=True, eq=False)
class Fold:
    """The training side of one fold.

    Attributes:
        number: Which fold is held out.
        data: The data set, for its images.
        nuclei: `image`, `x`, `y` and `label` of the nuclei to train on.
        labels: (N,) the number of each one's class, in the order of `Config.classes`.
        checkpoints: The folder for training's state, from which a stopped run continues.
        curves: Training adds each stage's learning curves here, for the record.
    """

    number: int
    data: Dataset
    nuclei: pd.DataFrame
    labels: np.ndarray
    checkpoints: Path
    curves: dict[str, Curves] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Classifier:
    """What a method gives back.

    Attributes:
        classify: From a table of `image`, `x` and `y` to (N, classes) probabilities.
        network: The trained Keras model, if there is one.
        measure: From the test nuclei to further tables for the record, such as `shifts`. It is
            called at the end of a full run, while the weights are still there.
    """

    classify: Classify
    network: Any = None
    measure: Measure | None = None


def divide(config: Config, data: Dataset, checkpoints: Path) -> list[tuple[Fold, pd.DataFrame]]:
    """Each fold of a run, with the nuclei that it holds out."""
    assigned = splits.assign(data.nuclei, config.experiment, config.split)
    folds = []
    for number, (train, test) in enumerate(splits.folds(assigned)):
        labels = pd.Index(config.classes).get_indexer(train.label)
        folds.append((Fold(number, data, train, labels, checkpoints), test))
    return folds
