"""Save the weights of a run on all nuclei as a model, and score it on the cohorts.

    DVCNN_COHORTS=FOLDER python scripts/ship.py context-pooled

The weights come from the checkpoints below `--out`, and are trained anew if those are gone.
`context-pooled` goes into the package as `context`, and `dual` as `dual`. `context-small` does not
ship, and goes below `--out`.
"""

import argparse
from dataclasses import asdict
from pathlib import Path

import numpy as np
import score_cohorts

from dvcnn_lib.data import crc, sources
from dvcnn_lib.detection import cohorts, pooled
from dvcnn_lib.experiments import folds, records, runner
from dvcnn_lib.experiments.methods import MODELS
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.experiments.provenance import provenance
from dvcnn_lib.models import export
from dvcnn_lib.paths import PACKAGE, RESULTS

SHIPS_AS = {"context-pooled": "context", "dual": "dual"}
READ_OUT = ("threshold", "peak_cells", "temperature")
CALIBRATION_IMAGES = 20  # of each cohort
PAPERS_DATA = {
    "mpp": crc.MPP,
    "tissue": "H&E sections of colorectal adenocarcinoma, and is unreliable on other tissue",
}
ALL_COHORTS = {
    "mpp": cohorts.MPP,
    "tissue": "H&E sections, and its classes were tested on colon and breast only",
}


def _calibration(model: str, data: crc.Dataset) -> list[np.ndarray]:
    """Training images, from which the ranges of the 8-bit network are set."""
    if model != "context-pooled":
        return list(data.images.values())
    others = [cohorts.read(name, "train").images for name in pooled.FIRST_SHARES]
    chosen = []
    for images in [data.images, *others]:
        every = list(images.values())
        chosen += every[:: len(every) // CALIBRATION_IMAGES][:CALIBRATION_IMAGES]
    return chosen


def main() -> None:
    """Export, save and score."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=[*SHIPS_AS, "context-small"])
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    args = parser.parse_args()

    config, data = configure("four-class", "all", args.model), sources.dataset()
    record = records.read(RESULTS / config.folder)
    if not (record and record.is_of(config, data.checksum)):
        raise SystemExit(f"Commit the record of this run first, in {RESULTS / config.folder}.")
    ((fold, _),) = folds.divide(config, data, args.out / "checkpoints")
    network = runner.fitter(MODELS[args.model])(config, fold).network

    card = {
        "network": config.stage,
        "architecture": asdict(config.architecture),
        "classes": config.classes,
        **(ALL_COHORTS if args.model == "context-pooled" else PAPERS_DATA),
        "threshold": None,
        "temperature": 1.0,
        "provenance": {"record": config.folder.as_posix(), "fold": 0, "nuclei": len(data.nuclei)}
        | provenance(),
    }
    if config.context:
        card |= {field: getattr(config.context, field) for field in READ_OUT}
    folder = args.out / args.model
    if args.model in SHIPS_AS:
        folder = PACKAGE / "shipped" / SHIPS_AS[args.model]
    score_cohorts.score(export.save(network, card, folder, _calibration(args.model, data)))


if __name__ == "__main__":
    main()
