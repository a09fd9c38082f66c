"""Put the weights of a run on all nuclei into the package, and score them on CoNSeP.

    python scripts/ship.py context --consep CONSEP_FOLDER

The weights come from the checkpoints below `--out`. The CoNSeP counts go beside the run's record.
`CONSEP_FOLDER` holds `images/` at 0.5 µm per pixel and `nuclei.csv` (image, x, y, class).
`context-unbalanced` is scored too but does not ship: its weights go below `--out`.
"""

import argparse
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import dvcnn_lib
from dvcnn_lib.data import crc, sources
from dvcnn_lib.detection import method, restaining
from dvcnn_lib.experiments import folds, measures, records, stages
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.experiments.provenance import provenance
from dvcnn_lib.models import export, store
from dvcnn_lib.paths import PACKAGE, RESULTS

STROMAL = {"stromal": ["fibroblast", "others"]}

#: What is done to each image, and the µm per pixel that the model is told.
CONDITIONS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "unchanged": (np.asarray, 0.5),
    "haematoxylin × 1.5, eosin × 0.6": (
        lambda image: restaining.restain(image, [1.5, 0.6, 1]),
        0.5,
    ),
    "haematoxylin × 0.6, eosin × 1.5": (
        lambda image: restaining.restain(image, [0.6, 1.5, 1]),
        0.5,
    ),
    "JPEG quality 70": (lambda image: restaining.jpeg(image, 70), 0.5),
    "scale 10% too small": (np.asarray, 0.45),
    "scale 10% too large": (np.asarray, 0.55),
}


def outcomes(model: Path, folder: Path, condition: str, finding: bool) -> pd.DataFrame:
    """Label and prediction of each CoNSeP nucleus, at its given centre or by finding it."""
    change, mpp = CONDITIONS[condition]
    truth = pd.read_csv(folder / "nuclei.csv")
    parts = []
    for name, nuclei in truth.groupby("image"):
        image = np.asarray(Image.open(folder / "images" / f"{name}.png").convert("RGB"))
        points = None if finding else nuclei[["x", "y"]]
        predicted = dvcnn_lib.predict(change(image), points, mpp=mpp, model=model, units="px")
        parts.append(predicted.assign(image=name))
    return dvcnn_lib.evaluate(pd.concat(parts), truth, by="position", merge=STROMAL).outcomes


def consep_counts(model: Path, folder: Path, finding: bool) -> pd.DataFrame:
    """The counts of `outcomes` under every condition."""
    counts = [measures.count(outcomes(model, folder, name, finding), name) for name in CONDITIONS]
    return pd.concat(counts)


def main() -> None:
    """Export, save and score."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=[*store.SHIPPED, "context-unbalanced"])
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    parser.add_argument("--consep", type=Path, required=True)
    args = parser.parse_args()

    config, data = configure("four-class", "all", args.model), sources.dataset()
    record = records.read(RESULTS / config.folder)
    if not (record and record.is_of(config, data.checksum)):
        raise SystemExit(f"Commit the record of this run first, in {RESULTS / config.folder}.")
    ((fold, _),) = folds.divide(config, data, args.out / "checkpoints")
    fit = method.fit if config.context else stages.fit_dual
    model = fit(config, fold).network
    card = {
        "network": config.stage,
        "architecture": asdict(config.architecture),
        "classes": config.classes,
        "mpp": crc.MPP,
        "tissue": "H&E sections of colorectal adenocarcinoma, and is unreliable on other tissue",
        "threshold": config.context and config.context.threshold,
        "temperature": config.context.temperature if config.context else 1.0,
        "provenance": {"record": config.folder.as_posix(), "fold": 0, "nuclei": len(data.nuclei)}
        | provenance(),
    }
    folder = (PACKAGE / "shipped" if args.model in store.SHIPPED else args.out) / args.model
    export.save(model, card, folder)
    records.write_table(record.folder, "consep", consep_counts(folder, args.consep, finding=False))
    if store.load(folder).finds_nuclei:
        counts = consep_counts(folder, args.consep, finding=True)
        records.write_table(record.folder, "consep-detection", counts)


if __name__ == "__main__":
    main()
