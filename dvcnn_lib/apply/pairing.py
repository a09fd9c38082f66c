"""Which row of the prediction is which row of the truth."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dvcnn_lib.apply.compared import Side
from dvcnn_lib.apply.formats.tables import as_text
from dvcnn_lib.detection.matching import RADIUS, match
from dvcnn_lib.errors import InputError

MIN_ROWS_TO_JUDGE = 20  # whether two tables of an image line up
CHANCE_SHIFT_PX = (37, 23)  # moved this far, nuclei meet by chance alone
MIN_GAIN = 0.25  # tables that line up pair this share of the nuclei that chance leaves
SIMILAR_EXTENT = 1.25  # tables in the same unit reach equally far, within this factor


class Pairs(NamedTuple):
    """Row numbers of the same nuclei."""

    predicted: np.ndarray
    true: np.ndarray
    matched_by: str


def _keys(side: Side) -> pd.MultiIndex | None:
    """Image and id of each row, if these tell all the rows apart."""
    if not side.table.has_id.all():
        return None
    ids = as_text(side.table.id).str.removesuffix(".0")  # as pandas saves a column with gaps
    keys = pd.MultiIndex.from_arrays([side.table.image, ids])
    return None if keys.has_duplicates else keys


def _by_id(predicted: Side, truth: Side) -> Pairs | None:
    ours, theirs = _keys(predicted), _keys(truth)
    if ours is None or theirs is None:
        return None
    rows = theirs.get_indexer(ours)
    return Pairs(np.flatnonzero(rows >= 0), rows[rows >= 0], "id")


def _are_borne_out(pairs: Pairs, predicted: Side, truth: Side, radius: float) -> bool:
    """Two tools may both count from 1, so numbers are trusted only if the positions agree."""
    if not len(pairs.true):
        return False
    if predicted.no_positions or truth.no_positions:
        return not as_text(truth.table.id[pairs.true]).str.fullmatch(r"[\d.]+").any()
    distance = np.hypot(*(predicted.xy[pairs.predicted] - truth.xy[pairs.true]).T)
    return not (distance > radius).any()  # a table without positions contradicts nothing


def _line_up(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether two sets of positions of one image meet more often than by chance."""
    fewer, more = sorted([ours, theirs], key=len)
    if len(fewer) < MIN_ROWS_TO_JUDGE:
        return True
    tree = KDTree(more)

    def meetings(xy: np.ndarray) -> int:
        return int(np.isfinite(tree.query(xy, distance_upper_bound=RADIUS)[0]).sum())

    chance = meetings(fewer + np.array(CHANCE_SHIFT_PX))
    return meetings(fewer) - chance >= MIN_GAIN * (len(fewer) - chance)


def _check_same_coordinates(
    image: str, ours: np.ndarray, theirs: np.ndarray, predicted: Side, truth: Side
) -> None:
    """Without the image, its bounds and scale are unknown. Refuse to score where that shows."""
    shorter, longer = sorted([ours.max(), theirs.max()])
    has_guessed_unit = predicted.assumes_pixels or truth.assumes_pixels
    may_differ = predicted.assumes_no_bounds != truth.assumes_no_bounds
    may_differ |= has_guessed_unit and bool(longer > SIMILAR_EXTENT * shorter)
    if may_differ and not _line_up(ours, theirs):
        raise InputError(
            f"The two tables' positions on {image} do not line up. One may be in microns, or count "
            "from a slide's bounds as QuPath does. Pass --images."
        )


def _by_position(predicted: Side, truth: Side, radius: float) -> Pairs:
    ours, theirs = predicted.xy, truth.xy
    if np.isnan(ours).any() or np.isnan(theirs).any():
        raise (
            predicted.no_positions
            or truth.no_positions
            or InputError("The tables share no ids, and one has no positions, such as x and y.")
        )
    found, true = [np.empty(0, int)], [np.empty(0, int)]
    true_rows_of = truth.table.groupby("image").indices
    for image, our_rows in predicted.table.groupby("image").indices.items():
        if image not in true_rows_of:
            continue
        their_rows = true_rows_of[image]
        _check_same_coordinates(str(image), ours[our_rows], theirs[their_rows], predicted, truth)
        i, j = match(ours[our_rows], theirs[their_rows], radius)
        found.append(np.asarray(our_rows)[i])
        true.append(np.asarray(their_rows)[j])
    return Pairs(np.concatenate(found), np.concatenate(true), f"position within {radius:g} px")


def pair(
    predicted: Side, truth: Side, by: Literal["id", "position"] | None, radius: float
) -> Pairs:
    """Pair the rows as `by` says. By default that is by id if the positions agree."""
    pairs = None if by == "position" else _by_id(predicted, truth)
    if by == "id" and pairs is None:
        raise InputError(
            "To match by id, both tables need an id column without repeats within an image."
        )
    if pairs is None or not (by == "id" or _are_borne_out(pairs, predicted, truth, radius)):
        pairs = _by_position(predicted, truth, radius)
    if len(predicted.table) and not len(pairs.true):
        raise InputError(
            f"No rows match by {pairs.matched_by}. Are both tables of the same images? If one is "
            "from QuPath or in microns, pass --images."
        )
    return pairs
