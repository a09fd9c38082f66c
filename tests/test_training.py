"""Staged training, resuming, and the records that a run leaves."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from dvcnn_lib import InputError
from dvcnn_lib.experiments import metrics, records, runner, stages, training
from dvcnn_lib.experiments.protocol import Config, configure
from dvcnn_lib.models.architecture import Architecture
from dvcnn_lib.paths import ROOT

TINY = Config(split="validation", profile="quick", epochs=2, architecture=Architecture((4, 4), 4))
SCRIPT = """
import json, pathlib, sys
from dvcnn_lib.data.standin import stand_in
from dvcnn_lib.experiments import protocol, stages
config = protocol.Config.from_json(json.loads(sys.argv[1]))
stages.trained(config, stand_in(), 0, pathlib.Path(sys.argv[2]))
"""


def test_the_schedule_is_the_papers():
    assert configure("four-class", "by-image", "local-mc").rates == [1e-3] * 50 + [1e-4] * 30
    dual = configure("three-class", "by-nucleus", "dual")
    assert (dual.rates, dual.batch_size) == ([1e-5] * 80, 256)


@pytest.mark.parametrize("seed", [-1, 1.5, "1", True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InputError, match="seed"):
        configure("four-class", "by-image", "dual", seed)


def test_resuming_after_kill_9_gives_the_unbroken_result(synthetic, tmp_path):
    config = replace(TINY, model="sspp", epochs=8, drop_epoch=5)  # it has dropout, so random state
    command = [sys.executable, "-c", SCRIPT, json.dumps(config.to_json()), tmp_path / "a"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not (saved := list((tmp_path / "a").glob("sspp*.npz"))) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert len(json.loads(np.load(saved[0])["curves"].item())["loss"]) < 8
    resumed, unbroken = (stages.trained(config, synthetic, 0, tmp_path / name)[0] for name in "ab")
    assert all(
        (a == b).all() for a, b in zip(resumed.get_weights(), unbroken.get_weights(), strict=True)
    )


def test_a_run_leaves_its_record_and_is_not_repeated(synthetic, tmp_path, monkeypatch):
    record = runner.run(TINY, synthetic, tmp_path)
    assert record.folder == tmp_path / "results/four-class/validation/dual/seed-0"
    assert list(record.predictions)[:5] == ["nucleus", "image", "fold", "label", "p_epithelial"]
    assert (
        record.predictions.label.tolist()
        == synthetic.nuclei.label[record.predictions.nucleus].tolist()
    )
    assert list(record.run["curves"][0]) == ["local-mc", "global-mc", "dual"]
    assert records.read(record.folder).config == TINY
    assert not record.full

    seen = []
    monkeypatch.setattr(
        training, "fit", lambda *args: seen.append(args[-1].exists()) or {"seconds": []}
    )
    runner.run(TINY, synthetic, tmp_path)
    assert seen == []
    for changes in {}, {"rate": 0.1}, {"seed": 1}, {"split": "by-image"}:
        stages.trained(
            replace(TINY, model="local-mc", **changes), synthetic, 0, tmp_path / "checkpoints"
        )
    assert seen == [True, False, False, False]  # only the same configuration finds a checkpoint


def test_full_records_are_protected(synthetic, tmp_path):
    config, as_real = (
        configure("four-class", "by-nucleus", "neighbours"),
        replace(synthetic, synthetic=False),
    )
    with pytest.raises(InputError, match="Only full runs"):
        runner.run(config, synthetic, ROOT)
    runner.run(config, as_real, tmp_path)
    with pytest.raises(InputError, match="another configuration"):
        runner.run(replace(config, profile="quick"), as_real, tmp_path)
    assert not runner.run(replace(config, profile="quick"), as_real, tmp_path, overwrite=True).full


def test_hand_crafted_features_tell_the_ellipses_apart(synthetic, tmp_path):
    for model in "crimage", "superpixel":
        record = runner.run(configure("four-class", "validation", model), synthetic, tmp_path)
        assert metrics.scores(record.predictions)["accuracy"] > 0.8


def test_an_epoch_of_all_orientations_has_each_once():
    windows = np.random.default_rng(0).integers(256, size=(3, 37, 37, 3), dtype=np.uint8)
    x, y = training.patch_epoch(windows, np.arange(3), [27], all_eight=True)(
        np.random.default_rng(0)
    )
    assert len(np.unique(x, axis=0)) == 24
    assert (x[:, 13, 13] == windows[y, 18, 18]).all()
