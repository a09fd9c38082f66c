"""Scores of finding nuclei, from counts of pairs, misses and false finds."""

import numpy as np
import pandas as pd

from dvcnn_lib.detection.matching import MISSING, UNLABELLED
from dvcnn_lib.report import bootstrap


def detection_scores(cells: pd.DataFrame, counts: np.ndarray) -> dict[str, np.ndarray]:
    """Detection precision, recall and F1, and the joint F1.

    Joint F1 is the weighted F1 in which a nucleus must be both found and classified. Nuclei
    without a label are left out of it, and every false find counts against it.

    Args:
        cells: Rows of `label` and `predicted`, either of which may be `MISSING`.
        counts: (..., rows), how many nuclei each row stands for.
    """

    def total(rows: pd.Series) -> np.ndarray:
        return counts @ rows.to_numpy(float)

    def f1(true: pd.Series, found: pd.Series) -> np.ndarray:
        return 2 * total(true & found) / np.maximum(total(true) + total(found), 1)

    true = cells.label != MISSING
    found = cells.predicted != MISSING
    known = cells.label != UNLABELLED
    result = {
        "detection precision": total(true & found) / np.maximum(total(found), 1),
        "detection recall": total(true & found) / total(true),
        "detection F1": f1(true, found),
    }
    weighted = []
    for name in sorted(set(cells.label[true & known])):
        of_class = cells.label == name
        called_so = known & (cells.predicted == name)
        weighted.append(total(of_class) * f1(of_class, called_so))
    if weighted:
        result["joint F1"] = np.sum(weighted, axis=0) / total(true & known)
    return result


def resampled(counts: pd.DataFrame) -> dict[str, np.ndarray]:
    """`detection_scores` in each resample, from rows of image, label, predicted and count."""
    table = counts.pivot_table("count", "image", ["label", "predicted"], "sum", fill_value=0)
    cells = table.columns.to_frame(index=False)
    return detection_scores(cells, bootstrap.weights(len(table)) @ table.to_numpy())


def count_ratios(counts: pd.DataFrame) -> dict[str, np.ndarray]:
    """Found nuclei over marked ones in each resample: of all, and of each marked class."""
    found = counts.pivot_table("count", "image", "predicted", "sum", fill_value=0)
    marked = counts.pivot_table("count", "image", "label", "sum", fill_value=0)
    found = found.drop(columns=MISSING, errors="ignore")
    marked = marked.drop(columns=MISSING, errors="ignore")
    ratios = {"found over marked": bootstrap.ratio(found.sum(axis=1), marked.sum(axis=1))}
    for name in marked.columns.intersection(found.columns):
        ratios[f"{name} found over marked"] = bootstrap.ratio(found[name], marked[name])
    return ratios
