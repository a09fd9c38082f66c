"""The summary: counts and densities for each image and region, and reasons to doubt them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dvcnn_lib.apply import regions, scale
from dvcnn_lib.apply.formats.tables import REGION
from dvcnn_lib.apply.results import AREA_DECIMALS, Predictions
from dvcnn_lib.apply.search import log

MM2_DECIMALS = 4


class Tally(NamedTuple):
    """The nuclei that count on one image, and its tissue."""

    xy: np.ndarray  # (N, 2)
    parts: np.ndarray  # (N,) the number of each nucleus's part of the region
    classes: np.ndarray  # (N,) the number of its class
    areas_um2: np.ndarray  # (N,) NaN without an outline
    tissue_mm2: np.ndarray  # (parts,)
    unusable_mm2: np.ndarray  # (parts,)


def _tally(predictions: Predictions, image: str) -> Tally:
    region = predictions.regions.get(image)
    positions, classes, areas_px2 = [np.empty((0, 2))], [np.empty(0, int)], [np.empty(0)]
    tissue_mm2, unusable_mm2 = np.zeros((2, len(regions.names(region))))
    for tile in predictions.tiles[image]:
        result = predictions.result_of(tile)
        positions.append(result.xy[result.is_usable])
        classes.append(result.p[result.is_usable].argmax(axis=1))
        areas_px2.append(predictions.areas_px2(tile, result)[result.is_usable])
        tissue_mm2 += result.tissue_mm2
        unusable_mm2 += result.unusable_mm2
    xy = np.concatenate(positions)
    parts = regions.membership(region, xy).argmax(axis=1)
    areas_um2 = np.concatenate(areas_px2) * predictions.mpp(image) ** 2
    return Tally(xy, parts, np.concatenate(classes), areas_um2, tissue_mm2, unusable_mm2)


def _measures(tally: Tally, part: int, classes: list[str]) -> dict[str, float]:
    def by_class(prefix: str, values: np.ndarray) -> dict[str, float]:
        return {f"{prefix}_{name}": value for name, value in zip(classes, values, strict=True)}

    is_in_part = tally.parts == part
    counts = np.bincount(tally.classes[is_in_part], minlength=len(classes))
    total, tissue_mm2 = counts.sum(), tally.tissue_mm2[part]
    median_um2 = pd.Series(tally.areas_um2[is_in_part]).dropna().median()
    return {
        "nuclei": total,
        "tissue_mm2": round(tissue_mm2, MM2_DECIMALS),
        "nuclei_per_mm2": round(total / (tissue_mm2 or np.nan), 1),
        **by_class("n", counts),
        **by_class("per_mm2", (counts / (tissue_mm2 or np.nan)).round(1)),
        **by_class("fraction", (counts / (total or np.nan)).round(4)),
        "median_area_um2": round(median_um2, AREA_DECIMALS),
        "unusable_mm2": round(tally.unusable_mm2[part], MM2_DECIMALS),
    }


def _warnings(predictions: Predictions, image: str, tally: Tally) -> list[str]:
    warnings = []
    if predictions.given is None and predictions.has_outlines:
        warnings.append(scale.doubt(tally.xy, tally.areas_um2, image, predictions.mpp(image)))
    if (unusable_mm2 := tally.unusable_mm2.sum()) > 0:
        warnings.append(
            f"{unusable_mm2:.3g} mm² of {image} is out of focus or under ink, and is left out of "
            "the counts and densities."
        )
    return [warning for warning in warnings if warning]


def _rows(predictions: Predictions, image: str) -> list[dict[str, Any]]:
    """One for each part of the image's region."""
    error = predictions.failures.get(image, "")
    if image not in predictions.tiles:
        return [{"image": image, REGION: "", "warning": "", "error": error}]
    tally = _tally(predictions, image)
    warnings = _warnings(predictions, image, tally)
    for warning in warnings:
        log.warning("%s", warning)
    shared = {
        "mpp": predictions.mpp(image),
        "model": predictions.model,
        "warning": " ".join(warnings),
        "error": error,
    }
    return [
        {"image": image, REGION: name, **_measures(tally, part, predictions.classes), **shared}
        for part, name in enumerate(regions.names(predictions.regions.get(image)))
    ]


def summarise(predictions: Predictions) -> pd.DataFrame:
    """One row for each image and region. Its warnings are logged as well."""
    table = pd.DataFrame([row for image in predictions.images for row in _rows(predictions, image)])
    counts = ["nuclei", *(f"n_{name}" for name in predictions.classes)]
    table = table.astype(dict.fromkeys(counts, "Int64"))
    return table if predictions.regions else table.drop(columns=REGION)
