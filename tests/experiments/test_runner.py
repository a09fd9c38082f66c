"""Configurations, and that the record of one run is never taken for another's."""

import subprocess
import sys
from dataclasses import fields, replace

import keras
import numpy as np
import pytest
from keras import layers

from dvcnn_lib import InputError
from dvcnn_lib.experiments import metrics, records, runner, settings
from dvcnn_lib.experiments.context_recipe import ContextRecipe
from dvcnn_lib.experiments.fingerprint import fingerprint
from dvcnn_lib.experiments.folds import Classifier
from dvcnn_lib.experiments.methods import Method
from dvcnn_lib.experiments.protocol import Config, configure
from dvcnn_lib.models.architecture import Architecture
from dvcnn_lib.paths import ROOT
from dvcnn_lib.report import runs

OWN = configure("four-class", "validation", "own", 0, "quick", "mine", batch_size=16, rate=0.01)


def small(sides=(9,), activation="relu", last="softmax", then=lambda x: x):
    def build(config):
        views = [keras.Input((side, side, 3)) for side in sides]
        features = [layers.Flatten()(layers.Rescaling(1 / 128, -1)(view)) for view in views]
        x = layers.Dense(16, activation)(layers.Concatenate()(features))
        return keras.Model(views, layers.Dense(len(config.classes), last)(then(x)))

    return build


def test_every_field_is_a_setting_with_a_docstring():
    parts = {"experiment", "split", "model", "seed", "profile", "name", "architecture", "context"}
    names = set()
    for holder in Config, Architecture, ContextRecipe:
        for field in fields(holder):
            assert f"    {field.name}: " in holder.__doc__
            names.add(field.name)
    assert names - parts == set(settings.RULES)


def test_settings_go_where_they_belong():
    given = {
        "epochs": 40,
        "rate": np.float64(0.003),
        "widths": "48, 48,96,96",
        "crop_fraction": 0.5,
    }
    config = configure("four-class", "by-image", "dual", profile="quick", **given)
    assert config.architecture == Architecture((48, 48, 96, 96), crop_fraction=0.5)
    assert config.rates == pytest.approx([0.003] * 25 + [0.0003] * 15)
    assert (
        config.label
        == "dual+epochs=40+rate=0.003+drop_epoch=25+widths=48,48,96,96+crop_fraction=0.5"
    )
    assert configure("four-class", "by-image", "dual", epochs=80, rate=1e-3).label == "dual"
    assert configure("four-class", "by-image", "context", threshold=0.4).context.threshold == 0.4


@pytest.mark.parametrize(
    "bad",
    [
        *({"seed": seed} for seed in (-1, 1.5, "1", True)),
        *({"rate": rate} for rate in (0, "fast", float("nan"))),
        *({"widths": widths} for widths in ("", "32;32", (32, 0))),
        {"epochs": 0},
        {"crop_fraction": 1.5},
        {"share_heads": "no"},
        {"threshold": 0.5},
        {"learning_rate": 0.1},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_by_name(bad):
    with pytest.raises(InputError, match=f"^{next(iter(bad))} is"):
        configure("four-class", "by-image", "dual", **bad)


@pytest.mark.parametrize("name", ["dual", "Local-MC", "../up", "a/b", "a*", None])
def test_a_name_is_never_the_books_or_a_path(name, synthetic, tmp_path):
    with pytest.raises(InputError, match="name"):
        runner.run(replace(OWN, name=name), synthetic, tmp_path, method=Method(small()))
    assert list(tmp_path.iterdir()) == []


def test_a_network_of_three_views_learns_and_leaves_the_usual_record(synthetic, tmp_path):
    record = runner.run(OWN, synthetic, tmp_path, method=Method(small((9, 12, 15))))
    assert record.folder == tmp_path / "results/four-class/validation/mine/seed-0"
    assert list(record.predictions)[:5] == ["nucleus", "image", "fold", "label", "p_epithelial"]
    labels = synthetic.nuclei.label[record.predictions.nucleus]
    assert record.predictions.label.tolist() == labels.tolist()
    assert metrics.scores(record.predictions)["accuracy"] > 0.7
    assert records.read(record.folder).config == OWN
    assert record.shortfall == "synthetic data"


def sequential(config):
    first = [keras.Input((9, 9, 3)), layers.Rescaling(1 / 128, -1), layers.Flatten()]
    return keras.Sequential([*first, layers.Dense(4, "softmax")])


def by_name(config):
    views = {
        "wide": keras.Input((12, 12, 3), name="wide"),
        "near": keras.Input((9, 9, 3), name="near"),
    }
    return keras.Model(views, small((12, 9))(config)([views["wide"], views["near"]]))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("build", [sequential, by_name])
def test_a_network_may_be_written_in_any_usual_way(build, synthetic, tmp_path):
    record = runner.run(OWN, synthetic, tmp_path, method=Method(build))
    assert metrics.scores(record.predictions)["accuracy"] > 0.7


def test_a_finished_run_is_reused_until_its_network_is_edited(synthetic, tmp_path):
    first = runner.run(OWN, synthetic, tmp_path, method=Method(small()))
    written = (first.folder / "run.json").stat().st_mtime_ns
    runner.run(OWN, synthetic, tmp_path, method=Method(small()))
    assert (first.folder / "run.json").stat().st_mtime_ns == written
    edited = runner.run(OWN, synthetic, tmp_path, method=Method(small(activation="tanh")))
    assert edited.run["curves"][0]["own"]["loss"] != first.run["curves"][0]["own"]["loss"]
    with pytest.raises(InputError, match="another configuration"):
        runner.run(replace(OWN, rate=0.1), synthetic, tmp_path, method=Method(small()))


def test_the_fingerprint_sees_every_kind_of_edit():
    class Double(layers.Layer):
        def call(self, x):
            return 2 * x

    doubling = Double

    class Double(layers.Layer):
        def call(self, x):
            return 3 * x

    builds = [
        small(),
        small((11,)),
        small(activation="tanh"),
        small(then=lambda x: layers.Dropout(0.1)(x)),
        small(then=lambda x: layers.Dropout(0.2)(x)),
        small(then=lambda x: x[:, :8]),
        small(then=lambda x: x[:, 8:]),
        small(then=lambda x: layers.Lambda(lambda y: y + 1)(x)),
        small(then=lambda x: layers.Lambda(lambda y: y + 2)(x)),
        small(then=lambda x: doubling()(x)),
        small(then=lambda x: Double()(x)),
    ]
    prints = [fingerprint(build(OWN)) for build in builds]
    assert len(set(prints)) == len(builds)
    assert [fingerprint(build(OWN)) for build in builds] == prints


def test_a_network_without_a_softmax_is_refused_before_it_trains(synthetic, tmp_path):
    with pytest.raises(InputError, match="softmax"):
        runner.run(OWN, synthetic, tmp_path, method=Method(small(last=None)))
    assert list(tmp_path.iterdir()) == []


def test_any_function_can_be_a_method_and_never_sees_a_test_label(synthetic, tmp_path):
    def fit(config, fold):
        def classify(nuclei):
            assert list(nuclei) == ["image", "x", "y"]
            assert not set(nuclei.index) & set(fold.nuclei.index)
            return np.tile([0.1, 0.2, 0.3, 0.4], (len(nuclei), 1))

        return Classifier(classify)

    record = runner.run(replace(OWN, split="by-image"), synthetic, tmp_path, method=Method(fit=fit))
    assert record.predictions.p_others.tolist() == [0.4] * len(synthetic.nuclei)


def test_a_changed_run_never_takes_the_place_of_the_books(synthetic, tmp_path):
    as_real = replace(synthetic, synthetic=False)
    books = configure("four-class", "validation", "local-mc")
    narrow = replace(books, epochs=1, architecture=Architecture((4, 4), 4))
    first = runner.run(narrow, as_real, tmp_path)
    second = runner.run(replace(narrow, rate=0.01), as_real, tmp_path)
    assert (first.full, first.shortfall) == (False, "shortened to 1 epoch")
    assert [r.folder for r in records.find(tmp_path / "results")] == sorted(
        [first.folder, second.folder]
    )
    # Release 0.3.0 filed such a run under the model's own name.
    records.write(tmp_path / "results" / books.folder, first.run, {})
    with pytest.raises(runs.NotRunError):
        runs.read("four-class", "validation", "local-mc", tmp_path / "results")


def test_full_records_are_protected(synthetic, tmp_path):
    config = configure("four-class", "by-nucleus", "neighbours")
    quick = replace(config, profile="quick")
    as_real = replace(synthetic, synthetic=False)
    with pytest.raises(InputError, match="Only full runs"):
        runner.run(config, synthetic, ROOT)
    assert runner.run(config, as_real, tmp_path).full
    with pytest.raises(InputError, match="another configuration"):
        runner.run(quick, as_real, tmp_path)
    assert not runner.run(quick, as_real, tmp_path, overwrite=True).full


def test_training_the_papers_network_loads_nothing_of_the_extension(tmp_path):
    code = (
        "import sys; from dvcnn_lib.data.standin import stand_in\n"
        "from dvcnn_lib.experiments import protocol, runner\n"
        "config = protocol.configure('four-class', 'validation', 'dual', 0, 'quick', epochs=1,\n"
        "                            widths=(2, 2), head_width=2)\n"
        "print(*runner.run(config, stand_in(), sys.argv[1]).run['curves'][0], *sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert said[:3] == ["local-mc", "global-mc", "dual"]
    beyond = ("dvcnn_lib.detection", "dvcnn_lib.apply", "dvcnn_lib.models.context", "openvino")
    assert [module for module in said if module.startswith(beyond)] == []
