"""A score with its interval, over the test images and the seeds of the training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dvcnn_lib.errors import InputError
from dvcnn_lib.report import bootstrap

INTERVAL_PERCENTILES = (2.5, 97.5)
DECIMALS, MOST_DECIMALS = 3, 6


def number(value: float, signed: bool = False) -> str:
    """A score as text. One that would round to zero gets the decimals that show its sign."""
    decimals = DECIMALS
    while value != 0 and round(value, decimals) == 0 and decimals < MOST_DECIMALS:
        decimals += 1
    if round(value, decimals) == 0:
        return "0"
    return f"{value:{'+' if signed else ''}.{decimals}f}"


def with_interval(value: float, low: float, high: float, signed: bool = False) -> str:
    """Text such as `0.844 [0.828, 0.858]`."""
    return f"{number(value, signed)} [{number(low, signed)},\u00a0{number(high, signed)}]"


@dataclass(frozen=True, eq=False)
class Score:
    """A score, or a difference of two, with its value in every resample.

    Attributes:
        values: The score itself, and then the resamples.
        images: The names of the images that were resampled.
        seeds: How many trainings it is the mean of.
        signed: Whether it is a difference.
    """

    values: np.ndarray
    images: frozenset[str]
    seeds: int = 1
    signed: bool = False

    @property
    def value(self) -> float:
        """The mean over the seeds."""
        return float(self.values[0])

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval."""
        low, high = np.nanpercentile(self.values[1:], INTERVAL_PERCENTILES)
        return float(low), float(high)

    def numbers(self) -> dict[str, float]:
        """`value`, `low`, `high` and `seeds`, for a row of a table."""
        low, high = self.interval
        return {"value": self.value, "low": low, "high": high, "seeds": self.seeds}

    def __sub__(self, other: "Score") -> "Score":
        if self.images != other.images:
            raise InputError("These scores are of different images, so they cannot be paired.")
        seeds = min(self.seeds, other.seeds)
        return Score(self.values - other.values, self.images, seeds, signed=True)

    def __str__(self) -> str:
        return with_interval(self.value, *self.interval, self.signed)


def over_seeds(runs: Sequence[np.ndarray], images: Iterable[str]) -> Score:
    """The mean of several runs' resampled scores.

    Each resample draws its runs anew, so that their spread counts too. Two lists of the same
    length get the same draws, so a difference of them is paired run by run.
    """
    shares = bootstrap.weights(len(runs)).T / len(runs)
    return Score((np.array(runs) * shares).sum(axis=0), frozenset(images), len(runs))
