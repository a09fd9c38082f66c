"""Train a model on the user's own labels."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from dvcnn_lib.apply import holdout, labels, model_folder
from dvcnn_lib.apply.evaluate import Evaluation, evaluate
from dvcnn_lib.apply.formats.points import Unit
from dvcnn_lib.apply.formats.text import readable
from dvcnn_lib.apply.images import find_images, scale_of
from dvcnn_lib.apply.inference import classify
from dvcnn_lib.apply.nuclei import read_nuclei
from dvcnn_lib.apply.point_files import PointSource, read_tables
from dvcnn_lib.apply.results import prediction_table
from dvcnn_lib.apply.search import Paths, listed, log
from dvcnn_lib.apply.tiles import ScaledImage
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import as_path, claimed, digest, write_json
from dvcnn_lib.models import runtime, store

EPOCHS = 30
MAX_SEED = 2**31 - 1
TEMPERATURE_RANGE = (0.7, 3)
INHERITED = ("network", "architecture", "mpp", "threshold")  # from the starting model's card


class TrainingSet(NamedTuple):
    """The user's labels, divided for training and validation."""

    training: Dataset
    validation: Dataset
    classes: list[str]
    held_out: list[str]  # the images of `validation`
    trained_on: list[str]  # the fingerprints of the images that the new model will have learnt
    n_images: int


def _prepare(
    images: Paths,
    points: PointSource,
    mpp: float | None,
    units: Unit | None,
    model_mpp: float,
    history: dict[str, Any],
) -> TrainingSet:
    """Read and divide the labels. `history` is the provenance of the starting weights."""
    found = find_images(images)
    if found.failures:
        raise InputError("\n".join(found.failures.values()))
    scales = {name: scale_of(name, picture, mpp) for name, picture in found.pictures.items()}
    every = read_nuclei(read_tables(points), found, scales, units).table
    nuclei = labels.labelled(every)
    scaled = {
        name: ScaledImage.for_model(found.pictures[name], scales[name], model_mpp)
        for name in nuclei.image.unique()
    }
    cutouts = labels.plan_cutouts(scaled, nuclei)

    fingerprints = {name: holdout.fingerprint(name, scaled[name].picture) for name in scaled}
    held_out = holdout.hold_out(nuclei, fingerprints, holdout.unseen_images(fingerprints, history))
    learnt = {mark for name, mark in fingerprints.items() if name not in held_out}
    for_training = [cutout for cutout in cutouts if cutout.name not in held_out]
    for_validation = [cutout for cutout in cutouts if cutout.name in held_out]
    return TrainingSet(
        training=labels.read_cutouts(for_training, scaled, every),
        validation=labels.read_cutouts(for_validation, scaled, every),
        classes=sorted(nuclei.label.unique()),
        held_out=held_out,
        trained_on=sorted(learnt.union(history.get("trained_on", []))),
        n_images=len(scaled),
    )


def _probabilities(saved: store.Saved, data: Dataset) -> np.ndarray:
    """(N, classes), row for row of `data.nuclei`."""
    network = runtime.compile_network(saved)
    xy = data.nuclei[["x", "y"]].to_numpy()
    p = np.empty((len(xy), len(saved.classes)))
    for image, rows in data.nuclei.groupby("image").indices.items():
        p[rows] = classify(data.images[str(image)], xy[rows], saved, network)
    return p


def _temperature(saved: store.Saved, data: Dataset) -> float:
    """The divisor of the logits under which the held-out labels are likeliest."""
    logits = np.log(_probabilities(saved, data) + 1e-12)
    truth = pd.Index(saved.classes).get_indexer(data.nuclei.label)

    def surprise(temperature: float) -> float:
        log_p = log_softmax(logits / temperature, axis=1)
        return -float(log_p[np.arange(len(truth)), truth].mean())

    best = minimize_scalar(surprise, bounds=TEMPERATURE_RANGE, method="bounded")
    return round(float(best.x), 2)


def _train_and_save(
    source: store.Saved, fresh: bool, examples: TrainingSet, origin: dict[str, Any], folder: Path
) -> None:
    """`origin` has the identity, start, epochs and seed."""
    log.info(
        "Training on %s nuclei; holding out %s on %s.",
        f"{len(examples.training.nuclei):,}",
        f"{len(examples.validation.nuclei):,}",
        listed(examples.held_out),
    )
    from dvcnn_lib.apply import fitting
    from dvcnn_lib.experiments.provenance import provenance
    from dvcnn_lib.models import export

    workshop = model_folder.workshop(folder)
    checkpoint = workshop / f"training-{origin['identity']}.npz"
    network = fitting.fit(
        source,
        fresh,
        examples.training,
        examples.classes,
        origin["epochs"],
        origin["seed"],
        checkpoint,
    )
    card = {field: source.card[field] for field in INHERITED}
    card["classes"] = examples.classes
    card["temperature"] = 1.0
    card["tissue"] = f"tissue like that of its {examples.n_images} training images"
    card["provenance"] = {
        **origin,
        "nuclei": len(examples.training.nuclei),
        "held_out": examples.held_out,
        "trained_on": examples.trained_on,
        **provenance(),
    }
    draft = workshop / "draft"
    saved = export.save(network, card, draft)
    if saved.finds_nuclei:
        temperature = _temperature(saved, examples.validation)
        write_json(draft / store.CARD, saved.card | {"temperature": temperature})
    model_folder.publish(draft, folder)


def _score(saved: store.Saved, data: Dataset) -> Evaluation:
    image_names = data.nuclei.image.str.rpartition("/")[0]  # a cutout is called image/number
    known = pd.DataFrame({"image": image_names, "id": data.nuclei.index})
    predicted = prediction_table(known, _probabilities(saved, data), saved.classes)
    return evaluate(predicted, known.assign(**{"class": data.nuclei.label}), by="id")


def train(
    images: Paths,
    points: PointSource,
    *,
    out: str | Path,
    mpp: float | None = None,
    start: str | Path = "context",
    epochs: int = EPOCHS,
    seed: int = 0,
    tissue: str | None = None,
    units: Unit | None = None,
) -> Evaluation:
    """Train on labelled points, and save a model that `predict` takes. A stopped run continues.

    Args:
        images: Files, folders or slides.
        points: Point files, folders of them, or a table, with a `class` for some or all nuclei.
        out: The model's folder. It may not hold another model.
        mpp: µm per pixel, as for `predict`.
        start: `context`, `dual`, a model folder, or `scratch` for `context` with random weights.
        epochs: The length of the training.
        seed: Decides the crops and the first weights, but not which images are held out.
        tissue: What the model is for. `predict` prints it. A rerun changes it without training.
        units: `px` or `um`, for a table that does not name its unit.

    Returns:
        The scores on the fifth of the images that was held out. If `start` is a model of yours,
        these are images that it was not trained on.
    """
    if epochs < 1 or not 0 <= seed <= MAX_SEED:
        raise InputError(f"--epochs must be 1 or more, and --seed must be from 0 to {MAX_SEED}.")
    folder = as_path(out, "--out")
    fresh = start == "scratch"
    source = store.load("context" if fresh else start)

    with claimed(folder / store.CARD):
        existing = model_folder.existing_model(folder)
        history = {} if fresh else source.card["provenance"]
        examples = _prepare(images, points, mpp, units, source.card["mpp"], history)
        checksums = [examples.training.checksum, examples.validation.checksum]
        identity = digest([checksums, source.digest, fresh, epochs, seed])
        if existing is None:
            name = readable(Path(start).name)
            origin = {"identity": identity, "start": name, "epochs": epochs, "seed": seed}
            _train_and_save(source, fresh, examples, origin, folder)
        elif existing.card["provenance"].get("identity") != identity:
            raise InputError(
                f"{folder} holds another model. Choose another --out, or delete it first."
            )
        saved = store.load(folder)
        if tissue:
            write_json(folder / store.CARD, saved.card | {"tissue": tissue})
        model_folder.tidy(folder)
    return _score(saved, examples.validation)
