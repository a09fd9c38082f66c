"""`dvcnn reproduce`: train through papermill, run every chapter, and build the book."""

import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import papermill
from traitlets.config import Config as JupyterConfig

from dvcnn_lib import cluster
from dvcnn_lib.data import sources
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import matrix, settings
from dvcnn_lib.experiments.protocol import PROFILES
from dvcnn_lib.files import claimed
from dvcnn_lib.paths import ROOT
from dvcnn_lib.report import batch, site

log = logging.getLogger("dvcnn")
TRAINING = "04_training.ipynb"

#: The folders that the command overwrites, each with a file by which it knows its own.
OWN_FOLDERS = {"source": "book/assumptions.md", "html": "book/assumptions.html"}


def kernel_config(sockets: str) -> JupyterConfig:
    """Talk to a kernel through files in the private folder `sockets`. Windows has only TCP."""
    if sys.platform == "win32":
        return JupyterConfig()
    return JupyterConfig(KernelManager={"transport": "ipc", "ip": str(Path(sockets, "kernel"))})


def execute(name: str, target: Path, parameters: dict[str, Any] | None = None) -> None:
    """Run one of the book's notebooks through papermill, and save it as `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory() as sockets:
            papermill.execute_notebook(
                ROOT / "notebooks" / name,
                target,
                parameters,
                progress_bar=False,
                shutdown_kernel="immediate",  # a graceful one may print a KeyboardInterrupt
                request_save_on_cell_execute=False,
                config=kernel_config(sockets),
            )
    except papermill.PapermillExecutionError as error:
        raise InputError(f"{target} stopped with {error.ename}: {error.evalue}") from None


def _parameters(task: matrix.Task, profile: str, data: Path | None, out: Path) -> dict[str, Any]:
    return {
        "experiment": task.experiment,
        "split": task.split,
        "seed": task.seed,
        "profile": profile,
        "models": ",".join(task.models),
        "data": str(data) if data else None,
        "out": str(out),
    }


def run_task(task: matrix.Task, profile: str, data: Path | None, out: Path) -> None:
    """One papermill run of the training notebook, which is kept in `out/logs`."""
    name = f"{task.experiment}-{task.split}-{task.models[-1]}-seed-{task.seed}.ipynb"
    execute(TRAINING, out / "logs" / name, _parameters(task, profile, data, out))


def _unfinished_tasks(data: Path | None, out: Path) -> list[matrix.Task]:
    """The tasks of the paper profile that `out` lacks. Says how long they should take."""
    if data is None:
        raise InputError(
            "The paper profile needs the real data: pass --data, or run `dvcnn data --download`."
        )
    if not (find_spec("huggingface_hub") and find_spec("safetensors")):
        raise InputError(
            "The paper profile needs an extra: pip install '.[pretrained]' in the project's folder."
        )
    survey = [sys.executable, "-m", "dvcnn_lib.experiments.survey", data, out / "results"]
    done = subprocess.run(list(map(str, survey)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"Could not plan the runs: {done.stderr.strip().splitlines()[-1]}")
    hours = json.loads(done.stdout)
    log.warning(
        "Runs to make: %d, in about %.1f hours on one machine like this. You may stop and resume.",
        len(hours),
        sum(hours.values()),
    )
    return [
        task for task in matrix.PAPER if any(str(run.folder) in hours for run in task.configs())
    ]


def _check_folders_are_ours(out: Path) -> None:
    for name, sign in OWN_FOLDERS.items():
        if (out / name).exists() and not (out / name / sign).exists():
            raise InputError(f"{out / name} is not dvcnn's. Choose another --out, or move it.")


def _run_chapters(profile: str, data: Path | None, out: Path) -> Path:
    """Copy the book's pages below `out`, and run its notebooks there. Returns that copy."""
    source = out / "source"
    shutil.copytree(
        ROOT / "book", source / "book", dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    for name in ("_config.yml", "_toc.yml"):
        shutil.copyfile(ROOT / name, source / name)

    with tempfile.TemporaryDirectory() as scratch:
        variables = {
            "DVCNN_THIS_RUN": str(out / "results"),
            "DVCNN_DATA": str(data or ""),
            "DVCNN_OUT": scratch,  # for what the chapters train to teach
        }
        for chapter in sorted((ROOT / "notebooks").glob("*.ipynb")):
            start = time.perf_counter()
            parameters = None
            if chapter.name == TRAINING:
                parameters = _parameters(matrix.QUICK, profile, data, out)
            with patch.dict(os.environ, variables):
                execute(chapter.name, source / "notebooks" / chapter.name, parameters)
            log.info("Ran %s in %.0f s.", chapter.name, time.perf_counter() - start)
    return source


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
    settings.check("profile", profile, settings.one_of(PROFILES))
    folder = batch.output_folder(out, profile)
    path = sources.locate(data)
    if sources.dataset(path).synthetic and profile == "quick":
        log.warning(
            "No data set was found, so this uses a synthetic stand-in. See `dvcnn data --help`."
        )
    _check_folders_are_ours(folder)
    with claimed(folder / "html"):
        tasks = _unfinished_tasks(path, folder) if profile == "paper" else [matrix.QUICK]
        train = partial(run_task, profile=profile, data=path, out=folder)
        for number, _ in cluster.each(train, tasks, scheduler):
            task = tasks[number]
            models = ", ".join(task.models)
            log.info(
                "Finished %s, %s, seed %d: %s.", task.experiment, task.split, task.seed, models
            )
        return site.build(_run_chapters(profile, path, folder), folder)
