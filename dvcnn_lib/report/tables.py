"""The tables of numbers that `compare` gives, as text for a page and as CSV and LaTeX files."""

import re
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from dvcnn_lib import formulas
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import atomic
from dvcnn_lib.report.score import number, with_interval

COLUMNS = (
    *("model", "split", "metric", "value", "low", "high", "seeds", "paper", "note"),
    *("against", "difference", "difference_low", "difference_high"),
)
LATEX_HEADER = "% A table by dvcnn. Brackets are 95% intervals. Use it with \\input.\n"
CSV_HEADER = ",".join(COLUMNS[:6])


def heading(split: str) -> str:
    """`by-image` -> `By image`."""
    return split.replace("-", " ").capitalize()


def labels(table: pd.DataFrame) -> pd.Series:
    """Each row's model, with its note in brackets if the run is no result."""
    if "note" not in table:
        return table.model
    return table.model.where(table.note == "", table.model + " (" + table.note + ")")


def is_difference(table: pd.DataFrame) -> bool:
    """Whether the table's values are differences, which are shown with their signs."""
    return bool(table.metric.str.startswith(("difference", "change")).all())


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    """The table's rows as text: model, split, metric, score, seeds, and what else it has."""
    signed = is_difference(table)
    text = pd.DataFrame({"Model": labels(table), "Split": table.split.map(heading)})
    text["Metric"] = table.metric
    text["Score"] = [with_interval(r.value, r.low, r.high, signed) for r in table.itertuples()]
    text["Seeds"] = table.seeds.astype(str)
    if "difference" in table:
        numbers = table[["difference", "difference_low", "difference_high"]].dropna()
        cells = {
            row: with_interval(d, low, high, True) for row, d, low, high in numbers.itertuples()
        }
        text[f"Difference from {table.against.iloc[0]}"] = pd.Series(cells, dtype=str)
    if "paper" in table:
        mark = table.paper.dropna().map(lambda figure: f" (the paper: {number(figure)})")
        text["Model"] += mark.astype(str).reindex(table.index, fill_value="")
    return text.fillna("")


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A comparison to read, by model. A split or metric that all rows share is in the header."""
    text = _cells(table)
    header = []
    for column in ("Metric", "Split"):
        if text[column].nunique() == 1:
            header.append(text.pop(column).iloc[0])
    if header:
        title = header[0][0].upper() + header[0][1:]
        text = text.rename(columns={"Score": ", ".join([title, *map(str.lower, header[1:])])})
    return text.set_index("Model")


def _as_latex(table: pd.DataFrame) -> str:
    body = tabulate(as_text(table), "keys", tablefmt="latex", disable_numparse=True)
    body = body.replace("\u00a0", "~").replace("−", "-")
    body = re.sub(r"(?<=[\s\[~])-(?=\d)", "$-$", body)
    body = re.sub(r"(?m)^ (?=[\[*])", " {}", body)  # or the line break before it takes it
    return f"{LATEX_HEADER}{body}\n"


def _as_csv(table: pd.DataFrame) -> str:
    return table.apply(formulas.escaped).to_csv(index=False, lineterminator="\n")


def write(table: pd.DataFrame, file: Path) -> None:
    """Write a comparison as `.csv` or `.tex`. Only an earlier comparison is ever replaced."""
    if file.suffix.lower() == ".csv":
        content, header = _as_csv(table), CSV_HEADER
    elif file.suffix.lower() == ".tex":
        content, header = _as_latex(table), LATEX_HEADER
    else:
        raise InputError(f"{file} must end in .csv or .tex.")
    if file.exists() and not file.read_bytes().startswith(header.encode()):
        raise InputError(f"{file} holds something else. Choose another name, or delete it.")
    with atomic(file) as scratch:
        scratch.write_bytes(content.encode())
