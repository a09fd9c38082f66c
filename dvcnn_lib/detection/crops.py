"""Training crops for `context`: turned, scaled, restained and blurred, with maps as targets."""

import io
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter

SIDE = 160
CELL = 2  # pixels per cell of a map

# Optical density of haematoxylin and eosin (Ruifrok and Johnston 2001), and what neither explains.
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
_STENCIL = np.mgrid[-4:5, -4:5].reshape(2, -1).T


def restain(
    pixels: np.ndarray, amounts: Sequence[float] | np.ndarray, tint: np.ndarray | float = 0
) -> np.ndarray:
    """Multiply the amount of each of the three stains, and add `tint` to their (3, 3) colours."""
    mix = np.linalg.inv(_STAINS) @ np.diag(amounts) @ (_STAINS + tint)
    density = _DENSITY[pixels] @ mix.astype(np.float32)
    return np.clip(256 * np.exp(-density) - 0.5, 0, 255).astype(np.uint8)


def jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    """The image after saving it as a JPEG."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def _other_laboratory(crop: Image.Image, rng: np.random.Generator) -> np.ndarray:
    """The crop as another stain, scanner and file format might give it."""
    if rng.random() < 0.2:
        crop = crop.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.0)))
    elif rng.random() < 0.4:
        crop = crop.filter(ImageFilter.UnsharpMask(1, int(rng.integers(40, 160)), 0))
    strength = rng.uniform(0.2, 1)
    amounts = np.exp(strength * (rng.normal(0, 0.25, 3) + rng.normal(0, 0.2)))
    pixels = restain(np.asarray(crop), amounts, strength * rng.normal(0, 0.07, (3, 3)))
    pixels = (pixels * rng.uniform(0.93, 1.03, 3).astype(np.float32)).clip(0, 255).astype(np.uint8)
    return jpeg(pixels, int(rng.integers(55, 95))) if rng.random() < 0.25 else pixels


def _nearest(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell of a crop, the distance in pixels to the nearest point, and its number."""
    n = SIDE // CELL
    cells = (np.floor(xy / CELL).astype(int)[:, None] + _STENCIL).reshape(-1, 2)
    point = np.repeat(np.arange(len(xy)), len(_STENCIL))
    distance = np.hypot(*((cells + 0.5) * CELL - xy[point]).T)
    inside = np.flatnonzero(((cells >= 0) & (cells < n)).all(axis=1))
    order = inside[np.argsort(-distance[inside])]  # so the nearest is written last
    distances, numbers = np.full((n, n), np.inf), np.full((n, n), -1)
    column, row = cells[order].T
    distances[row, column], numbers[row, column] = distance[order], point[order]
    return distances, numbers


def targets(centres: np.ndarray, labelled: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(SIDE/4, SIDE/4, 8): for 2 x 2 cells, a bump round every centre, then the class or -1."""
    bumps = np.exp(-(_nearest(centres)[0] ** 2) / (2 * 2.8**2))
    distance, number = _nearest(labelled)
    classes = np.append(labels, -1)[np.where(distance <= 3.5, number, -1)]
    maps = np.stack([bumps, classes]).reshape(2, SIDE // 4, 2, SIDE // 4, 2)
    return maps.transpose(1, 3, 0, 2, 4).reshape(SIDE // 4, SIDE // 4, 8).astype(np.float32)


def _mirrored(xy: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(9 N, 2): the points and their images in the edges of an image of `size`."""
    x, y = np.stack([xy, -xy, 2 * size - xy]).transpose(2, 0, 1)
    return np.stack(np.broadcast_arrays(x[:, None], y[None]), axis=-1).reshape(-1, 2)


def _surroundings(image: np.ndarray, corner: np.ndarray) -> Image.Image:
    """The square of twice a crop's side that starts at x, y = `corner`, mirrored at the edges."""
    (left, top), (right, bottom) = corner, corner + 2 * SIDE
    height, width, _ = image.shape
    beyond = np.maximum(0, [(-top, bottom - height), (-left, right - width), (0, 0)])
    return Image.fromarray(
        np.pad(image[max(top, 0) : bottom, max(left, 0) : right], beyond, "symmetric")
    )


def crop_epoch(
    images: Mapping[str, np.ndarray],
    nuclei: pd.DataFrame,
    labels: np.ndarray,
    centres: pd.DataFrame,
    n_crops: int,
) -> Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]:
    """Epochs of crops from the images of `nuclei`: most round a labelled nucleus, some anywhere."""
    xy, owner = nuclei[["x", "y"]].to_numpy(float), nuclei.image.to_numpy()
    all_centres = {
        name: group[["x", "y"]].to_numpy(float) for name, group in centres.groupby("image")
    }
    scenes = {}
    for name, rows in nuclei.groupby("image").indices.items():
        image = images[str(name)]
        size = np.array(image.shape[1::-1])
        every = _mirrored(all_centres.get(name, xy[rows]), size)
        scenes[name] = image, size, every, _mirrored(xy[rows], size), np.tile(labels[rows], 9)
    # Nuclei of crowded images and common classes come into view anyway.
    chance = 1 / np.sqrt(
        nuclei.groupby("image").image.transform("size").to_numpy() * np.bincount(labels)[labels]
    )

    def crop(row: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        image, size, every, labelled, classes = scenes[owner[row]]
        middle = xy[row] + rng.uniform(-48, 48, 2) if rng.random() < 0.8 else rng.uniform(0, size)
        margin = np.minimum(SIDE * 0.3, size / 2)
        middle = middle.clip(margin, size - margin)
        angle = rng.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        to_image = (
            turn
            * np.exp(rng.uniform(-0.17, 0.17) + rng.uniform(-0.06, 0.06, 2))
            * [rng.choice([-1, 1]), 1]
        )
        origin = middle - to_image @ [SIDE / 2, SIDE / 2]
        corner = middle.astype(int) - SIDE
        affine = np.column_stack([to_image, origin - corner]).ravel().tolist()
        pixels = _surroundings(image, corner).transform(
            (SIDE, SIDE), Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR
        )
        every, labelled = (
            (points - origin) @ np.linalg.inv(to_image).T for points in (every, labelled)
        )
        seen, seen_labelled = (
            (abs(points - SIDE / 2) < SIDE / 2 + 8).all(axis=1) for points in (every, labelled)
        )
        return _other_laboratory(pixels, rng), targets(
            every[seen], labelled[seen_labelled], classes[seen_labelled]
        )

    def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        rows = rng.choice(len(xy), n_crops, p=chance / chance.sum())
        crops, maps = zip(*(crop(row, rng) for row in rows), strict=True)
        return np.stack(crops), np.stack(maps)

    return draw
