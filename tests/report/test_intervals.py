"""Metrics, their intervals, and the verdict's rule."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

from dvcnn_lib import InputError
from dvcnn_lib.experiments import metrics, records
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.paths import RESULTS
from dvcnn_lib.report import batch, bootstrap, notebook, verdict
from dvcnn_lib.report.runs import Runs
from dvcnn_lib.report.score import Score, number, over_seeds


def test_scores_of_a_worked_example():
    p = {"p_a": [0.9, 0.6, 0.3, 0.4], "p_b": [0.1, 0.4, 0.7, 0.6]}
    table = pd.DataFrame({"label": list("aaab")} | p)
    expected = {"AUC": 2 / 3, "weighted F1": 23 / 30, "accuracy": 0.75, "F1 a": 0.8, "F1 b": 2 / 3}
    assert metrics.scores(table) == pytest.approx(expected)
    error = bootstrap.of_predictions(table.assign(image=0), "calibration error")
    assert error[0] == pytest.approx((0.1 + 0.7 + 2 * 0.4) / 4)


@pytest.mark.parametrize("resample", [0, 1, 77])
def test_a_resample_scores_as_scikit_learn_does_on_repeated_images(resample):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 9, (300, 3)), columns=["p_a", "p_b", "p_c"])  # many ties
    table = table.assign(label=rng.choice(list("abc"), 300), image=rng.integers(7, size=300))
    drawn = table.loc[table.index.repeat(bootstrap.weights(7)[resample, table.image].astype(int))]
    bins = metrics.confidence(drawn).groupby("bin").transform("mean")
    expected = metrics.scores(drawn) | {
        "calibration error": (bins.confidence - bins.right).abs().mean(),
        "accuracy b": recall_score(drawn.label, metrics.likeliest(drawn), average=None)[1],
    }
    ours = {metric: bootstrap.of_predictions(table, metric)[resample] for metric in expected}
    assert ours == pytest.approx(expected)


def test_the_spread_of_seeds_widens_an_interval():
    runs = [np.full(bootstrap.RESAMPLES + 1, value) for value in (0.7, 0.9)]
    assert str(over_seeds(runs, ["a"])) == "0.800 [0.700,\u00a00.900]"


@pytest.mark.parametrize(
    ("value", "text"), [(0.0104, "+0.010"), (0.0003, "+0.0003"), (-0.00004, "-0.00004"), (0, "0")]
)
def test_a_small_bound_shows_its_side_of_zero(value, text):
    assert number(value, signed=True) == text


def score(value, spread):
    return Score(np.append(value, np.linspace(value - spread, value + spread, 101)), frozenset("a"))


def test_scores_of_other_images_are_never_paired():
    with pytest.raises(InputError, match="different images"):
        score(0.5, 0.1) - replace(score(0.5, 0.1), images=frozenset("b"))


def right_on(count):
    """Predictions for ten nuclei of one image, of which `count` are right."""
    predicted = ["a"] * count + ["b"] * (10 - count)
    return pd.DataFrame({"nucleus": range(10), "image": "i", "label": "a", "predicted": predicted})


def test_a_model_is_compared_with_the_very_seeds_that_it_was_made_from():
    branch = Runs("branch", {0: right_on(9), 1: right_on(3), 2: right_on(6)}, frozenset("abc"))
    fused = Runs("fused", {0: right_on(10), 2: right_on(7)}, frozenset("acde"))
    gain = fused.minus(branch, "accuracy")
    assert [gain.value, *gain.interval, gain.seeds] == pytest.approx([0.1, 0.1, 0.1, 2])
    assert branch.minus(fused, "accuracy").value == pytest.approx(-0.1)
    assert replace(fused, trainings=frozenset("de")).minus(
        branch, "accuracy"
    ).value == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("margins", "expected"),
    [
        ([score(0.02, 0.01), score(0.03, 0.01)], "reproduced"),
        ([score(0.02, 0.01), score(0.01, 0.02)], "inconclusive"),
        ([score(0.02, 0.01), score(-0.02, 0.01)], "not reproduced"),
    ],
)
def test_the_rule_for_comparisons(margins, expected):
    assert verdict.judge_comparison(margins) == expected


@pytest.mark.parametrize(
    ("margin", "word"),
    [(-0.009, "reproduced"), (-0.013, "inconclusive"), (-0.04, "not reproduced")],
)
def test_the_rule_for_figures(margin, word):
    assert verdict.judge_figure([score(margin, 0.02)]) == word


@pytest.mark.parametrize("profile", ["paper", "quick"])
def test_a_readers_full_runs_alone_get_a_verdict(profile, tmp_path, monkeypatch):
    config = configure("four-class", "by-nucleus", "dual", profile=profile)
    ours = records.read(RESULTS / config.folder)
    wrong = ours.predictions.assign(p_epithelial=0.5, p_fibroblast=0.5)
    run = ours.run | {"config": config.to_json()}
    records.write(tmp_path / config.folder, run, {"predictions": wrong})
    monkeypatch.setenv("DVCNN_THIS_RUN", str(tmp_path))
    monkeypatch.setattr(notebook, "say", (said := []).append)
    batch.show_own_verdict()
    assert said[1].count("**not reproduced** (provisional, 1 seed)") == (
        2 if profile == "paper" else 0
    )
    assert ("shortened to 2 epochs" in said[1]) == (profile == "quick")
