"""Between outlines and label images, in which each nucleus's pixels hold its number."""

from collections.abc import Iterable

import numpy as np
from skimage.draw import polygon

LEAST_OVERLAP = 0.5  # intersection over union, of two outlines that are one nucleus


def match(outlines: Iterable[np.ndarray], instances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One-to-one pairs whose intersection is more than half of their union.

    Args:
        outlines: (corners, 2) x and y of each found nucleus.
        instances: (height, width) numbers of the true nuclei, and 0 between them.

    Returns:
        The row in `outlines`, and the number in `instances`, of each pair.
    """
    true_areas = np.bincount(instances.ravel())
    partners: dict[int, int] = {}
    for row, corners in enumerate(outlines):
        covered = instances[_pixels_within(corners, instances.shape)]
        shared = np.bincount(covered, minlength=len(true_areas))
        overlap = shared / (len(covered) + true_areas - shared).clip(min=1)
        for number in np.flatnonzero(overlap[1:] > LEAST_OVERLAP) + 1:
            partners.setdefault(int(number), row)
    return np.array(list(partners.values()), int), np.array(list(partners), int)


def _pixels_within(corners: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of an image's pixels whose centres are in the (N, 2) polygon."""
    columns, rows = corners.T - 0.5
    return polygon(rows, columns, shape)


def label_image(outlines: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(height, width): each of the (N, corners, 2) outlines filled with its number, from 1."""
    instances = np.zeros(shape[:2], np.uint32)
    for number, corners in enumerate(outlines, start=1):
        instances[_pixels_within(corners, instances.shape)] = number
    return instances
