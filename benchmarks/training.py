"""The fast path against a plain float32 `model.fit` of the same network.

python benchmarks/training.py            # samples per second
python benchmarks/training.py accuracy   # shortened runs on the validation images
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import keras
import numpy as np
from timing import save

from dvcnn_lib.data import sources
from dvcnn_lib.experiments import metrics, runner, survey, training
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.models import dvcnn, hardware

#: Other processors are imitated by holding TensorFlow's kernels back.
PROCESSORS = {
    "With bfloat16": {},
    "Held to AVX2, float32": {"ONEDNN_MAX_CPU_ISA": "AVX2", "FLOAT32": "1"},
    "Without oneDNN, float32": {"TF_ENABLE_ONEDNN_OPTS": "0"},
}


def plain() -> ExitStack:
    """Inside this block, networks are made of Keras's own layers, in float32."""

    def cropping(box: tuple[int, int, int], name: str) -> keras.Layer:
        top, left, side = box
        return keras.layers.Lambda(lambda x: x[:, top : top + side, left : left + side], name=name)

    stack = ExitStack()
    stack.enter_context(
        mock.patch.multiple(dvcnn, BatchNorm=keras.layers.BatchNormalization, Crop=cropping)
    )
    stack.enter_context(mock.patch.object(hardware, "fast_precision", lambda: "float32"))
    return stack


def rates() -> list[float]:
    """Samples per second of the plain and of the fast network."""
    with plain():
        slow = dvcnn.branch("global-mc", 4)
    slow.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    with hardware.precision("float32" if os.getenv("FLOAT32") else hardware.fast_precision()):
        fast = training.compile_classifier(dvcnn.branch("global-mc", 4))
    patches = np.random.default_rng(0).integers(256, size=(7 * 256, 36, 36, 3), dtype=np.uint8)
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: ends.append(time.perf_counter())
    )
    slow.fit(patches, patches[:, 0, 0, 0] % 4, batch_size=256, verbose=0, callbacks=[clock])
    steady = 256 / float(np.median(np.diff(ends)))  # without its start and its end
    return [steady, survey.samples_per_second(fast, batches=6)]


def accuracy() -> None:
    """Train `local-mc` for 5 epochs on each path, with three seeds."""
    data, rows = sources.dataset(), []
    for name, path in ("Plain float32", plain), ("Fast path", ExitStack):
        rows.append({"Shortened runs": name})
        for seed in range(3):
            config = configure("four-class", "validation", "local-mc", seed, "quick", epochs=5)
            with path(), tempfile.TemporaryDirectory() as out:
                scores = metrics.scores(runner.run(config, data, Path(out)).predictions)
            rows[-1][f"Seed {seed}"] = f"{scores['accuracy']:.3f}"
    save("training_accuracy", rows)


def main() -> None:
    """Time each kind of processor in a process of its own."""
    rows = []
    for name, variables in PROCESSORS.items():
        output = subprocess.check_output(
            [sys.executable, __file__, "rates"], env=os.environ | variables
        )
        slow, fast = json.loads(output)
        rows.append(
            {
                "Processor": name,
                "Plain, samples/s": round(slow),
                "Fast path, samples/s": round(fast),
                "Ratio": f"{fast / slow:.1f}",
            }
        )
    save("training", rows)


if __name__ == "__main__":
    {"rates": lambda: print(rates()), "accuracy": accuracy, "": main}["".join(sys.argv[1:])]()
