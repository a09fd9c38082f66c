"""The one training loop: seeded, with a progress bar, and resumable after any crash."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import keras
import numpy as np
from filelock import FileLock
from tqdm import tqdm

from dvcnn_lib.data import patches
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments.folds import Curves
from dvcnn_lib.experiments.metrics import are_probabilities
from dvcnn_lib.files import atomic
from dvcnn_lib.models.hardware import uses_xla

type DrawEpoch = Callable[[np.random.Generator], tuple[Any, np.ndarray]]  # gives inputs and targets


@dataclass(frozen=True)
class Schedule:
    """How one stage trains.

    Attributes:
        rates: The learning rate of each epoch.
        batch_size: The examples in one step.
        seed: With an epoch's number, it decides what that epoch draws.
        checkpoint: The file that holds the state after each epoch, as `<stage>-<digest>.npz`.
    """

    rates: Sequence[float]
    batch_size: int
    seed: Sequence[int]
    checkpoint: Path


def view_sizes(network: keras.Model) -> list[int]:
    """The side in pixels of each patch that `network` takes."""
    sizes = []
    for patch in network.inputs:
        side = patch.shape[1]
        if side is None or patch.shape[1:] != (side, side, 3):
            raise InputError(f"A network's inputs must be (side, side, 3), not {patch.shape[1:]}.")
        sizes.append(side)
    return sizes


def as_inputs(network: keras.Model, views: Any) -> Any:
    """One or several arrays, in the form of the network's inputs: bare, a list or a dictionary."""
    form = network.inputs[0] if isinstance(network, keras.Sequential) else network.input
    return keras.tree.pack_sequence_as(form, keras.tree.flatten(views))


def check_classifier(network: keras.Model, n_classes: int) -> None:
    """Refuse a network that does not give `n_classes` probabilities, before it trains."""
    grey = [np.full((1, side, side, 3), 128, "float32") for side in view_sizes(network)]
    output = network(as_inputs(network, grey))
    p = keras.ops.convert_to_numpy(output).astype(float)
    if p.shape != (1, n_classes) or not are_probabilities(p):
        raise InputError(f'The network must end in a layer such as Dense({n_classes}, "softmax").')


def patch_epoch(
    windows: np.ndarray,
    labels: np.ndarray,
    sizes: Sequence[int],
    all_eight: bool = False,
    centre_late: bool = True,
) -> DrawEpoch:
    """A function that draws an epoch of shuffled patches, each turned alike in every view.

    Args:
        windows: (N, side, side, 3), as `patches.windows` cuts them.
        labels: (N,) class numbers.
        sizes: The views' sides in pixels.
        all_eight: Show each nucleus in all its orientations, and not in a random one.
        centre_late: As for `patches.views`.
    """

    def draw(rng: np.random.Generator) -> tuple[Any, np.ndarray]:
        if all_eight:
            order = rng.permutation(len(labels) * patches.ORIENTATIONS)
            orientations, rows = np.divmod(order, len(labels))
        else:
            rows = rng.permutation(len(labels))
            orientations = rng.integers(patches.ORIENTATIONS, size=len(rows))
        turned = patches.augment(windows[rows], orientations)
        return patches.views(turned, sizes, centre_late), labels[rows]

    return draw


def compile_classifier(model: keras.Model) -> keras.Model:
    """Adam on the cross-entropy."""
    loss = "sparse_categorical_crossentropy"
    model.compile(keras.optimizers.Adam(), loss, metrics=["accuracy"], jit_compile=uses_xla())
    return model


def train_epoch(
    model: keras.Model, inputs: Any, targets: np.ndarray, batch_size: int
) -> dict[str, float]:
    """One pass over the data in its order. Returns the mean loss and accuracy.

    `model.fit` would batch too, but on TensorFlow each call of it can idle for as long again as
    it worked, while its data pipeline shuts down.
    """
    inputs = as_inputs(model, inputs)
    means: dict[str, float] = defaultdict(float)
    for start in range(0, len(targets), batch_size):
        rows = slice(start, start + batch_size)
        x = keras.tree.map_structure(itemgetter(rows), inputs)
        y = targets[rows]
        model.reset_metrics()
        for key, value in model.train_on_batch(x, y, return_dict=True).items():
            means[key] += float(value) * len(y) / len(targets)
    return means


def _restore(state: list[keras.Variable], checkpoint: Path) -> Curves:
    with np.load(checkpoint) as saved:
        for i, variable in enumerate(state):
            variable.assign(saved[f"arr_{i}"])
        return json.loads(saved["curves"].item())


def _keep(state: list[keras.Variable], curves: Curves, checkpoint: Path) -> None:
    with atomic(checkpoint) as scratch:
        np.savez(scratch, *(variable.numpy() for variable in state), curves=json.dumps(curves))


def fit(model: keras.Model, draw: DrawEpoch, schedule: Schedule) -> Curves:
    """Train a compiled model in place, continuing from the schedule's checkpoint if it exists.

    An epoch's randomness depends only on the seed and its number, and the checkpoint holds the
    optimiser and dropout's generators too. So a resumed run equals an unbroken one.
    """
    # Two runs of a sweep may share a stage. The second waits, and then finds it finished.
    schedule.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(schedule.checkpoint.with_suffix(".lock")):
        return _continue(model, draw, schedule)


def _continue(model: keras.Model, draw: DrawEpoch, schedule: Schedule) -> Curves:
    model.optimizer.build(model.trainable_variables)
    state = [*model.variables, *model.optimizer.variables]
    curves: Curves = {"seconds": []}
    if schedule.checkpoint.exists():
        curves = _restore(state, schedule.checkpoint)

    done = len(curves["seconds"])
    total = len(schedule.rates)
    title = schedule.checkpoint.stem.rpartition("-")[0]
    bar = tqdm(range(done, total), title, total, initial=done, unit="epoch", disable=done == total)
    for epoch in bar:
        start = time.perf_counter()
        model.optimizer.learning_rate = schedule.rates[epoch]
        inputs, targets = draw(np.random.default_rng([*schedule.seed, epoch]))
        means = train_epoch(model, inputs, targets, schedule.batch_size)
        means["seconds"] = time.perf_counter() - start
        for key, value in means.items():
            curves.setdefault(key, []).append(round(value, 4))
        _keep(state, curves, schedule.checkpoint)
        bar.set_postfix(loss=curves["loss"][-1], refresh=False)
    return curves
