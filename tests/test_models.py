"""The networks, and that a saved model computes what the Keras one does."""

import json

import keras
import numpy as np
import pytest

from dvcnn_lib import InputError
from dvcnn_lib.detection import maps
from dvcnn_lib.models import context, dvcnn, export, hardware, runtime, store
from dvcnn_lib.models.architecture import Architecture, regions
from dvcnn_lib.models.normalization import BatchNorm
from dvcnn_lib.paths import ROOT

LARGE = np.random.default_rng(0).integers(256, size=(4, 36, 36, 3), dtype=np.uint8)
SMALL = LARGE[:, 5:32, 5:32]


def test_crop_geometry():
    expected = {"TL": (0, 0, 7), "TR": (0, 2, 7), "BL": (2, 0, 7), "BR": (2, 2, 7), "P": (0, 0, 9)}
    assert regions(9) == expected
    assert regions(6)["BR"] == (2, 2, 4)
    assert regions(9, "area")["BR"] == (1, 1, 8)
    p = np.arange(81, dtype="float32").reshape(1, 9, 9, 1)
    assert (np.array(dvcnn.Crop(expected["TR"], "crop")(p)) == p[:, :7, 2:]).all()


def test_equation_1_and_the_layer_orders():
    branch = dvcnn.branch("global-mc", 4)
    names = ["F_TL", "F_TR", "F_BL", "F_BR", "F_P", "Z", "norm1", "relu_TL"]
    probe = keras.Model(branch.input, [branch.get_layer(name).output for name in names])
    *features, z, trunk, head = (np.array(x) for x in probe(LARGE, training=True))
    assert (z == np.hstack(features)).all()
    assert trunk.min() < 0 == head.min()  # the trunk normalises last, a head rectifies last
    assert branch.count_params() == dvcnn.branch("global-uncropped", 4).count_params() == 253220


def test_dual_starts_as_the_mean_of_its_trained_branches():
    branches = [
        dvcnn.branch(name, 3, Architecture((4, 4), 4)) for name in ("local-mc", "global-mc")
    ]
    for branch, x in zip(branches, (SMALL, LARGE), strict=True):
        branch.compile("adam", "sparse_categorical_crossentropy", run_eagerly=True)
        branch.train_on_batch(x, np.array([0, 1, 2, 0]))
    mean = (np.array(branches[0](SMALL)) + np.array(branches[1](LARGE))) / 2
    assert (np.array(dvcnn.dual(*branches)([SMALL, LARGE])) == mean).all()
    assert dvcnn.dual(*branches, "concatenate").get_layer("Z").output.shape == (None, 40)


@pytest.mark.parametrize(("policy", "tolerance"), [("float32", 1e-4), ("mixed_bfloat16", 0.02)])
@pytest.mark.parametrize("trainable", [True, False])
def test_our_batch_norm_trains_as_keras_does(policy, tolerance, trainable):
    rng = np.random.default_rng(0)
    x, y = rng.normal(1, 1, (2, 16, 6, 6, 5)).astype("float32")
    start = [rng.normal(size=shape) for shape in [(1, 1, 5, 5), 5, 5]] + [np.zeros(5), np.ones(5)]
    steps = []
    for layer in (
        keras.layers.BatchNormalization(momentum=0.5, trainable=trainable),
        BatchNorm(momentum=0.5, trainable=trainable, dtype=policy),
    ):
        before = keras.layers.Conv2D(5, 1, use_bias=False, activation="relu")
        model = keras.Sequential([keras.Input((6, 6, 5)), before, layer])
        model.set_weights(start)
        model.compile(keras.optimizers.SGD(1.0), "mse")
        model.train_on_batch(x, y)
        steps.append([*model.get_weights(), model.predict_on_batch(x).astype("float32")])
    for theirs, ours in zip(*steps, strict=True):
        assert abs(ours - theirs).max() < tolerance * max(1, abs(theirs).max())


@pytest.mark.parametrize(
    ("flags", "policy"), [("avx2 avx512f", "float32"), ("avx512_bf16", "mixed_bfloat16")]
)
def test_bfloat16_only_where_the_hardware_has_it(monkeypatch, flags, policy):
    monkeypatch.setattr(hardware, "has_gpu", lambda: False)
    monkeypatch.setattr(hardware, "_cpu", lambda field: flags)
    assert hardware.fast_precision() == policy


def test_a_model_of_release_0_2_0_gives_what_it_gave():
    saved = store.load(ROOT / "tests/fixtures/release-0.2.0/model")  # tiny, with random weights
    expected = np.array([[0.5759, 0.2034, 0.2207], [0.5523, 0.2268, 0.2210]])
    inputs = SMALL[:2], LARGE[:2]
    assert runtime.compile_network(saved, "f32")(*inputs) == pytest.approx(expected, abs=2e-4)
    assert np.array(export.rebuild(saved)(inputs)) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("name", store.SHIPPED)
def test_the_runtime_agrees_with_keras_and_saving_loses_nothing(name, scene, tmp_path):
    saved = store.load(name)
    model = export.rebuild(saved)
    inputs = [scene[0][None]] if saved.finds_nuclei else [SMALL, LARGE]
    expected = np.array(model(inputs if len(inputs) > 1 else inputs[0]))
    assert runtime.compile_network(saved, "f32")(*inputs) == pytest.approx(expected, abs=2e-3)
    store.save(export.export(model, saved.card), tmp_path)
    again = store.load(tmp_path)
    assert again.weights.keys() == saved.weights.keys()
    assert all((again.weights[key] == saved.weights[key]).all() for key in saved.weights)
    assert (tmp_path / "weights.npz").stat().st_size < 10e6


def test_scaling_the_odds_changes_every_cell_alike_and_no_centre(scene):
    model = export.rebuild(store.load("context"))
    before = maps.compute(model.predict_on_batch, scene[0])
    context.scale_odds(model, np.array([1, 2, 0.5, 3]))
    assert np.allclose(
        np.exp(maps.compute(model.predict_on_batch, scene[0]) - before),
        [1, 1, 2, 0.5, 3],
        rtol=1e-4,
    )


def test_no_pixel_beyond_the_reach_matters():
    network = runtime.compile_network(store.load("context"), "f32")
    image = np.random.default_rng(0).integers(256, size=(32, 512, 3), dtype=np.uint8)
    changed = image.copy()
    changed[:, 256:272] = 0
    moved = np.flatnonzero(
        (maps.compute(network, image) != maps.compute(network, changed)).any((0, 2))
    )
    read_out = 3  # cells that finding a peak looks at on each side
    assert 256 - maps.REACH <= (moved.min() - read_out) * 2 < 200
    assert (moved.max() + read_out + 1) * 2 <= 272 + maps.REACH


def test_peaks_are_found_between_cells():
    y, x = (np.mgrid[:20, :30] + 0.5) * 2
    heat = 0.9 * np.exp(-((x - 41) ** 2 + (y - 12) ** 2) / 16) + 1e-6
    found = maps.find(np.log(heat / (1 - heat))[..., None], 0.25)
    assert found == pytest.approx(np.array([[41, 12]]), abs=0.7)


def test_newer_and_damaged_models_are_refused(tmp_path):
    store.save(store.load("dual"), tmp_path)
    (tmp_path / "weights.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        store.load(tmp_path)
    (tmp_path / "card.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer"):
        store.load(tmp_path)
