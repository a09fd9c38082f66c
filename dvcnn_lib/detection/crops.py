"""Training crops for `context`: turned, scaled and restained, with maps as their targets."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from dvcnn_lib.detection.restaining import other_laboratory
from dvcnn_lib.detection.targets import targets

SIDE = 160  # of a crop, in pixels
NEAR_LABEL_CHANCE = 0.8  # the other crops lie anywhere in the image
JITTER_PX = 48  # of a crop's middle, from its labelled nucleus
MARGIN_PX = 48  # the least distance from a crop's middle to the image's edge
LOG_SCALE = 0.17  # the most by which the scale changes,
LOG_STRETCH = 0.06  # and each axis on its own
BORDER_PX = 8  # a centre this far outside a crop still shows in its targets
MIRROR_IMAGES = 9  # a point, and its images in the four edges and the four corners


class Scene(NamedTuple):
    """An image with its points, which are mirrored in its edges as its pixels are."""

    pixels: np.ndarray  # (height, width, 3)
    size: np.ndarray  # width, height
    centres: np.ndarray  # (N, 2) x and y of every nucleus
    labelled: np.ndarray  # (M, 2) those of the nuclei with a class
    labels: np.ndarray  # (M,) their class numbers


def _mirrored(xy: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(9 N, 2): the points and their images in the edges of an image of `size`."""
    reflections = [xy, -xy, 2 * size - xy]
    return np.vstack(
        [np.column_stack([a[:, 0], b[:, 1]]) for a in reflections for b in reflections]
    )


def _surroundings(pixels: np.ndarray, corner: np.ndarray) -> Image.Image:
    """The square of twice a crop's side that starts at x, y = `corner`, mirrored at the edges."""
    left, top = corner
    right, bottom = corner + 2 * SIDE
    height, width, _ = pixels.shape
    inside = pixels[max(top, 0) : bottom, max(left, 0) : right]
    beyond = np.maximum(0, [(-top, bottom - height), (-left, right - width), (0, 0)])
    return Image.fromarray(np.pad(inside, beyond, "symmetric"))


def _random_middle(scene: Scene, nucleus: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < NEAR_LABEL_CHANCE:
        middle = nucleus + rng.uniform(-JITTER_PX, JITTER_PX, 2)
    else:
        middle = rng.uniform(0, scene.size)
    margin = np.minimum(MARGIN_PX, scene.size / 2)
    return middle.clip(margin, scene.size - margin)


def _random_axes(rng: np.random.Generator) -> np.ndarray:
    """(2, 2): its columns are a crop's two axes in the image, turned, scaled and maybe mirrored."""
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    log_scale = rng.uniform(-LOG_SCALE, LOG_SCALE) + rng.uniform(-LOG_STRETCH, LOG_STRETCH, 2)
    mirror = [rng.choice([-1, 1]), 1]
    return turn * np.exp(log_scale) * mirror


def _in_view(xy: np.ndarray) -> np.ndarray:
    return (abs(xy - SIDE / 2) < SIDE / 2 + BORDER_PX).all(axis=1)


def _random_crop(
    scene: Scene, nucleus: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and the targets of one crop, which is mostly near the x and y of `nucleus`."""
    middle = _random_middle(scene, nucleus, rng)
    axes = _random_axes(rng)
    origin = middle - axes @ [SIDE / 2, SIDE / 2]

    corner = middle.astype(int) - SIDE
    affine = np.column_stack([axes, origin - corner]).ravel().tolist()
    crop = _surroundings(scene.pixels, corner).transform(
        (SIDE, SIDE), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
    )

    to_crop = np.linalg.inv(axes).T
    centres = (scene.centres - origin) @ to_crop
    labelled = (scene.labelled - origin) @ to_crop
    seen = _in_view(labelled)
    maps = targets(centres[_in_view(centres)], labelled[seen], scene.labels[seen], SIDE)
    return other_laboratory(crop, rng), maps


def crop_epoch(
    images: Mapping[str, np.ndarray],
    nuclei: pd.DataFrame,
    labels: np.ndarray,
    centres: pd.DataFrame,
    n_crops: int,
) -> Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]:
    """A function that draws an epoch: (n_crops, 160, 160, 3) pixels, and their targets.

    Args:
        images: (height, width, 3) pixels, by name. Only the images of `nuclei` are used.
        nuclei: `image`, `x` and `y` of the labelled nuclei.
        labels: (N,) their class numbers.
        centres: `image`, `x` and `y` of every nucleus, with or without a class.
        n_crops: The crops in an epoch.
    """
    xy = nuclei[["x", "y"]].to_numpy(float)
    owner = nuclei.image.to_numpy()
    all_centres = {name: own[["x", "y"]].to_numpy(float) for name, own in centres.groupby("image")}
    scenes = {}
    for name, rows in nuclei.groupby("image").indices.items():
        pixels = images[str(name)]
        height, width, _ = pixels.shape
        size = np.array([width, height])
        scenes[name] = Scene(
            pixels,
            size,
            centres=_mirrored(all_centres.get(name, xy[rows]), size),
            labelled=_mirrored(xy[rows], size),
            labels=np.tile(labels[rows], MIRROR_IMAGES),
        )

    # Nuclei of crowded images and of common classes come into view anyway.
    in_same_image = nuclei.groupby("image").image.transform("size").to_numpy()
    in_same_class = np.bincount(labels)[labels]
    chance = 1 / np.sqrt(in_same_image * in_same_class)

    def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        rows = rng.choice(len(xy), n_crops, p=chance / chance.sum())
        pairs = [_random_crop(scenes[owner[row]], xy[row], rng) for row in rows]
        crops, maps = zip(*pairs, strict=True)
        return np.stack(crops), np.stack(maps)

    return draw
