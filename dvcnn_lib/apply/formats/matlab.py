"""Points in MATLAB files: CRCHistoPhenotypes's and HoVer-Net's."""

from pathlib import Path

import pandas as pd
from scipy.io import loadmat

from dvcnn_lib.apply.formats.points import Points
from dvcnn_lib.data.matlab import as_positions, read_detections
from dvcnn_lib.errors import InputError


def read_points(path: Path) -> Points:
    """The nuclei of either kind of file. `imgN_<class>.mat` gives the image and the class."""
    try:
        content = loadmat(path, variable_names=["inst_centroid", "inst_type", "inst_uid"])
        hovernet = "inst_centroid" in content
        xy = as_positions(content["inst_centroid"]) + 0.5 if hovernet else read_detections(path)
        table = pd.DataFrame(xy, columns=["x", "y"])
        for column, key in ("id", "inst_uid"), ("class", "inst_type"):
            if key in content:
                table[column] = content[key].ravel().astype(int).astype(str)
    except Exception as error:  # SciPy raises many kinds of error on a damaged file
        raise InputError(
            f"{path} is not a MATLAB file with `detection` or `inst_centroid` ({error})."
        ) from error
    image, _, label = path.stem.rpartition("_")
    if not hovernet and label.lower() in (
        "epithelial",
        "fibroblast",
        "inflammatory",
        "others",
        "detection",
    ):
        table["image"] = image
        if label.lower() != "detection":
            table["class"] = label.lower()
    return Points(str(path), table, table.filter(["class"]))
