"""Score one table of nuclei against another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from dvcnn_lib.apply.formats import readers, tables
from dvcnn_lib.apply.inputs import Paths, image_key, log, read_tables
from dvcnn_lib.detection.matching import MISSING, RADIUS, UNLABELLED, match, outcomes
from dvcnn_lib.detection.metrics import detection_scores
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import metrics

Table: TypeAlias = Paths | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Scores, and what they were computed from."""

    scores: dict[str, float]
    outcomes: pd.DataFrame  # image, label, predicted: a row per pair, false find and miss
    matched_by: str

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts by true class (rows) and predicted class (columns)."""
        return pd.crosstab(self.outcomes.label.rename("true"), self.outcomes.predicted)

    def __str__(self) -> str:
        pairs = (self.outcomes[["label", "predicted"]] != MISSING).all(axis=1).sum()
        scores = pd.Series(self.scores).to_string(float_format="{:.4f}".format)
        matrix = self.confusion.to_string()
        return f"{pairs:,} pairs, matched by {self.matched_by}.\n\n{scores}\n\n{matrix}"


def _read(table: Table, mpp: float | None) -> pd.DataFrame:
    """image (if known), id (if any), x, y, class and p_<class>."""
    sources, _ = read_tables(table)
    frames = []
    for points in sources:
        frame = points.table.drop(columns="feature", errors="ignore")
        if len(frame) and "class" not in frame:
            frame = frame.assign(**{"class": ""})
        if points.unit == "um" or points.magnification:
            frame = frame.assign(
                **{k: frame[k] / (mpp if mpp and points.unit == "um" else np.nan) for k in "xy"}
            )
        if "image" not in frame and (
            len(sources) > 1 or (isinstance(table, str | Path) and Path(table).is_dir())
        ):
            frame = frame.assign(image=readers.stem(points.source))
        scores = [name for name in points.extras if str(name).startswith("p_")]
        frames.append(
            frame.assign(
                **{name: tables.numbers(points.extras[name], points.source, ";") for name in scores}
            )
        )
    frame = pd.concat(frames, ignore_index=True)
    if "image" in frame:
        frame["image"] = frame.image.map(
            {name: image_key(str(name)) for name in frame.image.unique()}
        )
    return frame.assign(
        **{"class": frame["class"].fillna("").astype(str) if "class" in frame else ""}
    )


def _same_images(predicted: pd.DataFrame, truth: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    named = [frame.image.unique() for frame in (predicted, truth) if "image" in frame]
    if len(named) < 2:
        if named and len(named[0]) > 1:
            raise InputError(
                "One table covers several images, and the other does not say which it is of. Add "
                "an image column."
            )
        name = named[0][0] if named and len(named[0]) else "image"
        return predicted.assign(image=name), truth.assign(image=name)
    shared = set(named[0]) & set(named[1])
    if not shared and len(predicted):
        raise InputError(
            f"The tables have no image in common: one has {named[0][0]}, the other {named[1][0]}."
        )
    if unknown := len(named[0]) - len(shared):
        log.warning("%d predicted images are not in the truth, and are left out.", unknown)
    if absent := len(named[1]) - len(shared):
        log.warning(
            "%d images of the truth have no prediction: their nuclei count as missed.", absent
        )
    return predicted[predicted.image.isin(shared)].reset_index(drop=True), truth


def _by_id(predicted: pd.DataFrame, truth: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    if "id" not in predicted or "id" not in truth:
        return None
    ours, theirs = (
        pd.MultiIndex.from_arrays([f.image, f.id.astype(str).str.strip()])
        for f in (predicted, truth)
    )
    if ours.has_duplicates or theirs.has_duplicates:
        return None
    rows = theirs.get_indexer(ours)
    return np.flatnonzero(rows >= 0), rows[rows >= 0]


def _pair(
    predicted: pd.DataFrame, truth: pd.DataFrame, by: str | None, radius: float
) -> tuple[np.ndarray, np.ndarray, str]:
    """Ids are trusted unasked only if positions bear them out: two tools may both count from 1."""
    ours, theirs = (frame[["x", "y"]].to_numpy(float) for frame in (predicted, truth))
    pairs = None if by == "position" else _by_id(predicted, truth)
    if pairs and (
        by == "id"
        or (len(pairs[0]) and not (np.hypot(*(ours[pairs[0]] - theirs[pairs[1]]).T) > radius).any())
    ):
        return *pairs, "id"
    if by == "id":
        raise InputError(
            "To match by id, both tables need an id column without repeats within an image."
        )
    if np.isnan(ours).any() or np.isnan(theirs).any():
        raise InputError(
            "The tables share no ids, and one has no positions in pixels. If they are in "
            "microns, pass --mpp."
        )
    found, true, known = [np.empty(0, int)], [np.empty(0, int)], truth.groupby("image").indices
    for image, rows in predicted.groupby("image").indices.items():
        i, j = match(ours[rows], theirs[known[image]], radius)
        found.append(np.asarray(rows)[i])
        true.append(np.asarray(known[image])[j])
    return np.concatenate(found), np.concatenate(true), f"position within {radius:g} px"


def _merge(frame: pd.DataFrame, merge: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Put class names in lower case and merge them. Merged probabilities decide the class anew."""
    into = {part.lower(): name.lower() for name, parts in merge.items() for part in parts}
    classes = metrics.classes_of(frame)
    p = frame[[f"p_{name}" for name in classes]].astype(float)
    merged = (
        p.T.groupby([into.get(name.lower(), name.lower()) for name in classes]).sum().T
        if classes
        else p
    )
    names = (
        merged.idxmax(axis=1)
        if merged.shape[1] < len(classes)
        else frame["class"].str.lower().replace(into)
    )
    return frame.drop(columns=p.columns).assign(**{"class": names}).join(merged.add_prefix("p_"))


def evaluate(
    predicted: Table,
    truth: Table,
    *,
    by: Literal["id", "position"] | None = None,
    radius: float = RADIUS,
    merge: Mapping[str, Sequence[str]] | None = None,
    mpp: float | None = None,
) -> Evaluation:
    """The book's scores of `predicted` against `truth`: point files, folders of them, or tables.

    Args:
        predicted: What `predict` gave, or any table with classes.
        truth: The labels. A row without a class counts for detection only.
        by: How rows are paired. By default by id if the positions agree, and else by position.
        radius: The greatest distance within a pair, in pixels.
        merge: Classes to score as one, such as `{"stromal": ["fibroblast", "others"]}`.
        mpp: µm per pixel, for a table in microns.
    """
    if not radius > 0 or by not in (None, "id", "position"):
        raise InputError("The radius must be positive, and `by` must be id or position.")
    ours, theirs = (_merge(_read(table, mpp), merge or {}) for table in (predicted, truth))
    if theirs.empty:
        raise InputError("The truth has no nuclei.")
    ours, theirs = _same_images(ours, theirs)
    found, true, matched_by = _pair(ours, theirs, by, radius)
    if len(ours) and not len(found):
        raise InputError(
            f"No rows match by {matched_by}. Are both tables of the same images, in the same unit?"
        )
    labels = theirs["class"].replace("", UNLABELLED).to_numpy()
    table = outcomes(ours["class"].to_numpy(), labels, found, true)
    image = [
        ours.image.to_numpy()[found],
        np.delete(ours.image.to_numpy(), found),
        np.delete(theirs.image.to_numpy(), true),
    ]
    table.insert(0, "image", np.concatenate(image))

    scores = {}
    pairs = ours.iloc[found].assign(label=labels[true]).query("label != @UNLABELLED")
    if len(pairs):
        known = set(metrics.classes_of(ours)) | set(ours["class"])
        if not known & set(pairs.label):
            raise InputError(
                f"The tables share no class: {sorted(known)} against {sorted(set(pairs.label))}. "
                "Relate them with --merge."
            )
        if strange := sorted(set(pairs.label) - known):
            log.warning(
                "The prediction has no class %s, so those nuclei count as wrong. See --merge.",
                " or ".join(strange),
            )
        classes = pd.Index(sorted({*pairs.label, *pairs["class"]}))
        scores = metrics.label_scores(
            classes.get_indexer(pairs.label), classes.get_indexer(pairs["class"]), list(classes)
        )
        if set(pairs.label) <= set(metrics.classes_of(pairs)):
            scores = {"AUC": metrics.multiclass_auc(*metrics.arrays(pairs))} | scores
    if len(table) > len(found) or not scores:
        scores |= {k: float(v) for k, v in detection_scores(table, np.ones(len(table))).items()}
    return Evaluation(scores, table, matched_by)
