"""Which of a table's `p_` columns are a model's probabilities."""

import numpy as np
import pandas as pd

from dvcnn_lib.apply.formats.numbers import numbers

PREFIX = "p_"
SUM_TOLERANCE = 0.03  # what rounding to two decimals can do to a row's sum
MIN_SHARE = 0.9  # of the rows that must sum to 1


def probabilities(columns: pd.DataFrame, classes: set[str]) -> pd.DataFrame:
    """The probabilities among `columns`, named by class, with NaN where a row has none.

    They are neighbouring `p_` columns that sum to 1. That leaves out a `p_value`. Of two models'
    probabilities, those that name more of the table's `classes` count, and else the first.
    """
    names = [name for name in columns if str(name).startswith(PREFIX)]
    p = pd.DataFrame(index=columns.index)
    for name in names:
        p[name.removeprefix(PREFIX)] = numbers(columns[name], "the table", separator=";")
    values = p.to_numpy(float)
    wanted = {name.casefold() for name in classes}

    best, best_count = slice(0, 0), 0
    for start in range(len(names)):
        stop = _end_of_run(values, start)
        count = len(wanted & {name.casefold() for name in p.columns[start:stop]})
        if count > best_count:
            best, best_count = slice(start, stop), count
    return p.iloc[:, best]


def _end_of_run(values: np.ndarray, start: int) -> int:
    """The end of the longest run of columns from `start` that sums to 1, or else `start`."""
    is_given = ~np.isnan(values[:, start])
    if not is_given.any():
        return start
    sums = values[is_given, start:].cumsum(axis=1)
    sums_to_one = (abs(sums - 1) <= SUM_TOLERANCE).mean(axis=0) >= MIN_SHARE
    return start + int(np.flatnonzero(sums_to_one).max(initial=-1)) + 1


def is_likeliest(classes: pd.Series, p: pd.DataFrame) -> np.ndarray:
    """For each row, whether its class is the model's choice. A person's correction is not."""
    if p.columns.empty:
        return np.zeros(len(classes), bool)
    values = p.to_numpy(float)
    column = p.columns.get_indexer(pd.Index(classes))
    return (column >= 0) & (values[np.arange(len(p)), column] == values.max(axis=1))
