"""Noticing a wrong scale by the nuclei that are found at it.

Their size alone tells little, since small lymphocytes and large tumour nuclei are both real, and
the network leans towards the sizes that it knows. But a wrong scale changes their spacing as well.
"""

import numpy as np
from scipy.spatial import KDTree

#: The grain of 99% of the cohorts' training and validation images lies between these.
USUAL_GRAIN_UM = (4.1, 9.0)
MIN_NUCLEI = 40  # to judge by
NEIGHBOUR = 3  # the spacing is the distance to the third nearest nucleus
SAMPLE_SIZE = 10_000  # of the nuclei whose spacing is measured


def _spacing(xy: np.ndarray) -> float:
    sample = xy[:: 1 + len(xy) // SAMPLE_SIZE]
    distances, _ = KDTree(xy).query(sample, k=[1 + NEIGHBOUR])  # the nearest is itself
    return float(np.median(distances))


def doubt(xy: np.ndarray, areas_um2: np.ndarray, image: str, mpp: float) -> str | None:
    """A warning if the nuclei at the (N, 2) pixel positions `xy` suggest another scale."""
    if len(xy) < MIN_NUCLEI:
        return None
    area_um2, spacing_um = np.median(areas_um2), _spacing(xy) * mpp
    grain_um = np.cbrt(area_um2 * spacing_um)  # one length that grows with both
    finest, coarsest = USUAL_GRAIN_UM
    if finest <= grain_um <= coarsest:
        return None
    is_fine = grain_um < finest
    look = "small and close together" if is_fine else "large and far apart"
    likely_mpp = 2 * mpp if is_fine else mpp / 2
    return (
        f"The nuclei of {image} are unusually {look}, with a median area of {area_um2:.0f} µm². "
        f"Check its scale of {mpp:g} µm per pixel. If it is really about {likely_mpp:g}, these "
        "results are wrong: pass the right --mpp."
    )
