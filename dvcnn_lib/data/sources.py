"""Which copy of the data set to use: a given one, a downloaded one, or the stand-in."""

import logging
import os
from pathlib import Path

import pandas as pd
from platformdirs import user_cache_path

from dvcnn_lib.data import crc
from dvcnn_lib.data.download import TERMS, from_mirror, from_owners
from dvcnn_lib.data.standin import stand_in
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import atomic

log = logging.getLogger("dvcnn")


def _download_folder() -> Path:
    return user_cache_path("dvcnn")


def locate(path: str | Path | None = None) -> Path | None:
    """`path`, or else DVCNN_DATA, or else what `dvcnn data --download` fetched, if anything."""
    given = path or os.getenv("DVCNN_DATA")
    if given:
        return Path(given).expanduser().resolve()
    if any(file.is_file() for file in _download_folder().rglob("*")):
        return _download_folder()
    return None


def dataset(path: str | Path | None = None) -> crc.Dataset:
    """The data set that `locate` finds, or else the stand-in. A wrong path is an error."""
    found = locate(path)
    return crc.load(found) if found else stand_in()


def _export_folds(nuclei: pd.DataFrame, file: Path) -> None:
    """Write the nuclei with their folds. Only an earlier export is ever replaced."""
    from dvcnn_lib.data.splits import with_every_split  # late, since scikit-learn loads slowly

    if file.suffix.lower() != ".csv":
        raise InputError(f"--export writes a CSV file, so {file} must end in .csv.")
    content = with_every_split(nuclei).to_csv(lineterminator="\n").encode()
    if file.exists() and file.read_bytes() != content:
        raise InputError(f"{file} holds something else. Choose another name, or delete it.")
    with atomic(file) as scratch:
        scratch.write_bytes(content)
    log.info("Wrote the nuclei and their folds to %s.", file)


def verify(
    path: str | Path | None = None,
    download: bool = False,
    mirror: bool = False,
    export: str | Path | None = None,
) -> pd.Series:
    """Check every file of a copy of the data set.

    Args:
        path: Its folder or zip. By default, the one that `locate` finds.
        download: Fetch it first, into the folder `path` or into the user's cache.
        mirror: Fetch the public copy, and not the owners'.
        export: A CSV file to write: `nucleus,image,x,y,label`, and then the fold that holds the
            nucleus out under each experiment and split.

    Returns:
        The number of nuclei of each class, and their total.
    """
    if mirror and not download:
        raise InputError("--mirror goes with --download.")
    if download:
        log.warning(TERMS)
        folder = Path(path).expanduser() if path else _download_folder()
        path = from_mirror(folder) if mirror else from_owners(folder)
    found = locate(path)
    if found is None:
        raise InputError(
            "No data set: give its path, set DVCNN_DATA, or run `dvcnn data --download`."
        )
    nuclei = crc.load(found).nuclei
    log.info("%s is complete and intact.", found)
    if export is not None:
        _export_folds(nuclei, Path(export).expanduser())
    counts = nuclei.label.value_counts().sort_index()
    return pd.concat([counts, pd.Series({"total": counts.sum()})])
