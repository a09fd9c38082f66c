"""Metrics, intervals, the verdict rule, and the committed records."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from dvcnn_lib.data import splits
from dvcnn_lib.detection import matching
from dvcnn_lib.experiments import matrix, metrics, records
from dvcnn_lib.experiments.protocol import STAGES, configure
from dvcnn_lib.paths import RESULTS, ROOT
from dvcnn_lib.report import bootstrap, notebook, tables, verdict
from dvcnn_lib.report.scores import Score, over_seeds

COMMITTED = records.find(RESULTS)


def test_scores_of_a_worked_example():
    p = {"p_a": [0.9, 0.6, 0.3, 0.4], "p_b": [0.1, 0.4, 0.7, 0.6]}
    table = pd.DataFrame({"label": list("aaab")} | p)
    expected = {"AUC": 2 / 3, "weighted F1": 23 / 30, "accuracy": 0.75, "F1 a": 0.8, "F1 b": 2 / 3}
    assert metrics.scores(table) == pytest.approx(expected)
    error = bootstrap.of_predictions(table.assign(image=0))["calibration error"]
    assert error[0] == pytest.approx((0.1 + 0.7 + 2 * 0.4) / 4)


@pytest.mark.parametrize("resample", [0, 1, 77])
def test_a_resample_scores_as_scikit_learn_does_on_repeated_images(resample):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 9, (300, 3)), columns=["p_a", "p_b", "p_c"])  # many ties
    table = table.assign(label=rng.choice(list("abc"), 300), image=rng.integers(7, size=300))
    drawn = table.loc[table.index.repeat(bootstrap.weights(7)[resample, table.image].astype(int))]
    ours = {key: values[resample] for key, values in bootstrap.of_predictions(table).items()}
    bins = metrics.confidence(drawn).groupby("bin").transform("mean")
    error = (bins.confidence - bins.right).abs().mean()
    assert ours == pytest.approx(metrics.scores(drawn) | {"calibration error": error})


def test_the_spread_of_seeds_widens_an_interval():
    runs = [{"F1": np.full(bootstrap.RESAMPLES + 1, value)} for value in (0.7, 0.9)]
    assert str(over_seeds(runs)["F1"]) == "0.800 [0.700,\u00a00.900], 2\u00a0seeds"


def score(value, spread, seeds=1):
    return Score(np.append(value, np.linspace(value - spread, value + spread, 101)), seeds)


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ([score(0.02, 0.01, 3)], "**reproduced**:"),
        ([score(0.02, 0.01, 3), score(0.02, 0.01, 2)], "**reproduced** (provisional)"),
        ([score(0.02, 0.01), score(0.01, 0.02)], "**inconclusive**"),
        ([score(0.02, 0.01), score(-0.02, 0.01)], "**not reproduced**"),
        ([score(0.02, 0.01), None], "not run"),
    ],
)
def test_the_rule_for_comparisons(differences, expected):
    assert verdict.judge_comparison(differences).startswith(expected)


@pytest.mark.parametrize(
    ("ours", "word"), [(0.834, "reproduced"), (0.83, "inconclusive"), (0.8, "not reproduced")]
)
def test_the_rule_for_figures(ours, word):
    assert verdict.judge_figure(score(ours, 0.02), 0.843).startswith(f"**{word}**")


def test_a_readers_seeds_each_get_their_own_rows():
    first, other = (records.find(RESULTS, "four-class", "by-image", m)[0] for m in STAGES[:2])
    second = records.Record(other.folder, first.run | {"config": first.run["config"] | {"seed": 1}})
    column = tables.this_run([first, second])["This run"]
    for name, record in ("local-mc", first), ("local-mc (seed 1)", second):
        accuracy = metrics.scores(record.predictions)["accuracy"]
        assert column[f"{name}, by-image: accuracy"].startswith(f"{accuracy:.3f} [")


@pytest.mark.parametrize("profile", ["paper", "quick"])
def test_a_readers_full_runs_alone_get_a_verdict(profile, tmp_path, monkeypatch):
    config = configure("four-class", "by-nucleus", "dual", profile=profile)
    ours = records.read(RESULTS / config.folder)
    wrong = ours.predictions.assign(label=np.roll(ours.predictions.label, 1000))
    run = ours.run | {"config": config.to_json()}
    records.write(tmp_path / config.folder, run, {"predictions": wrong})
    monkeypatch.setenv("DVCNN_THIS_RUN", str(tmp_path))
    monkeypatch.setattr(notebook, "say", (said := []).append)
    notebook.show_own_verdict()
    assert said[1].count("**not reproduced**") == (2 if profile == "paper" else 0)
    assert ("shortened to 2 epochs" in said[1]) == (profile == "quick")


@given(st.integers(0, 30), st.integers(0, 30), st.integers(0, 999))
def test_matching_pairs_as_many_as_possible_then_the_closest(n, m, seed):
    found, truth = np.split(np.random.default_rng(seed).uniform(0, 40, (n + m, 2)), [n])
    distance = cdist(found, truth)
    best = distance[linear_sum_assignment(np.where(distance <= 6, distance, 1e6))]
    i, j = matching.match(found, truth)
    assert len(set(i)) == len(set(j)) == len(i) == (best <= 6).sum()
    assert distance[i, j].sum() == pytest.approx(best[best <= 6].sum())


def test_matching_many_nuclei():
    truth = np.argwhere(np.ones((50, 50))) * 20.0
    i, j = matching.match(np.vstack([truth + 3, truth[::-1] + 1]), truth)
    assert (i + j == 4999).all()
    assert len(i) == 2500


@pytest.mark.parametrize("record", COMMITTED, ids=lambda r: r.config.folder.as_posix())
def test_a_committed_record_is_a_full_run_of_todays_protocol(record, real):
    config = record.config
    assert record.full
    assert record.folder == RESULTS / config.folder
    assert record.is_of(
        configure(config.experiment, config.split, config.model, config.seed), real.checksum
    )
    assert all(
        len(c["loss"]) == config.epochs for fold in record.run["curves"] for c in fold.values()
    )
    held_out = (
        splits.assign(real.nuclei, config.experiment, config.split).query("fold >= 0").reset_index()
    )
    columns = ["nucleus", "image", "fold", "label"]
    assert record.predictions[columns].to_numpy().tolist() == held_out[columns].to_numpy().tolist()


def test_every_run_of_the_matrix_has_a_record():
    planned = {config.folder for task in matrix.PAPER for config in task.configs()}
    assert planned - {record.config.folder for record in COMMITTED} == set()


def test_each_seed_shows_its_own_score():
    row = tables.by_seed("by-nucleus", ["global-mc"]).loc["global-mc"]
    for record in records.find(RESULTS, "four-class", "by-nucleus", "global-mc"):
        f1 = metrics.scores(record.predictions)["weighted F1"]
        assert row[f"Seed {record.config.seed}"].startswith(f"{f1:.3f} [")


def test_a_record_of_release_0_1_0_opens_whole():
    record = records.read(ROOT / "tests/fixtures/release-0.1.0/context")
    unbalanced = configure("four-class", "validation", "context-unbalanced")
    assert record.config == replace(unbalanced, model="context")
    assert metrics.scores(record.predictions)["weighted F1"] == pytest.approx(0.821, abs=5e-4)
    assert record.table("detection").image.nunique() == 12


@pytest.mark.parametrize("split", ["validation", "by-image"])
def test_balancing_divides_the_odds_by_the_root_of_the_training_share(split, real):
    (balanced,), (plain,) = (
        records.find(RESULTS, "four-class", split, m) for m in ("context", "context-unbalanced")
    )
    for train, test in splits.folds(splits.assign(real.nuclei, "four-class", split)):
        p, q = (
            metrics.arrays(r.predictions.set_index("nucleus").loc[test.index])[1]
            for r in (balanced, plain)
        )
        odds = (q / np.sqrt(train.label.value_counts().sort_index().to_numpy())) ** (1 / 0.8)
        assert abs(p - odds / odds.sum(axis=1, keepdims=True)).max() < 0.02  # bfloat16 logits
