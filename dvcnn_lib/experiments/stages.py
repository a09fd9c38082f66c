"""The paper's staged training: each branch on its own, then both together."""

from collections.abc import Callable, Sequence
from functools import partial

import keras
import numpy as np
import pandas as pd

from dvcnn_lib.data import patches
from dvcnn_lib.data.crc import Dataset, checksum
from dvcnn_lib.experiments import measures, networks, training
from dvcnn_lib.experiments.fingerprint import fingerprint
from dvcnn_lib.experiments.folds import Classifier, Fold
from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.files import digest
from dvcnn_lib.models import dvcnn, hardware


def fit_dual(config: Config, fold: Fold) -> Classifier:
    """The paper's three stages, in its order."""
    local = train_branch("local-mc", config, fold)
    global_ = train_branch("global-mc", config, fold)
    dual = fine_tune(fuse(local, global_, config, fold), config, fold)
    return classifier(dual, config, fold.data)


def train_branch(name: str, config: Config, fold: Fold) -> keras.Model:
    """A new branch, such as `local-mc`, trained on the fold at `config.rates`."""
    build = partial(dvcnn.branch, name, len(config.classes), config.architecture)
    network = start(name, build, config, fold)
    return train(name, network, config.rates, config, fold)


def fuse(local: keras.Model, global_: keras.Model, config: Config, fold: Fold) -> keras.Model:
    """The dual network of two trained branches. It shares their weights."""
    build = partial(dvcnn.dual, local, global_, config.architecture.fusion)
    return start("dual", build, config, fold)


def fine_tune(dual: keras.Model, config: Config, fold: Fold) -> keras.Model:
    """Train both branches of `dual` together, in place, at `config.fine_tuning_rate`."""
    rates = [config.fine_tuning_rate] * config.epochs
    return train("dual", dual, rates, config, fold)


def fit_network(build: Callable[[Config], keras.Model], config: Config, fold: Fold) -> Classifier:
    """Train any network of patches as the paper trains a branch."""
    network = start(config.stage, partial(build, config), config, fold)
    training.check_classifier(network, len(config.classes))
    train(config.stage, network, config.rates, config, fold)
    return classifier(network, config, fold.data)


def fit_neighbouring(config: Config, fold: Fold) -> Classifier:
    """The neighbouring ensemble predictor: one network's mean over the centres near a given one."""
    single = fit_network(networks.softmax_cnn, config, fold)
    reach = range(-config.nep_radius, config.nep_radius + 1)
    offsets = [(dx, dy) for dy in reach for dx in reach if np.hypot(dx, dy) <= config.nep_radius]

    def mean_over_centres(nuclei: pd.DataFrame) -> np.ndarray:
        moved = (nuclei.assign(x=nuclei.x + dx, y=nuclei.y + dy) for dx, dy in offsets)
        return np.mean([single.classify(centres) for centres in moved], axis=0, dtype=float)

    return Classifier(mean_over_centres, single.network)


def seed_of(stage: str, config: Config, fold: Fold) -> list[int]:
    """A stage's own seed. So a branch trains alike, whether alone or on the way to `dual`."""
    return [config.seed, fold.number, *stage.encode()]


def start(stage: str, build: Callable[[], keras.Model], config: Config, fold: Fold) -> keras.Model:
    """Build a stage's network, with seeded weights, in this machine's fastest precision."""
    rng = np.random.default_rng(seed_of(stage, config, fold))
    keras.utils.set_random_seed(int(rng.integers(2**31)))
    with hardware.precision(hardware.fast_precision()):
        network = build()
    network.layers[-1].dtype_policy = "float32"  # bfloat16 is too coarse for probabilities
    return network


def schedule_of(
    stage: str, network: keras.Model, rates: Sequence[float], config: Config, fold: Fold
) -> training.Schedule:
    """A stage's schedule. Its checkpoint is named after all that decides the trained weights."""
    seed = seed_of(stage, config, fold)
    identity = [
        [fingerprint(network), checksum(*network.get_weights())],
        [fold.data.checksum, checksum(fold.nuclei.index.to_numpy(), fold.labels)],
        [rates, config.batch_size, seed, config.orientations, config.edge, config.centre_late],
        [keras.backend.backend(), hardware.fast_precision()],
    ]
    checkpoint = fold.checkpoints / f"{stage}-fold{fold.number}-{digest(identity)}.npz"
    return training.Schedule(rates, config.batch_size, seed, checkpoint)


def train(
    stage: str, network: keras.Model, rates: Sequence[float], config: Config, fold: Fold
) -> keras.Model:
    """Train `network` in place on the fold's patches, for one epoch at each of the `rates`."""
    sizes = training.view_sizes(network)
    windows = patches.windows(fold.data.images, fold.nuclei, patches.window_for(sizes), config.edge)
    all_eight = config.orientations == "all"
    draw = training.patch_epoch(windows, fold.labels, sizes, all_eight, config.centre_late)
    training.compile_classifier(network)
    schedule = schedule_of(stage, network, rates, config, fold)
    fold.curves[stage] = training.fit(network, draw, schedule)
    return network


def classify(
    network: keras.Model, config: Config, data: Dataset, nuclei: pd.DataFrame
) -> np.ndarray:
    """(N, classes) probabilities for the rows (image, x, y) of `nuclei`."""
    sizes = training.view_sizes(network)
    windows = patches.windows(data.images, nuclei, patches.window_for(sizes), config.edge)
    views = patches.views(windows, sizes, config.centre_late)

    def forward(*batch: np.ndarray) -> np.ndarray:
        return network.predict_on_batch(training.as_inputs(network, batch))

    return patches.classify_in_batches(forward, views, config.batch_size)


def classifier(network: keras.Model, config: Config, data: Dataset) -> Classifier:
    """A trained network as `run` needs it. A full run also tries it on misplaced centres."""
    on_nuclei = partial(classify, network, config, data)

    def measure(test: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return {"shifts": measures.shifts(on_nuclei, test, config.classes)}

    return Classifier(on_nuclei, network, measure)
