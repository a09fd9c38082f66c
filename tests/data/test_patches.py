"""The geometry of patches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvcnn_lib import InputError
from dvcnn_lib.data import patches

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


@given(st.integers(1, 64), st.booleans(), st.integers(0, 7))
def test_a_view_of_any_size_keeps_its_centre(size, centre_late, orientation):
    window = patches.cut(IMAGE, np.array([[30.5, 20.5]]), patches.window_for([size]))
    (view,) = patches.views(patches.orient(window, orientation), [size], centre_late)
    centre = size // 2 if centre_late else (size - 1) // 2
    assert view.shape == (1, size, size, 3)
    assert (view[0, centre, centre] == IMAGE[20, 30]).all()


@pytest.mark.parametrize("size", [0, 38, 48])
def test_a_view_that_does_not_fit_is_refused(size):
    with pytest.raises(InputError, match=f"{size} px does not fit in windows of 37"):
        patches.views(patches.cut(IMAGE, np.array([[30.5, 20.5]])), [size])
