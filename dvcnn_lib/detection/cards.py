"""The shipped models' cards, from their files and the run records."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from dvcnn_lib.detection import cohorts, metrics
from dvcnn_lib.detection.matching import MISSING
from dvcnn_lib.models import store
from dvcnn_lib.report import bootstrap, runs
from dvcnn_lib.report.score import Score, with_interval

#: Each score of a cohort: the ending of its table in a record, and its name among the metrics.
MEASURES = {
    "class F1": ("", "weighted F1"),
    "detection F1": ("-detection", "detection F1"),
    "found over marked": ("-detection", "found over marked"),
    "inflammatory found over marked": ("-detection", "inflammatory found over marked"),
    "outline F1": ("-outlines", "detection F1"),
}


def _resampled(counts: pd.DataFrame) -> dict[str, np.ndarray]:
    return bootstrap.of_counts(counts) | metrics.resampled(counts) | metrics.count_ratios(counts)


@cache
def on_cohort(model: str, cohort: str, measure: str) -> dict[str, Score]:
    """One of `MEASURES` under each condition, for the run of `model` on all nuclei."""
    ending, metric = MEASURES[measure]
    return runs.measured("all", model, cohort + ending, metric, _resampled)


def cohort_scores(model: str) -> pd.DataFrame:
    """`cohort`, `metric`, `value`, `low` and `high` of each score that a run's record allows."""
    record = runs.full_records("four-class", "all", model)[0]
    rows = []
    for cohort in cohorts.TESTED:
        has_classes = (record.folder / f"{cohort}.csv.gz").exists()
        for measure, (ending, _) in MEASURES.items():
            is_measured = (record.folder / f"{cohort}{ending}.csv.gz").exists()
            if is_measured and (has_classes or "inflammatory" not in measure):
                score = on_cohort(model, cohort, measure)["unchanged"]
                rows.append({"cohort": cohorts.NAMES[cohort], "metric": measure} | score.numbers())
    return pd.DataFrame(rows).assign(model=model)


def as_text(scores: pd.DataFrame) -> pd.DataFrame:
    """Rows of `cohort_scores` to read, with a column for each model."""
    columns: dict[str, dict[str, str]] = {}
    for score in scores.to_dict("records"):
        text = with_interval(score["value"], score["low"], score["high"])
        columns.setdefault(score["model"], {})[f"{score['cohort']}: {score['metric']}"] = text
    return pd.DataFrame(columns).fillna("–").rename_axis("Test images")


def _found(model: str, cohort: str) -> pd.DataFrame:
    """The counts of pairs, misses and false finds in a cohort's unchanged test images."""
    record = runs.full_records("four-class", "all", model)[0]
    return record.table(f"{cohort}-detection").query("condition == 'unchanged'")


def class_shares(cohort: str) -> pd.DataFrame:
    """Each class's share of a cohort's marked nuclei, and of those that each model finds."""
    totals = {"marked": _found("context-pooled", cohort).groupby("label")["count"].sum()}
    for model in ("context-small", "context-pooled"):
        totals[model] = _found(model, cohort).groupby("predicted")["count"].sum()
    counts = pd.DataFrame(totals).drop(MISSING).rename_axis("class")
    return counts / counts.sum()


def _record_of(saved: store.Saved) -> str:
    """The name under which a shipped model's runs are recorded."""
    seed_folder = Path(saved.card["provenance"]["record"])
    return seed_folder.parent.name


def card(model: str) -> pd.Series:
    """What a shipped model is and how it scores, as text."""
    saved = store.load(model)
    recorded = _record_of(saved)
    by_image = runs.book("four-class", "by-image", recorded)
    rows = {
        "Classes": ", ".join(saved.classes),
        "Scale": f"{saved.card['mpp']} µm per pixel",
        "Parameters": f"{sum(array.size for array in saved.weights.values()):,}",
        "Size": f"{sum((saved.folder / name).stat().st_size for name in store.FILES) / 1e6:.1f} MB",
        "The paper's data: class F1": str(by_image.score()),
        "The paper's data: F1 of others": str(by_image.score("F1 others")),
    }
    rows |= as_text(cohort_scores(recorded))[recorded].to_dict()
    return pd.Series(rows, name=model).rename_axis("Model")


def sizes_of_test_parts() -> pd.DataFrame:
    """The images and the marked nuclei in each cohort's test part."""
    rows = {}
    for cohort in cohorts.TESTED:
        counts = _found("context-pooled", cohort)
        marked = counts["count"][counts.label != MISSING].sum()
        rows[cohorts.NAMES[cohort]] = {"Images": counts.image.nunique(), "Nuclei": f"{marked:,}"}
    return pd.DataFrame(rows).T.rename_axis("Test part")
