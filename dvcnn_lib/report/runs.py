"""One model's predictions under one split, seed by seed: what every table is computed from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import metrics, records
from dvcnn_lib.paths import RESULTS
from dvcnn_lib.report import bootstrap
from dvcnn_lib.report.score import Score, over_seeds

TEST_SET = ["nucleus", "image", "label"]  # two runs can be paired only if these columns agree
ENSEMBLES = ("mean-of-branches", "mean-of-seeds")  # need no run of their own


class NotRunError(InputError):
    """A model has no full record under the split that was asked for."""


@dataclass(frozen=True, eq=False)
class Runs:
    """The held-out predictions of each seed of one model.

    Attributes:
        name: What it is called in a table.
        predictions: By seed, rows of nucleus, image, label and the prediction, sorted.
        trainings: The `Record.trainings` of all its seeds.
        note: Why it is no result, such as `shortened to 2 epochs`, or nothing.
    """

    name: str
    predictions: dict[int, pd.DataFrame]
    trainings: frozenset[str] = frozenset()
    note: str = ""

    @property
    def first(self) -> pd.DataFrame:
        """The predictions of the lowest seed."""
        return self.predictions[min(self.predictions)]

    def only(self, seeds: Collection[int]) -> "Runs":
        """The same model, with only these seeds."""
        return replace(self, predictions={seed: self.predictions[seed] for seed in sorted(seeds)})

    def on_fold(self, fold: int) -> "Runs":
        """The same model, on the nuclei that one fold holds out."""
        own = {seed: table[table.fold == fold] for seed, table in self.predictions.items()}
        return replace(self, predictions=own)

    def score(self, metric: str = "weighted F1") -> Score:
        """The mean of a metric over the seeds, with its interval."""
        resampled = [bootstrap.of_predictions(run, metric) for run in self.predictions.values()]
        return over_seeds(resampled, self.first.image.unique())

    def minus(self, other: "Runs", metric: str = "weighted F1") -> Score:
        """The difference in a metric, paired by image.

        If one model is made from the other, it is paired by seed too: each run is compared with
        the very run that it started from, and any other seed is left out.
        """
        if not self.first[TEST_SET].equals(other.first[TEST_SET]):
            raise InputError(
                f"{self.name} and {other.name} were not tested on the same nuclei, images and "
                "labels, so they cannot be paired."
            )
        related = self.trainings & other.trainings
        shared = self.predictions.keys() & other.predictions.keys()
        if related and shared:
            return self.only(shared).score(metric) - other.only(shared).score(metric)
        return self.score(metric) - other.score(metric)


def of_records(found: Sequence[records.Record]) -> Runs:
    """The records of one configuration's seeds. Any other difference is refused."""
    first = found[0]
    predictions: dict[int, pd.DataFrame] = {}
    for record in sorted(found, key=lambda record: record.config.seed):
        seed = record.config.seed
        expected = replace(first.config, seed=seed)
        if not record.is_of(expected, first.run["data_checksum"], first.run.get("fingerprint")):
            raise InputError(f"{first.folder} and {record.folder} differ in more than their seed.")
        if seed in predictions:
            raise InputError(f"Seed {seed} of {first.config.label} is given twice.")
        if record.predictions.empty:
            raise InputError(f"{record.folder} holds nothing out, so it has no score.")
        predictions[seed] = record.predictions
    trainings = frozenset().union(*(record.trainings for record in found))
    return Runs(first.config.label, predictions, trainings, first.shortfall)


def full_records(
    experiment: str, split: str, model: str, results: Path = RESULTS
) -> list[records.Record]:
    """One model's runs with the book's settings on the real data, one for each seed."""
    found = records.find(results, experiment, split, model)
    kept = [record for record in found if record.full and record.config.label == model]
    if not kept:
        raise NotRunError(f"The book has no run of {model} for {experiment}, {split}.")
    return kept


def _mean(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    columns = [f"p_{name}" for name in metrics.classes_of(first)]
    return first.assign(**{column: (first[column] + second[column]) / 2 for column in columns})


def _mean_of_branches(local: Runs, global_: Runs) -> Runs:
    seeds = sorted(local.predictions.keys() & global_.predictions.keys())
    means = {seed: _mean(local.predictions[seed], global_.predictions[seed]) for seed in seeds}
    return Runs("mean-of-branches", means, local.trainings | global_.trainings)


def _mean_of_seeds(global_: Runs) -> Runs:
    """Seeds 0 and 1 make one ensemble, 2 and 3 the next, and so on."""
    tables = list(global_.predictions.values())
    means = [_mean(*pair) for pair in zip(tables[::2], tables[1::2], strict=False)]
    if not means:
        raise NotRunError("mean-of-seeds needs two seeds of global-mc.")
    return Runs("mean-of-seeds", dict(enumerate(means)))


def read(experiment: str, split: str, model: str, results: Path) -> Runs:
    """One of the book's models, or of `ENSEMBLES`, from the full runs in a folder of records."""
    if model == "mean-of-branches":
        local = read(experiment, split, "local-mc", results)
        return _mean_of_branches(local, read(experiment, split, "global-mc", results))
    if model == "mean-of-seeds":
        return _mean_of_seeds(read(experiment, split, "global-mc", results))
    return of_records(full_records(experiment, split, model, results))


@cache
def book(experiment: str, split: str, model: str) -> Runs:
    """`read`, from the committed records."""
    return read(experiment, split, model, RESULTS)


def measured(
    split: str,
    model: str,
    measure: str,
    metric: str = "weighted F1",
    resample: Callable[[pd.DataFrame], dict[str, np.ndarray]] = bootstrap.of_counts,
    results: Path = RESULTS,
) -> dict[str, Score]:
    """A metric under each condition of one of a four-class model's measures, such as `shifts`."""
    tables = [run.table(measure) for run in full_records("four-class", split, model, results)]
    by_condition = {}
    for condition in tables[0].condition.unique():
        counts = [table[table.condition == condition] for table in tables]
        resampled = [resample(own)[metric] for own in counts]
        by_condition[str(condition)] = over_seeds(resampled, counts[0].image.unique())
    return by_condition


def shifted(split: str, model: str, results: Path = RESULTS) -> dict[int, Score]:
    """The change in weighted F1 for each distance in pixels that the centres were moved."""
    moved = measured(split, model, "shifts", results=results)
    return {int(px): score - moved["0"] for px, score in moved.items()}


def parameters(experiment: str, model: str, results: Path = RESULTS) -> int:
    """The number of weights, from any of a network's records."""
    return int(full_records(experiment, "*", model, results)[0].run["parameters"])
