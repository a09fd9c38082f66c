"""Outlines against label images."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvcnn_lib.detection import outlines


def box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


@given(st.integers(0, 20), st.integers(0, 10), st.integers(1, 9), st.integers(1, 9))
def test_a_box_on_the_pixels_edges_fills_just_those_pixels(left, top, width, height):
    expected = np.zeros((20, 30))
    expected[top : top + height, left : left + width] = 1
    corners = np.array([box(left, top, left + width, top + height)])
    assert np.array_equal(outlines.label_image(corners, (20, 30, 3)), expected)


@pytest.mark.parametrize(("shift", "pairs"), [(0, 1), (3, 1), (4, 0)])  # overlaps 1, 7/13, 6/14
def test_a_pair_shares_more_than_half_and_counts_once(shift, pairs):
    instances = np.zeros((20, 40), np.uint16)
    instances[5:15, 5:15] = 7
    moved = box(5 + shift, 5, 15 + shift, 15)
    rows, numbers = outlines.match(np.array([box(25, 5, 35, 15), moved, moved]), instances)
    assert (rows.tolist(), numbers.tolist()) == ([1] * pairs, [7] * pairs)
