"""Tables as text: CSV and TSV, as people and spreadsheets save them."""

import csv
import io
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from dvcnn_lib import formulas
from dvcnn_lib.apply.formats import tables
from dvcnn_lib.apply.formats.points import PointTable, check_length
from dvcnn_lib.errors import InputError

SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 100
MAX_HEADER_CHARACTERS = 100_000


class Header(NamedTuple):
    """Where a table starts, and how it is divided."""

    line: int  # from 0
    separator: str
    width: int  # in columns


def _find_header(text: str, source: str) -> Header:
    """The first line that names the columns we need. A title may come before it."""
    start = io.StringIO(text[: 10 * MAX_HEADER_CHARACTERS])
    for number, line in enumerate(islice(start, MAX_TITLE_LINES)):
        for separator in SEPARATORS:
            reader = csv.reader(
                [line[:MAX_HEADER_CHARACTERS]], delimiter=separator, skipinitialspace=True
            )
            keys = [tables.column_key(cell) for cell in next(reader, [])]
            is_sentence = separator == " " and not set(keys) <= {"", "x", "y", *tables.ROLES}
            is_header = tables.position_columns(keys) or {"id", "class"} <= set(keys)
            if is_header and not is_sentence:
                return Header(number, separator, len(keys))
    raise InputError(
        f"{source} has no header that names the position columns, such as x and y. It starts with "
        f"{text.strip()[:60]!r}."
    )


def _cells(text: str, header: Header, source: str) -> pd.DataFrame:
    """Every cell from the header on, by line number from 1, with one column to spare."""
    body = text.split("\n", header.line)[-1]
    first_line = body[: body.find("\n")]
    has_spaces = header.separator == " " or f"{header.separator} " in first_line
    try:
        cells = pd.read_csv(
            io.BytesIO(("\n" * header.line + body).encode()),  # so that errors name the right line
            sep=header.separator,
            names=range(header.width + 1),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=has_spaces,
        )
    except pd.errors.ParserError as error:
        detail = str(error).split("error: ")[-1].strip()
        raise InputError(f"{source} has a row that does not fit its header: {detail}") from error
    cells.index += 1
    return cells.iloc[header.line :]


def read_points(text: str, source: str) -> PointTable:
    """Parse a table. Every cell is kept as text, so that the user's columns come back unchanged."""
    text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    check_length(text.count("\n") - MAX_TITLE_LINES, source)
    if not text.strip():
        raise InputError(f"{source} is empty. A table without points still needs its header.")
    header = _find_header(text, source)
    cells = _cells(text, header, source)
    names, cells = cells.iloc[0], cells.iloc[1:]

    is_blank = np.logical_and.reduce([cells[column].str.strip() == "" for column in cells])
    repeats_header = (cells == names).all(axis=1)
    cells = cells[~is_blank & ~repeats_header]
    is_too_long = cells[header.width].str.strip() != ""
    if is_too_long.any():
        raise InputError(
            f"{source}, line {is_too_long.idxmax()}: more cells than the header has. Are decimal "
            "commas unquoted?"
        )

    used = [n for n in range(header.width) if names[n].strip() or (cells[n] != "").any()]
    frame = cells[used].apply(formulas.unescaped)
    frame.columns = [names[n].strip().removeprefix("'") for n in used]
    ends_in_tab = header.separator == "\t" and not names[header.width - 1]
    return tables.read_points(frame, source, header.separator, is_qupath_points=ends_in_tab)
