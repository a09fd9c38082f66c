"""Pairing found nuclei with true ones."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

RADIUS = 6.0
MISSING, UNLABELLED = "(none)", "(unlabelled)"


def match(
    found: np.ndarray, truth: np.ndarray, radius: float = RADIUS
) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers of one-to-one pairs within `radius`: as many as possible, then the closest."""
    pairs = KDTree(found).sparse_distance_matrix(KDTree(truth), radius, output_type="ndarray")
    i, j, distance = pairs["i"], pairs["j"], pairs["v"]
    sure = (np.bincount(i)[i] == 1) & (np.bincount(j)[j] == 1)  # neither has a rival
    if sure.all():
        return i, j
    rows, row = np.unique(i[~sure], return_inverse=True)
    columns, column = np.unique(j[~sure], return_inverse=True)
    costs = sparse.csr_matrix((distance[~sure] + 1, (row, column)))
    unpaired = sparse.identity(len(rows)) * (radius + 1) * (len(rows) + 1)
    row, column = min_weight_full_bipartite_matching(sparse.hstack([costs, unpaired], "csr"))
    real = column < len(columns)
    return np.append(i[sure], rows[row[real]]), np.append(j[sure], columns[column[real]])


def outcomes(
    predicted: np.ndarray, labels: np.ndarray, found: np.ndarray, true: np.ndarray
) -> pd.DataFrame:
    """label, predicted: a row for each pair, each false find and each missed nucleus."""
    parts = [
        {"label": labels[true], "predicted": predicted[found]},
        {"label": MISSING, "predicted": np.delete(predicted, found)},
        {"label": np.delete(labels, true), "predicted": MISSING},
    ]
    return pd.concat([pd.DataFrame(part, dtype=str) for part in parts], ignore_index=True)
