"""Make the runs that `results/` lacks, and add their records. Stop and restart it at will.

    python scripts/train_missing.py [--seeds N]

It runs one single-threaded process per core, which is faster than one process on all of them.
On a GPU, pass `--workers 1`. Checkpoints stay in `runs/paper`, for `scripts/ship.py`.
The runs of `context-pooled` are made only if `DVCNN_COHORTS` is set.
"""

import argparse
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from dvcnn_lib.data import sources
from dvcnn_lib.detection import cohorts
from dvcnn_lib.experiments import matrix, records
from dvcnn_lib.paths import RESULTS, ROOT

ONE_SEED_ONLY = ("validation", "all")


def complete(task: matrix.Task) -> None:
    """Make one task's runs, if any is missing.

    Its models share their trained weights, so they are all recorded anew: a `dual` never stands
    beside branches that it did not start from.
    """
    if all(records.read(RESULTS / config.folder) for config in task.configs()):
        return
    from dvcnn_lib.experiments.runner import run  # late, so that each worker loads its own Keras

    for config in task.configs():
        record = run(config, sources.dataset(), ROOT / "runs" / "paper")
        shutil.copytree(record.folder, RESULTS / config.folder, dirs_exist_ok=True)
        print(f"\nRecorded {config.folder}", flush=True)


def main() -> None:
    """Work through the matrix, seed by seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="of every model, at least")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    args = parser.parse_args()
    if sources.locate() is None:
        raise SystemExit("Records come from the real data. Set DVCNN_DATA.")
    if args.workers > 1:
        os.environ.update(
            TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1"
        )
    tasks = list(matrix.PAPER)
    repeatable = [task for task in tasks if task.seed == 0 and task.split not in ONE_SEED_ONLY]
    for seed in range(1, args.seeds):
        tasks += [replace(task, seed=seed) for task in repeatable]
    if cohorts.locate():
        tasks += matrix.POOLED
    with ProcessPoolExecutor(args.workers) as pool:
        list(pool.map(complete, dict.fromkeys(tasks)))


if __name__ == "__main__":
    main()
