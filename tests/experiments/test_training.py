"""Staged training, resuming, and the methods that are not the paper's network."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest

from dvcnn_lib.data import patches
from dvcnn_lib.experiments import folds, measures, metrics, runner, stages, training
from dvcnn_lib.experiments.methods import MODELS
from dvcnn_lib.experiments.protocol import configure

TINY = configure("four-class", "validation", "dual", profile="quick", widths=(4, 4), head_width=4)
SCRIPT = """
import json, sys
from dvcnn_lib.data.standin import stand_in
from dvcnn_lib.experiments import protocol, runner
runner.run(protocol.Config.from_json(json.loads(sys.argv[1])), stand_in(), sys.argv[2])
"""


def same_weights(first, second):
    return all((a == b).all() for a, b in zip(first, second, strict=True))


def test_dual_starts_from_the_trained_branches_at_the_papers_rates(
    synthetic, tmp_path, monkeypatch
):
    seen = []

    def fit(network, draw, schedule):  # stands for training by adding 1 to every weight
        before = network.get_weights()
        network.set_weights([weight + 1 for weight in before])
        seen.append((network.name, before, network.get_weights(), schedule))
        return {}

    monkeypatch.setattr(training, "fit", fit)
    config = replace(TINY, epochs=80, drop_epoch=50)
    ((fold, _),) = folds.divide(config, synthetic, tmp_path)
    stages.fit_dual(config, fold)
    names, before, after, schedules = zip(*seen, strict=True)
    assert names == ("local-mc", "global-mc", "dual")
    assert sorted(w.sum() for w in before[2]) == sorted(w.sum() for w in after[0] + after[1])
    assert schedules[0].rates == schedules[1].rates == [1e-3] * 50 + [1e-4] * 30
    assert (schedules[2].rates, schedules[2].batch_size) == ([1e-5] * 80, 256)

    runner.fitter(MODELS["global-mc"])(replace(config, model="global-mc"), fold)
    assert seen[3][3].checkpoint == schedules[1].checkpoint  # alone, it is the very same training


def test_only_the_same_training_finds_a_checkpoint(synthetic, tmp_path, monkeypatch):
    used = []
    monkeypatch.setattr(training, "fit", lambda _, __, schedule: used.append(schedule.checkpoint))
    same = [{}, {"name": "mine"}, {"fine_tuning_rate": 0.1}]
    other = [{"rate": 0.1}, {"seed": 1}, {"split": "by-image"}, {"edge": "edge"}]
    other.append({"architecture": replace(TINY.architecture, crop_fraction=0.5)})
    for changes in same + other:
        config = replace(TINY, **changes)
        stages.train_branch("local-mc", config, folds.divide(config, synthetic, tmp_path)[0][0])
    assert len(set(used[: len(same)])) == 1
    assert len(set(used)) == 1 + len(other)


def test_resuming_after_kill_9_gives_the_unbroken_result(synthetic, tmp_path):
    config = configure("four-class", "validation", "sspp", 0, "quick", epochs=8)  # it has dropout
    command = [sys.executable, "-c", SCRIPT, json.dumps(config.to_json()), tmp_path / "a"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (saved := list(tmp_path.glob("a/*/sspp*.npz"))) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert len(json.loads(np.load(saved[0])["curves"].item())["loss"]) < 8
    weights = []
    for name in "ab":
        ((fold, _),) = folds.divide(config, synthetic, tmp_path / name / "checkpoints")
        weights.append(runner.fitter(MODELS["sspp"])(config, fold).network.get_weights())
    assert same_weights(*weights)
    assert list(tmp_path.glob("a/*/sspp*.npz")) == saved


def test_nep_is_the_mean_over_the_centres_within_its_radius(synthetic, tmp_path, monkeypatch):
    def position(nuclei):
        return np.column_stack([nuclei.x, nuclei.y, (nuclei.x - 50) ** 2 + (nuclei.y - 70) ** 2])

    monkeypatch.setattr(stages, "fit_network", lambda *_: folds.Classifier(position))
    config = configure("four-class", "validation", "nep", nep_radius=2)
    nep = stages.fit_neighbouring(config, fold=None)
    # Of the 13 centres, four each lie at squared distances of 1, 2 and 4.
    assert nep.classify(pd.DataFrame({"x": [50], "y": [70]})) == pytest.approx(
        np.array([[50, 70, 28 / 13]])
    )


def test_each_view_of_a_network_gets_its_own_patch(synthetic):
    inputs = [keras.Input((side, side, 3)) for side in (64, 5, 48)]
    corners = keras.layers.Concatenate()([patch[:, 0, 0] for patch in inputs])
    nuclei = synthetic.nuclei.iloc[:300]
    seen = stages.classify(keras.Model(inputs, corners), TINY, synthetic, nuclei)
    expected = [patches.windows(synthetic.images, nuclei, side)[:, 0, 0] for side in (64, 5, 48)]
    assert (seen == np.hstack(expected)).all()


def test_shifts_move_each_centre_by_that_distance_in_every_direction():
    nuclei = pd.DataFrame({"image": "a", "x": 50.0, "y": 70.0, "label": "near"}, range(400))
    moves = []

    def classify(moved):  # is right until a centre is more than 3.5 px to the right
        moves.append(moved.x - 50 + 1j * (moved.y - 70))
        return np.eye(2)[(moved.x > 53.5).astype(int)]

    counts = measures.shifts(classify, nuclei, ["near", "far"])
    for px, move in enumerate(moves):
        assert abs(move).to_numpy() == pytest.approx(px)
    wrong = counts[counts.predicted == "far"].set_index("condition")["count"].to_dict()
    arcs = {str(px): 400 * np.arccos(3.5 / px) / np.pi for px in (4, 5, 6)}
    assert wrong == pytest.approx(arcs, abs=2)
    assert counts.groupby("condition")["count"].sum().tolist() == [400] * 7


def test_hand_crafted_features_tell_the_ellipses_apart(synthetic, tmp_path):
    for model in "crimage", "superpixel":
        record = runner.run(configure("four-class", "validation", model), synthetic, tmp_path)
        assert metrics.scores(record.predictions)["accuracy"] > 0.8


def test_an_epoch_of_all_orientations_has_each_once():
    windows = np.random.default_rng(0).integers(256, size=(3, 37, 37, 3), dtype=np.uint8)
    (x,), y = training.patch_epoch(windows, np.arange(3), [27], all_eight=True)(
        np.random.default_rng(0)
    )
    assert len(np.unique(x, axis=0)) == 24
    assert (x[:, 13, 13] == windows[y, 18, 18]).all()
