"""The paper's scores, from scikit-learn."""

import numpy as np
import pandas as pd
from sklearn import metrics

from dvcnn_lib.detection.matching import MISSING, UNLABELLED


def classes_of(predictions: pd.DataFrame) -> list[str]:
    """The classes that a table has `p_<class>` columns for."""
    return [column[2:] for column in predictions if str(column).startswith("p_")]


def arrays(predictions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """(N,) true class numbers, and (N, classes) probabilities that sum to 1 despite rounding."""
    classes = classes_of(predictions)
    p = predictions[[f"p_{name}" for name in classes]].to_numpy(float)
    return pd.Index(classes).get_indexer(predictions.label), p / p.sum(axis=1, keepdims=True)


def multiclass_auc(truth: np.ndarray, p: np.ndarray) -> float:
    """Hand and Till's AUC: the mean over pairs of the classes that occur."""
    if len(np.unique(truth)) < 2:
        return float("nan")
    if p.shape[1] == 2:
        return float(metrics.roc_auc_score(truth, p[:, 1]))
    return float(metrics.roc_auc_score(truth, p, multi_class="ovo", labels=range(p.shape[1])))


def label_scores(truth: np.ndarray, predicted: np.ndarray, classes: list[str]) -> dict[str, float]:
    """Weighted F1, accuracy and each class's F1, from class numbers."""
    options = {"labels": range(len(classes)), "zero_division": 0}
    per_class = metrics.f1_score(truth, predicted, average=None, **options)
    return {
        "weighted F1": float(metrics.f1_score(truth, predicted, average="weighted", **options)),
        "accuracy": float(metrics.accuracy_score(truth, predicted)),
    } | {f"F1 {name}": float(f1) for name, f1 in zip(classes, per_class, strict=True)}


def scores(predictions: pd.DataFrame) -> dict[str, float]:
    """Every score of a table with the columns `label` and `p_<class>`."""
    truth, p = arrays(predictions)
    return {"AUC": multiclass_auc(truth, p)} | label_scores(
        truth, p.argmax(axis=1), classes_of(predictions)
    )


def detection_scores(cells: pd.DataFrame, counts: np.ndarray) -> dict[str, np.ndarray]:
    """From rows of label and predicted, either of which may be `MISSING`, and (..., rows) counts.

    Joint F1 is the weighted F1 in which a nucleus must be both found and classified. Nuclei
    without a label are left out of it, and every false find counts against it.
    """

    def total(rows: pd.Series) -> np.ndarray:
        return counts @ rows.to_numpy(float)

    def f1(true: pd.Series, found: pd.Series) -> np.ndarray:
        return 2 * total(true & found) / np.maximum(total(true) + total(found), 1)

    true, found, known = (
        cells.label != MISSING,
        cells.predicted != MISSING,
        cells.label != UNLABELLED,
    )
    scores = {
        "detection precision": total(true & found) / np.maximum(total(found), 1),
        "detection recall": total(true & found) / total(true),
        "detection F1": f1(true, found),
    }
    if classes := sorted(set(cells.label[true & known])):
        parts = [
            total(cells.label == c) * f1(cells.label == c, known & (cells.predicted == c))
            for c in classes
        ]
        scores["joint F1"] = np.sum(parts, axis=0) / total(true & known)
    return scores


def confidence(predictions: pd.DataFrame, bins: int = 15) -> pd.DataFrame:
    """Each nucleus's confidence, whether it is right, and its one of equally wide bins."""
    truth, p = arrays(predictions)
    table = pd.DataFrame({"confidence": p.max(axis=1), "right": p.argmax(axis=1) == truth})
    return table.assign(bin=np.ceil(table.confidence * bins))
