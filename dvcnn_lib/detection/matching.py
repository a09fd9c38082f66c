"""Pairing found nuclei with true ones."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree

RADIUS = 6.0
MISSING, UNLABELLED = "(none)", "(unlabelled)"


def _solve(pairs: np.ndarray, radius: float) -> np.ndarray:
    """(2, N): the best one-to-one choice among candidate pairs (i, j, distance v)."""
    rows, row = np.unique(pairs["i"], return_inverse=True)
    columns, column = np.unique(pairs["j"], return_inverse=True)
    costs = sparse.csr_matrix((pairs["v"] + 1, (row, column)))
    unpaired = sparse.identity(len(rows)) * (radius + 1) * (len(rows) + 1)
    row, column = min_weight_full_bipartite_matching(sparse.hstack([costs, unpaired], "csr"))
    real = column < len(columns)
    return np.array([rows[row[real]], columns[column[real]]])


def match(
    found: np.ndarray, truth: np.ndarray, radius: float = RADIUS
) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers of one-to-one pairs within `radius`: as many as possible, then the closest."""
    pairs = KDTree(found).sparse_distance_matrix(KDTree(truth), radius, output_type="ndarray")
    if not len(pairs):
        return np.empty(0, int), np.empty(0, int)
    # Clusters of rivals are independent. Solving 500 at a time keeps the time linear.
    nodes = len(found) + len(truth)
    graph = sparse.coo_matrix(
        (np.ones(len(pairs)), (pairs["i"], len(found) + pairs["j"])), (nodes, nodes)
    )
    batch = connected_components(graph, directed=False)[1][pairs["i"]] // 500
    order = batch.argsort(kind="stable")
    batches = np.split(pairs[order], np.flatnonzero(np.diff(batch[order])) + 1)
    i, j = np.hstack([_solve(part, radius) for part in batches])
    return i, j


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
