"""`dvcnn reproduce`: train through papermill, run every chapter, and build the book."""

import logging
import os
import shutil
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import papermill

from dvcnn_lib import cluster
from dvcnn_lib.data import sources, splits
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import matrix, records
from dvcnn_lib.experiments.protocol import PROFILES, Config, check_choice
from dvcnn_lib.files import check_writable
from dvcnn_lib.paths import ROOT
from dvcnn_lib.report import notebook, site

log = logging.getLogger("dvcnn")
TRAINING = "04_training.ipynb"


def execute(
    name: str, target: Path, parameters: dict[str, Any] | None = None, progress: bool = False
) -> None:
    """Run one of the book's notebooks through papermill, and save it as `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        papermill.execute_notebook(
            ROOT / "notebooks" / name,
            target,
            parameters,
            progress_bar=False,
            shutdown_kernel="immediate",  # a graceful one may print a spurious KeyboardInterrupt
            request_save_on_cell_execute=False,
            stderr_file=sys.stderr if progress else None,
        )
    except papermill.PapermillExecutionError as error:
        raise InputError(f"{target} stopped with {error.ename}: {error.evalue}") from None


def _parameters(task: matrix.Task, profile: str, data: Path | None, out: Path) -> dict[str, Any]:
    run = {
        "experiment": task.experiment,
        "split": task.split,
        "seed": task.seed,
        "profile": profile,
    }
    return run | {"models": ",".join(task.models), "data": data and str(data), "out": str(out)}


def run_task(task: matrix.Task, profile: str, data: Path | None, out: Path) -> None:
    """One papermill run of the training notebook, which is kept in `out/logs`."""
    name = f"{task.experiment}-{task.split}-{task.models[-1]}-seed-{task.seed}.ipynb"
    execute(TRAINING, out / "logs" / name, _parameters(task, profile, data, out), progress=True)


def _unfinished(task: matrix.Task, profile: str, data: Dataset, out: Path) -> list[Config]:
    found = (
        (config, records.read(out / "results" / config.folder)) for config in task.configs(profile)
    )
    return [
        config for config, record in found if not (record and record.is_of(config, data.checksum))
    ]


def estimate_hours(configs: list[Config], data: Dataset) -> float:
    """How long these runs should take here, from a few seconds of real training."""
    probe = [
        sys.executable,
        "-c",
        "from dvcnn_lib.experiments.speed import samples_per_second as f; print(f())",
    ]
    speed = float(subprocess.run(probe, capture_output=True, text=True, check=True).stdout)
    work = 0.0
    for config in configs:
        folds = splits.folds(splits.assign(data.nuclei, config.experiment, config.split))
        work += matrix.cost(config, sum(len(train) for train, _ in folds))
    return work / speed / 3600


def reproduce(
    profile: str = "quick",
    data: str | Path | None = None,
    out: str | Path | None = None,
    scheduler: str | None = None,
) -> Path:
    """Train into `out/results`, skipping what is finished there, and build the book in `out/html`.

    Args:
        profile: `quick` trains the three stages for two epochs each. `paper` makes every run.
        data: The data set's folder or zip. Without one, `quick` uses a labelled stand-in.
        out: By default `runs/<profile>`.
        scheduler: The address of a Dask scheduler, whose workers see `data` and `out`.

    Returns:
        The book's first page.
    """
    check_choice("profile", profile, PROFILES)
    folder, path = notebook.output_folder(out, profile), sources.locate(data)
    dataset = sources.dataset(path)
    if dataset.synthetic and profile == "paper":
        raise InputError(
            "The paper profile needs the real data: pass --data, or run `dvcnn data --download`."
        )
    if dataset.synthetic:
        log.warning(
            "No data set was found, so this trains on a synthetic stand-in. See `dvcnn "
            "data --help`."
        )
    check_writable(folder)
    planned = matrix.PAPER if profile == "paper" else matrix.QUICK
    unfinished = {task: _unfinished(task, profile, dataset, folder) for task in planned}
    tasks = [task for task in planned if unfinished[task]]
    if profile == "paper" and tasks:
        if not (find_spec("huggingface_hub") and find_spec("safetensors")):
            raise InputError(
                "The paper profile needs an extra: pip install '.[pretrained]' in the "
                "project's folder."
            )
        configs = [config for task in tasks for config in unfinished[task]]
        hours = estimate_hours(configs, dataset)
        log.warning(
            "Runs to make: %d, in about %.1f hours on one machine like this. Stop and "
            "continue at will.",
            len(configs),
            hours,
        )
    for number, _ in cluster.each(
        partial(run_task, profile=profile, data=path, out=folder), tasks, scheduler
    ):
        log.info(
            "Finished %s, %s: %s.",
            tasks[number].experiment,
            tasks[number].split,
            ", ".join(tasks[number].models),
        )

    source = folder / "source"
    shutil.copytree(
        ROOT / "book", source / "book", dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    for name in "_config.yml", "_toc.yml":
        shutil.copyfile(ROOT / name, source / name)
    before = dict(os.environ)
    os.environ.update({"DVCNN_THIS_RUN": str(folder / "results"), "DVCNN_DATA": str(path or "")})
    try:
        for chapter in sorted((ROOT / "notebooks").glob("*.ipynb")):
            start = time.perf_counter()
            parameters = (
                _parameters(matrix.QUICK[0], profile, path, folder)
                if chapter.name == TRAINING
                else None
            )
            execute(chapter.name, source / "notebooks" / chapter.name, parameters)
            log.info("Ran %s in %.0f s.", chapter.name, time.perf_counter() - start)
    finally:
        os.environ.clear()
        os.environ.update(before)
    return site.build(source, folder)
