"""Which of the paper's claims hold. The rule is fixed here, and the records decide the rest."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dvcnn_lib.paths import RESULTS
from dvcnn_lib.report import tables
from dvcnn_lib.report.paper import PUBLISHED
from dvcnn_lib.report.scores import NOT_RUN, Score, difference, parameters, scores

YES, NO, UNSURE = "reproduced", "not reproduced", "inconclusive"
TOLERANCE = 0.01
FIRM_SEEDS = 3
BASELINES = ("sspp", "nep", "superpixel", "crimage")

#: Claims that in each pair the first model has the higher four-class weighted F1.
COMPARISONS = {
    "Multi-crop helps each view": [("local-mc", "local"), ("global-mc", "global")],
    "36 px beats 27 px": [("global-mc", "local-mc")],
    "Fusing beats either branch": [("dual", "local-mc"), ("dual", "global-mc")],
    "Each branch beats the baselines": [
        (b, other) for b in ("local-mc", "global-mc") for other in BASELINES
    ],
}
FIGURES = {
    "Weighted F1 of {:.3f}": ("four-class", "dual", "weighted F1"),
    "AUC of {:.3f}": ("four-class", "dual", "AUC"),
    "Three-class accuracy of {:.2%}": ("three-class", "dual", "accuracy"),
}


def judge_comparison(differences: Sequence[Score | None], margin: float = 0) -> str:
    """Reproduced if every interval lies above `-margin`, and not if any lies below it."""
    known = [d for d in differences if d]
    if len(known) < len(differences):
        return NOT_RUN
    lows, highs = zip(*(d.interval for d in known), strict=True)
    verdict = YES if min(lows) > -margin else NO if min(highs) < -margin else UNSURE
    provisional = " (provisional)" if min(d.seeds for d in known) < FIRM_SEEDS else ""
    return f"**{verdict}**{provisional}: {min(known, key=lambda d: d.value)}"


def judge_figure(ours: Score | None, published: float) -> str:
    """Reproduced if ours is within `TOLERANCE` or above, and not if its interval falls short."""
    if not ours:
        return NOT_RUN
    least = published - TOLERANCE
    return (
        f"**{YES if ours.value >= least else NO if ours.interval[1] < least else UNSURE}**: {ours}"
    )


def verdicts(split: str, results: Path = RESULTS) -> pd.Series:
    """Every claim's verdict under one split. A comparison shows its smallest difference."""
    column = {}
    for claim, pairs in COMPARISONS.items():
        column[claim] = judge_comparison(
            [difference("four-class", split, a, b, "weighted F1", results) for a, b in pairs]
        )
    for claim, (experiment, model, metric) in FIGURES.items():
        published = PUBLISHED[experiment, model, metric]
        column[claim.format(published)] = judge_figure(
            scores(experiment, split, model, None, results).get(metric), published
        )
    gap = difference("three-class", split, "dual", "vgg16", "accuracy", results)
    ours, theirs = (parameters("three-class", model, results) or 0 for model in ("dual", "vgg16"))
    too_large = gap and ours * 10 > theirs
    column["VGG-16's accuracy with far fewer parameters"] = (
        f"**{NO}**: {ours:,} parameters" if too_large else judge_comparison([gap], TOLERANCE)
    )
    return pd.Series(column).rename_axis("The paper's claim")


def table(results: Path = RESULTS) -> pd.DataFrame:
    """Every claim's verdict under both splits."""
    return pd.DataFrame({tables.heading(s): verdicts(s, results) for s in tables.SPLITS})
