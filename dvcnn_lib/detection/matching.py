"""Pairing found nuclei with true ones."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree

RADIUS = 6.0  # pixels
MISSING, UNLABELLED = "(none)", "(unlabelled)"
MAX_CANDIDATES = 32  # a found nucleus is paired with one of this many nearest true ones
BATCH_ROWS = 1000  # the solver's time is quadratic, so it gets this many found nuclei at a time


def _costs(found: np.ndarray, truth: np.ndarray, radius: float) -> sparse.csr_array:
    """(found, true): 1 plus the distance, for the pairs that may be made."""
    tree, reach = KDTree(truth), np.nextafter(radius, np.inf)
    parts = []
    for batch in np.array_split(found, 1 + len(found) // (100 * BATCH_ROWS)):
        distance, column = tree.query(batch, MAX_CANDIDATES, distance_upper_bound=reach)
        is_near = distance <= radius
        entries = distance[is_near] + 1, (is_near.nonzero()[0], column[is_near])
        parts.append(sparse.csr_array(entries, shape=(len(batch), len(truth))))
    return sparse.vstack(parts, "csr")


def _batches(costs: sparse.csr_array, found: np.ndarray) -> list[np.ndarray]:
    """The found nuclei in batches. Rivals for the same true ones stay together where they fit."""
    graph = sparse.block_array([[None, costs], [costs.T, None]])
    cluster = connected_components(graph, directed=False)[1][: len(found)]
    nearby_order = KDTree(found).indices
    order = nearby_order[cluster[nearby_order].argsort(kind="stable")]
    cluster = cluster[order]
    cuts = np.arange(BATCH_ROWS, len(order), BATCH_ROWS)
    fits = np.bincount(cluster)[cluster[cuts]] <= BATCH_ROWS
    cuts = np.where(fits, np.searchsorted(cluster, cluster[cuts]), cuts)
    return np.split(order, cuts)


def _solve(costs: sparse.csr_array) -> np.ndarray:
    """For each row, its column in the best one-to-one pairing, or -1."""
    n_rows, n_columns = costs.shape
    worse_than_any_pairing = costs.max() * (n_rows + 1)
    unpaired = sparse.eye_array(n_rows) * worse_than_any_pairing
    _, column = min_weight_full_bipartite_matching(sparse.hstack([costs, unpaired], "csr"))
    return np.where(column < n_columns, column, -1)


def match(
    found: np.ndarray, truth: np.ndarray, radius: float = RADIUS
) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers of one-to-one pairs within `radius`: as many as possible, then the closest.

    `found` and `truth` are (N, 2) positions. A radius so wide that thousands of nuclei compete is
    solved area by area, each with its neighbouring rivals in view.
    """
    if not len(found) or not len(truth):
        return np.empty(0, int), np.empty(0, int)
    costs = _costs(found, truth, radius)
    suitors = costs.T.tocsr()
    partner = np.full(len(found), -1)
    is_waiting, is_free = np.ones(len(found), bool), np.ones(len(truth), bool)

    def free_candidates(rows: np.ndarray) -> np.ndarray:
        columns = np.unique(costs[rows].indices)
        return columns[is_free[columns]]

    for batch in _batches(costs, found):
        is_waiting[batch] = False
        rivals = np.unique(suitors[free_candidates(batch)].indices)
        rows = np.concatenate([batch, rivals[is_waiting[rivals]]])
        columns = free_candidates(rows)
        if len(columns):
            chosen = _solve(costs[rows][:, columns])[: len(batch)]
            partner[batch[chosen >= 0]] = columns[chosen[chosen >= 0]]
            is_free[columns[chosen[chosen >= 0]]] = False
    paired = np.flatnonzero(partner >= 0)
    return paired, partner[paired]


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
