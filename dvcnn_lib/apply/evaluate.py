"""Score one table of nuclei against another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from dvcnn_lib.apply import classes, counts
from dvcnn_lib.apply.compared import Side, read_sides
from dvcnn_lib.apply.evaluation import Evaluation
from dvcnn_lib.apply.formats.points import Unit
from dvcnn_lib.apply.formats.probabilities import PREFIX
from dvcnn_lib.apply.formats.writers import write_csv
from dvcnn_lib.apply.images import ImageSource
from dvcnn_lib.apply.pairing import Pairs, pair
from dvcnn_lib.apply.point_files import PointSource
from dvcnn_lib.apply.search import listed, log
from dvcnn_lib.detection.matching import RADIUS, UNLABELLED, outcomes
from dvcnn_lib.detection.metrics import detection_scores
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import metrics
from dvcnn_lib.files import claimed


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


def _labelled_pairs(truth: Side, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """The predicted rows that are paired with a label, and those labels."""
    labels = truth.table["class"].to_numpy()[pairs.true]
    return pairs.predicted[labels != ""], labels[labels != ""]


def _probabilities(predicted: Side, rows: np.ndarray, labels: np.ndarray) -> pd.DataFrame | None:
    """image, label and p_<class>..., if all `rows` have probabilities for all the true classes."""
    p = predicted.p.iloc[rows]
    if not len(labels) or not set(labels) <= set(p.columns):
        return None
    if lacking := (~(p.sum(axis=1, skipna=False) > 0)).sum():
        log.warning("There is no AUC, as %d predicted nuclei have no probabilities.", lacking)
        return None
    return p.add_prefix(PREFIX).assign(image=predicted.table.image.iloc[rows], label=labels)


def _class_scores(predicted: Side, rows: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    if not len(labels):
        return {}
    _check_shared_classes(predicted, set(labels))
    chosen = predicted.table["class"].to_numpy()[rows]
    names = pd.Index(sorted({*labels, *chosen}))
    return metrics.label_scores(names.get_indexer(labels), names.get_indexer(chosen), list(names))


def _evaluation(
    predicted: Side, truth: Side, pairs: Pairs, images: list[str], scores_detection: bool
) -> Evaluation:
    table = _outcomes(predicted, truth, pairs)
    rows, labels = _labelled_pairs(truth, pairs)
    scores = _class_scores(predicted, rows, labels)
    probabilities = _probabilities(predicted, rows, labels)
    if probabilities is not None:
        scores = {"AUC": metrics.multiclass_auc(*metrics.arrays(probabilities))} | scores
    if scores_detection or not scores:
        detection = detection_scores(table, np.ones(len(table)))
        scores |= {name: float(value) for name, value in detection.items()}
    return Evaluation(scores, table, pairs.matched_by, images, probabilities)


def score(
    predictions: Sequence[Side],
    truth: Side,
    merge: Mapping[str, Sequence[str]],
    by: Literal["id", "position"] | None,
    radius: float = RADIUS,
) -> Evaluation:
    """The evaluation of the first of one or two predictions, with the second's as its `other`."""
    merged = classes.merged_names(merge, [*predictions, truth])
    predictions = [classes.merge_prediction(side, merged) for side in predictions]
    truth = classes.merge_truth(truth, merged)
    pairings = [pair(side, truth, by, radius) for side in predictions]

    # Both are scored on the same images and in the same ways, so that they can be compared.
    sides = [*predictions, truth]
    images = sorted({name for side in sides for name in side.table.image.unique()})
    most_rows = max(len(side.table) for side in sides)
    has_unpaired_rows = any(len(pairs.true) < most_rows for pairs in pairings)
    first, *others = (
        _evaluation(side, truth, pairs, images, scores_detection=has_unpaired_rows)
        for side, pairs in zip(predictions, pairings, strict=True)
    )
    return replace(first, other=others[0]) if others else first


def evaluate(
    predicted: PointSource,
    truth: PointSource,
    *,
    against: PointSource | None = None,
    per_image: str | Path | None = None,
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
        against: Another prediction of the same images, to be compared with `predicted`.
        per_image: A `.csv` file for each image's true and predicted counts.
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
    counts_file = None if per_image is None else counts.destination(per_image)
    sources = [predicted] if against is None else [predicted, against]
    predictions, labels = read_sides(sources, truth, images, mpp, units)
    evaluation = score(predictions, labels, merge or {}, by, radius)
    if counts_file:
        with claimed(counts_file):
            write_csv(counts_file, [evaluation.per_image])
    return evaluation
