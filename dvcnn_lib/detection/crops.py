"""Training crops for `context`: turned, scaled and restained, with maps as their targets."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from dvcnn_lib.detection import targets
from dvcnn_lib.detection.cohorts import Cohort
from dvcnn_lib.detection.maps import CELL
from dvcnn_lib.detection.restaining import other_laboratory
from dvcnn_lib.experiments.context_recipe import ContextRecipe
from dvcnn_lib.models.architecture import RAYS

SIDE = 160  # of a crop, in pixels
MIDDLE = np.full(2, SIDE / 2)
NO_RAYS = np.zeros((SIDE // CELL, SIDE // CELL, RAYS), np.float16)  # where nothing is outlined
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
    labels: np.ndarray  # (M, classes) their `targets.class_rows`
    instances: np.ndarray | None  # (height, width) numbers of outlined nuclei
    teaches_finding: bool


type Anchor = tuple[Scene, np.ndarray]  # the x and y of a nucleus, with its image


def _mirrored(xy: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(9 N, 2): the points and their images in the edges of an image of `size`."""
    reflections = [xy, -xy, 2 * size - xy]
    return np.vstack(
        [np.column_stack([a[:, 0], b[:, 1]]) for a in reflections for b in reflections]
    )


def _surroundings(pixels: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """The square of twice a crop's side that starts at x, y = `corner`, mirrored at the edges."""
    left, top = corner
    right, bottom = corner + 2 * SIDE
    height, width = pixels.shape[:2]
    inside = pixels[max(top, 0) : bottom, max(left, 0) : right]
    beyond = np.maximum(0, [(-top, bottom - height), (-left, right - width), (0, 0)])
    return np.pad(inside, beyond[: pixels.ndim], "symmetric")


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


def _targets(
    scene: Scene, origin: np.ndarray, axes: np.ndarray, bump_px: float
) -> list[np.ndarray]:
    """The bumps, the classes and the rays of the crop whose top-left corner is at `origin`."""
    to_crop = np.linalg.inv(axes).T
    centres = (scene.centres - origin) @ to_crop
    centres = centres[_in_view(centres)]
    bumps = targets.bumps(centres, SIDE, bump_px)
    if not scene.teaches_finding:
        bumps[:] = targets.UNKNOWN

    labelled = (scene.labelled - origin) @ to_crop
    seen = _in_view(labelled)
    classes = targets.classes(labelled[seen], scene.labels[seen], SIDE)

    if scene.instances is None:
        return [bumps, classes, NO_RAYS]
    corner = (origin + axes @ MIDDLE).astype(int) - SIDE
    instances = _surroundings(scene.instances, corner)

    def instance_at(places: np.ndarray, steps: np.ndarray) -> np.ndarray:
        x, y = (places @ axes.T + origin - corner).astype(np.float32).T
        dx, dy = np.moveaxis(steps @ axes.T, -1, 0).astype(np.float32)
        columns = np.add.outer(x, dx).astype(np.int32)
        rows = np.add.outer(y, dy).astype(np.int32)
        return instances.take(rows * 2 * SIDE + columns, mode="clip")

    return [bumps, classes, targets.rays(centres, instance_at, SIDE)]


def _random_crop(
    scene: Scene, nucleus: np.ndarray, recipe: ContextRecipe, rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The pixels and the targets of one crop, which is mostly near the x and y of `nucleus`."""
    middle = _random_middle(scene, nucleus, rng)
    axes = _random_axes(rng)
    origin = middle - axes @ MIDDLE

    corner = middle.astype(int) - SIDE
    affine = np.column_stack([axes, origin - corner]).ravel().tolist()
    crop = Image.fromarray(_surroundings(scene.pixels, corner)).transform(
        (SIDE, SIDE), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
    )
    pixels = other_laboratory(crop, recipe.stain_sigma, rng)
    return pixels, _targets(scene, origin, axes, recipe.bump_px)


def _anchors(cohort: Cohort, classes: Sequence[str]) -> tuple[list[Anchor], np.ndarray]:
    """The nuclei near which a cohort's crops lie, and the chance of each."""
    nuclei = cohort.nuclei if len(cohort.nuclei) else cohort.centres.assign(label="")
    xy = nuclei[["x", "y"]].to_numpy(float)
    labels = targets.class_rows(nuclei.label, classes)
    centres = {
        name: own[["x", "y"]].to_numpy(float) for name, own in cohort.centres.groupby("image")
    }
    scenes = {}
    for name, rows in nuclei.groupby("image").indices.items():
        pixels = cohort.images[str(name)]
        height, width, _ = pixels.shape
        size = np.array([width, height])
        scenes[name] = Scene(
            pixels,
            size,
            centres=_mirrored(centres.get(name, xy[rows]), size),
            labelled=_mirrored(xy[rows], size),
            labels=np.tile(labels[rows], (MIRROR_IMAGES, 1)),
            instances=cohort.instances.get(str(name)),
            teaches_finding=cohort.teaches_finding,
        )
    anchors = [(scenes[image], place) for image, place in zip(nuclei.image, xy, strict=True)]

    # Nuclei of crowded images and of common classes come into view anyway.
    in_same_image = nuclei.groupby("image").image.transform("size").to_numpy()
    in_same_class = nuclei.groupby("label").image.transform("size").to_numpy()
    chances = 1 / np.sqrt(in_same_image * in_same_class)
    return anchors, chances / chances.sum()


def crop_epoch(
    shares: Mapping[Cohort, float],
    classes: Sequence[str],
    recipe: ContextRecipe,
    n_crops: int,
    outlines: bool,
) -> Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]:
    """A function that draws an epoch: (n_crops, 160, 160, 3) pixels, and their targets.

    Args:
        shares: The cohorts, each with its share of the crops. The shares sum to 1.
        classes: The network's classes.
        recipe: For the stains and the bumps.
        n_crops: The crops in an epoch.
        outlines: Whether the network has rays.
    """
    anchors, chances = [], []
    for cohort, share in shares.items():
        own_anchors, own_chances = _anchors(cohort, classes)
        anchors += own_anchors
        chances += list(share * own_chances)

    def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        crops, maps = [], []
        for row in rng.choice(len(anchors), n_crops, p=chances):
            scene, nucleus = anchors[row]
            pixels, (bumps, labels, rays) = _random_crop(scene, nucleus, recipe, rng)
            crops.append(pixels)
            parts = [bumps, labels, rays] if outlines else [bumps, labels]
            maps.append(targets.fold(*parts))
        return np.stack(crops), np.stack(maps)

    return draw
