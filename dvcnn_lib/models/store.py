"""Reading a saved model: a folder with a card, weights and a network. Imports no framework."""

import hashlib
import json
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dvcnn_lib.errors import InputError
from dvcnn_lib.models.architecture import CELLS, Architecture
from dvcnn_lib.paths import PACKAGE

FORMAT_VERSION = 2
SHIPPED = ("context", "dual")
CARD, WEIGHTS, NETWORK = "card.json", "weights.npz", "network.onnx"
FILES = (CARD, WEIGHTS, NETWORK)

#: How many outputs each kind of network has for a class, in its layers called `scores`.
OUTPUTS_PER_CLASS = {"context": CELLS, "dual": 1}
#: What a model takes from the one that it is trained from.
INHERITED = ("network", "architecture", "mpp", "threshold", "peak_cells")
DEFAULTS = {"peak_cells": 5}  # for a card without the field
CARD_FIELDS = {
    "network": str,
    "architecture": dict,
    "classes": list,
    "mpp": float | int,
    "tissue": str,
    "threshold": float | int | None,
    "peak_cells": int,
    "temperature": float | int,
    "provenance": dict,
}


@dataclass(frozen=True, eq=False)
class Saved:
    """A saved model.

    Attributes:
        card: What `card.json` says: the network, its classes, its µm per pixel, and so on.
        weights: float32 arrays, named by their layers, as in `local-mc/conv1/kernel`.
        folder: Where it lies.
    """

    card: dict[str, Any]
    weights: dict[str, np.ndarray]
    folder: Path

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the network's outputs."""
        return list(self.card["classes"])

    @property
    def finds_nuclei(self) -> bool:
        """Whether it works without given points."""
        return bool(self.card["network"] == "context")

    @property
    def outlines_nuclei(self) -> bool:
        """Whether it also draws an outline round each nucleus that it finds."""
        return "rays/bias" in self.weights

    @cached_property
    def digest(self) -> str:
        """A short name that any change to the weights or the card changes."""
        content = hashlib.sha256(json.dumps(self.card, sort_keys=True).encode())
        for array in self.weights.values():
            content.update(array.tobytes())
        return content.hexdigest()[:16]


def locate(model: str | Path) -> Path:
    """The folder of a shipped model's name, or of a path."""
    folder = PACKAGE / "shipped" / model if model in SHIPPED else Path(model).expanduser().resolve()
    if not (folder / CARD).is_file():
        raise InputError(
            f"{model} is not a model. Give {' or '.join(SHIPPED)}, or a folder that `dvcnn "
            "train` wrote."
        )
    return folder


def _check_card(card: dict[str, Any]) -> None:
    """Raise a `ValueError` that names the first field that cannot be used."""
    for field, kind in CARD_FIELDS.items():
        if field not in card:
            raise ValueError(f"its card has no {field}")
        if not isinstance(card[field], kind):  # type: ignore[arg-type]
            raise ValueError(f"its card's {field} is {card[field]!r}")
    if card["network"] not in OUTPUTS_PER_CLASS:
        raise ValueError(f"its card's network is {card['network']!r}")
    for field in ("mpp", "temperature"):
        if not 0 < card[field] < np.inf:
            raise ValueError(f"its card's {field} is not a number above 0")
    if card["network"] == "context" and not 0 < (card["threshold"] or 0) < 1:
        raise ValueError("its card's threshold is not between 0 and 1")
    if card["peak_cells"] not in (3, 5):
        raise ValueError("its card's peak_cells is not 3 or 5")
    names = {name for name in card["classes"] if isinstance(name, str) and name}
    if len(names) < len(card["classes"]):
        raise ValueError("its card's classes are not distinct names")
    Architecture(**card["architecture"])


def _check_classes(card: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    outputs = {len(array) for name, array in weights.items() if name.endswith("scores/bias")}
    if outputs != {len(card["classes"]) * OUTPUTS_PER_CLASS[card["network"]]}:
        raise ValueError(f"its weights are not for the card's {len(card['classes'])} classes")


def load(model: str | Path) -> Saved:
    """Read and check `context`, `dual`, or a model folder of this or an earlier release."""
    folder = locate(model)
    try:
        card = DEFAULTS | json.loads((folder / CARD).read_text(encoding="utf-8"))
        if card["format_version"] > FORMAT_VERSION:
            raise InputError(f"The model in {folder} is from a newer dvcnn. Upgrade to use it.")
        _check_card(card)
        with np.load(folder / WEIGHTS) as file:
            weights = {name: file[name].astype(np.float32) for name in file}
        _check_classes(card, weights)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"The model in {folder} is damaged: it has no {error}.") from error
    except (OSError, ValueError, TypeError, EOFError, RecursionError, zipfile.BadZipFile) as error:
        raise InputError(f"The model in {folder} is damaged: {error}.") from error
    return Saved(card, weights, folder)
