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
from dvcnn_lib.experiments.protocol import Config, configure
from dvcnn_lib.files import atomic, digest, write_json

FORMAT_VERSION = 1


def shortfall(config: Config, synthetic: bool) -> str:
    """Why a run is no result, in a few words. It is empty for a whole schedule on the real data."""
    if synthetic:
        return "synthetic data"
    if config.epochs < configure(config.experiment, config.split, config.model).epochs:
        return f"shortened to {config.epochs} epoch{'s' if config.epochs != 1 else ''}"
    return "" if config.profile == "paper" else "quick profile"


def _migrated(config: dict[str, Any]) -> dict[str, Any]:
    """A record's settings in today's terms. Up to 0.3.0, `context` was today's `context-small`."""
    had_former_name = config["model"] in ("context", "context-unbalanced")
    if had_former_name and "encoder" not in config["context"]:
        return config | {"model": "context-small"}
    return config


@dataclass(frozen=True, eq=False)
class Record:
    """A finished run. Scores are never stored: they are computed from `predictions`.

    Attributes:
        folder: Where it lies.
        run: What its `run.json` says.
    """

    folder: Path
    run: dict[str, Any]

    @cached_property
    def config(self) -> Config:
        """The configuration that the run had."""
        return Config.from_json(_migrated(self.run["config"]))

    @property
    def shortfall(self) -> str:
        """`synthetic data`, `shortened to 2 epochs` or the like. It is empty for a full run."""
        return shortfall(self.config, self.run["synthetic"])

    @property
    def full(self) -> bool:
        """Whether it ran the whole schedule on the real data."""
        return not self.shortfall

    @property
    def trainings(self) -> frozenset[str]:
        """A digest of each stage's losses. A run that was made from another shares one with it."""
        stages = [curves for fold in self.run["curves"] for curves in fold.values()]
        return frozenset(digest(curves["loss"]) for curves in stages)

    def is_of(self, config: Config, data_checksum: str, fingerprint: str | None = None) -> bool:
        """Whether running `config` on that data would repeat this run.

        The fingerprints of the networks are compared too, where both are known.
        """
        fingerprints = {fingerprint, self.run.get("fingerprint")} - {None}
        same_data = self.run["data_checksum"] == data_checksum
        return self.config == config and same_data and len(fingerprints) <= 1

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
    try:
        run = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"The record in {folder} is damaged ({error}).") from error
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


def find(
    results: str | Path, experiment: str = "*", split: str = "*", model: str = "*"
) -> list[Record]:
    """Every finished run below the folder `results` that matches.

    `model` is a model's name or a variant's. Each of the three may hold `*`, as in `dual*`.
    """
    folders = sorted(Path(results).glob(f"{experiment}/{split}/{model}/seed-*"))
    found = [read(folder) for folder in folders]
    return [record for record in found if record is not None]
