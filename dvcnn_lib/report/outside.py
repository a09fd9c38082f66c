"""Another tool's predictions for the data set's nuclei, as `Runs` to compare with the book's."""

from pathlib import Path

import pandas as pd

from dvcnn_lib.data import splits
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments.metrics import are_probabilities
from dvcnn_lib.report.runs import Runs, book


def _held_out(experiment: str, split: str) -> pd.DataFrame:
    """Image, label and fold of each test nucleus. A record lists them all, so no data is needed."""
    nuclei = book("four-class", "by-nucleus", "dual").first.set_index("nucleus")
    assigned = splits.assign(nuclei[["image", "label"]], experiment, split)
    return assigned[assigned.fold != splits.TRAIN_ONLY]


def _read(file: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(file, sep=None, engine="python", encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file} as a table: {error}") from error


def _words(column: pd.Series) -> pd.Series:
    return column.astype(str).str.strip().str.lower()


def _one_seed(table: pd.DataFrame, test: pd.DataFrame, classes: tuple[str, ...]) -> pd.DataFrame:
    """`test` with the table's predictions. What cannot be used is a `ValueError`."""
    if table.nucleus.duplicated().any():
        raise ValueError("a nucleus has two rows. Give several runs a column called seed")
    missing = test.index.difference(table.nucleus)
    if len(missing):
        raise ValueError(f"it lacks {len(missing):,} test nuclei, such as number {missing[0]}")
    table = table.set_index("nucleus").loc[test.index]
    if "label" in table and (_words(table.label) != test.label).any():
        raise ValueError("its labels are not the data set's, so its nuclei are numbered otherwise")

    columns = [f"p_{name}" for name in classes]
    if set(columns) <= set(table.columns):
        p = table[columns].astype(float)
        if not are_probabilities(p.to_numpy()):
            raise ValueError("each row's probabilities must be numbers that sum to 1")
        if "class" in table:
            chosen = pd.get_dummies(_words(table["class"])).reindex(columns=classes, fill_value=0)
            if ((p * chosen.to_numpy(float)).sum(axis=1) < p.max(axis=1)).any():
                raise ValueError("its class is not always the likeliest. Drop one or the other")
        return test.join(p).reset_index()
    if "class" in table and _words(table["class"]).isin(classes).all():
        return test.assign(predicted=_words(table["class"])).reset_index()
    raise ValueError(f"it needs {', '.join(columns)}, or a column class with only those names")


def read(source: pd.DataFrame | Path, name: str, experiment: str, split: str) -> Runs:
    """A table or CSV file with `nucleus`, `p_<class>...` or `class`, and perhaps `seed`.

    The images and the labels are the data set's, whatever the table calls them.
    """
    table = _read(source) if isinstance(source, Path) else source
    if str(table.index.name).lower() == "nucleus":
        table = table.reset_index()
    table = table.set_axis(_words(table.columns.to_series()), axis=1).dropna(how="all")
    if "nucleus" not in table or table.empty or table.columns.has_duplicates:
        raise InputError(
            f"{name} needs one row of distinct column names, with nucleus among them, and then "
            "a row for each nucleus. `dvcnn data --export` gives their numbers."
        )
    test = _held_out(experiment, split)
    if test.empty:
        raise InputError(f"The split {split} holds nothing out, so it has no score.")
    seeds = table.groupby("seed", dropna=False) if "seed" in table else [(0, table)]
    try:
        tables = [_one_seed(own, test, splits.EXPERIMENTS[experiment]) for _, own in seeds]
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} cannot be scored for {experiment}, {split}: {error}.") from error
    return Runs(name, dict(enumerate(tables)))
