"""A first look at a whole picture: the colour of its glass, and whether its stain is H&E."""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from dvcnn_lib.apply.formats.picture import Picture, Rectangle, decoding, version
from dvcnn_lib.detection.maps import GRID
from dvcnn_lib.errors import InputError

# Colours are in levels of 255, and lengths in the model's pixels unless they say otherwise.
WHITE = 245  # clean glass
BLACK = 6  # padding is no lighter than this
PADDING_PX = 15  # no nucleus is black over a square this wide

OVERVIEW_CELLS = 1024  # the most, along a side
PIECE_PX = 512  # stored pixels
MAX_PIECES = 200  # more than a pyramid's overview has

GLASS_UNEVENNESS = 2  # from one cell to the next
GLASS_DARKEST = 100
GLASS_TINT = 0.15  # the most by which its channels differ, as a share of the lightest
GLASS_PINKNESS = 0.03  # the most by which green is below both others, as in faint eosin
GLASS_CELLS = 16  # the fewest
GLASS_GRAIN = 2  # the deviation within a cell

FLUORESCENCE_BELOW = 12  # the darkest channel of nine cells in ten
SAMPLES = 16
SAMPLE_PX = 128
SAMPLE_SHRINK = 4  # so that a nucleus is about three pixels wide
SURROUNDINGS_PX = 7  # of a shrunken sample
NUCLEAR_PERCENTILE = 98  # of how much more red a pixel absorbs than its surroundings
FAINTEST_NUCLEI = 0.1  # optical density
BROWN_STEP = 0.1  # in optical density, from red to green and from green to blue
BROWN_SHARE = 0.1  # of the stained pixels
BLUENESS_FROM = -0.03  # haematoxylin has about 0.15, and -0.15 with red and blue swapped
BLUENESS_FROM_IF_DIM = -0.1  # in a dim photograph, nuclei are too dark to show their colour well
DIM_BELOW = 160  # the darkest channel of the lightest pixels

NEEDS = ", and the models need H&E"
FLUORESCENT = f"it is light on a dark ground, like fluorescence{NEEDS}"
BROWN = f"much of it is brown, like DAB{NEEDS}"
SWAPPED = (
    f"its nuclei are red and not blue{NEEDS}. If red and blue are swapped, as OpenCV leaves "
    "them, swap them back"
)


class Tint(NamedTuple):
    """How far a colour must be from glass."""

    darkest_below: float  # its darkest channel
    spread_from: float  # its lightest channel less its darkest

    def found_in(self, colours: np.ndarray) -> np.ndarray:
        """Which of the (..., 3) colours, as on white glass, have this tint or more."""
        darkest, lightest = extremes(colours)
        return (darkest < self.darkest_below) & (lightest - darkest >= self.spread_from)


FAINT = Tint(240, 5)  # what a lone nucleus gives its cell
STAINED = Tint(225, 10)  # tissue, unless the whole picture has faded
FULL_DEPTH = 110  # below white: the darkest channel of the darkest twentieth of unfaded tissue
FADED_MOST = 0.3  # of that depth


class Appearance(NamedTuple):
    """What holds for all of a picture."""

    glass: np.ndarray  # (3,) its colour; white if none shows
    stained: Tint  # what its tissue has
    objection: str  # why it is not H&E; empty if it may be


def extremes(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The darkest and the lightest channel of (..., 3) colours. `min(axis=-1)` is far slower."""
    red, green, blue = np.moveaxis(colours, -1, 0)
    return np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)


def on_white_glass(colours: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """(..., 3) colours as they would be if `glass` were white."""
    return np.minimum(colours * (WHITE / glass), 255).astype(np.float32)


def density(colours: np.ndarray) -> np.ndarray:
    """The optical density of each channel: 0 on white glass, and the sum of the stains' own."""
    return np.log(WHITE / np.maximum(colours, BLACK, dtype=np.float32))


def without_padding(pixels: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """(height, width, 3) pixels, with `glass` where a scanner has padded them with black."""
    if extremes(pixels[::PADDING_PX, ::PADDING_PX])[1].min() > BLACK:
        return pixels
    inside = ndimage.minimum_filter(extremes(pixels)[1] <= BLACK, PADDING_PX)
    is_padding = ndimage.maximum_filter(inside, PADDING_PX + 2)  # and its blurred edge
    return np.where(is_padding[..., None], glass.astype(np.uint8), pixels)


class Overview(NamedTuple):
    """Cells from all over a picture, without its black padding."""

    xy: np.ndarray  # (N, 2) their centres at full resolution
    colours: np.ndarray  # (N, 3)
    is_even: np.ndarray  # (N,) whether a cell is like its neighbours


def _spread(count: int, most: int) -> np.ndarray:
    """Up to `most` numbers below `count`, at random but always the same."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _overview(picture: Picture, step: np.ndarray) -> Overview:
    cell = step * GRID * np.ceil(max(picture.size / step) / GRID / OVERVIEW_CELLS)
    factor = picture.levels[picture.level_for(cell, rough=True)].factor
    whole = Rectangle.between(np.zeros(2), picture.scaled_size(cell))
    pieces = list(whole.pieces(max(2, int(PIECE_PX * factor / cell.max()))))

    parts = [(np.empty((0, 2)), np.empty((0, 3), np.uint8), np.empty(0, bool))]
    for number in _spread(len(pieces), MAX_PIECES):
        with suppress(InputError):  # damage is reported with the tile that it spoils
            colours = picture.read(pieces[number], cell, rough=True)
            unevenness = ndimage.morphological_gradient(colours, (2, 2, 1))
            is_even = extremes(unevenness)[1] <= GLASS_UNEVENNESS
            is_lit = extremes(colours)[1] > BLACK
            xy = (np.argwhere(is_lit)[:, ::-1] + pieces[number].start + 0.5) * cell
            parts.append((xy, colours[is_lit], is_even[is_lit]))
    return Overview(*map(np.concatenate, zip(*parts, strict=True)))


def _samples(picture: Picture, step: np.ndarray, xy: np.ndarray, width: int) -> list[np.ndarray]:
    """Shrunken squares, `width` before shrinking, round some of the full-resolution points `xy`."""
    shrunken = step * SAMPLE_SHRINK
    size = picture.scaled_size(shrunken)
    side = width // SAMPLE_SHRINK
    samples = []
    for centre in xy[_spread(len(xy), SAMPLES)] / shrunken:
        start = np.maximum(np.minimum(centre - side / 2, size - side), 0).astype(int)
        square = Rectangle.between(start, np.minimum(start + side, size))
        with suppress(InputError):
            samples.append(picture.read(square, shrunken, rough=True))
    return samples


def _glass(picture: Picture, step: np.ndarray, overview: Overview) -> np.ndarray:
    """The usual colour of the cells that are even, light, nearly grey and without grain."""
    red, green, blue = overview.colours.T
    darkest, lightest = extremes(overview.colours)
    is_grey = darkest >= (1 - GLASS_TINT) * lightest
    is_pink = green < (1 - GLASS_PINKNESS) * np.minimum(red, blue)
    is_scanned = darkest < 255  # what a scanner left out is read as pure white
    is_glass = overview.is_even & is_grey & ~is_pink & is_scanned & (darkest >= GLASS_DARKEST)
    if not overview.is_even.all():  # grey ink is even too, but darker than most tissue
        is_glass &= green >= np.median(green[~overview.is_even])
    if is_glass.sum() < GLASS_CELLS:
        return np.full(3, WHITE)
    samples = _samples(picture, step, overview.xy[is_glass], GRID)
    grains = [sample[..., 1].std() for sample in samples]
    if not grains or np.median(grains) > GLASS_GRAIN:  # pale collagen is even only from afar
        return np.full(3, WHITE)
    return np.median(overview.colours[is_glass], axis=0)


def _stained(overview: Overview, glass: np.ndarray) -> Tint:
    """`STAINED`, weakened as much as the picture's stains have faded."""
    colours = on_white_glass(overview.colours[~overview.is_even], glass)
    darkest, _ = extremes(colours[FAINT.found_in(colours)])
    depth = WHITE - np.percentile(darkest, 5) if len(darkest) else FULL_DEPTH
    strength = np.clip(depth / FULL_DEPTH, FADED_MOST, 1)
    return Tint(WHITE - (WHITE - STAINED.darkest_below) * strength, STAINED.spread_from * strength)


def _blueness(samples: list[np.ndarray]) -> float:
    """From -1 to 1: how much more red than blue the nuclei absorb, beyond their surroundings.

    A difference of densities does not depend on the lamp. Nuclei are picked in the red channel,
    in which eosin and blood hardly show.
    """
    window = (SURROUNDINGS_PX, SURROUNDINGS_PX, 1)
    contrasts = [each - ndimage.uniform_filter(each, window) for each in map(density, samples)]
    contrast = np.concatenate([each.reshape(-1, 3) for each in contrasts])
    is_nuclear = contrast[:, 0] >= np.percentile(contrast[:, 0], NUCLEAR_PERCENTILE)
    red, green, blue = contrast[is_nuclear].mean(axis=0)
    total = red + green + blue
    return float((red - blue) / total) if total > 3 * FAINTEST_NUCLEI else 0


def _objection(picture: Picture, step: np.ndarray, overview: Overview, glass: np.ndarray) -> str:
    darkest, _ = extremes(overview.colours)
    if not overview.is_even.all() and np.percentile(darkest, 90) < FLUORESCENCE_BELOW:
        return FLUORESCENT

    is_tissue = STAINED.found_in(on_white_glass(overview.colours, glass)) & ~overview.is_even
    samples = _samples(picture, step, overview.xy[is_tissue], SAMPLE_PX)
    if not samples:
        return ""
    pixels = np.concatenate([sample.reshape(-1, 3) for sample in samples])
    colours = on_white_glass(pixels, glass)
    is_stained = STAINED.found_in(colours)
    is_brown = (np.diff(density(colours)) > BROWN_STEP).all(axis=1)
    if (is_brown & is_stained).sum() > BROWN_SHARE * is_stained.sum():
        return BROWN
    is_dim = np.percentile(extremes(pixels)[0], 99) < DIM_BELOW
    least = BLUENESS_FROM_IF_DIM if is_dim else BLUENESS_FROM
    return SWAPPED if _blueness(samples) < least else ""


def _look(picture: Picture, step: np.ndarray) -> Appearance:
    overview = _overview(picture, step)
    glass = _glass(picture, step, overview)
    return Appearance(glass, _stained(overview, glass), _objection(picture, step, overview, glass))


@lru_cache(maxsize=4)  # a worker gets its own copy of the picture with every tile
def _of_file(picture: Picture, version: tuple[int, int], step: tuple[float, ...]) -> Appearance:
    return _look(picture, np.array(step))


def of(picture: Picture, step: np.ndarray) -> Appearance:
    """Look at a picture, where a pixel of the model spans `step` (across, down) of its own."""
    if picture.path is None:
        return _look(picture, step)
    with decoding():
        current = version(picture.path)
    return _of_file(picture, current, tuple(step))
