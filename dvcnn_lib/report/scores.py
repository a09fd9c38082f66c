"""Scores with their intervals, computed from a folder of run records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from dvcnn_lib.experiments import metrics, records
from dvcnn_lib.paths import RESULTS
from dvcnn_lib.report import bootstrap

NOT_RUN = "not run"


@dataclass(frozen=True, eq=False)
class Score:
    """A score, or a difference of two, with its value in every resample of the images."""

    values: np.ndarray  # the score itself, then the resamples
    seeds: int = 1
    signed: bool = False

    @property
    def value(self) -> float:
        """The mean over the seeds."""
        return float(self.values[0])

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval."""
        low, high = np.percentile(self.values[1:], [2.5, 97.5])
        return float(low), float(high)

    def __sub__(self, other: "Score") -> "Score":
        return Score(self.values - other.values, min(self.seeds, other.seeds), signed=True)

    def __str__(self) -> str:
        form = "+.3f" if self.signed else ".3f"
        low, high = self.interval
        seeds = f", {self.seeds}\u00a0seeds" if self.seeds > 1 else ""
        return f"{self.value:{form}} [{low:{form}},\u00a0{high:{form}}]{seeds}"


def full_records(
    experiment: str, split: str, model: str, results: Path = RESULTS
) -> list[records.Record]:
    """The full runs of one model, one per seed."""
    return [record for record in records.find(results, experiment, split, model) if record.full]


def _mean(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    columns = [f"p_{name}" for name in metrics.classes_of(tables[0])]
    return tables[0].assign(**{c: np.mean([table[c] for table in tables], axis=0) for c in columns})


@cache
def predictions(
    experiment: str, split: str, model: str, results: Path = RESULTS
) -> list[pd.DataFrame]:
    """One table per seed. Two ensembles need no run of their own, and are averaged here."""
    if model == "mean-of-branches":
        local, global_ = (
            predictions(experiment, split, m, results) for m in ("local-mc", "global-mc")
        )
        return [_mean(pair) for pair in zip(local, global_, strict=False)]
    if model == "mean-of-seeds":
        seeds = predictions(experiment, split, "global-mc", results)
        return [_mean(pair) for pair in zip(seeds[::2], seeds[1::2], strict=False)]
    return [record.predictions for record in full_records(experiment, split, model, results)]


def over_seeds(runs: Sequence[dict[str, np.ndarray]]) -> dict[str, Score]:
    """Average the runs. Each resample draws its seeds anew, so that their spread counts too."""
    if not runs:
        return {}
    share = bootstrap.weights(len(runs)).T / len(runs)
    return {
        key: Score((np.array([run[key] for run in runs]) * share).sum(axis=0), len(runs))
        for key in runs[0]
    }


def of_record(record: records.Record) -> dict[str, Score]:
    """Every score of one run."""
    return over_seeds([bootstrap.of_predictions(record.predictions)])


@cache
def scores(
    experiment: str, split: str, model: str, fold: int | None = None, results: Path = RESULTS
) -> dict[str, Score]:
    """Every score of a model, pooled over its folds or on one. Empty if it has not been run."""
    tables = predictions(experiment, split, model, results)
    return over_seeds(
        [bootstrap.of_predictions(t if fold is None else t[t.fold == fold]) for t in tables]
    )


def difference(
    experiment: str, split: str, model: str, other: str, metric: str, results: Path = RESULTS
) -> Score | None:
    """`model` minus `other`, paired by image."""
    ours, theirs = (scores(experiment, split, name, None, results) for name in (model, other))
    return ours[metric] - theirs[metric] if ours and theirs else None


def gain_over_own_branch(split: str) -> Score:
    """The weighted F1 of the first `dual` minus that of the `global-mc` seed that it began from."""
    dual, branch = (
        of_record(full_records("four-class", split, model)[0])["weighted F1"]
        for model in ("dual", "global-mc")
    )
    return dual - branch


def measured(
    split: str,
    model: str,
    measure: str,
    score: Callable[[pd.DataFrame], dict[str, np.ndarray]] = bootstrap.of_counts,
) -> dict[str, dict[str, Score]]:
    """The scores under each condition of one of a four-class model's measures."""
    runs = [
        r
        for r in full_records("four-class", split, model)
        if (r.folder / f"{measure}.csv.gz").exists()
    ]
    tables = [run.table(measure) for run in runs]
    conditions = tables[0].condition.unique() if tables else []
    return {str(c): over_seeds([score(t[t.condition == c]) for t in tables]) for c in conditions}


def shifted(split: str, model: str) -> dict[float, Score]:
    """The change in weighted F1 for each distance in px that the centres were moved."""
    moved = {int(px): own["weighted F1"] for px, own in measured(split, model, "shifts").items()}
    return {px: score - moved[0] for px, score in moved.items()}


def parameters(experiment: str, model: str, results: Path = RESULTS) -> int | None:
    """The number of weights, from any of the model's records."""
    return next(
        (record.run["parameters"] for record in records.find(results, experiment, "*", model)), None
    )
