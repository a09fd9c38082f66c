"""What the benchmarks share: timing, test images, and saving a table for the book."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dvcnn_lib.apply.formats.writers import write_csv
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.paths import ROOT

TIMINGS = ROOT / "book" / "timings"


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The fewest seconds that a call took, and its result."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
    return best, result


def command(*arguments: str | Path | float, library: Path = ROOT) -> tuple[float, float]:
    """The seconds and the peak memory in GB of a `dvcnn` command. Linux only.

    `library` is the folder that holds the `dvcnn_lib` to run.
    """
    code = (
        "import sys; from dvcnn_lib.cli import main; assert not main(sys.argv[1:])\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    call = [sys.executable, "-c", code, *map(str, arguments)]
    run = partial(subprocess.check_output, call, cwd=library, stderr=subprocess.DEVNULL)
    seconds, output = timed(run)
    return seconds, int(output.split()[-1]) * 1024 / 1e9


def montage(data: Dataset, side: int) -> tuple[np.ndarray, pd.DataFrame]:
    """`side` x `side` of the data set's images as one, and the x and y of all their nuclei."""
    names = np.resize(list(data.images), (side, side))
    pixels = np.vstack([np.hstack([data.images[name] for name in row]) for row in names])
    centres = data.centres.set_index("image")
    points = [
        centres.loc[[name]] + np.array([column, row]) * 500
        for (row, column), name in np.ndenumerate(names)
    ]
    return pixels, pd.concat(points, ignore_index=True)


def save(name: str, rows: list[dict[str, Any]]) -> None:
    """Print a table and write it to `book/timings`."""
    table = pd.DataFrame(rows)
    print(table.to_string(index=False))
    write_csv(TIMINGS / f"{name}.csv", [table])
