"""Score one table of nuclei against another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from dvcnn_lib.apply import classes
from dvcnn_lib.apply.compared import Side, read_sides
from dvcnn_lib.apply.formats.points import Unit
from dvcnn_lib.apply.images import ImageSource
from dvcnn_lib.apply.pairing import Pairs, pair
from dvcnn_lib.apply.point_files import PointSource
from dvcnn_lib.apply.search import listed, log
from dvcnn_lib.detection.matching import MISSING, RADIUS, UNLABELLED, outcomes
from dvcnn_lib.detection.metrics import detection_scores
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import metrics


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Scores, and what they were computed from."""

    #: By name, from 0 to 1.
    scores: dict[str, float]
    #: A row for each pair, false find and miss, with the columns image, label and predicted.
    outcomes: pd.DataFrame
    #: How the rows were paired.
    matched_by: str

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts by true class (rows) and predicted class (columns)."""
        return pd.crosstab(self.outcomes.label.rename("true"), self.outcomes.predicted)

    def __str__(self) -> str:
        pairs = (self.outcomes[["label", "predicted"]] != MISSING).all(axis=1).sum()
        listing = pd.Series(self.scores).to_string(float_format="{:.4f}".format)
        matrix = self.confusion.to_string()
        return f"{pairs:,} pairs, matched by {self.matched_by}.\n\n{listing}\n\n{matrix}"


def _outcomes(predicted: Side, truth: Side, pairs: Pairs) -> pd.DataFrame:
    labels = truth.table["class"].replace("", UNLABELLED).to_numpy()
    table = outcomes(predicted.table["class"].to_numpy(), labels, pairs.predicted, pairs.true)
    our_images, their_images = predicted.table.image.to_numpy(), truth.table.image.to_numpy()
    of_pairs = our_images[pairs.predicted]
    of_false_finds = np.delete(our_images, pairs.predicted)
    of_misses = np.delete(their_images, pairs.true)
    table.insert(0, "image", np.concatenate([of_pairs, of_false_finds, of_misses]))
    return table


def _check_shared_classes(predicted: Side, labels: set[str]) -> None:
    known = {*predicted.p.columns, *predicted.table["class"].unique()} - {""}
    if not known & labels:
        raise InputError(
            f"The tables share no class: {sorted(known)} against {sorted(labels)}. Relate them "
            "with --merge."
        )
    if strange := sorted(labels - known):
        log.warning(
            "The prediction has no class %s, so those nuclei count as wrong. See --merge.",
            listed(strange),
        )


def _auc(labels: np.ndarray, p: pd.DataFrame) -> dict[str, float]:
    """The AUC, if every pair has probabilities for all the true classes."""
    if not set(labels) <= set(p.columns):
        return {}
    if lacking := (~(p.sum(axis=1, skipna=False) > 0)).sum():
        log.warning("There is no AUC, as %d predicted nuclei have no probabilities.", lacking)
        return {}
    shares = p.div(p.sum(axis=1), axis=0).to_numpy()
    return {"AUC": metrics.multiclass_auc(p.columns.get_indexer(pd.Index(labels)), shares)}


def _class_scores(predicted: Side, truth: Side, pairs: Pairs) -> dict[str, float]:
    """Over the pairs that have a label."""
    labels = truth.table["class"].to_numpy()[pairs.true]
    rows, labels = pairs.predicted[labels != ""], labels[labels != ""]
    if not len(labels):
        return {}
    _check_shared_classes(predicted, set(labels))
    chosen = predicted.table["class"].to_numpy()[rows]
    names = pd.Index(sorted({*labels, *chosen}))
    from_classes = metrics.label_scores(
        names.get_indexer(labels), names.get_indexer(chosen), list(names)
    )
    return _auc(labels, predicted.p.iloc[rows]) | from_classes


def evaluate(
    predicted: PointSource,
    truth: PointSource,
    *,
    by: Literal["id", "position"] | None = None,
    radius: float = RADIUS,
    merge: Mapping[str, Sequence[str]] | None = None,
    images: ImageSource | None = None,
    mpp: float | None = None,
    units: Unit | None = None,
) -> Evaluation:
    """The book's scores of `predicted` against `truth`: point files, folders of them, or tables.

    Args:
        predicted: What `predict` gave, or any table with classes.
        truth: The labels. A row without a class counts for detection only.
        by: How rows are paired. By default by id if the positions agree, and else by position.
        radius: The greatest distance within a pair, in pixels.
        merge: Classes to score as one, such as `{"stromal": ["fibroblast", "others"]}`.
        images: The images that the points lie on. Their scale and bounds are read as `predict`
            reads them, which tables in microns and QuPath's tables of slides need.
        mpp: µm per pixel, for a table in microns whose image is not given or does not say.
        units: `px` or `um`, for a table that does not name its unit.
    """
    if not 0 < radius < np.inf:
        raise InputError(f"--radius is {radius:g}, but must be a number of pixels above 0.")
    if by not in (None, "id", "position"):
        raise InputError(f"`by` is {by!r}, but must be id or position.")
    ours, theirs = read_sides(predicted, truth, images, mpp, units)
    merged = classes.merged_names(merge or {}, [ours, theirs])
    ours = classes.merge_prediction(ours, merged)
    theirs = classes.merge_truth(theirs, merged)

    pairs = pair(ours, theirs, by, radius)
    table = _outcomes(ours, theirs, pairs)
    result = _class_scores(ours, theirs, pairs)
    has_unpaired_rows = len(table) > len(pairs.true)
    if has_unpaired_rows or not result:
        detection = detection_scores(table, np.ones(len(table)))
        result |= {name: float(value) for name, value in detection.items()}
    return Evaluation(result, table, pairs.matched_by)
