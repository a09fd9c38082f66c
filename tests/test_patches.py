"""The geometry of patches and crops, and the splits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvcnn_lib.data import crc, patches, splits
from dvcnn_lib.detection import crops, maps

IMAGE = np.random.default_rng(0).integers(256, size=(45, 60, 3), dtype=np.uint8)


@given(st.floats(-2, 62), st.floats(-2, 47), st.sampled_from([27, 36, 37]))
def test_a_patch_is_the_mirrored_image_round_its_centre(x, y, size):
    def mirrored(at, length):
        index = abs(np.arange(size) + int(np.floor(at)) - size // 2)
        return np.minimum(index, 2 * (length - 1) - index)

    expected = IMAGE[mirrored(y, 45)][:, mirrored(x, 60)]
    assert (patches.cut(IMAGE, np.array([[x, y]]), size)[0] == expected).all()


@pytest.mark.parametrize("orientation", range(8))
def test_both_views_turn_alike_about_the_centre(orientation):
    window = patches.cut(IMAGE, np.array([[30.5, 20.5]]))
    local, global_ = patches.views(patches.augment(window, np.array([orientation])), [27, 36])
    assert (global_[0, 18, 18] == IMAGE[20, 30]).all()
    assert (global_[:, 5:32, 5:32] == local).all()


def test_the_orientations_are_distinct():
    turned = patches.augment(np.repeat(IMAGE[None, :5, :5], 8, axis=0), np.arange(8))
    assert len(np.unique(turned, axis=0)) == 8


@given(st.integers(0, 10**6))
def test_a_crops_targets_lie_on_its_nuclei(seed):
    image = np.full((200, 300, 3), 255, np.uint8)
    image[57:64, 237:244] = 0
    nuclei = pd.DataFrame({"image": ["a"], "x": 240.5, "y": 60.5})
    draw = crops.crop_epoch({"a": image}, nuclei, np.array([2]), nuclei, 1)
    pixels, targets = draw(np.random.default_rng(seed))
    bumps, classes = maps.unfold(targets[0])[3:-3, 3:-3].transpose(2, 0, 1)
    dark = pixels[0, 6:-6:2, 6:-6:2].mean(axis=2) < 110
    assert dark[bumps > 0.9].all()
    assert (bumps[dark] > 0.02).all()
    assert (classes[bumps > 0.5] == 2).all()
    assert (classes[bumps < 0.4] == -1).all()


@given(
    st.sampled_from(list(splits.EXPERIMENTS)), st.sampled_from(splits.SPLITS), st.integers(0, 99)
)
def test_no_split_leaks(synthetic, experiment, split, seed):
    nuclei = synthetic.nuclei.sample(900, random_state=seed).sort_index()
    for train, test in splits.folds(splits.assign(nuclei, experiment, split)):
        assert not set(train.index) & set(test.index)
        assert set(train.label) == set(splits.EXPERIMENTS[experiment])
        assert bool(set(train.image) & set(test.image)) == (split == "by-nucleus")
        if split == "validation":
            assert set(crc.manifest().fold[[*train.image, *test.image]]) == {"0"}


@pytest.mark.parametrize(
    ("experiment", "split", "sizes"),
    [
        ("four-class", "by-nucleus", [(11222, 11222)] * 2),
        ("four-class", "by-image", [(11223, 11221), (11221, 11223)]),
        ("four-class", "by-block", [(13761, 8683), (8683, 13761)]),
        ("three-class", "by-nucleus", [(17004, 3401)]),
        ("three-class", "by-image", [(17004, 3401)]),
    ],
)
def test_real_split_sizes(real, experiment, split, sizes):
    folds = splits.folds(splits.assign(real.nuclei, experiment, split))
    assert [(len(train), len(test)) for train, test in folds] == sizes
