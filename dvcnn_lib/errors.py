"""The one error that users are meant to read."""


class InputError(ValueError):
    """A file or an option cannot be used. The message names the cause and the fix."""
