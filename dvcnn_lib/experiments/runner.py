"""One function runs any experiment and leaves its record."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import keras
import numpy as np
import pandas as pd

from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import folds, metrics, records, stages
from dvcnn_lib.experiments.fingerprint import code_of, fingerprint
from dvcnn_lib.experiments.methods import MODELS, Method
from dvcnn_lib.experiments.protocol import QUICK_EPOCHS, Config, check_name
from dvcnn_lib.experiments.provenance import provenance
from dvcnn_lib.files import digest
from dvcnn_lib.paths import RESULTS


def run(
    config: Config,
    data: Dataset,
    out: str | Path,
    overwrite: bool = False,
    method: Method | None = None,
) -> records.Record:
    """Fit and test every fold, and write the record, unless this very run is finished there.

    A stopped run continues from its last epoch.

    Args:
        config: What to run.
        data: What `sources.dataset` gives.
        out: The record goes below `out/results`, and the checkpoints below `out/checkpoints`.
        overwrite: Replace another run that has the same name. Without this, only a quick run
            of the same settings is replaced, as after an edit to its network.
        method: Your own method, if `config.model` is `own`.
    """
    check_name(config)
    if (config.model == "own") != (method is not None):
        raise InputError("A method of your own and model='own' go together.")
    method = method or MODELS[config.model]
    out = Path(out).expanduser()
    folder = out / "results" / config.folder
    if folder.resolve().is_relative_to(RESULTS) and records.shortfall(config, data.synthetic):
        raise InputError(f"Only full runs on the real data go in {RESULTS}. Choose another folder.")

    identity = identify(config, method)
    old = records.read(folder)
    if old and not overwrite:
        if old.is_of(config, data.checksum, identity):
            return old
        _check_replaceable(old, config)

    summary = {
        "epochs": config.epochs,
        "config": config.to_json(),
        "fingerprint": identity,
        "data_checksum": data.checksum,
        "synthetic": data.synthetic,
    }
    summary |= provenance()
    training, tables = _fit_and_test(config, method, data, out / "checkpoints")
    return records.write(folder, summary | training, tables)


def _imported(function: Any) -> Any:
    return resolve_name(function) if isinstance(function, str) else function


def identify(config: Config, method: Method) -> str:
    """A digest of the method's network, and of its `fit` if that is your own."""
    layers = None
    if method.network is not None:
        network = _imported(method.network)(config)
        if not isinstance(network, keras.Model) or not hasattr(network, "inputs"):
            raise InputError("A method's network must return keras.Model(inputs, outputs).")
        layers = fingerprint(network)
    elif method.fit is None:
        raise InputError("A method needs a network, or a function that fits.")
    return digest([layers, code_of(method.fit)])


def fitter(method: Method) -> Callable[[Config, folds.Fold], folds.Classifier]:
    """The method's `fit`, or else the paper's training of its network."""
    return _imported(method.fit) or partial(stages.fit_network, _imported(method.network))


def _fit_and_test(
    config: Config, method: Method, data: Dataset, checkpoints: Path
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """What the record says about the training, and its tables."""
    fit = fitter(method)
    tables = defaultdict(list)
    curves = []
    seconds = 0.0
    for fold, test in folds.divide(config, data, checkpoints):
        start = time.perf_counter()
        classifier = fit(config, fold)
        if fold.curves:
            curves.append(fold.curves)
            last_stage = list(fold.curves.values())[-1]
            seconds += sum(last_stage["seconds"])
        else:
            seconds += time.perf_counter() - start
        tables["predictions"].append(_predictions(classifier, test, config.classes))
        if classifier.measure and config.profile == "paper" and len(test):
            for name, table in classifier.measure(test).items():
                tables[name].append(table)

    joined = {name: pd.concat(parts) for name, parts in tables.items()}
    joined["predictions"] = joined["predictions"].sort_index().reset_index()
    parameters = classifier.network.count_params() if classifier.network else None
    return {"parameters": parameters, "seconds": round(seconds, 1), "curves": curves}, joined


def _check_replaceable(old: records.Record, config: Config) -> None:
    was_quick = old.config.profile == "quick" and old.config.epochs <= QUICK_EPOCHS
    same_settings = old.config.model == config.model and old.config.changes == config.changes
    if not (same_settings and (was_quick or old.run["synthetic"])):
        raise InputError(
            f"{old.folder} holds a run of another configuration, network or data set. Choose "
            "another name or output folder, or set overwrite."
        )


def _predictions(
    classifier: folds.Classifier, test: pd.DataFrame, classes: tuple[str, ...]
) -> pd.DataFrame:
    """The rows of `predictions.csv.gz` for one fold. The classifier never sees the labels."""
    columns = [f"p_{name}" for name in classes]
    p = np.empty((0, len(classes)))
    if len(test):
        p = np.asarray(classifier.classify(test[["image", "x", "y"]]), float)
    if p.shape != (len(test), len(classes)) or not metrics.are_probabilities(p):
        raise InputError(
            f"The classifier must give {len(classes)} probabilities for each nucleus, which sum "
            "to 1. If it is a network, its training may have diverged: try a lower rate."
        )
    return test[["image", "fold", "label"]].join(pd.DataFrame(p, test.index, columns))
