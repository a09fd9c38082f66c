"""A saved model computes what the Keras one does, in every format that was released."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from dvcnn_lib import InputError
from dvcnn_lib.models import export, runtime, store, to_onnx
from dvcnn_lib.paths import ROOT

LARGE = np.random.default_rng(0).integers(256, size=(4, 36, 36, 3), dtype=np.uint8)
SMALL = LARGE[:, 5:32, 5:32]
FORMAT_1 = ROOT / "tests/fixtures/release-0.2.0/model"  # tiny, with random weights
FORMAT_1_GAVE = np.array([[0.5759, 0.2034, 0.2207], [0.5523, 0.2268, 0.2210]])


def test_format_1_gives_what_it_gave_and_is_left_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "user_cache_path", lambda name: tmp_path / name)
    saved = store.load(FORMAT_1)
    inputs = SMALL[:2], LARGE[:2]
    assert runtime.compile_network(saved, "f32")(*inputs) == pytest.approx(FORMAT_1_GAVE, abs=2e-4)
    assert np.array(export.rebuild(saved)(inputs)) == pytest.approx(FORMAT_1_GAVE, abs=2e-4)
    assert sorted(file.name for file in FORMAT_1.iterdir()) == ["card.json", "weights.npz"]

    monkeypatch.delattr(to_onnx, "convert")  # the second time needs no export
    assert runtime.compile_network(saved, "f32")(*inputs) == pytest.approx(FORMAT_1_GAVE, abs=2e-4)


@pytest.mark.parametrize("name", store.SHIPPED)
def test_a_shipped_network_agrees_with_its_weights(name, scene):
    saved = store.load(name)
    inputs = [scene[0][None]] if saved.finds_nuclei else [SMALL, LARGE]
    expected = np.array(export.rebuild(saved)(inputs if len(inputs) > 1 else inputs[0]))
    assert runtime.compile_network(saved, "f32")(*inputs) == pytest.approx(expected, abs=5e-3)
    assert all((saved.folder / file).stat().st_size < 10e6 for file in store.FILES)


def test_saving_loses_nothing(scene, tmp_path):
    saved = store.load("context")
    again = export.save(export.rebuild(saved, side=160), saved.card, tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == sorted(store.FILES)
    assert again.weights.keys() == saved.weights.keys()
    assert all((again.weights[key] == saved.weights[key]).all() for key in saved.weights)
    ours, theirs = (runtime.compile_network(m, "f32")(scene[0][None]) for m in (again, saved))
    assert ours == pytest.approx(theirs, abs=5e-3)


def test_other_classes_keep_all_but_the_last_layers():
    saved = store.load("dual")
    local = export.rebuild(saved, ["a", "b"]).get_layer("local-mc")
    assert local.get_layer("scores").kernel.shape == (320, 2)
    kept = local.get_layer("conv_BR").kernel.numpy()
    assert (kept == saved.weights["local-mc/conv_BR/kernel"]).all()


def test_running_a_model_needs_no_tensorflow_and_leaves_openvino_whole():
    code = (
        "import sys; from dvcnn_lib.models import runtime, store\n"
        "runtime.compile_network(store.load('dual')); import openvino\n"
        "print(callable(openvino.convert_model), 'tensorflow' in sys.modules,\n"
        "      sys.modules['openvino_telemetry'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False None\n"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(store.locate("context"), tmp_path / "model")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "newer dvcnn"),
        ({"classes": ["a", "b", "c"]}, "not for the card's 3 classes"),
        ({"classes": ["a", "a", "b", "c"]}, "not distinct"),
        ({"mpp": "0.5"}, "mpp is '0.5'"),
        ({"temperature": 0}, "temperature is not a number above 0"),
        ({"threshold": None}, "threshold is not between"),
        ({"network": "resnet"}, "network is 'resnet'"),
        ({"architecture": {"depth": 3}}, "depth"),
    ],
)
def test_a_wrong_card_is_refused(copy, changes, message):
    (copy / store.CARD).write_text(json.dumps(store.load(copy).card | changes))
    with pytest.raises(InputError, match=message):
        store.load(copy)


def test_a_card_that_lacks_any_field_is_refused(copy):
    card = store.load(copy).card
    for field in card:
        (copy / store.CARD).write_text(json.dumps({k: v for k, v in card.items() if k != field}))
        with pytest.raises(InputError, match=f"has no '?{field}"):
            store.load(copy)


@pytest.mark.parametrize("file", store.FILES)
def test_a_damaged_file_is_refused(copy, file):
    (copy / file).write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        runtime.compile_network(store.load(copy))
