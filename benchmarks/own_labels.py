"""`dvcnn train` from each starting point, on CoNSeP's test images, which none of them has seen.

Needs `DVCNN_COHORTS`.
"""

import tempfile
from functools import partial
from pathlib import Path

from PIL import Image
from timing import save, timed

import dvcnn_lib
from dvcnn_lib.detection import cohorts

LABELS = 3000


def main() -> None:
    """Train with the defaults, on a random choice of the labels."""
    cohort = cohorts.read("consep", "test")
    points = cohort.nuclei.sample(LABELS, random_state=0).rename(columns={"label": "class"})
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        images = Path(scratch, "images")
        images.mkdir()
        for name, pixels in cohort.images.items():
            Image.fromarray(pixels).save(images / f"{name}.png")
        train = partial(dvcnn_lib.train, images, points, mpp=cohorts.MPP)
        for start in "context", "dual", "scratch":
            seconds, held_out = timed(partial(train, start=start, out=Path(scratch, start)))
            rows.append(
                {
                    "From": start,
                    "Weighted F1, held-out images": f"{held_out.scores['weighted F1']:.3f}",
                    "Minutes": f"{seconds / 60:.1f}",
                }
            )
    save("own_labels", rows)


if __name__ == "__main__":
    main()
