"""Seconds per mm²: `context` from file to file, against StarDist's forward pass alone.

Needs the `benchmark` extra.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from timing import montage, save, timed

import dvcnn_lib
from dvcnn_lib.data import sources
from dvcnn_lib.models import store

MPP = store.load("context").card["mpp"]  # both networks are given pixels of this size
STARDIST_PX = 1024
REPEATS = 5


def mm2(pixels: np.ndarray) -> float:
    """The area of an image."""
    return pixels[..., 0].size * (MPP / 1000) ** 2


def context_seconds(pixels: np.ndarray) -> float:
    """Per mm²: reading, measuring the tissue, finding, classifying, outlining and writing."""
    with tempfile.TemporaryDirectory() as scratch:
        seconds = []
        for repeat in range(REPEATS):  # a new file each time, as a decoded one is kept
            image, out = Path(scratch, f"{repeat}.bmp"), Path(scratch, f"{repeat}.parquet")
            Image.fromarray(pixels).save(image)
            seconds.append(timed(partial(dvcnn_lib.predict, image, mpp=MPP, out=out))[0])
    return min(seconds) / mm2(pixels)


def stardist_seconds(pixels: np.ndarray) -> float:
    """Per mm², for its default 2D network."""
    from stardist.models import Config2D, StarDist2D

    network = StarDist2D(Config2D(n_channel_in=3), basedir=None).keras_model
    square = pixels[:STARDIST_PX, :STARDIST_PX]
    batch = square[None].astype("float32") / 255
    return timed(lambda: network.predict_on_batch(batch), REPEATS)[0] / mm2(square)


def main() -> None:
    """On the data set's images, joined into pictures of one tile and of four."""
    pictures = [montage(sources.dataset(), side)[0] for side in (4, 8)]
    ours = {
        f"context from file to file, 8-bit integers, {len(pixels):,} px": context_seconds(pixels)
        for pixels in pictures
    }
    theirs = stardist_seconds(pictures[0])
    cases = {"StarDist's forward pass, float32": theirs, **ours}
    rows = [
        {"Network": name, "Seconds per mm²": f"{seconds:.2f}", "Ratio": f"{theirs / seconds:.1f}"}
        for name, seconds in cases.items()
    ]
    save("stardist", rows)


if __name__ == "__main__":
    main()
