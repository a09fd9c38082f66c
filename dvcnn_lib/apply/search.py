"""Looking through the paths that the user gave, and saying what is left out."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dvcnn_lib.apply.formats.text import readable
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import as_path
from dvcnn_lib.models import store

log = logging.getLogger("dvcnn")

type Paths = str | Path | Sequence[str | Path]
MAX_LISTED = 100  # names in one message


def listed(names: Iterable[object]) -> str:
    """Names for a message. Of very many, the first and a count."""
    texts = [readable(str(name)) for name in names]
    more = f" and {len(texts) - MAX_LISTED:,} more" if len(texts) > MAX_LISTED else ""
    return ", ".join(texts[:MAX_LISTED]) + more


@dataclass
class LeftOut:
    """The inputs that are not used, by reason."""

    names: dict[str, list[object]] = field(default_factory=lambda: defaultdict(list))

    def add(self, name: object, reason: str) -> None:
        """`reason` completes "Left out, ...", as in "as dvcnn wrote it"."""
        self.names[reason].append(name)

    def report(self) -> None:
        """Tell the user, in one line for each reason."""
        for reason, names in self.names.items():
            log.warning("Left out, %s: %s.", reason, listed(names))
        self.names.clear()


def as_paths(paths: Paths, what: str) -> list[Path]:
    """One path or several, as a list of paths that exist."""
    if isinstance(paths, str) or not isinstance(paths, Iterable):
        paths = [paths]
    found = [as_path(path, what) for path in paths]
    if not found:
        raise InputError(f"{what} names no file.")
    for path in found:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    return found


def _natural_order(path: Path) -> str:
    """A key that puts img2 before img10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def files_below(folder: Path, left_out: LeftOut) -> list[Path]:
    """The visible files at any depth, in natural order. Links are followed, but not in circles."""

    def note(error: OSError) -> None:
        left_out.add(error.filename, "as the folder cannot be read")

    found = []
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=note, followlinks=True):
        place = Path(parent).resolve()
        if place in visited:
            left_out.add(parent, "as it leads to a folder that is searched already")
            folders.clear()
            continue
        visited.add(place)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if {store.CARD, store.WEIGHTS} <= set(files):  # a model that `train` wrote
            files = [name for name in files if name not in store.FILES]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(found, key=_natural_order)


def each_once(files: Iterable[Path], left_out: LeftOut) -> list[Path]:
    """Without the files that were given twice, or that are links to another of them."""
    first: dict[Path, Path] = {}
    for file in files:
        target = file.resolve()
        if target not in first:
            first[target] = file
            continue
        if first[target].is_symlink() and not file.is_symlink():
            first[target], file = file, first[target]
        left_out.add(file, "as the same file is used already")
    return list(first.values())
