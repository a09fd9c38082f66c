"""HoVer-Net's JSON: `{"mag": 40, "nuc": {id: {"centroid", "contour", "type"}}}`."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from dvcnn_lib.apply.formats import outlines
from dvcnn_lib.apply.formats.points import DETECTED, PIXEL_CENTRE, PointTable
from dvcnn_lib.errors import InputError


def _outline(contour: list[list[float]]) -> shapely.Polygon | None:
    if len(contour) < 3:
        return None
    corners = np.add(contour, PIXEL_CENTRE)
    if not np.isfinite(corners).all():
        raise ValueError("a contour has a corner that is not a number")
    return shapely.Polygon(corners)


def read_points(content: dict[str, Any], source: str) -> PointTable:
    """The nuclei of a parsed file."""
    records = []
    try:
        for identity, nucleus in content["nuc"].items():
            x, y = nucleus["centroid"]
            label = "" if nucleus.get("type") is None else str(nucleus["type"])
            outline = _outline(nucleus.get("contour") or [])
            records.append((identity, x + PIXEL_CENTRE, y + PIXEL_CENTRE, label, outline, DETECTED))
        magnification = float(content.get("mag") or 0) or None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{source} is not HoVer-Net's JSON ({type(error).__name__}: {error})."
        ) from error
    rows = pd.DataFrame(records, columns=["id", "x", "y", "class", "outline", "kind"])
    rows["outline"] = outlines.repaired(rows.outline.to_numpy())
    return PointTable(source, rows, rows[["class"]], magnification=magnification)
