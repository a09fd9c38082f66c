"""The errors that users are meant to read."""

from typing import Any


class InputError(ValueError):
    """A file or an option cannot be used. The message names the cause and the fix."""


class IncompleteError(InputError):
    """Some images or tiles were unreadable. The rest is finished, and is in `result`."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
