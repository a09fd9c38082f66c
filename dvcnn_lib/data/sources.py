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

log = logging.getLogger("dvcnn")


def _cache() -> Path:
    return user_cache_path("dvcnn")


def locate(path: str | Path | None = None) -> Path | None:
    """`path`, or else DVCNN_DATA, or else what `dvcnn data --download` fetched, if anything."""
    if given := path or os.getenv("DVCNN_DATA"):
        return Path(given).expanduser().resolve()
    return _cache() if any(file.is_file() for file in _cache().rglob("*")) else None


def dataset(path: str | Path | None = None) -> crc.Dataset:
    """The real data set, or the stand-in if there is none. A wrong path is an error."""
    found = locate(path)
    return crc.load(found) if found else stand_in()


def verify(
    path: str | Path | None = None, download: bool = False, mirror: bool = False
) -> pd.Series:
    """Check a copy of the data set, after fetching it if asked. Returns its class counts."""
    if mirror and not download:
        raise InputError("--mirror goes with --download.")
    if download:
        log.warning(TERMS)
        path = (from_mirror if mirror else from_owners)(
            Path(path).expanduser() if path else _cache()
        )
    if not (found := locate(path)):
        raise InputError(
            "No data set: give its path, set DVCNN_DATA, or run `dvcnn data --download`."
        )
    counts = crc.load(found).nuclei.label.value_counts().sort_index()
    log.info("%s is complete and intact.", found)
    return pd.concat([counts, pd.Series({"total": counts.sum()})])
