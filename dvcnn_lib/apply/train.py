"""Train a model on the user's own labels."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from dvcnn_lib.apply import labels
from dvcnn_lib.apply.evaluate import Evaluation, evaluate
from dvcnn_lib.apply.formats.points import Unit
from dvcnn_lib.apply.inputs import Paths, gather, log
from dvcnn_lib.apply.tiles import classify
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import check_writable, digest, write_json
from dvcnn_lib.models import runtime, store

EPOCHS = 30


def _temperature(p: np.ndarray, truth: np.ndarray) -> float:
    """The divisor of the logits under which the held-out labels are likeliest."""

    def surprise(temperature: float) -> float:
        return -float(
            log_softmax(np.log(p + 1e-12) / temperature, axis=1)[np.arange(len(p)), truth].mean()
        )

    return round(float(minimize_scalar(surprise, bounds=(0.7, 3), method="bounded").x), 2)


def _probabilities(saved: store.Saved, data: Dataset) -> np.ndarray:
    network, p = runtime.compile_network(saved), np.empty((len(data.nuclei), len(saved.classes)))
    xy = data.nuclei[["x", "y"]].to_numpy()
    for scene, rows in data.nuclei.groupby("image").indices.items():
        p[rows] = classify(data.images[str(scene)], xy[rows], saved, network)
    return p


def train(
    images: Paths,
    points: Paths | pd.DataFrame,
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
        tissue: What the model is for. `predict` prints it.
        units: `px` or `um`, for a table that does not name its unit.

    Returns:
        The scores on the fifth of the images that was held out.
    """
    if epochs < 1 or not 0 <= seed < 2**31:
        raise InputError("--epochs must be 1 or more, and --seed must be from 0 to 2147483647.")
    folder, fresh = Path(out).expanduser(), start == "scratch"
    source = store.load("context" if fresh else start)
    inputs = gather(images, points, mpp, units)
    if inputs.failures:
        raise InputError("\n".join(inputs.failures.values()))
    nuclei = labels.labelled(inputs)
    classes, held_out = sorted(nuclei.label.unique()), labels.hold_out(nuclei)
    check_writable(folder)
    held = nuclei.image.isin(held_out)
    data, validation = (
        labels.scenes(inputs, nuclei[rows], source.card["mpp"]) for rows in (~held, held)
    )
    identity = digest([data.checksum, validation.checksum, source.card, fresh, epochs, seed])

    if (folder / "card.json").exists():
        saved = store.load(folder)
        if saved.card["provenance"].get("identity") != identity:
            raise InputError(
                f"{folder} holds another model. Choose another --out, or delete it first."
            )
    else:
        log.info(
            "Training on %s nuclei; holding out %s on %s.",
            f"{len(data.nuclei):,}",
            f"{held.sum():,}",
            ", ".join(held_out),
        )
        from dvcnn_lib.apply import fitting
        from dvcnn_lib.experiments.provenance import provenance
        from dvcnn_lib.models import export

        model = fitting.fit(
            source,
            fresh,
            data,
            classes,
            epochs,
            seed,
            folder / ".checkpoints" / f"training-{identity}.npz",
        )
        card: dict[str, Any] = {
            key: source.card[key] for key in ("network", "architecture", "mpp", "threshold")
        }
        card |= {
            "classes": classes,
            "temperature": 1.0,
            "tissue": tissue or f"tissue like that of its {nuclei.image.nunique()} training images",
        }
        card["provenance"] = {
            "identity": identity,
            "start": Path(start).name,
            "epochs": epochs,
            "seed": seed,
        }
        card["provenance"] |= {"nuclei": len(data.nuclei), "held_out": held_out} | provenance()
        saved = export.save(model, card, folder)
        if saved.finds_nuclei:
            truth = pd.Index(classes).get_indexer(validation.nuclei.label)
            saved.card["temperature"] = _temperature(_probabilities(saved, validation), truth)
        write_json(folder / store.CARD, saved.card)
        saved = store.load(folder)
    shutil.rmtree(folder / ".checkpoints", ignore_errors=True)

    p = _probabilities(saved, validation)
    known = pd.DataFrame(
        {"image": nuclei.image[validation.nuclei.index], "id": validation.nuclei.index}
    )
    scores = {f"p_{name}": p[:, i] for i, name in enumerate(classes)}
    predicted = known.assign(**{"class": np.take(classes, p.argmax(axis=1))}, **scores)
    return evaluate(predicted, known.assign(**{"class": validation.nuclei.label}), by="id")
