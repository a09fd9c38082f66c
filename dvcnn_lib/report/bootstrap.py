"""Scores under resampling of whole images, since the nuclei of one image are not independent.

Every model of a split gets the same resamples, so a difference of two is paired. Entry 0 of
each result is the score of the data as it is. A test holds it equal to scikit-learn's.
"""

from itertools import permutations

import numpy as np
import pandas as pd

from dvcnn_lib.experiments import metrics

RESAMPLES = 2000


def weights(n_images: int) -> np.ndarray:
    """(1 + RESAMPLES, images): how often each image is drawn."""
    drawn = np.random.default_rng(0).multinomial(
        n_images, np.full(n_images, 1 / n_images), RESAMPLES
    )
    return np.vstack([np.ones(n_images), drawn])


def of_counts(counts: pd.DataFrame) -> dict[str, np.ndarray]:
    """From rows of image, label, predicted and count."""
    classes = pd.Index(sorted({*counts.label, *counts.predicted}))
    image, names = pd.factorize(counts.image, sort=True)
    confusion = np.zeros((len(names), len(classes), len(classes)))
    np.add.at(
        confusion,
        (image, classes.get_indexer(counts.label), classes.get_indexer(counts.predicted)),
        counts["count"],
    )
    confusion = np.tensordot(weights(len(names)), confusion, 1)
    right, true, called = (
        confusion.diagonal(axis1=1, axis2=2),
        confusion.sum(axis=2),
        confusion.sum(axis=1),
    )
    f1 = 2 * right / np.maximum(true + called, 1)
    return {
        "weighted F1": (f1 * true).sum(axis=1) / true.sum(axis=1),
        "accuracy": right.sum(axis=1) / true.sum(axis=1),
    } | {f"F1 {name}": f1[:, i] for i, name in enumerate(classes)}


def _auc(truth: np.ndarray, p: np.ndarray, image: np.ndarray) -> np.ndarray:
    member, w, areas = np.eye(image.max() + 1)[image], weights(image.max() + 1), []
    for a, b in permutations(np.unique(truth), 2):
        ours, theirs = np.flatnonzero(truth == a), np.flatnonzero(truth == b)
        theirs = theirs[p[theirs, a].argsort()]
        below = np.pad(member[theirs].cumsum(axis=0), [(1, 0), (0, 0)])
        lower, not_higher = (
            np.searchsorted(p[theirs, a], p[ours, a], side) for side in ("left", "right")
        )
        # wins[i, j]: pairs of an `a` in image i and a `b` in image j that are ranked rightly
        wins = member[ours].T @ (below[lower] + below[not_higher]) / 2
        pairs = (w @ member[ours].sum(axis=0)) * (w @ below[-1])
        areas.append(((w @ wins) * w).sum(axis=1) / np.where(pairs, pairs, np.nan))
    return np.nanmean(areas, axis=0)


def _calibration_error(nuclei: pd.DataFrame, image: np.ndarray) -> np.ndarray:
    """How far confidence is from accuracy, over the bins weighted by their nuclei."""
    gaps = pd.crosstab(image, nuclei.bin, nuclei.confidence - nuclei.right, aggfunc="sum")
    w = weights(len(gaps))
    return abs(w @ gaps.fillna(0).to_numpy()).sum(axis=1) / (w @ np.bincount(image))


def of_predictions(predictions: pd.DataFrame) -> dict[str, np.ndarray]:
    """From a record's predictions."""
    truth, p = metrics.arrays(predictions)
    predicted = np.take(metrics.classes_of(predictions), p.argmax(axis=1))
    image = pd.factorize(predictions.image, sort=True)[0]
    return of_counts(predictions.assign(predicted=predicted, count=1)) | {
        "AUC": _auc(truth, p, image),
        "calibration error": _calibration_error(metrics.confidence(predictions), image),
    }


def of_detection(counts: pd.DataFrame) -> dict[str, np.ndarray]:
    """From rows of image, label, predicted and count, where either class may be missing."""
    table = counts.pivot_table("count", "image", ["label", "predicted"], "sum", fill_value=0)
    cells = table.columns.to_frame(index=False)
    return metrics.detection_scores(cells, weights(len(table)) @ table.to_numpy())
