"""Numbers as spreadsheets write them, with decimal points or decimal commas."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from dvcnn_lib.errors import InputError

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
SPACES = "[\\s'’\u00a0\u202f]"  # and the other marks that can only group digits
GROUPED_BY_COMMAS = r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"  # 1,234 or 1,234.5
GROUPED_BY_POINTS = r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"  # 1.234 or 1.234,5


def _exact(text: pd.Series) -> np.ndarray:
    """Plain numbers as floats, to the last digit, which pandas's `to_numeric` does not keep."""
    return np.array(pa.array(text).cast(pa.float64()))


def _without_commas(text: pd.Series, source: str, separator: str) -> pd.Series:
    """The same numbers with decimal points, and without grouping."""
    with_comma = text[text.str.contains(",")]
    if with_comma.empty:
        return text

    if with_comma.str.fullmatch(GROUPED_BY_COMMAS).all():
        # A decimal point shows that commas group digits. Semicolons speak against that.
        witnesses = with_comma if separator == ";" else text
        if witnesses.str.contains(".", regex=False).any():
            return text.str.replace(",", "")
        if separator != ";":
            raise InputError(
                f"{source}, line {with_comma.index[0]}: the comma in {with_comma.iloc[0]!r} may "
                "mark decimals or thousands. Save the table with decimal points and no digit "
                "grouping."
            )
    is_grouped = text.str.fullmatch(GROUPED_BY_POINTS)
    return text.mask(is_grouped, text.str.replace(".", "")).str.replace(",", ".")


def numbers(column: pd.Series, source: str, separator: str = ",") -> np.ndarray:
    """A column as floats, with NaN for what is no number. `separator` is that of its table."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    text = column.astype("string").fillna("")
    with suppress(ValueError):
        return _exact(text)  # most columns need no tidying, which takes ten times as long
    text = text.str.normalize("NFKC")
    text = text.str.replace(SPACES, "", regex=True).str.replace("−", "-")
    text = _without_commas(text, source, separator)
    return _exact(text.where(text.str.fullmatch(NUMBER), "nan"))
