"""Train a model on the user's own labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from dvcnn_lib.apply import holdout, labels, model_folder
from dvcnn_lib.apply.compared import Side
from dvcnn_lib.apply.evaluate import score
from dvcnn_lib.apply.evaluation import Evaluation
from dvcnn_lib.apply.formats.points import Unit
from dvcnn_lib.apply.formats.text import readable
from dvcnn_lib.apply.images import find_images, scale_of
from dvcnn_lib.apply.inference import classify
from dvcnn_lib.apply.nuclei import read_nuclei
from dvcnn_lib.apply.point_files import PointSource, read_tables
from dvcnn_lib.apply.search import Paths, listed, log
from dvcnn_lib.apply.tiles import ScaledImage
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import as_path, claimed, digest, write_json
from dvcnn_lib.models import runtime, store

EPOCHS = 30
MAX_SEED = 2**31 - 1
TEMPERATURE_RANGE = (0.7, 3)


class TrainingSet(NamedTuple):
    """The user's labels, divided for training and validation."""

    training: Dataset
    validation: Dataset
    classes: list[str]
    unit: str  # what is held out: "image" or "area"
    held_out: pd.Series  # by nucleus of `validation`, the name of its image or area
    trained_on: list[str]  # the marks of the images and areas that the new model will have learnt
    n_images: int


def _prepare(
    images: Paths,
    points: PointSource,
    mpp: float | None,
    units: Unit | None,
    model_mpp: float,
    history: dict[str, Any],
    corrections: bool = False,
) -> TrainingSet:
    """Read and divide the labels. `history` is the provenance of the starting weights."""
    found = find_images(images)
    if found.failures:
        raise InputError("\n".join(found.failures.values()))
    scales = {name: scale_of(name, picture, mpp) for name, picture in found.pictures.items()}
    tables = read_tables(points)
    if corrections:
        tables = labels.corrections(tables)
    else:
        labels.report_uncorrected(tables)
    every = read_nuclei(tables, found, scales, units).table
    nuclei = labels.labelled(every)
    scaled = {
        name: ScaledImage.for_model(found.pictures[name], scales[name], model_mpp)
        for name in nuclei.image.unique()
    }
    cutouts = labels.plan_cutouts(scaled, nuclei)

    division = holdout.divide(nuclei, scaled, history)
    for_validation = labels.only_for(cutouts, division.held_out.index)
    for_training = labels.only_for(cutouts, nuclei.index.difference(division.held_out.index))
    training = labels.read_cutouts(for_training, scaled, every, division.hidden)
    if lost := sorted(set(nuclei.label) - set(training.nuclei.label)):
        raise InputError(
            f"All of {listed(lost)} lies in or beside the held-out areas. Label it in more places."
        )
    return TrainingSet(
        training=training,
        validation=labels.read_cutouts(for_validation, scaled, every, hidden={}),
        classes=sorted(nuclei.label.unique()),
        unit=division.unit,
        held_out=division.held_out,
        trained_on=sorted(division.learnt.union(history.get("trained_on", []))),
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
    held_out = sorted(examples.held_out.unique())
    log.info(
        "Training on %s nuclei; holding out %s on %s.",
        f"{len(examples.training.nuclei):,}",
        f"{len(examples.validation.nuclei):,}",
        listed(held_out),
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
    card = {field: source.card[field] for field in store.INHERITED}
    card["classes"] = examples.classes
    card["temperature"] = 1.0
    images = f"{examples.n_images} training images" if examples.n_images > 1 else "training image"
    card["tissue"] = f"tissue like that of its {images}"
    card["provenance"] = {
        **origin,
        "nuclei": len(examples.training.nuclei),
        "held_out": held_out,
        "trained_on": examples.trained_on,
        **provenance(),
    }
    draft = workshop / "draft"
    saved = export.save(network, card, draft, calibration=list(examples.training.images.values()))
    if saved.finds_nuclei:
        temperature = _temperature(saved, examples.validation)
        write_json(draft / store.CARD, saved.card | {"temperature": temperature})
    model_folder.publish(draft, folder)


def _knows_classes(saved: store.Saved, classes: list[str]) -> bool:
    return {name.lower() for name in classes} <= {name.lower() for name in saved.classes}


def _score(models: list[store.Saved], examples: TrainingSet) -> Evaluation:
    """The held-out scores of the new model, beside those of its start if that follows it."""
    nuclei = examples.validation.nuclei
    known = nuclei[["x", "y"]].assign(image=examples.held_out, id=nuclei.index, has_id=True)

    def side(classes: np.ndarray, p: pd.DataFrame) -> Side:
        return Side(known.assign(**{"class": classes}).reset_index(drop=True), p)

    predictions = []
    for saved in models:
        p = pd.DataFrame(_probabilities(saved, examples.validation), columns=saved.classes)
        predictions.append(side(p.idxmax(axis=1).to_numpy(), p))
    truth = side(nuclei.label.to_numpy(), pd.DataFrame(index=range(len(nuclei))))
    evaluation = score(predictions, truth, merge={}, by="id")
    start = evaluation.other and replace(evaluation.other, name="start")
    return replace(evaluation, other=start, unit=f"{examples.unit}s")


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
    corrections: bool = False,
) -> Evaluation:
    """Train on labelled points, and save a model that `predict` takes. A stopped run continues.

    Args:
        images: Files, folders or slides.
        points: Point files, folders of them, or a table, with a `class` for some or all nuclei.
        out: The model's folder. It may not hold another model.
        mpp: µm per pixel, as for `predict`.
        start: `context`, `dual`, a model folder, or `scratch` for `context` with random weights.
        epochs: The length of the training.
        seed: Decides the crops and the first weights, but not what is held out.
        tissue: What the model is for. `predict` prints it. A rerun changes it without training.
        units: `px` or `um`, for a table that does not name its unit.
        corrections: In a result of `predict` that you corrected, learn only the classes you gave.

    Returns:
        The scores on the fifth of the images that was held out, or of the areas if there are fewer
        than 3 images. If `start` is a model of yours, it was not trained on these. Its own scores
        are in `other`, if it has all your classes.
    """
    if epochs < 1 or not 0 <= seed <= MAX_SEED:
        raise InputError(f"--epochs must be 1 or more, and --seed must be from 0 to {MAX_SEED}.")
    folder = as_path(out, "--out")
    fresh = start == "scratch"
    source = store.load("context" if fresh else start)

    with claimed(folder / store.CARD):
        existing = model_folder.existing_model(folder)
        history = {} if fresh else source.card["provenance"]
        examples = _prepare(images, points, mpp, units, source.card["mpp"], history, corrections)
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
    # Corrections are the nuclei that the start got wrong, so any model would beat it on them.
    is_comparable = _knows_classes(source, examples.classes) and not (fresh or corrections)
    return _score([saved, source] if is_comparable else [saved], examples)
