"""What each setting of a run may be, and reading one as papermill passes it."""

import re
from collections.abc import Callable, Collection
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

from dvcnn_lib.errors import InputError
from dvcnn_lib.models.architecture import ENCODER_BLOCKS

SEEDS = 2**31  # Keras takes no larger one
NAME = re.compile(r"\w[\w.,=+-]{0,99}")  # it becomes the name of a folder


class Rule(NamedTuple):
    """What a setting must be, as a test and in words."""

    allows: Callable[[Any], bool]
    words: str


def _is_whole(value: Any, least: int, most: float = inf) -> bool:
    return (
        isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < inf


def one_of(choices: Collection[str]) -> Rule:
    """The rule for a setting that is one of some words."""
    return Rule(lambda value: value in list(choices), f"one of: {', '.join(choices)}")


WHOLE = Rule(lambda value: _is_whole(value, 0), "a whole number, 0 or more")
COUNT = Rule(lambda value: _is_whole(value, 1), "a whole number, 1 or more")
NUMBER = Rule(_is_number, "a number, 0 or more")
POSITIVE = Rule(lambda value: _is_number(value) and value > 0, "a number above 0")
SHARE = Rule(lambda value: _is_number(value) and 0 < value <= 1, "above 0 and at most 1")
FLAG = Rule(lambda value: isinstance(value, bool), "True or False")
SEED = Rule(lambda value: _is_whole(value, 0, SEEDS - 1), f"a whole number from 0 to {SEEDS - 1}")
WIDTHS = Rule(
    lambda value: (
        isinstance(value, tuple | list) and len(value) > 0 and all(map(COUNT.allows, value))
    ),
    "whole numbers with commas between, such as 32,32,64,64",
)
LABEL = Rule(
    lambda value: isinstance(value, str) and NAME.fullmatch(value) is not None,
    "at most 100 letters, digits and the signs _ - . , = +, and start with none of the last five",
)

RULES = {
    # Fields of `Config`
    "epochs": COUNT,
    "batch_size": COUNT,
    "rate": POSITIVE,
    "drop_epoch": WHOLE,
    "fine_tuning_rate": POSITIVE,
    "orientations": one_of(["one", "all"]),
    "edge": one_of(["reflect", "edge", "constant"]),
    "centre_late": FLAG,
    "nep_radius": WHOLE,
    # Fields of `Architecture`
    "widths": WIDTHS,
    "head_width": COUNT,
    "crop_of": one_of(["side", "area"]),
    "crop_fraction": SHARE,
    "share_heads": FLAG,
    "plain_head": FLAG,
    "fusion": one_of(["mean", "concatenate"]),
    "momentum": SHARE,
    # Fields of `ContextRecipe`
    "nuclei_per_crop": COUNT,
    "threshold": SHARE,
    "peak_cells": Rule(lambda value: _is_whole(value, 3) and value in (3, 5), "3 or 5"),
    "temperature": POSITIVE,
    "balance": NUMBER,
    "inflammatory_odds": POSITIVE,
    "stain_sigma": NUMBER,
    "bump_px": POSITIVE,
    "cohort_epochs": WHOLE,
    "encoder": one_of(ENCODER_BLOCKS),
}


def check(name: str, value: object, rule: Rule) -> None:
    """Refuse a `value` that breaks `rule`."""
    if not rule.allows(value):
        raise InputError(f"{name} is {value!r}, but must be {rule.words}.")


def read(name: str, value: Any) -> Any:
    """A setting's checked value, in the plain types that a record can hold."""
    if name not in RULES:
        raise InputError(f"{name} is not a setting. The settings are: {', '.join(RULES)}.")
    if hasattr(value, "tolist"):  # a NumPy number or array, as a sweep gives
        value = value.tolist()
    if name == "widths" and re.fullmatch(r" *\d+( *, *\d+)* *", str(value)):
        value = [int(width) for width in str(value).split(",")]
    check(name, value, RULES[name])
    return value
