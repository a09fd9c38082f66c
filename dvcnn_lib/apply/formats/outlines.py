"""Nuclei's outlines, as arrays of Shapely geometries. A nucleus without an outline has None."""

import numpy as np
import shapely

DECIMALS = 2  # of a found nucleus's position and corners, in pixels


def repaired(outlines: np.ndarray) -> np.ndarray:
    """(N,) outlines that do not cross themselves. What encloses no area becomes None."""
    outlines = np.array(outlines, object)
    is_invalid = ~shapely.is_valid(outlines)
    outlines[is_invalid] = shapely.make_valid(
        outlines[is_invalid], method="structure", keep_collapsed=False
    )
    outlines[shapely.area(outlines) == 0] = None
    return outlines


def from_corners(corners: np.ndarray) -> np.ndarray:
    """(N,) outlines from (N, K, 2) corners. With K = 0 there are none."""
    if not corners.size:
        return np.full(len(corners), None)
    return repaired(shapely.polygons(corners))


def areas(corners: np.ndarray) -> np.ndarray:
    """(N,) px² within (N, K, 2) corners, by the shoelace formula. Far quicker than polygons."""
    x, y = np.moveaxis(corners - corners[:, :1], -1, 0)
    return np.asarray(abs((x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(axis=1)) / 2)


def or_points(outlines: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """(N,) geometries: each nucleus's outline, or else the point at its (N, 2) position."""
    geometries = np.array(outlines, object)
    is_missing = shapely.is_missing(geometries)
    geometries[is_missing] = shapely.points(xy[is_missing])
    return geometries


def centres(outlines: np.ndarray) -> np.ndarray:
    """(N, 2) centroids, which are NaN where there is no outline."""
    points = shapely.centroid(outlines)
    points[shapely.is_empty(points)] = None
    return np.column_stack([shapely.get_x(points), shapely.get_y(points)])
