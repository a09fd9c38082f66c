"""The library behind the dvcnn book. `predict`, `train` and `evaluate` load on first use."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from dvcnn_lib.errors import IncompleteError, InputError

if TYPE_CHECKING:
    from dvcnn_lib.apply.evaluate import evaluate
    from dvcnn_lib.apply.predict import predict
    from dvcnn_lib.apply.train import train

__all__ = ["IncompleteError", "InputError", "evaluate", "predict", "train"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(f"dvcnn_lib.apply.{name}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
