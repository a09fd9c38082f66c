"""Points in MATLAB files: CRCHistoPhenotypes's and HoVer-Net's."""

from pathlib import Path

import pandas as pd
from scipy.io import loadmat

from dvcnn_lib.apply.formats.points import DETECTED, PIXEL_CENTRE, PointTable, Tool
from dvcnn_lib.data.crc import CLASSES
from dvcnn_lib.data.matlab import as_positions, read_detections
from dvcnn_lib.errors import InputError


def _hovernet(path: Path) -> PointTable | None:
    content = loadmat(path, variable_names=["inst_centroid", "inst_type", "inst_uid"])
    if "inst_centroid" not in content:
        return None
    rows = pd.DataFrame(as_positions(content["inst_centroid"]) + PIXEL_CENTRE, columns=["x", "y"])
    if "inst_uid" in content:
        rows["id"] = content["inst_uid"].ravel().astype(int).astype(str)
    if "inst_type" in content:
        rows["class"] = content["inst_type"].ravel().astype(int).astype(str)
    return PointTable(str(path), rows.assign(kind=DETECTED), rows.filter(["class"]))


def _crc(path: Path) -> PointTable:
    """`imgN_<class>.mat` gives the image and the class."""
    rows = pd.DataFrame(read_detections(path), columns=["x", "y"])
    image, _, label = path.stem.rpartition("_")
    label = label.lower()
    if label in (*CLASSES, "detection"):
        rows["image"] = image
    if label in CLASSES:
        rows["class"] = label
    tool: Tool = "crc" if label in CLASSES else ""
    return PointTable(str(path), rows, rows.filter(["class"]), tool=tool)


def read_points(path: Path) -> PointTable:
    """The nuclei of either kind of file."""
    try:
        return _hovernet(path) or _crc(path)
    except Exception as error:  # SciPy raises many kinds of error on a damaged file
        raise InputError(
            f"{path} is not a MATLAB file with `detection` or `inst_centroid` ({error})."
        ) from error
