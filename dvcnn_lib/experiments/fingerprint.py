"""Telling one network from another, so that an edit to it never passes for the old result."""

import json
import re
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import keras

from dvcnn_lib.files import digest

#: In a Keras configuration, these differ from one process to the next: an object's address, and
#: the marshalled function of a `Lambda`, which holds its file's name.
UNSTABLE = re.compile(r', "shared_object_id": \d+|"code": "[^"]*"')


def _instructions(code: CodeType) -> list[Any]:
    """What a function does, without where it is written."""
    constants = [
        _instructions(constant) if isinstance(constant, CodeType) else repr(constant)
        for constant in code.co_consts
    ]
    return [code.co_code.hex(), code.co_names, constants]


def code_of(function: Any) -> list[Any]:
    """The instructions of a Python function that is not Keras's. Anything else has none."""
    if not isinstance(function, FunctionType) or str(function.__module__).startswith("keras."):
        return []
    return _instructions(function.__code__)


def _own_code(network: keras.Model) -> Iterator[list[Any]]:
    """The instructions of each function in the network that is not Keras's."""
    for layer in network.layers:
        if isinstance(layer, keras.Model):
            yield from _own_code(layer)
        members = [*vars(type(layer)).values(), *vars(layer).values()]
        yield from filter(None, map(code_of, members))


def fingerprint(network: keras.Model) -> str:
    """A digest of the network's layers, their options, their wiring and any code of their own."""
    layout = UNSTABLE.sub("", json.dumps(network.get_config(), default=repr))
    # Keras numbers unnamed layers anew each time, so every name is replaced by its position.
    names = dict.fromkeys(re.findall(r'"name": ("[^"]*")', layout))
    for position, name in enumerate(names):
        layout = layout.replace(name, f"<{position}>")
    return digest([layout, list(_own_code(network))])
