"""One function runs any experiment and leaves its record."""

import platform
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from dvcnn_lib.data import splits
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import measures, records, stages
from dvcnn_lib.experiments.protocol import CLASSICAL, Config
from dvcnn_lib.models import hardware
from dvcnn_lib.paths import RESULTS, ROOT


def provenance() -> dict[str, Any]:
    """The code, libraries and hardware that are running."""
    commit = None
    if (ROOT / ".git").exists():
        git = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40"]
        commit = subprocess.run(git, capture_output=True, text=True, check=False).stdout.strip()
    backend = keras.backend.backend()
    versions = {name: __import__(name).__version__ for name in ("keras", backend, "numpy")}
    return {
        "commit": commit,
        "backend": backend,
        "precision": hardware.fast_precision(),
        "versions": {"python": platform.python_version(), "scikit-learn": version("scikit-learn")}
        | versions,
        "hardware": hardware.describe(),
    }


def _measures(
    model: keras.Model, config: Config, data: Dataset, test: pd.DataFrame
) -> Iterator[tuple[str, pd.DataFrame]]:
    """What a full run measures on the held-out nuclei while it still has the weights."""
    if config.profile != "paper" or test.empty or config.model in ("nep", "vgg16"):
        return
    if not config.context:
        yield (
            "shifts",
            measures.shifts(partial(stages.classify, model, config, data), test, config.classes),
        )
    elif config.experiment == "four-class" and config.split != "by-nucleus":
        yield "detection", measures.detection(model.predict_on_batch, data, test, config.context)
        if config.split == "by-image":
            yield "field", measures.field_of_view(model.predict_on_batch, data, test)


def run(config: Config, data: Dataset, out: Path, overwrite: bool = False) -> records.Record:
    """Train and test every fold, into `out/results`, unless that run is finished there.

    A full record of another configuration is replaced only with `overwrite`.
    """
    folder = out / "results" / config.folder
    if folder.resolve().is_relative_to(RESULTS) and (config.profile != "paper" or data.synthetic):
        raise InputError(
            f"Only full runs on the real data go in {RESULTS}. Choose another output folder."
        )
    old = records.read(folder)
    if old and not overwrite:
        if old.is_of(config, data.checksum):
            return old
        if old.full:
            raise InputError(
                f"{folder} holds a full run of another configuration. Choose another output "
                "folder, or set overwrite."
            )

    tables, curves, parameters = defaultdict(list), [], None
    seconds = 0.0
    assigned = splits.assign(data.nuclei, config.experiment, config.split)
    for fold, (train, test) in enumerate(splits.folds(assigned)):
        classify: measures.Classify
        if config.model in CLASSICAL:
            from dvcnn_lib.experiments import classical

            start = time.perf_counter()
            classify = classical.fitted(config, data, train)
            seconds += time.perf_counter() - start
        else:
            model, fold_curves = stages.trained(config, data, fold, out / "checkpoints")
            classify = partial(stages.classify, model, config, data)
            curves.append(fold_curves)
            parameters = model.count_params()
            seconds += sum(fold_curves[config.network]["seconds"])
            for name, table in _measures(model, config, data, test):
                tables[name].append(table)
        scores = pd.DataFrame(classify(test), test.index, [f"p_{name}" for name in config.classes])
        tables["predictions"].append(test[["image", "fold", "label"]].join(scores))

    joined = {name: pd.concat(parts) for name, parts in tables.items()}
    joined["predictions"] = joined["predictions"].sort_index().reset_index()
    summary = {"epochs": config.epochs, "config": config.to_json(), "parameters": parameters}
    summary |= {"data_checksum": data.checksum, "synthetic": data.synthetic} | provenance()
    return records.write(folder, summary | {"seconds": round(seconds, 1), "curves": curves}, joined)
