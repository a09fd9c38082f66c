"""Running independent tasks: in this process, or on a Dask cluster."""

import logging
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import islice
from typing import Any

from dvcnn_lib.errors import InputError

log = logging.getLogger("dvcnn")

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 3  # after this long without a result, we ask whether there are any workers
POLL_SECONDS = 0.02
MAX_IN_FLIGHT = 1000  # tasks, which bounds the results that wait in the workers' memory


def each[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    scheduler: str | None,
    threads: int = 1,
) -> Generator[tuple[int, Result]]:
    """The number and result of every task, as they finish. A lost worker's tasks run again.

    `scheduler` is the address of a Dask scheduler, or None to work in this process, on so many
    `threads`.
    """
    if scheduler is None and threads == 1:  # in the caller's own thread, which Ctrl-C can stop
        yield from enumerate(map(function, tasks))
        return
    if scheduler is None:
        pool = ThreadPoolExecutor(threads)
        try:
            yield from enumerate(pool.map(function, tasks))
        finally:
            pool.shutdown(cancel_futures=True)
        return

    client = _connect(scheduler)
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        with client:
            yield from _on_cluster(client, function, tasks)
    except KilledWorker as error:
        raise InputError(
            "Every worker that took one of the tasks died, most likely for lack of memory. "
            "Raise the workers' --memory-limit, and run the same command again."
        ) from error
    except (CancelledError, CommClosedError) as error:
        raise InputError(
            f"The Dask scheduler at {scheduler} is gone. Start it, and run the same command again."
        ) from error


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs an extra: run pip install ".[cluster]" in the project\'s folder.'
        ) from None
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r}: {error}") from error


def _on_cluster[Task, Result](
    client: Any, function: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[tuple[int, Result]]:
    job = f"dvcnn-{uuid.uuid4().hex}"
    waiting = enumerate(tasks)
    numbers: dict[Any, int] = {}  # of the tasks in flight, by their futures
    for _ in tasks:
        for number, task in islice(waiting, MAX_IN_FLIGHT - len(numbers)):
            _check_alive(client)
            numbers[client.submit(function, task, key=(job, number))] = number
        future = _next_finished(client, list(numbers))
        yield numbers.pop(future), future.result()
        future.release()


def _check_alive(client: Any) -> None:
    if client.status != "running":
        raise CancelledError


def _next_finished(client: Any, futures: list[Any]) -> Any:
    """Wait for any of the futures, and say so if nobody is there to work on them."""
    started = time.monotonic()
    has_asked = False
    while True:
        _check_alive(client)
        for future in futures:
            if future.done():
                return future
        if not has_asked and time.monotonic() - started > PATIENCE_SECONDS:
            has_asked = True
            if not client.nthreads():
                log.warning("The cluster has no workers. Waiting for one: see `dask worker`.")
        time.sleep(POLL_SECONDS)
