"""The one training loop: seeded, with a progress bar, and resumable after any crash."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tqdm import tqdm

from dvcnn_lib.data.patches import augment, views
from dvcnn_lib.files import atomic, digest
from dvcnn_lib.models.hardware import has_gpu

Epoch = Callable[[np.random.Generator], tuple[Any, np.ndarray]]  # draws inputs and targets
Curves = dict[str, list[float]]  # loss, accuracy and seconds of each epoch


def checkpoint_path(folder: Path, name: str, identity: object) -> Path:
    """A file named after everything that decides its content, so no other run resumes from it."""
    return folder / f"{name}-{digest(identity)}.npz"


def as_inputs(arrays: list[np.ndarray]) -> Any:
    """Keras wants a single input bare, and several as a tuple."""
    return tuple(arrays) if len(arrays) > 1 else arrays[0]


def patch_epoch(
    windows: np.ndarray,
    labels: np.ndarray,
    sizes: Sequence[int],
    all_eight: bool = False,
    centre_late: bool = True,
) -> Epoch:
    """Epochs of shuffled patches, each turned and flipped alike in every view."""

    def draw(rng: np.random.Generator) -> tuple[Any, np.ndarray]:
        order = rng.permutation(len(labels) * (8 if all_eight else 1))
        orientations = order // len(labels) if all_eight else rng.integers(8, size=len(order))
        rows = order % len(labels)
        return as_inputs(views(augment(windows[rows], orientations), sizes, centre_late)), labels[
            rows
        ]

    return draw


def compile_classifier(model: keras.Model) -> keras.Model:
    """Adam on the cross-entropy. XLA slows a processor down, so only a GPU gets it."""
    loss = "sparse_categorical_crossentropy"
    model.compile(keras.optimizers.Adam(), loss, metrics=["accuracy"], jit_compile=has_gpu())
    return model


def batches(arrays: Any, size: int) -> Iterator[Any]:
    """Consecutive batches of an array, or of a nest of equally long ones.

    `model.fit` and `model.predict` would batch too, but on TensorFlow each call can idle for as
    long again as it worked, while its data pipeline shuts down.
    """
    for start in range(0, len(keras.tree.flatten(arrays)[0]), size):
        yield keras.tree.map_structure(itemgetter(slice(start, start + size)), arrays)


def train_epoch(
    model: keras.Model, inputs: Any, targets: np.ndarray, size: int
) -> dict[str, float]:
    """One pass over the data in its order. Returns the mean loss and accuracy."""
    means: dict[str, float] = defaultdict(float)
    for x, y in batches((inputs, targets), size):
        model.reset_metrics()
        for key, value in model.train_on_batch(x, y, return_dict=True).items():
            means[key] += float(value) * len(y) / len(targets)
    return means


def fit(
    model: keras.Model,
    draw: Epoch,
    rates: Sequence[float],
    batch_size: int,
    seed: Sequence[int],
    checkpoint: Path,
) -> Curves:
    """Train a compiled model for one epoch per rate, continuing from `checkpoint` if it exists.

    An epoch's randomness depends only on `seed` and its number, and the checkpoint holds the
    optimiser and dropout's generators too. So a resumed run equals an unbroken one.
    """
    model.optimizer.build(model.trainable_variables)
    state = [*model.variables, *model.optimizer.variables]
    curves: Curves = {"seconds": []}
    if checkpoint.exists():
        with np.load(checkpoint) as saved:
            curves = json.loads(saved["curves"].item())
            for i, variable in enumerate(state):
                variable.assign(saved[f"arr_{i}"])
    done, name = len(curves["seconds"]), checkpoint.stem.rpartition("-")[0]
    remaining = range(done, len(rates))
    bar = tqdm(remaining, name, total=len(rates), initial=done, unit="epoch", disable=not remaining)
    for epoch in bar:
        start = time.perf_counter()
        model.optimizer.learning_rate = rates[epoch]
        inputs, targets = draw(np.random.default_rng([*seed, epoch]))
        means = train_epoch(model, inputs, targets, batch_size)
        for key, value in (means | {"seconds": time.perf_counter() - start}).items():
            curves.setdefault(key, []).append(round(value, 4))
        with atomic(checkpoint) as scratch:
            np.savez(scratch, *(v.numpy() for v in state), curves=json.dumps(curves))
        bar.set_postfix(loss=curves["loss"][-1], refresh=False)
    return curves
