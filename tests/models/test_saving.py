"""A saved model computes what the Keras one does, in every format that was released."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from dvcnn_lib import InputError
from dvcnn_lib.data import patches
from dvcnn_lib.models import export, runtime, store, to_onnx
from dvcnn_lib.models.architecture import GLOBAL, LOCAL
from dvcnn_lib.paths import ROOT

LARGE = np.random.default_rng(0).integers(256, size=(4, 36, 36, 3), dtype=np.uint8)
SMALL = LARGE[:, 5:32, 5:32]
FORMAT_1 = ROOT / "tests/fixtures/release-0.2.0/model"  # tiny, with random weights
FORMAT_1_GAVE = np.array([[0.5759, 0.2034, 0.2207], [0.5523, 0.2268, 0.2210]])
ROUNDING = 0.05  # what 8 bits may cost, as `error` measures it


def error(output, expected):
    return abs(output - expected).mean() / expected.std()


def test_format_1_gives_what_it_gave_and_is_left_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "user_cache_path", lambda name: tmp_path / name)
    saved = store.load(FORMAT_1)
    inputs = SMALL[:2], LARGE[:2]
    assert runtime.compile_network(saved)(*inputs) == pytest.approx(FORMAT_1_GAVE, abs=2e-4)
    assert np.array(export.rebuild(saved)(inputs)) == pytest.approx(FORMAT_1_GAVE, abs=2e-4)
    assert sorted(file.name for file in FORMAT_1.iterdir()) == ["card.json", "weights.npz"]

    monkeypatch.delattr(to_onnx, "convert")  # the second time needs no export
    assert runtime.compile_network(saved)(*inputs) == pytest.approx(FORMAT_1_GAVE, abs=2e-4)


@pytest.mark.parametrize("name", store.SHIPPED)
def test_a_shipped_network_agrees_with_its_weights(name, scene):
    saved = store.load(name)
    pixels = scene[0]
    windows = patches.cut(pixels, scene[1].to_numpy())
    inputs = [pixels[None]] if saved.finds_nuclei else patches.views(windows, [LOCAL, GLOBAL])
    expected = np.array(export.rebuild(saved)(inputs if len(inputs) > 1 else inputs[0]))
    # These pixels were not calibrated on, and a flat colour is rounded the same way everywhere.
    assert error(runtime.compile_network(saved)(*inputs), expected) < 3 * ROUNDING
    assert sum((saved.folder / file).stat().st_size for file in store.FILES) < 10e6


def test_saving_keeps_the_weights_and_rounds_the_network_alike_for_every_processor(scene, tmp_path):
    saved = store.load("context")
    model, pixels = export.rebuild(saved, side=160), scene[0][None, :, :160]
    again = export.save(model, saved.card, tmp_path, calibration=[scene[0]])
    assert sorted(file.name for file in tmp_path.iterdir()) == sorted(store.FILES)
    assert again.weights.keys() == saved.weights.keys()
    assert all((again.weights[key] == saved.weights[key]).all() for key in saved.weights)
    expected = np.array(model(pixels))
    assert 0 < error(runtime.compile_network(again)(pixels), expected) < ROUNDING

    network = onnx.load(tmp_path / store.NETWORK)
    onnx.checker.check_model(network, full_check=True)
    arrays = [onnx.numpy_helper.to_array(tensor) for tensor in network.graph.initializer]
    kernels = [array for array in arrays if array.ndim == 4]
    in_float = [kernel for kernel in kernels if kernel.dtype != np.int8]
    assert len(in_float) == 2 + saved.outlines_nuclei
    assert max(abs(kernel).max() for kernel in kernels) <= 64  # 2 * 255 * 64 fits in 16 bits

    np.save(tmp_path / "pixels.npy", pixels)
    code = (
        "import numpy as np; from dvcnn_lib.models import runtime, store\n"
        "np.save('out.npy', runtime.compile_network(store.load('.'))(np.load('pixels.npy')))"
    )
    held = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=held, check=True)
    assert error(np.load(tmp_path / "out.npy"), expected) < ROUNDING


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
    for field in card.keys() - store.DEFAULTS.keys():
        (copy / store.CARD).write_text(json.dumps({k: v for k, v in card.items() if k != field}))
        with pytest.raises(InputError, match=f"has no '?{field}"):
            store.load(copy)


@pytest.mark.parametrize("file", store.FILES)
def test_a_damaged_file_is_refused(copy, file):
    (copy / file).write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        runtime.compile_network(store.load(copy))
