"""Scores under resampling of whole images, since the nuclei of one image are not independent.

Every model of a split gets the same resamples, so a difference of two is paired. Each result has
1 + RESAMPLES values, and the first is the score of the data as it is. A test holds these equal
to scikit-learn's scores of the same images, which would take minutes to compute one by one.
"""

from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd

from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import metrics

RESAMPLES = 2000


@cache
def weights(n_images: int) -> np.ndarray:
    """(1 + RESAMPLES, images): how often each image is drawn. The first row has each once."""
    chances = np.full(n_images, 1 / n_images)
    drawn = np.random.default_rng(0).multinomial(n_images, chances, RESAMPLES)
    return np.vstack([np.ones(n_images), drawn])


def divide(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """`above / below`, and NaN where `below` is 0."""
    return above / np.where(below > 0, below, np.nan)


def ratio(above: np.ndarray | pd.Series, below: np.ndarray | pd.Series) -> np.ndarray:
    """The total of one (images,) count over that of another. It is NaN where that one is 0."""
    drawn = weights(len(above))
    return divide(np.dot(drawn, above), np.dot(drawn, below))


def of_counts(counts: pd.DataFrame) -> dict[str, np.ndarray]:
    """F1 and accuracy, overall and by class, from rows of image, label, predicted and count."""
    classes = pd.Index(sorted({*counts.label.unique(), *counts.predicted.unique()}))
    image, names = pd.factorize(counts.image, sort=True)
    cells = (image, classes.get_indexer(counts.label), classes.get_indexer(counts.predicted))
    per_image = np.zeros((len(names), len(classes), len(classes)))
    np.add.at(per_image, cells, counts["count"].to_numpy())
    confusion = np.tensordot(weights(len(names)), per_image, axes=1)

    right = confusion.diagonal(axis1=1, axis2=2)
    true = confusion.sum(axis=2)
    called = confusion.sum(axis=1)
    f1 = 2 * right / np.maximum(true + called, 1)
    result = {
        "weighted F1": (f1 * true).sum(axis=1) / true.sum(axis=1),
        "accuracy": right.sum(axis=1) / true.sum(axis=1),
    }
    recall = right / np.where(true > 0, true, np.nan)  # a resample may lack a class
    for i, name in enumerate(classes):
        result[f"F1 {name}"] = f1[:, i]
        result[f"accuracy {name}"] = recall[:, i]
    return result


def _area(ours: np.ndarray, theirs: np.ndarray, p: np.ndarray, member: np.ndarray) -> np.ndarray:
    """The chance that `p` is higher for one of the rows `ours` than for one of `theirs`.

    `member` is (N, images), with a 1 for the image of each row.
    """
    theirs = theirs[p[theirs].argsort()]
    # among_lowest[k, j]: how many of their k lowest rows are in image j
    among_lowest = np.pad(member[theirs].cumsum(axis=0), [(1, 0), (0, 0)])
    beaten = among_lowest[np.searchsorted(p[theirs], p[ours], "left")]
    beaten_or_tied = among_lowest[np.searchsorted(p[theirs], p[ours], "right")]
    # wins[i, j]: pairs of ours in image i and theirs in image j that are ranked rightly
    wins = member[ours].T @ (beaten + beaten_or_tied) / 2

    drawn = weights(member.shape[1])
    pairs = (drawn @ member[ours].sum(axis=0)) * (drawn @ member[theirs].sum(axis=0))
    return ((drawn @ wins) * drawn).sum(axis=1) / np.where(pairs > 0, pairs, np.nan)


def _auc(predictions: pd.DataFrame) -> np.ndarray:
    truth, p = metrics.arrays(predictions)
    image, names = pd.factorize(predictions.image, sort=True)
    member = np.eye(len(names))[image]
    areas = []
    for a, b in permutations(np.unique(truth), 2):
        areas.append(_area(np.flatnonzero(truth == a), np.flatnonzero(truth == b), p[:, a], member))
    return np.nanmean(areas, axis=0)


def _calibration_error(predictions: pd.DataFrame) -> np.ndarray:
    """How far confidence is from accuracy, over the bins weighted by their nuclei."""
    nuclei = metrics.confidence(predictions)
    image, names = pd.factorize(predictions.image, sort=True)
    excess = pd.crosstab(image, nuclei.bin, nuclei.confidence - nuclei.right, aggfunc="sum")
    drawn = weights(len(names))
    return abs(drawn @ excess.fillna(0).to_numpy()).sum(axis=1) / (drawn @ np.bincount(image))


OF_PROBABILITIES = {"AUC": _auc, "calibration error": _calibration_error}


def of_predictions(predictions: pd.DataFrame, metric: str) -> np.ndarray:
    """One metric, from rows of `image`, `label`, and either `p_<class>...` or `predicted`."""
    has_probabilities = bool(metrics.classes_of(predictions))
    if metric in OF_PROBABILITIES:
        if not has_probabilities:
            raise InputError(f"{metric} needs probabilities, in a column p_<class> for each class.")
        return OF_PROBABILITIES[metric](predictions)
    if has_probabilities:
        predictions = predictions.assign(predicted=metrics.likeliest(predictions))
    known = of_counts(predictions.assign(count=1))
    if metric not in known:
        choices = ", ".join([*OF_PROBABILITIES, *known])
        raise InputError(f"{metric} is not a metric. The metrics are: {choices}.")
    return known[metric]
