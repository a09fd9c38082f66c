"""The training notebook as a batch job: its parameters, its runs, and how they compare."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import records, settings
from dvcnn_lib.experiments.protocol import Config, check_name, configure
from dvcnn_lib.paths import RESULTS
from dvcnn_lib.report import notebook, tables, verdict
from dvcnn_lib.report.comparison import compare

PARAMETERS = (
    "experiment",
    "split",
    "seed",
    "profile",
    "models",
    "name",
    "data",
    "out",
    "overwrite",
)
METRICS = ("weighted F1", "AUC", "accuracy")


@dataclass(frozen=True)
class Job:
    """The runs that the notebook's parameters ask for, and the folder that they go to."""

    configs: list[Config]
    folder: Path
    overwrite: bool


def output_folder(out: str | Path | None, profile: str) -> Path:
    """`out`, or else DVCNN_OUT, or else `runs/<profile>`."""
    return Path(str(out or os.getenv("DVCNN_OUT") or f"runs/{profile}")).expanduser().resolve()


def plan(parameters: Mapping[str, Any]) -> Job:
    """The checked job. A name that is no parameter stops it, where papermill would only warn.

    Of several models, the last gets the `name`, and the others `<name>-<model>`.
    """
    known = [*PARAMETERS, *settings.RULES]
    unknown = sorted(key for key in parameters if key not in known and not key.startswith("_"))
    if unknown:
        raise InputError(
            f"Unknown parameter {', '.join(unknown)}. The parameters are: {', '.join(known)}."
        )
    settings.check("overwrite", parameters["overwrite"], settings.FLAG)
    run = {key: parameters[key] for key in ("experiment", "split", "seed", "profile")}
    changes = {key: parameters[key] for key in settings.RULES if parameters.get(key) is not None}
    models = [model.strip() for model in str(parameters["models"]).split(",")]

    configs = []
    for model in models:
        config = configure(model=model, **run, **changes)
        if parameters["name"] is not None:
            ending = "" if model == models[-1] else f"-{model}"
            config = replace(config, name=f"{parameters['name']}{ending}")
        check_name(config)
        configs.append(config)
    folder = output_folder(parameters["out"], parameters["profile"])
    return Job(configs, folder, parameters["overwrite"])


def complete(job: Job, data: Dataset) -> list[records.Record]:
    """Make the job's runs. Their progress goes to the terminal, and not only to the notebook."""
    from dvcnn_lib.experiments.runner import run  # late, since it loads Keras

    in_colab = "google.colab" in sys.modules  # where there is no terminal to look at
    with redirect_stderr(sys.stderr if in_colab else sys.__stderr__):
        return [run(config, data, job.folder, job.overwrite) for config in job.configs]


def beside_the_book(record: records.Record) -> pd.DataFrame:
    """A run's scores, with its paired differences from the book's runs of its model, if any."""
    config = record.config
    name = f"this run: {config.label}, seed {config.seed}"
    in_book = records.find(RESULTS, config.experiment, config.split, config.model)
    if record.run["synthetic"] or not in_book:
        return compare({name: record}, metric=METRICS)
    books = f"the book's {config.model}"
    return compare({books: config.model, name: record}, metric=METRICS, against=books)


def show(found: Sequence[records.Record]) -> None:
    """Show each run that holds nuclei out beside the book's."""
    for record in found:
        if len(record.predictions):
            notebook.show(tables.as_text(beside_the_book(record)))


def own_results() -> Path | None:
    """In a book that `dvcnn reproduce` builds, the folder of that command's records."""
    folder = os.getenv("DVCNN_THIS_RUN")
    return Path(folder) if folder else None


def show_own_runs(experiment: str) -> None:
    """In such a book, show its own runs of an experiment."""
    folder = own_results()
    found = records.find(folder, experiment) if folder else []
    if found:
        notebook.say("**These are the runs made for this copy of the book**, beside ours.")
        show(found)


def show_own_verdict() -> None:
    """In such a book, judge its own runs too. Shortened ones get no verdict, and are listed."""
    folder = own_results()
    if folder is None:
        return
    judged = verdict.table(folder)
    if (judged.verdict == verdict.NOT_RUN).all():
        show_own_runs("four-class")
    else:
        notebook.say("**This is the verdict from the runs made for this copy of the book alone.**")
        notebook.show(verdict.as_text(judged))
