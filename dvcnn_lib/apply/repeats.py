"""Nuclei that were given more than once: in two files, or as a cell and a click on it."""

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from dvcnn_lib.apply.formats.geojson import outline_of
from dvcnn_lib.apply.formats.points import CLICKED, DETECTED

SAME_PLACE_PX = 1.0  # two files may round one position differently
CLICK_PX = 6.0  # a click this near to a detection without an outline is on it


def _copies_within_tables(nuclei: pd.DataFrame) -> np.ndarray:
    """For each row, the first row of its table that it is a copy of, or itself.

    A plain table's rows are its nuclei, so they are copies only with the same id. Without ids, a
    lone repeat keeps its row, as some of CRCHistoPhenotypes's do, and a pasted stretch does not.
    """
    first = np.arange(len(nuclei))
    place = ["layer", "image", "x", "y"]
    shared = nuclei[nuclei.duplicated(place, keep=False) & nuclei.x.notna()]
    if shared.empty:
        return first
    is_plain = shared.kind == ""
    identity = shared.id.astype(str).where(shared.has_id & is_plain, "")
    groups = shared.index.to_series().groupby([*(shared[name] for name in place), identity])
    earliest = groups.transform("first")
    copies = shared.index[earliest != shared.index]

    is_in_stretch = copies.isin(copies + 1) | copies.isin(copies - 1)
    is_certain = (shared.has_id | ~is_plain)[copies].to_numpy()
    copies = copies[is_certain | is_in_stretch]
    first[copies] = earliest[copies]
    return first


def _containing_outline(earlier: pd.DataFrame, xy: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """For each point, the position in `earlier` of the nearest cell round it, or -1."""
    found = np.full(len(xy), -1)
    outlined = np.flatnonzero(earlier.has_outline)
    if not len(outlined):
        return found
    cells = earlier.outline.to_numpy(copy=True)
    for row in np.flatnonzero(earlier.feature.str.contains("nucleusGeometry", regex=False)):
        whole_cell = outline_of(earlier.feature.iloc[row])
        cells[row] = shapely.transform(whole_cell, lambda corners: corners + origin)
    point, cell = shapely.STRtree(cells[outlined]).query(shapely.points(xy), predicate="intersects")
    centres = earlier[["x", "y"]].to_numpy()[outlined[cell]]
    nearest_last = np.argsort(-np.hypot(*(xy[point] - centres).T))
    found[point[nearest_last]] = outlined[cell[nearest_last]]
    return found


def _nearest(
    earlier: pd.DataFrame, allowed: np.ndarray, xy: np.ndarray, reach: float
) -> np.ndarray:
    """For each point, the position in `earlier` of the nearest allowed row within reach, or -1."""
    positions = np.append(np.flatnonzero(allowed), -1)  # the tree's "none" is one past its end
    tree = KDTree(earlier[["x", "y"]].to_numpy(float)[allowed])
    return positions[tree.query(xy, distance_upper_bound=reach)[1]]


def _same_nucleus(earlier: pd.DataFrame, layer: pd.DataFrame, origin: np.ndarray) -> np.ndarray:
    """For each row of `layer`, the position in `earlier` of the same nucleus, or -1."""
    xy = layer[["x", "y"]].to_numpy(float)
    found = _nearest(earlier, np.ones(len(earlier), bool), xy, SAME_PLACE_PX)
    found = np.where(found >= 0, found, _containing_outline(earlier, xy, origin))
    if (layer.kind == CLICKED).all():
        is_dot = ((earlier.kind == DETECTED) & ~earlier.has_outline).to_numpy()
        found = np.where(found >= 0, found, _nearest(earlier, is_dot, xy, CLICK_PX))
    return found


def first_rows(nuclei: pd.DataFrame, origins: dict[str, np.ndarray]) -> np.ndarray:
    """For each row, the number of the row that stands for its nucleus. Mostly that is itself.

    Args:
        nuclei: Numbered from 0, with image, id, has_id, x, y, kind, outline, feature, and `layer`:
            a number for each set of rows that were marked together, such as a file's clicks.
        origins: QuPath's for each image, from which the features count.
    """
    first = _copies_within_tables(nuclei)
    if nuclei.layer.nunique() < 2:
        return first
    distinct = nuclei[(first == nuclei.index) & nuclei.x.notna()]
    distinct = distinct.assign(has_outline=distinct.outline.notna())
    for image, rows in distinct.groupby("image"):
        layers = [layer for _, layer in rows.groupby("layer")]
        layers.sort(key=lambda layer: ((layer.kind == CLICKED).all(), not layer.has_outline.any()))
        kept = layers[0]
        for layer in layers[1:]:
            same = _same_nucleus(kept, layer, origins[str(image)])
            first[layer.index[same >= 0]] = kept.index[same[same >= 0]]
            kept = pd.concat([kept, layer[same < 0]])
    return first[first]  # a copy follows its original


def agreed_classes(repeated: pd.DataFrame, first: np.ndarray) -> tuple[pd.Series, int]:
    """The class of each repeated nucleus that has one, and how many have two, and so none.

    `first` has the row that stands for each row of `repeated`. A click overrules a detection.
    """
    labels = repeated.assign(first=first, is_click=repeated.kind == CLICKED)
    labels = labels[labels["class"] != ""]
    has_click = labels.groupby("first").is_click.transform("any")
    labels = labels[labels.is_click | ~has_click]
    is_disputed = labels["class"].str.casefold().groupby(labels["first"]).nunique() > 1
    return labels.groupby("first")["class"].first().mask(is_disputed, ""), int(is_disputed.sum())
