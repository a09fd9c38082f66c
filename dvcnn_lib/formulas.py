"""Keeping text as text in a CSV file that a spreadsheet may open."""

import pandas as pd

FORMULA = r"[=@\t\r]|[+-]."  # how a cell starts that a spreadsheet would evaluate
SIGNED_NUMBER = r"[+-][\d.,]+([eE][+-]?\d+)?"


def escaped(column: pd.Series) -> pd.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("string")
    is_formula = text.str.match(FORMULA, na=False)
    if not is_formula.any():
        return column
    is_number = text.str.fullmatch(SIGNED_NUMBER, na=False)
    return text.mask(is_formula & ~is_number, "'" + text)


def unescaped(column: pd.Series) -> pd.Series:
    """Without the apostrophe that we write before a formula."""
    return column.str.replace(f"^'({FORMULA})", r"\1", regex=True)
