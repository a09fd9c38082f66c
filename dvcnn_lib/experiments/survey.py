"""Which of the book's runs a folder lacks, and how long they would take on this machine.

`dvcnn reproduce` runs this as a program, so that it never holds a GPU itself.
"""

import json
import sys
import time
from pathlib import Path

import keras
import numpy as np

from dvcnn_lib.data import sources
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.experiments import folds, matrix, records, runner
from dvcnn_lib.experiments.methods import MODELS
from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.experiments.training import compile_classifier, train_epoch
from dvcnn_lib.models import dvcnn, hardware

BATCH_SIZE = Config().batch_size


def samples_per_second(model: keras.Model | None = None, batches: int = 8) -> float:
    """The training speed of a compiled branch: by default, of `global-mc` on the fast path."""
    if model is None:
        with hardware.precision(hardware.fast_precision()):
            model = compile_classifier(dvcnn.branch("global-mc", 4))
    rng = np.random.default_rng(0)
    noise = rng.integers(256, size=(BATCH_SIZE * batches, *model.input_shape[1:]), dtype=np.uint8)
    labels = rng.integers(4, size=len(noise))
    warm_up = slice(2 * BATCH_SIZE)  # traces the step
    train_epoch(model, noise[warm_up], labels[warm_up], BATCH_SIZE)
    start = time.perf_counter()
    train_epoch(model, noise, labels, BATCH_SIZE)
    return len(noise) / (time.perf_counter() - start)


def is_finished(config: Config, data: Dataset, results: Path) -> bool:
    """Whether `results` holds this very run, made with today's network."""
    record = records.read(results / config.folder)
    if record is None:
        return False
    if "fingerprint" not in record.run:
        return record.is_of(config, data.checksum)
    return record.is_of(config, data.checksum, runner.identify(config, MODELS[config.model]))


def samples(config: Config, data: Dataset) -> float:
    """A run's work, in samples of `global-mc`."""
    nuclei = sum(len(fold.nuclei) for fold, _ in folds.divide(config, data, Path()))
    return MODELS[config.model].cost * config.epochs * nuclei


def survey(data: Dataset, results: Path) -> dict[str, float]:
    """The hours that each unfinished run of `matrix.PAPER` should take, by its folder."""
    planned = [config for task in matrix.PAPER for config in task.configs()]
    missing = [config for config in planned if not is_finished(config, data, results)]
    samples_per_hour = samples_per_second() * 3600
    return {str(config.folder): samples(config, data) / samples_per_hour for config in missing}


if __name__ == "__main__":
    print(json.dumps(survey(sources.dataset(sys.argv[1]), Path(sys.argv[2]))))
