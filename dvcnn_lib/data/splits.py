"""Which nuclei train a model and which test it. No split depends on a run's seed."""

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from dvcnn_lib.data.crc import CLASSES, manifest

EXPERIMENTS = {"four-class": CLASSES, "three-class": CLASSES[:3]}
SPLITS = ("by-nucleus", "by-image", "by-block", "validation", "all")
TRAIN_ONLY = -1


def assign(nuclei: pd.DataFrame, experiment: str, split: str) -> pd.DataFrame:
    """The nuclei that take part, each with the `fold` that holds it out, or `TRAIN_ONLY`.

    `validation` stays inside fold 0 of `by-image`, and is for making choices.
    `all` holds nothing out, and is for the models that ship.
    """
    nuclei = nuclei[nuclei.label.isin(EXPERIMENTS[experiment])]
    images = manifest().loc[nuclei.image]
    fold = np.full(len(nuclei), TRAIN_ONLY)
    match split, experiment:
        case "by-nucleus", "four-class":
            halves = StratifiedKFold(2, shuffle=True, random_state=0).split(fold, nuclei.label)
            for number, (_, test) in enumerate(halves):
                fold[test] = number
        case "by-nucleus", "three-class":
            sixth, rows = round(len(fold) / 6), np.arange(len(fold))  # 3,401 of 20,405
            _, test = train_test_split(rows, test_size=sixth, stratify=nuclei.label, random_state=0)
            fold[test] = 0
        case "by-image", "four-class":
            fold = images.fold.to_numpy(int)
        case "by-image", "three-class":
            fold[images.three_class == "test"] = 0
        case "by-block", _:
            fold = manifest().index.get_indexer(images.index) // 50
        case "validation", _:
            fold[images.validation == "yes"] = 0
            return nuclei.assign(fold=fold)[(images.fold == "0").to_numpy()]
        case "all", _:
            pass
        case _:
            raise ValueError(f"Unknown split {split!r}")
    return nuclei.assign(fold=fold)


def folds(assigned: pd.DataFrame) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """The (training, test) nuclei of each fold."""
    numbers = range(max(assigned.fold.max(), 0) + 1)
    return [(assigned[assigned.fold != n], assigned[assigned.fold == n]) for n in numbers]
