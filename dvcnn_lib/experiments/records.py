"""Run records: `run.json`, `predictions.csv.gz`, and counts from measures that need weights."""

import gzip
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments.protocol import Config
from dvcnn_lib.files import atomic, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Record:
    """A finished run. Scores are never stored: they are computed from `predictions`."""

    folder: Path
    run: dict[str, Any]

    @property
    def config(self) -> Config:
        """The configuration that the run had."""
        return Config.from_json(self.run["config"])

    @property
    def full(self) -> bool:
        """Whether it ran the whole schedule on the real data, and so may enter a table."""
        return self.config.profile == "paper" and not self.run["synthetic"]

    def is_of(self, config: Config, data_checksum: str) -> bool:
        """Whether running `config` on that data would repeat this run."""
        return self.config == config and self.run["data_checksum"] == data_checksum

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """nucleus, image, fold, label and p_<class> of every held-out nucleus."""
        return self.table("predictions")

    def table(self, name: str) -> pd.DataFrame:
        """One of the record's tables, such as `shifts`."""
        return pd.read_csv(self.folder / f"{name}.csv.gz")


def read(folder: Path) -> Record | None:
    """The record in `folder`, or None if no run has finished there."""
    if not (folder / "run.json").exists():
        return None
    run = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    if run["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer dvcnn. Upgrade to read it.")
    return Record(folder, run)


def write_table(folder: Path, name: str, table: pd.DataFrame) -> None:
    """Write one of a record's tables. The same table always gives the same bytes."""
    text = table.to_csv(index=False, float_format="%.4f", lineterminator="\n")
    with atomic(folder / f"{name}.csv.gz") as scratch:
        scratch.write_bytes(gzip.compress(text.encode(), mtime=0))


def write(folder: Path, run: dict[str, Any], tables: Mapping[str, pd.DataFrame]) -> Record:
    """Write a record. `run.json` comes last, so its presence means that the record is whole."""
    for old in [folder / "run.json", *folder.glob("*.csv.gz")]:
        old.unlink(missing_ok=True)
    for name, table in tables.items():
        write_table(folder, name, table)
    run = {"format_version": FORMAT_VERSION} | run
    write_json(folder / "run.json", run)
    return Record(folder, run)


def find(results: Path, experiment: str = "*", split: str = "*", model: str = "*") -> list[Record]:
    """Every finished run below `results` that matches."""
    folders = sorted(results.glob(f"{experiment}/{split}/{model}/seed-*"))
    return [record for folder in folders if (record := read(folder))]
