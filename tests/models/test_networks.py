"""The networks, and their ImageNet weights."""

import re
from functools import partial

import keras
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from dvcnn_lib.models import baselines, context, dvcnn, hardware, pretrained
from dvcnn_lib.models.architecture import Architecture, regions
from dvcnn_lib.models.normalization import BatchNorm

LARGE = np.random.default_rng(0).integers(256, size=(4, 36, 36, 3), dtype=np.uint8)
SMALL = LARGE[:, 5:32, 5:32]


def test_crop_geometry():
    expected = {"TL": (0, 0, 7), "TR": (0, 2, 7), "BL": (2, 0, 7), "BR": (2, 2, 7), "P": (0, 0, 9)}
    assert regions(9) == expected
    assert regions(6)["BR"] == (2, 2, 4)
    assert regions(9, "area")["BR"] == (1, 1, 8)
    assert regions(9, fraction=1 / 3)["BR"] == (6, 6, 3)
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
    ("maker", "flags", "policy"),
    [
        ("AuthenticAMD", "avx2", "float32"),
        ("AuthenticAMD", "avx2 avx512f avx512_bf16", "mixed_bfloat16"),
        ("GenuineIntel", "avx2 avx512f", "float32"),
        ("GenuineIntel", "avx2 avx512f avx512_bf16", "float32"),
        ("GenuineIntel", "avx2 avx512f avx512_bf16 amx_bf16", "mixed_bfloat16"),
        ("", "", "float32"),
    ],
)
def test_bfloat16_only_where_it_is_fast(monkeypatch, maker, flags, policy):
    monkeypatch.setattr(hardware, "has_gpu", lambda: False)
    monkeypatch.setattr(hardware, "_cpu", {"vendor_id": maker, "flags": flags}.get)
    assert hardware.fast_precision() == policy


@pytest.mark.parametrize(
    ("backend", "gpu", "compiled"),
    [("tensorflow", False, False), ("tensorflow", True, True), ("jax", False, True)],
)
def test_xla_only_where_it_helps(monkeypatch, backend, gpu, compiled):
    monkeypatch.setattr(hardware, "has_gpu", lambda: gpu)
    monkeypatch.setattr(keras.backend, "backend", lambda: backend)
    assert hardware.uses_xla() is compiled


DECODER = "top|detail|skip|up|near|centres|scores"


@pytest.mark.parametrize(
    ("build", "weights", "fresh"),
    [
        (baselines.vgg16, pretrained.VGG16, "scores"),
        (context.context, pretrained.RESNET18, DECODER),
        (partial(context.context, encoder="resnet34"), pretrained.RESNET34, DECODER),
    ],
    ids=["vgg16", "resnet18", "resnet34"],
)
def test_imagenet_fills_every_weight_of_the_encoder(build, weights, fresh):
    model = build(3)
    before = {layer.name: layer.get_weights() for layer in model.layers}
    pretrained.load_imagenet(model, weights)
    for name, old in before.items():
        for was, now in zip(old, model.get_layer(name).get_weights(), strict=True):
            assert (was == now).all() == bool(re.match(fresh, name)), name


@pytest.mark.parametrize(
    ("encoder", "published"), [("resnet18", 2_782_784), ("resnet34", 8_170_304)]
)
def test_an_encoder_has_the_weights_of_a_resnets_first_three_stages(encoder, published):
    layers = context.context(4, encoder=encoder).layers
    own = [layer for layer in layers if re.match(r"conv1|bn1|layer\d", layer.name)]
    assert sum(np.prod(w.shape) for layer in own for w in layer.trainable_weights) == published


def test_a_kernel_keeps_its_rows_and_columns():
    file = hf_hub_download(
        pretrained.RESNET18.repository, "model.safetensors", revision=pretrained.RESNET18.revision
    )
    model = pretrained.load_imagenet(context.context(4), pretrained.RESNET18)
    kernel = model.get_layer("conv1").kernel.numpy()
    assert kernel[1, 5, 2, 9] == load_file(file)["conv1.weight"][9, 2, 1, 5]


def test_the_large_baselines_have_their_published_convolutions():
    def weights(model):
        return sum(x.count_params() for x in model.layers if isinstance(x, keras.layers.Conv2D))

    assert weights(baselines.vgg16(3)) == 14_714_688
    assert weights(baselines.alexnet(3)) == 2_469_696
    assert baselines.googlenet(3).get_layer("scores").kernel.shape == (1024, 3)
