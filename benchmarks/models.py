"""Seconds per mm²: `context` against StarDist, and then every model of the book.

Needs the `benchmark` extra.
"""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from stardist.models import Config2D, StarDist2D
from timing import montage, save, timed

import dvcnn_lib
from dvcnn_lib.apply import inference
from dvcnn_lib.data import crc, sources
from dvcnn_lib.experiments import folds, matrix, runner
from dvcnn_lib.experiments.methods import MODELS
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.models import runtime

PATCH_MODELS = (
    *matrix.PLAIN_BRANCHES,
    *matrix.STAGES,
    *matrix.BASELINES,
    "global-uncropped",
    "vgg16",
)


def against_stardist(pixels: np.ndarray) -> float:
    """Ours from file to file, and StarDist's forward pass alone. Returns our default's time."""
    area = pixels[..., 0].size * (crc.MPP / 1000) ** 2
    stardist = StarDist2D(Config2D(n_channel_in=3), basedir=None).keras_model
    batch = pixels[None, :1024, :1024].astype("float32") / 255
    theirs = timed(lambda: stardist.predict_on_batch(batch), 4)[0] / (1024 * crc.MPP / 1000) ** 2
    seconds = {"StarDist's forward pass, float32": theirs}
    with tempfile.TemporaryDirectory() as scratch:
        Image.fromarray(pixels).save(image := Path(scratch, "a.bmp"))
        for name, precision in ("as it ships", None), ("float32", "f32"):
            inference._network.cache_clear()
            with mock.patch.object(
                runtime, "compile_network", partial(runtime.compile_network, precision=precision)
            ):
                run = partial(dvcnn_lib.predict, image, mpp=crc.MPP, out=Path(scratch, "out.csv"))
                seconds[f"context from file to file, {name}"] = timed(run, 3)[0] / area
    save(
        "stardist",
        [
            {"Network": k, "Seconds per mm²": f"{s:.2f}", "Ratio": f"{theirs / s:.1f}"}
            for k, s in seconds.items()
        ],
    )
    return seconds["context from file to file, as it ships"]


def main() -> None:
    """Patch models are timed as the experiments run them, on the nuclei of five images."""
    data = sources.dataset()
    seconds = {"context": against_stardist(montage(data, 4)[0])}
    nuclei = data.nuclei[data.nuclei.image.isin([f"img{n}" for n in range(10, 100, 20)])]
    per_mm2 = len(data.centres) / (100 * (500 * crc.MPP / 1000) ** 2)
    for name in PATCH_MODELS:
        # Weights do not change the time, so one short epoch on these nuclei will do.
        config = configure("four-class", "all", name, profile="quick")
        config = replace(config, epochs=min(config.epochs, 1))
        with tempfile.TemporaryDirectory() as scratch:
            ((fold, _),) = folds.divide(config, replace(data, nuclei=nuclei), Path(scratch))
            classify = runner.fitter(MODELS[name])(config, fold).classify
        seconds[name] = timed(partial(classify, nuclei), 2)[0] / len(nuclei) * per_mm2
    save("models", [{"Model": name, "Seconds per mm²": round(s, 2)} for name, s in seconds.items()])


if __name__ == "__main__":
    main()
