"""`dvcnn train` on CoNSeP's training images, from each starting point.

python benchmarks/own_labels.py CONSEP_FOLDER
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from timing import save, timed

import dvcnn_lib


def main(folder: Path) -> None:
    """Train with the defaults on all labels, and from each start on a random 3,000."""
    labels, rows = pd.read_csv(folder / "nuclei.csv"), []
    few = labels.sample(3000, random_state=0)
    for start, points in ("context", labels), ("context", few), ("dual", few), ("scratch", few):
        with tempfile.TemporaryDirectory() as out:
            seconds, held_out = timed(
                partial(dvcnn_lib.train, folder / "images", points, mpp=0.5, start=start, out=out)
            )
        rows.append(
            {
                "From": start,
                "Labels": f"{len(points):,}",
                "Weighted F1, held-out images": f"{held_out.scores['weighted F1']:.3f}",
                "Minutes": f"{seconds / 60:.1f}",
            }
        )
    save("own_labels", rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
