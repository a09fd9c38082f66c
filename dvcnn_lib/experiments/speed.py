"""How fast this machine trains."""

import time

import keras
import numpy as np

from dvcnn_lib.experiments.training import compile_classifier, train_epoch
from dvcnn_lib.models import dvcnn, hardware


def samples_per_second(model: keras.Model | None = None, batches: int = 8) -> float:
    """The training speed of a compiled model: by default, of `global-mc` on the fast path."""
    if model is None:
        with hardware.precision(hardware.fast_precision()):
            model = compile_classifier(dvcnn.branch("global-mc", 4))
    rng = np.random.default_rng(0)
    patches = rng.integers(256, size=(256 * batches, *model.input_shape[1:]), dtype=np.uint8)
    labels = rng.integers(4, size=len(patches))
    train_epoch(model, patches[:512], labels[:512], 256)  # traces the step
    start = time.perf_counter()
    train_epoch(model, patches, labels, 256)
    return len(patches) / (time.perf_counter() - start)
