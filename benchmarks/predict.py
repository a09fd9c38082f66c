"""Classifying given nuclei, against cutting patches in a loop and calling Keras's `predict`.

The loop runs the shipped `dual` weights in float32, in batches of 256. It is timed on at most
10,000 nuclei, after a warm-up, and without reading or writing any file.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from PIL import Image
from timing import command, montage, save, timed

import dvcnn_lib
from dvcnn_lib.data import crc, sources
from dvcnn_lib.models import export, store


def loop(model: keras.Model, pixels: np.ndarray, points: pd.DataFrame) -> tuple[float, np.ndarray]:
    """The classes, found the obvious way, and the seconds until the last batch was done."""
    ends = [time.perf_counter()]
    clock = keras.callbacks.LambdaCallback(
        on_predict_batch_end=lambda *_, **__: ends.append(time.perf_counter())
    )
    padded = np.pad(pixels, [(20, 20), (20, 20), (0, 0)], "reflect")
    corners = np.floor(points[["x", "y"]].to_numpy()).astype(int) + 2
    large = np.array([padded[y : y + 36, x : x + 36] for x, y in corners])
    p = model.predict([large[:, 5:32, 5:32], large], batch_size=256, verbose=0, callbacks=[clock])
    return ends[-1] - ends[0], np.take(crc.CLASSES, p.argmax(axis=1))


def main() -> None:
    """Time 100, 10,000 and 100,000 nuclei. They are jittered copies of the marked ones."""
    data, model, rows = sources.dataset(), export.rebuild(store.load("dual")), []
    with tempfile.TemporaryDirectory() as scratch:
        image, table, out = (Path(scratch, name) for name in ("a.bmp", "a.csv", "out.csv"))
        for count, side in (100, 1), (10_000, 6), (100_000, 10):
            pixels, points = montage(data, side)
            points = points.sample(count, replace=True, random_state=0)
            points = (points + np.random.default_rng(0).uniform(-1, 1, points.shape)).round(2)
            Image.fromarray(pixels).save(image)
            points.to_csv(table, index=False)
            loop(model, pixels, points[:300])
            seconds, expected = loop(model, pixels, points[:10_000])
            baseline = len(expected) / seconds
            for name in "dual", "context":
                dvcnn_lib.predict(pixels, points[:1], mpp=crc.MPP, model=name)
                seconds, result = timed(
                    partial(dvcnn_lib.predict, image, table, mpp=crc.MPP, model=name)
                )
                whole, memory = command(
                    "predict",
                    image,
                    "--points",
                    table,
                    "--mpp",
                    crc.MPP,
                    "--model",
                    name,
                    "--out",
                    out,
                )
                same = (result["class"][:10_000] == expected).mean()
                rows.append(
                    {
                        "Nuclei": f"{count:,}",
                        "Model": name,
                        "Loop, nuclei/s": round(baseline),
                        "Python, s": f"{seconds:.2f} ({count / seconds / baseline:.1f}x)",
                        "Command, s": f"{whole:.1f} ({count / whole / baseline:.1f}x)",
                        "Same class": f"{same:.2%}" if name == "dual" else "other weights",
                        "Peak GB": f"{memory:.1f}",
                    }
                )
    save("predict", rows)


if __name__ == "__main__":
    main()
