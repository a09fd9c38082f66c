"""Which of the paper's claims hold. The rule is fixed here, and the records decide the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import pandas as pd

from dvcnn_lib.data.crc import CLASSES
from dvcnn_lib.experiments.matrix import BASELINES, FIRM_SEEDS
from dvcnn_lib.experiments.measures import LARGEST_SHIFT_PX
from dvcnn_lib.paths import RESULTS
from dvcnn_lib.report import runs, tables
from dvcnn_lib.report.comparison import BOTH_SPLITS
from dvcnn_lib.report.paper import GAIN_OVER_NEP, PUBLISHED
from dvcnn_lib.report.score import Score, with_interval

YES, NO, UNSURE, NOT_RUN = "reproduced", "not reproduced", "inconclusive", "not run"
TOLERANCE = 0.01  # by which a score may fall short of a published one
FAR_FEWER = 0.1  # of VGG-16's parameters

APPROXIMATIONS = "rests on our approximations of the baselines"
SHORT_VGG = "rests on a short schedule for VGG-16"

type Margins = dict[str, Score]  # by how much a claim holds, in each of its comparisons


def judge_comparison(margins: Sequence[Score], least: float = 0) -> str:
    """Reproduced if every interval lies above `least`, and not if any lies below it."""
    if all(margin.interval[0] > least for margin in margins):
        return YES
    if any(margin.interval[1] < least for margin in margins):
        return NO
    return UNSURE


def judge_figure(margins: Sequence[Score]) -> str:
    """Of ours minus a published figure: reproduced within `TOLERANCE`, or above."""
    (margin,) = margins
    if margin.value >= -TOLERANCE:
        return YES
    return NO if margin.interval[1] < -TOLERANCE else UNSURE


class Evidence:
    """The margins by which claims hold in one folder of records, under one split."""

    def __init__(self, results: Path, split: str) -> None:
        self.results = results
        self.split = split
        self.runs = cache(lambda experiment, model: runs.read(experiment, split, model, results))

    def gains(self, pairs: Sequence[tuple[str, str]], metric: str = "weighted F1") -> Margins:
        """The first of each pair of four-class models minus the second."""
        margins = {}
        for first, second in pairs:
            ours, theirs = self.runs("four-class", first), self.runs("four-class", second)
            margins[f"{first} − {second}"] = ours.minus(theirs, metric)
        return margins

    def figure(self, experiment: str, metric: str) -> Margins:
        """The score of `dual` minus the paper's."""
        ours = self.runs(experiment, "dual").score(metric)
        return {"dual − the paper": _less(ours, PUBLISHED[experiment, "dual", metric])}

    def gain_over_nep(self) -> Margins:
        """The gain of `dual` over `nep`, minus the paper's."""
        (gain,) = self.gains([("dual", "nep")]).values()
        return {f"dual − nep − {GAIN_OVER_NEP}": _less(gain, GAIN_OVER_NEP)}

    def class_gains(self) -> Margins:
        """The accuracy of `dual` minus that of each baseline, on each class."""
        margins = {}
        for name, baseline in product(CLASSES, BASELINES):
            (gain,) = self.gains([("dual", baseline)], f"accuracy {name}").values()
            margins[f"dual − {baseline} on {name}"] = gain
        return margins

    def tolerance_of_shifts(self) -> Margins:
        """How much less each branch loses to the largest shift with the module than without."""
        margins = {}
        for view in ("local", "global"):
            plain = runs.shifted(self.split, view, self.results)[LARGEST_SHIFT_PX]
            cropped = runs.shifted(self.split, f"{view}-mc", self.results)[LARGEST_SHIFT_PX]
            margins[f"{view}-mc − {view}, moved {LARGEST_SHIFT_PX} px"] = cropped - plain
        return margins

    def gain_over_vgg16(self) -> Margins:
        """The three-class accuracy of `dual` minus that of `vgg16`."""
        ours, theirs = self.runs("three-class", "dual"), self.runs("three-class", "vgg16")
        return {"dual − vgg16": ours.minus(theirs, "accuracy")}

    def judge_against_vgg16(self, margins: Sequence[Score]) -> str:
        """As accurate, within `TOLERANCE`, and far smaller."""
        ours = runs.parameters("three-class", "dual", self.results)
        theirs = runs.parameters("three-class", "vgg16", self.results)
        return judge_comparison(margins, -TOLERANCE) if ours <= FAR_FEWER * theirs else NO


def _less(score: Score, published: float) -> Score:
    return replace(score, values=score.values - published, signed=True)


@dataclass(frozen=True)
class Claim:
    """One of the paper's claims: its words, its margins in `metric`, and the rule that judges."""

    words: str
    metric: str
    margins: Callable[[], Margins]
    judge: Callable[[Sequence[Score]], str] = judge_comparison
    caveat: str = ""


def claims(evidence: Evidence) -> list[Claim]:
    """Every claim that the paper's text makes."""

    def beats(words: str, pairs: Sequence[tuple[str, str]], caveat: str = "") -> Claim:
        return Claim(words, "weighted F1", partial(evidence.gains, pairs), caveat=caveat)

    def reaches(words: str, experiment: str, metric: str) -> Claim:
        words = words.format(PUBLISHED[experiment, "dual", metric])
        return Claim(words, metric, partial(evidence.figure, experiment, metric), judge_figure)

    branches = ("local-mc", "global-mc")
    return [
        reaches("Weighted F1 of {:.3f}", "four-class", "weighted F1"),
        reaches("AUC of {:.3f}", "four-class", "AUC"),
        reaches("Three-class accuracy of {:.2%}", "three-class", "accuracy"),
        beats("36 px beats 27 px", [("global-mc", "local-mc")]),
        beats("Multi-crop helps each view", [("local-mc", "local"), ("global-mc", "global")]),
        Claim(
            "Multi-crop tolerates a misplaced centre", "weighted F1", evidence.tolerance_of_shifts
        ),
        beats("Fusing beats either branch", [("dual", branch) for branch in branches]),
        beats(
            "Each branch beats the baselines", list(product(branches, BASELINES)), APPROXIMATIONS
        ),
        Claim(
            f"{GAIN_OVER_NEP:.0%} more F1 than the best baseline, NEP",
            "weighted F1",
            evidence.gain_over_nep,
            judge_figure,
            APPROXIMATIONS,
        ),
        Claim(
            "Higher accuracy for each class",
            "class accuracy",
            evidence.class_gains,
            caveat=APPROXIMATIONS,
        ),
        Claim(
            "VGG-16's accuracy with far fewer parameters",
            "accuracy",
            evidence.gain_over_vgg16,
            evidence.judge_against_vgg16,
            SHORT_VGG,
        ),
    ]


def _judged(claim: Claim) -> dict[str, object]:
    """A claim's verdict, with the comparison that decides it."""
    try:
        margins = claim.margins()
    except runs.NotRunError:
        return {"verdict": NOT_RUN, "seeds": 0}
    word = claim.judge(list(margins.values()))
    bound = 1 if word == NO else 0  # an upper bound refutes a claim, and a lower one supports it
    weakest = min(margins, key=lambda name: margins[name].interval[bound])
    row = {"verdict": word, "comparison": weakest, **margins[weakest].numbers()}
    return row | {"seeds": min(margin.seeds for margin in margins.values())}


def table(results: Path = RESULTS) -> pd.DataFrame:
    """Every claim's verdict under both splits, from the full runs in a folder of records.

    Returns:
        A row for each claim and split. `value`, `low` and `high` are the margin in `metric` of the
        claim's weakest `comparison`. A verdict is `provisional` with fewer than three seeds.
    """
    rows = []
    for split in BOTH_SPLITS:
        for claim in claims(Evidence(results, split)):
            row = {"claim": claim.words, "split": split, "metric": claim.metric}
            rows.append(row | {"caveat": claim.caveat} | _judged(claim))
    judged = pd.DataFrame(rows)
    return judged.assign(provisional=judged.seeds.between(1, FIRM_SEEDS - 1))


def as_text(judged: pd.DataFrame) -> pd.DataFrame:
    """The verdicts to read: a row for each claim, and a column for each split."""
    cells: dict[str, dict[str, str]] = {}
    for row in judged.itertuples():
        claim = f"{row.claim} ({row.caveat})" if row.caveat else row.claim
        cell = row.verdict
        if row.verdict != NOT_RUN:
            status = "provisional, " if row.provisional else ""
            seeds = "1 seed" if row.seeds == 1 else f"{row.seeds} seeds"
            margin = with_interval(row.value, row.low, row.high, signed=True)
            cell = f"**{row.verdict}** ({status}{seeds}). {row.comparison}: {margin}"
        cells.setdefault(tables.heading(row.split), {})[claim] = cell
    return pd.DataFrame(cells).rename_axis("The paper's claim")
