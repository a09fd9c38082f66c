"""A saved model: a folder with `card.json` and `weights.npz`. Imports no framework."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dvcnn_lib.errors import InputError
from dvcnn_lib.files import atomic, write_json
from dvcnn_lib.paths import PACKAGE

FORMAT_VERSION = 1
SHIPPED = ("context", "dual")


@dataclass(frozen=True, eq=False)
class Saved:
    """A model's card and weights."""

    card: dict[str, Any]
    weights: dict[str, np.ndarray]

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the network's outputs."""
        return list(self.card["classes"])

    @property
    def finds_nuclei(self) -> bool:
        """Whether it works without given points."""
        return bool(self.card["network"] == "context")


def locate(model: str | Path) -> Path:
    """The folder of a shipped model's name, or of a path."""
    folder = PACKAGE / "shipped" / model if model in SHIPPED else Path(model).resolve()
    if not (folder / "card.json").is_file():
        raise InputError(
            f"{model} is not a model. Give {' or '.join(SHIPPED)}, or a folder that `dvcnn "
            "train` wrote."
        )
    return folder


def load(model: str | Path) -> Saved:
    """Read a shipped model by name, or a model folder."""
    folder = locate(model)
    try:
        card = json.loads((folder / "card.json").read_text(encoding="utf-8"))
        newer = card["format_version"] > FORMAT_VERSION
        with np.load(folder / "weights.npz") as file:
            names = [] if newer else [name for node in card["graph"] for name in node["weights"]]
            weights = {name: file[name].astype(np.float32) for name in names}
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The model in {folder} is damaged ({type(error).__name__}: {error})."
        ) from error
    if newer:
        raise InputError(f"The model in {folder} was saved by a newer dvcnn. Upgrade to use it.")
    return Saved(card, weights)


def save(saved: Saved, folder: Path) -> None:
    """Write a model. Kernels are kept in float16, which halves the file. The card comes last."""
    arrays: Any = {k: w.astype(np.float16) if w.ndim == 4 else w for k, w in saved.weights.items()}
    with atomic(folder / "weights.npz") as scratch:
        np.savez(scratch, **arrays)
    write_json(folder / "card.json", {"format_version": FORMAT_VERSION} | saved.card)
