"""The paper's scores, from scikit-learn."""

import numpy as np
import pandas as pd
from sklearn import metrics

CONFIDENCE_BINS = 15  # equally wide, for the calibration error
SUM_TOLERANCE = 0.02  # of probabilities that were rounded to two decimals, or to bfloat16


def are_probabilities(p: np.ndarray) -> bool:
    """Whether each row of (N, classes) numbers is not negative and sums to 1."""
    return bool((p >= 0).all() and np.allclose(p.sum(axis=1), 1, atol=SUM_TOLERANCE))


def classes_of(predictions: pd.DataFrame) -> list[str]:
    """The classes that a table has `p_<class>` columns for."""
    return [column.removeprefix("p_") for column in predictions if str(column).startswith("p_")]


def arrays(predictions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """(N,) true class numbers, and (N, classes) probabilities that sum to 1 despite rounding."""
    classes = classes_of(predictions)
    p = predictions[[f"p_{name}" for name in classes]].to_numpy(float)
    return pd.Index(classes).get_indexer(predictions.label), p / p.sum(axis=1, keepdims=True)


def multiclass_auc(truth: np.ndarray, p: np.ndarray) -> float:
    """Hand and Till's AUC of (N,) class numbers and (N, classes) probabilities.

    It is the mean over the pairs of classes that occur, and NaN if only one does.
    """
    if len(np.unique(truth)) < 2:
        return float("nan")
    if p.shape[1] == 2:
        return float(metrics.roc_auc_score(truth, p[:, 1]))
    return float(metrics.roc_auc_score(truth, p, multi_class="ovo", labels=range(p.shape[1])))


def label_scores(truth: np.ndarray, predicted: np.ndarray, classes: list[str]) -> dict[str, float]:
    """Weighted F1, accuracy and each class's F1, from (N,) true and predicted class numbers."""
    options = {"labels": range(len(classes)), "zero_division": 0}
    result = {
        "weighted F1": float(metrics.f1_score(truth, predicted, average="weighted", **options)),
        "accuracy": float(metrics.accuracy_score(truth, predicted)),
    }
    per_class = metrics.f1_score(truth, predicted, average=None, **options)
    for name, f1 in zip(classes, per_class, strict=True):
        result[f"F1 {name}"] = float(f1)
    return result


def scores(predictions: pd.DataFrame) -> dict[str, float]:
    """`AUC`, `weighted F1`, `accuracy` and each `F1 <class>`, all from 0 to 1.

    `predictions` has a row per nucleus, with its `label` and a `p_<class>` for each class.
    """
    truth, p = arrays(predictions)
    of_labels = label_scores(truth, p.argmax(axis=1), classes_of(predictions))
    return {"AUC": multiclass_auc(truth, p)} | of_labels


def likeliest(predictions: pd.DataFrame) -> np.ndarray:
    """(N,) the name of the class with the highest probability."""
    _, p = arrays(predictions)
    return np.take(classes_of(predictions), p.argmax(axis=1))


def confidence(predictions: pd.DataFrame) -> pd.DataFrame:
    """Each nucleus's highest probability as `confidence`, whether it is `right`, and its `bin`."""
    truth, p = arrays(predictions)
    table = pd.DataFrame({"confidence": p.max(axis=1), "right": p.argmax(axis=1) == truth})
    return table.assign(bin=np.ceil(table.confidence * CONFIDENCE_BINS))
