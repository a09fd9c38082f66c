"""The book's tables, as DataFrames of text."""

from collections.abc import Sequence

import pandas as pd

from dvcnn_lib.experiments import records
from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.report.paper import NOT_IN_COPY, PUBLISHED
from dvcnn_lib.report.scores import NOT_RUN, difference, full_records, of_record, scores

SPLITS = ("by-nucleus", "by-image")
ALL_SPLITS = (*SPLITS, "by-block")
METRICS = ("weighted F1", "AUC", "accuracy")


def heading(split: str) -> str:
    """`by-image` -> `By image`."""
    return split.replace("-", " ").capitalize()


def beside_paper(
    experiment: str, models: Sequence[str], metric: str, splits: Sequence[str] = SPLITS
) -> pd.DataFrame:
    """One metric of each model: the paper's figure, then ours under each split."""
    paper = {
        model: str(PUBLISHED.get((experiment, model, metric), NOT_IN_COPY)) for model in models
    }
    table = ours(experiment, models, metric, splits)
    table.insert(0, "Paper", paper)
    return table


def ours(
    experiment: str, models: Sequence[str], metric: str, splits: Sequence[str] = SPLITS
) -> pd.DataFrame:
    """One metric of each model under each split."""
    cells = {
        heading(s): {m: str(scores(experiment, s, m).get(metric, NOT_RUN)) for m in models}
        for s in splits
    }
    return pd.DataFrame(cells).rename_axis(metric)


def headline() -> pd.DataFrame:
    """The paper's network and ours, under all three splits."""
    table = beside_paper("four-class", ["dual", "context"], "weighted F1", ALL_SPLITS)
    return table.replace(NOT_IN_COPY, "–").rename_axis("Weighted F1, four classes")


def differences(
    experiment: str, pairs: Sequence[tuple[str, str]], metric: str, splits: Sequence[str] = SPLITS
) -> pd.DataFrame:
    """The first model of each pair minus the second, paired by image."""
    cells = {
        heading(split): {
            f"{a} − {b}": str(difference(experiment, split, a, b, metric) or NOT_RUN)
            for a, b in pairs
        }
        for split in splits
    }
    return pd.DataFrame(cells).rename_axis(f"Difference in {metric}")


def by_fold(
    model: str, splits: Sequence[str] = SPLITS, metric: str = "weighted F1"
) -> pd.DataFrame:
    """A four-class model's score on each held-out fold."""
    cells = {
        heading(s): {
            f"fold {n}": str(scores("four-class", s, model, n).get(metric, NOT_RUN)) for n in (0, 1)
        }
        for s in splits
    }
    return pd.DataFrame(cells).rename_axis(f"{metric} of {model}")


def by_seed(split: str, models: Sequence[str], metric: str = "weighted F1") -> pd.DataFrame:
    """Each four-class model's score from each of its seeds."""
    cells = {
        model: {
            f"Seed {record.config.seed}": str(of_record(record)[metric])
            for record in full_records("four-class", split, model)
        }
        for model in models
    }
    return pd.DataFrame(cells).T.fillna("–").rename_axis(f"{metric}, {split}")


def _name(config: Config) -> str:
    return f"{config.model} (seed {config.seed})" if config.seed else config.model


def this_run(runs: Sequence[records.Record]) -> pd.DataFrame:
    """A reader's own runs, labelled for what they are, beside the paper and our records."""
    rows = {}
    for record in runs:
        config = record.config
        if record.predictions.empty:
            continue
        kind = (
            "synthetic data"
            if record.run["synthetic"]
            else "full"
            if record.full
            else f"shortened to {config.epochs} epochs"
        )
        own, committed = of_record(record), scores(config.experiment, config.split, config.model)
        for metric in METRICS:
            rows[f"{_name(config)}, {config.split}: {metric}"] = {
                "Paper": str(PUBLISHED.get((config.experiment, config.model, metric), NOT_IN_COPY)),
                "Committed records": str(committed.get(metric, NOT_RUN)),
                "This run": f"{own[metric]} ({kind})",
            }
    return pd.DataFrame(rows).T
