"""Points in tables: plain CSV or TSV, and what QuPath, ImageJ and napari export."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd

from dvcnn_lib.apply.formats.points import MAX_ROWS, Points, Unit
from dvcnn_lib.errors import InputError

#: The names of the x and y columns, and their unit. The first pair that a table has is used.
_POSITIONS: list[tuple[str, str, Unit | None]] = [
    ("x", "y", None),
    ("x px", "y px", "px"),
    ("x um", "y um", "um"),
    ("centroid x px", "centroid y px", "px"),
    ("centroid x um", "centroid y um", "um"),
    ("xm", "ym", None),
    ("centroid x", "centroid y", None),
    ("axis 1", "axis 0", "px"),
]
_ROLES = {"image": ("image",), "id": ("id", "object id"), "class": ("class", "classification")}
FORMULA = r"[=@\t\r]|[+-]."  # how a cell starts that a spreadsheet would evaluate
#: What ImageJ's Summarize and spreadsheets write below a table.
_SUMMARIES = {"total": "sum", "sum": "sum", "mean": "mean", "average": "mean", "median": "median"}
_SUMMARIES |= {"sd": "std", "min": "min", "max": "max"}
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:%s\d{3})+"


def _key(name: object) -> str:
    """A column's name without its letter case, punctuation and spelling of µm."""
    text = re.sub("â?[µμ\ufffd?]", "u", str(name).lower())
    return re.sub(r"[\W_]+", " ", text).strip() or text.strip()


def _position_columns(keys: Iterable[str]) -> tuple[str, str, Unit | None] | None:
    keys = set(keys)
    return next((pair for pair in _POSITIONS if keys >= set(pair[:2])), None)


def _header(text: str, source: str) -> tuple[int, str, int]:
    """The header's line number from 0, its separator and its width. A title may come before it."""
    for number, line in enumerate(islice(io.StringIO(text[:1_000_000]), 100)):
        for separator in ",;\t| ":
            keys = [
                _key(cell)
                for cell in next(
                    csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []
                )
            ]
            named = _position_columns(keys) or {"id", "class"} <= set(keys)
            if named and (separator != " " or set(keys) <= {"x", "y", "", *_ROLES}):
                return number, separator, len(keys)
    raise InputError(
        f"{source} has no header that names the position columns, such as x and y. It starts with "
        f"{text.strip()[:60]!r}."
    )


def read_text(text: str, source: str) -> Points:
    """Parse a table. Every cell is kept as text, so that the user's columns come back unchanged."""
    text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    if text.count("\n") > MAX_ROWS + 100:
        raise InputError(f"{source} has more than {MAX_ROWS:,} rows. Split it by image or region.")
    if not text.strip():
        raise InputError(f"{source} is empty. A table without points still needs its header.")
    skipped, separator, width = _header(text, source)
    body = "\n" * skipped + text.split("\n", skipped)[-1]  # keeps the line numbers of the file
    spaced = separator == " " or f"{separator} " in body[skipped : body.find("\n", skipped)]
    try:
        cells = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=separator,
            names=range(width + 1),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=spaced,
        )
    except pd.errors.ParserError as error:
        raise InputError(
            f"{source} has a row that does not fit its header: "
            f"{str(error).split('error: ')[-1].strip()}"
        ) from error
    cells.index += 1
    header, cells = cells.iloc[skipped], cells.iloc[skipped + 1 :]
    blank = np.logical_and.reduce([cells[c].str.strip() == "" for c in cells])
    cells = cells[~blank & ~(cells == header).all(axis=1)]
    if (spilled := cells[width].str.strip() != "").any():
        raise InputError(
            f"{source}, line {spilled.idxmax()}: more cells than the header has. Are decimal "
            "commas unquoted?"
        )
    used = [c for c in range(width) if header[c].strip() or (cells[c] != "").any()]
    cells = cells[used].apply(
        lambda column: column.str.replace(f"^'({FORMULA})", r"\1", regex=True)
    )
    cells.columns = [header[c].strip().removeprefix("'") for c in used]
    return from_frame(
        cells, source, separator, ends_in_tab=separator == "\t" and not header[width - 1]
    )


def numbers(column: pd.Series, source: str, separator: str = ",") -> np.ndarray:
    """A column as floats, whether it has decimal points or decimal commas."""
    plain = column
    if not pd.api.types.is_numeric_dtype(column):
        plain = (
            column.astype(str)
            .str.replace("[\\s'’\u00a0\u202f]", "", regex=True)
            .str.replace("−", "-")
        )
        commas = plain[plain.str.contains(",")]
        if len(commas):
            grouped = commas.str.fullmatch(_GROUPED % "," + r"(?:\.\d*)?").all()
            if (
                grouped
                and plain.str.contains(".", regex=False).any()
                and (separator != ";" or commas.str.contains(".", regex=False).any())
            ):
                plain = plain.str.replace(",", "")
            elif grouped and separator != ";":
                raise InputError(
                    f"{source}, line {commas.index[0]}: the comma in {commas.iloc[0]!r} may "
                    "mark decimals "
                    "or thousands. Save the table with decimal points and no digit grouping."
                )
            else:
                dotted = plain.str.fullmatch(_GROUPED % r"\." + r"(?:,\d*)?")
                plain = plain.mask(dotted, plain.str.replace(".", "")).str.replace(",", ".")
    try:
        values = plain.astype(float).to_numpy()  # exact, which `to_numeric` is not
    except ValueError:
        values = pd.to_numeric(plain, errors="coerce").to_numpy(float)
    if (bad := ~np.isfinite(values)).any():
        row = bad.argmax()
        raise InputError(
            f"{source}, line {column.index[row]}: {column.name} is {column.iloc[row]!r}, which is "
            "not a number."
        )
    return values


def _rows_before_summary(frame: pd.DataFrame, xy: pd.DataFrame) -> int:
    """Leave out last rows that name a statistic, if their x and y are that of the rows above."""
    named: list[str] = []
    for row in frame.iloc[: -len(_SUMMARIES) - 1 : -1].itertuples(index=False):
        names = [_SUMMARIES[key] for key in map(_key, row) if key in _SUMMARIES]
        if not names:
            break
        named.insert(0, names[0])
    for count in range(len(named), 0, -1):
        above = xy.iloc[:-count]
        expected = [above.agg(name) for name in named[-count:]]
        if len(above) and np.allclose(xy.iloc[-count:], expected, atol=0.5):
            return len(above)
    return len(frame)


def from_frame(
    frame: pd.DataFrame, source: str, separator: str = ",", ends_in_tab: bool = False
) -> Points:
    """Recognise the columns of a table. Without positions, x and y are NaN."""
    if len(frame) > MAX_ROWS:
        raise InputError(f"{source} has more than {MAX_ROWS:,} rows. Split it by image or region.")
    keys = [_key(name) for name in frame.columns]
    x, y, unit = _position_columns(keys) or ("", "", None)
    napari, imagej = x == "axis 1", x in ("x", "xm") and (keys[0] == "" or x == "xm")
    if napari and "axis 2" in keys:
        raise InputError(
            f"{source} has points in three dimensions. Export a two-dimensional layer."
        )
    if imagej and x == "x" and len(frame) and str(frame.iloc[0, 0]) == "0":
        imagej = False  # a pandas index: ImageJ counts from 1

    def column(key: str) -> pd.Series:
        if keys.count(key) > 1:
            raise InputError(f"{source} has {keys.count(key)} columns called {key}. Keep one.")
        return frame.iloc[:, keys.index(key)]

    table = pd.DataFrame({"x": np.nan, "y": np.nan}, index=frame.index)
    for axis, key in (("x", x), ("y", y)) if x else ():
        table[axis] = numbers(column(key), source, separator)
    rows = _rows_before_summary(frame, table)
    frame, table = frame.iloc[:rows], table.iloc[:rows] + (0.5 if napari else 0)
    numbering = ("index",) if napari else ("",) if keys[:1] == [""] else ()
    for role, names in _ROLES.items():
        for key in [key for key in (*names, *(numbering if role == "id" else ())) if key in keys][
            :1
        ]:
            values = column(key)
            table[role] = values if role == "id" else values.astype("string").fillna("").str.strip()
    used = {"x", "y", "image", "id", *([""] if numbering == ("",) and "id" not in keys else [])}
    extras = frame.loc[:, [key not in used for key in keys]]
    qupath = x.startswith("centroid x ") or ends_in_tab
    tool: Literal["qupath", "imagej", ""] = "qupath" if qupath else "imagej" if imagej else ""
    return Points(
        source,
        table.reset_index(drop=True),
        extras.reset_index(drop=True),
        unit or ("px" if qupath else None),
        tool,
    )
