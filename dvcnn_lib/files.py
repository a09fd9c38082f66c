"""Writing files so that neither a crash nor a second command leaves half of one."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dvcnn_lib.errors import InputError

PARTIAL = ".partial."  # what a file's name starts with until the file is whole


def as_path(value: str | Path, what: str) -> Path:
    """A path that the user gave for `what`. An empty one would mean the current folder."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{what} must be a path, but is of type {type(value).__name__}.")
    if value == "":
        raise InputError(f"{what} is empty. Give a path.")
    return Path(os.path.expanduser(value))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which replaces `path` if the block succeeds.

    The scratch name is always the same, so the next write removes what a killed one left.
    """
    scratch = path.with_name(PARTIAL + path.name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        message = f"Cannot write {path}: {reason}. Put that right, and run the same command again."
        raise OSError(error.errno, message) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_json(path: Path, value: Any) -> None:
    """Write `value` atomically, as indented JSON."""
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def check_writable(folder: Path) -> None:
    """Create `folder`, and fail now if results could not be saved in it later."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep other commands from writing `path` during the block. A killed one holds no claim."""
    from filelock import FileLock, Timeout

    check_writable(path.parent)
    lock_file = path.with_name(f".{path.name}.lock")
    try:
        lock = FileLock(lock_file).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another dvcnn command is writing {path}. Wait for it, or choose another name."
        ) from None
    try:
        with lock:
            yield
    finally:
        with suppress(OSError):
            lock_file.unlink()


def digest(identity: object) -> str:
    """A short name for a JSON value, for files whose content that value decides."""
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
