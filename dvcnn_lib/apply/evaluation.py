"""What `evaluate` and `train` report: scores and counts, with their intervals over images."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from dvcnn_lib.apply import counts
from dvcnn_lib.detection import metrics as detection
from dvcnn_lib.detection.matching import MISSING, UNLABELLED
from dvcnn_lib.report import bootstrap
from dvcnn_lib.report.score import Score, number

MIN_IMAGES = 5  # fewer give no interval and no correlation
MAX_AUC_CELLS = 10_000_000  # nuclei times images, which is what the AUC's interval takes in memory


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Scores, and what they were computed from. Printing it gives the command's report."""

    #: Each score by its name, from 0 to 1.
    scores: dict[str, float]
    #: A row for each pair, false find and miss, with the columns image, label and predicted.
    outcomes: pd.DataFrame
    #: How the rows were paired.
    matched_by: str
    #: The names of the images that the intervals are over.
    images: list[str] = field(repr=False)
    #: The pairs that the AUC is of, with the columns image, label and p_<class>...
    probabilities: pd.DataFrame | None = field(default=None, repr=False)
    #: The evaluation of the prediction that this one is compared with.
    other: "Evaluation | None" = field(default=None, repr=False)
    #: What the report calls this evaluation, when it is another's `other`.
    name: str = "other"
    #: What the images are called in the report. Those of `train` may be areas.
    unit: str = "images"

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts by true class (rows) and predicted class (columns)."""
        return pd.crosstab(self.outcomes.label.rename("true"), self.outcomes.predicted)

    @property
    def per_image(self) -> pd.DataFrame:
        """A row for each image, with its true and predicted counts, as `--per-image` writes it."""
        sides = {"true": self._counts.true, "predicted": self._counts.predicted}
        if self.other:
            sides["other"] = self.other._counts.predicted
        columns = {
            f"{side}_{name}": table[name]
            for name in self._counts.true
            for side, table in sides.items()
        }
        return pd.DataFrame(columns).reset_index()

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each score, and for the bias and the correlation of each count.

        The columns are `value`, and `low` and `high` for its 95% interval. A comparison adds
        `other`, `difference`, `difference_low` and `difference_high`. What is unknown is NaN.
        """
        rows = {}
        for name, value in self._values.items():
            ours = self._resampled.get(name)
            low, high = _interval(ours)
            rows[name] = {"value": value, "low": low, "high": high}
            if self.other:
                other = self.other._values.get(name, np.nan)
                theirs = self.other._resampled.get(name)
                low, high = _interval(_difference(ours, theirs))
                rows[name] |= {"other": other, "difference": value - other}
                rows[name] |= {"difference_low": low, "difference_high": high}
        return pd.DataFrame.from_dict(rows, orient="index")

    @cached_property
    def _counts(self) -> pd.DataFrame:
        classes = sorted(set(self.outcomes.label.unique()) - {MISSING, UNLABELLED})
        return counts.by_image(self.outcomes, self.images, classes)

    @cached_property
    def _count_measures(self) -> dict[str, np.ndarray]:
        """The bias and the correlation of each count, in each resample."""
        biases, correlations = {}, {}
        for column in self._counts.true:
            if column == counts.ALL and "detection F1" not in self.scores:
                continue  # both tables have the same nuclei
            name = "(all)" if column == counts.ALL else column.removeprefix(counts.OF_CLASS)
            true = self._counts.true[column].to_numpy(float)
            predicted = self._counts.predicted[column].to_numpy(float)
            biases[f"count bias {name}"] = counts.bias(true, predicted)
            if len(self.images) >= MIN_IMAGES:
                correlations[f"count correlation {name}"] = counts.correlation(true, predicted)
        return biases | correlations

    @property
    def _values(self) -> dict[str, float]:
        return self.scores | {name: values[0] for name, values in self._count_measures.items()}

    @cached_property
    def _resampled(self) -> dict[str, Score]:
        """Each measure that can have an interval."""
        if len(self.images) < MIN_IMAGES:
            return {}
        with warnings.catch_warnings(action="ignore"):  # a resample may lack what a score needs
            values = _resampled_scores(self.outcomes, self.images) | self._count_measures
            result = {name: Score(each, frozenset(self.images)) for name, each in values.items()}
            if self.probabilities is not None:
                result |= _resampled_auc(self.probabilities)
        return result

    def __str__(self) -> str:
        table = self.table
        columns = {"value": table.value.map(_number)}
        if table.low.notna().any():
            columns["95% interval"] = _interval_texts(table.low, table.high)
        if self.other:
            columns[self.other.name] = table.other.map(_number)
            columns["difference"] = table.difference.map(_number, signed=True)
            if table.difference_low.notna().any():
                bounds = table.difference_low, table.difference_high
                columns["its interval"] = _interval_texts(*bounds, signed=True)

        pairs = (self.outcomes[["label", "predicted"]] != MISSING).all(axis=1).sum()
        heading = f"{pairs:,} pairs, matched by {self.matched_by}."
        if len(self.images) < MIN_IMAGES:
            heading += f" Intervals need {MIN_IMAGES} {self.unit} or more."
        else:
            heading += f" The intervals are over {len(self.images):,} {self.unit}."
        if "detection F1" in self.scores:
            heading += "\nDetection scores and counts assume that the truth marks every nucleus."
        listing = pd.DataFrame(columns).to_string()
        return f"{heading}\n\n{listing}\n\n{self.confusion.to_string()}"


def _on_every_image(cells: pd.DataFrame, images: list[str]) -> pd.DataFrame:
    """Rows of image, label, predicted and count, with a count of 0 for each image.

    All scores then get the same resamples, even if an image has nothing to add to one of them.
    """
    nothing = pd.DataFrame({"image": images, "count": 0})
    return pd.concat([cells, nothing]).ffill().astype({"count": int})


def _resampled_scores(outcomes: pd.DataFrame, images: list[str]) -> dict[str, np.ndarray]:
    cells = outcomes.value_counts(["image", "label", "predicted"]).reset_index()
    result = detection.resampled(_on_every_image(cells, images))
    is_labelled_pair = ~cells.label.isin([MISSING, UNLABELLED]) & (cells.predicted != MISSING)
    if is_labelled_pair.any():
        result |= bootstrap.of_counts(_on_every_image(cells[is_labelled_pair], images))
    return result


def _resampled_auc(probabilities: pd.DataFrame) -> dict[str, Score]:
    images = frozenset(probabilities.image.unique())
    is_too_large = len(probabilities) * len(images) > MAX_AUC_CELLS
    if is_too_large or len(images) < MIN_IMAGES or probabilities.label.nunique() < 2:
        return {}
    return {"AUC": Score(bootstrap.of_predictions(probabilities, "AUC"), images)}


def _difference(ours: Score | None, theirs: Score | None) -> Score | None:
    return ours - theirs if ours and theirs and ours.images == theirs.images else None


def _interval(score: Score | None) -> tuple[float, float]:
    return (np.nan, np.nan) if score is None or np.isnan(score.value) else score.interval


def _number(value: float, signed: bool = False) -> str:
    return "" if np.isnan(value) else number(value, signed)


def _interval_texts(lows: pd.Series, highs: pd.Series, signed: bool = False) -> pd.Series:
    low = lows.map(_number, signed=signed)
    high = highs.map(_number, signed=signed)
    return ("[" + low + ", " + high + "]").where(lows.notna(), "")
