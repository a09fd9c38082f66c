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
from dvcnn_lib.detection import crops
from dvcnn_lib.experiments import measures, records, runner, stages
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.models import export, store
from dvcnn_lib.paths import PACKAGE, RESULTS

STROMAL = {"stromal": ["fibroblast", "others"]}

#: What is done to each image, and the µm per pixel that the model is told.
CONDITIONS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "unchanged": (np.asarray, 0.5),
    "haematoxylin × 1.5, eosin × 0.6": (lambda image: crops.restain(image, [1.5, 0.6, 1]), 0.5),
    "haematoxylin × 0.6, eosin × 1.5": (lambda image: crops.restain(image, [0.6, 1.5, 1]), 0.5),
    "JPEG quality 70": (lambda image: crops.jpeg(image, 70), 0.5),
    "scale 10% too small": (np.asarray, 0.45),
    "scale 10% too large": (np.asarray, 0.55),
}


def consep_counts(model: Path, folder: Path) -> dict[str, pd.DataFrame]:
    """Confusion counts at the given centres and, if the model finds nuclei, of finding them."""
    truth = pd.read_csv(folder / "nuclei.csv")
    tables = {}
    for measure in ("consep", "consep-detection")[: 1 + store.load(model).finds_nuclei]:
        counts = []
        for condition, (change, mpp) in CONDITIONS.items():
            parts = []
            for name, nuclei in truth.groupby("image"):
                image = change(
                    np.asarray(Image.open(folder / "images" / f"{name}.png").convert("RGB"))
                )
                points = nuclei[["x", "y"]] if measure == "consep" else None
                parts.append(
                    dvcnn_lib.predict(image, points, mpp=mpp, model=model, units="px").assign(
                        image=name
                    )
                )
            outcomes = dvcnn_lib.evaluate(
                pd.concat(parts), truth, by="position", merge=STROMAL
            ).outcomes
            counts.append(measures.count(outcomes, condition))
        tables[measure] = pd.concat(counts)
    return tables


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
    model, _ = stages.trained(config, data, 0, args.out / "checkpoints")
    card = {
        "network": config.network,
        "architecture": asdict(config.architecture),
        "classes": config.classes,
        "mpp": crc.MPP,
        "tissue": "H&E sections of colorectal adenocarcinoma, and is unreliable on other tissue",
        "threshold": config.context and config.context.threshold,
        "temperature": config.context.temperature if config.context else 1.0,
        "provenance": {"record": config.folder.as_posix(), "fold": 0, "nuclei": len(data.nuclei)}
        | runner.provenance(),
    }
    folder = (PACKAGE / "shipped" if args.model in store.SHIPPED else args.out) / args.model
    store.save(export.export(model, card), folder)
    for name, table in consep_counts(folder, args.consep).items():
        records.write_table(record.folder, name, table)


if __name__ == "__main__":
    main()
