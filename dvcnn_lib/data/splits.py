"""Which nuclei train a model and which test it. No split depends on a run's seed."""

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from dvcnn_lib.data.crc import CLASSES, manifest
from dvcnn_lib.errors import InputError

EXPERIMENTS = {"four-class": CLASSES, "three-class": CLASSES[:3]}
SPLITS = ("by-nucleus", "by-image", "by-block", "validation", "all")
TRAIN_ONLY = -1  # the fold of a nucleus that is never held out
IMAGES_PER_BLOCK = 50
THREE_CLASS_TEST_SHARE = 1 / 6  # the paper tests on 3,401 of 20,405 nuclei


def assign(nuclei: pd.DataFrame, experiment: str, split: str) -> pd.DataFrame:
    """Give each nucleus of an experiment the fold that holds it out.

    Args:
        nuclei: A data set's nuclei, with the columns `image` and `label`.
        experiment: `four-class` or `three-class`.
        split: `by-nucleus`, `by-image` or `by-block`. `validation` stays inside fold 0 of
            `by-image`, and is for making choices. `all` holds nothing out.

    Returns:
        The rows that take part. Their `fold` is 0, 1, or -1 for a nucleus that only trains.
    """
    nuclei = nuclei[nuclei.label.isin(EXPERIMENTS[experiment])]
    images = manifest().loc[nuclei.image]
    rows = np.arange(len(nuclei))
    fold = np.full(len(nuclei), TRAIN_ONLY)
    match split, experiment:
        case "by-nucleus", "four-class":
            halves = StratifiedKFold(2, shuffle=True, random_state=0)
            for number, (_, test) in enumerate(halves.split(rows, nuclei.label)):
                fold[test] = number
        case "by-nucleus", "three-class":
            size = round(len(rows) * THREE_CLASS_TEST_SHARE)
            _, test = train_test_split(rows, test_size=size, stratify=nuclei.label, random_state=0)
            fold[test] = 0
        case "by-image", "four-class":
            fold = images.fold.to_numpy(int)
        case "by-image", "three-class":
            fold[images.three_class == "test"] = 0
        case "by-block", _:
            fold = manifest().index.get_indexer(images.index) // IMAGES_PER_BLOCK
        case "validation", _:
            fold[images.validation == "yes"] = 0
            in_fold_0 = (images.fold == "0").to_numpy()
            return nuclei.assign(fold=fold)[in_fold_0]
        case "all", _:
            pass
        case _:
            raise InputError(f"split is {split!r}, but must be one of: {', '.join(SPLITS)}.")
    return nuclei.assign(fold=fold)


def folds(assigned: pd.DataFrame) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """The training nuclei and the test nuclei of each fold, from the table that `assign` gives."""
    last_fold = max(assigned.fold.max(), 0)  # `all` is one fold, with no test nuclei
    pairs = []
    for number in range(last_fold + 1):
        held_out = assigned.fold == number
        pairs.append((assigned[~held_out], assigned[held_out]))
    return pairs


def with_every_split(nuclei: pd.DataFrame) -> pd.DataFrame:
    """The nuclei with a column of folds for each experiment and split, as `four-class/by-image`.

    A cell is empty where the nucleus takes no part.
    """
    table = nuclei.copy()
    for experiment in EXPERIMENTS:
        for split in SPLITS:
            if split != "all":
                fold = assign(nuclei, experiment, split).fold
                table[f"{experiment}/{split}"] = fold.astype("Int64")
    return table
