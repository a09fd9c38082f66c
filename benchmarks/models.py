"""Seconds per mm² of every model of the book, or of only those that are named.

python benchmarks/models.py [MODEL...]
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from finding import context_seconds
from timing import TIMINGS, montage, save, timed

from dvcnn_lib.data import crc, sources
from dvcnn_lib.experiments import folds, matrix, runner
from dvcnn_lib.experiments.methods import MODELS
from dvcnn_lib.experiments.protocol import configure

PATCH_MODELS = (
    *matrix.PLAIN_BRANCHES,
    *matrix.STAGES,
    *matrix.BASELINES,
    "global-uncropped",
    "vgg16",
)


def patch_seconds(name: str, data: crc.Dataset) -> float:
    """Per mm². A patch model is timed as the experiments run it, on the nuclei of five images."""
    nuclei = data.nuclei[data.nuclei.image.isin([f"img{n}" for n in range(10, 100, 20)])]
    per_mm2 = len(data.centres) / (100 * (500 * crc.MPP / 1000) ** 2)
    # Weights do not change the time, so one short epoch on these nuclei will do.
    config = configure("four-class", "all", name, profile="quick")
    config = replace(config, epochs=min(config.epochs, 1))
    with tempfile.TemporaryDirectory() as scratch:
        ((fold, _),) = folds.divide(config, replace(data, nuclei=nuclei), Path(scratch))
        classify = runner.fitter(MODELS[name])(config, fold).classify
    return timed(partial(classify, nuclei), 2)[0] / len(nuclei) * per_mm2


def main(names: list[str]) -> None:
    """The other models keep their rows."""
    data = sources.dataset()
    seconds = pd.read_csv(TIMINGS / "models.csv", index_col="Model")["Seconds per mm²"].to_dict()
    for name in names or ["context-pooled", *PATCH_MODELS]:
        if name == "context-pooled":
            seconds[name] = context_seconds(montage(data, 4)[0])
        else:
            seconds[name] = patch_seconds(name, data)
    save("models", [{"Model": name, "Seconds per mm²": round(s, 2)} for name, s in seconds.items()])


if __name__ == "__main__":
    main(sys.argv[1:])
