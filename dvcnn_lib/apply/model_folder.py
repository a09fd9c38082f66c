"""The folder that `train` writes. It may hold files of the user's, which stay as they are."""

import shutil
from pathlib import Path

from dvcnn_lib.errors import InputError
from dvcnn_lib.models import store


def workshop(folder: Path) -> Path:
    """Where the checkpoints lie, and the model until it is whole."""
    return folder / ".dvcnn-training"


def _is_being_published(folder: Path) -> bool:
    return (workshop(folder) / "whole" / store.CARD).exists()


def existing_model(folder: Path) -> store.Saved | None:
    """The model in `folder`, if any. A file of the user's under one of our names is refused."""
    if _is_being_published(folder):
        _move_in(folder)
    taken = [folder / name for name in store.FILES if (folder / name).exists()]
    if not taken:
        return None
    try:
        return store.load(folder)
    except InputError:
        raise InputError(
            f"{taken[0]} is not part of a whole model, and would be replaced. Move it, or choose "
            "another --out."
        ) from None


def _move_in(folder: Path) -> None:
    """The card comes last, so the folder is a model only once it is whole."""
    whole = workshop(folder) / "whole"
    for file in sorted(whole.iterdir(), key=lambda file: file.name == store.CARD):
        file.replace(folder / file.name)


def publish(draft: Path, folder: Path) -> None:
    """Make the model in `draft` that of `folder`. If this is cut off, the next run finishes it."""
    draft.replace(workshop(folder) / "whole")
    _move_in(folder)


def tidy(folder: Path) -> None:
    """Delete the checkpoints."""
    shutil.rmtree(workshop(folder), ignore_errors=True)
