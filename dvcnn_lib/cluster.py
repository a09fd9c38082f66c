"""Running independent tasks: in this process, or on a Dask cluster."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from dvcnn_lib.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")


def each(
    function: Callable[[Task], Result], tasks: Sequence[Task], scheduler: str | None
) -> Iterator[tuple[int, Result]]:
    """The number and result of every task, as they finish. A lost worker's tasks run again."""
    if scheduler is None:
        yield from enumerate(map(function, tasks))
        return
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError(
            "--scheduler needs an extra: pip install '.[cluster]' in the project's folder."
        ) from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        name = f"dvcnn-{uuid.uuid4().hex}"
        futures = (client.submit(function, task, key=(name, n)) for n, task in enumerate(tasks))
        running = as_completed(
            list(islice(futures, 1000)), loop=client.loop
        )  # bounds the results in flight
        for future in running:
            result = (
                future.result()
            )  # before the next is submitted, so that an error stops the rest
            running.update(list(islice(futures, 1)))
            yield future.key[1], result
            future.release()
