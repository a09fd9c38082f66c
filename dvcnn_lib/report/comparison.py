"""One function compares the book's models, your runs and any other tool's predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from dvcnn_lib.data.splits import EXPERIMENTS, SPLITS
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import records, settings
from dvcnn_lib.experiments.methods import MODELS
from dvcnn_lib.experiments.records import Record
from dvcnn_lib.report import outside, runs, tables
from dvcnn_lib.report.paper import PUBLISHED
from dvcnn_lib.report.runs import Runs

BOTH_SPLITS = ("by-nucleus", "by-image")
ALL_SPLITS = (*BOTH_SPLITS, "by-block")

type Source = str | Path | Record | Sequence[Record] | pd.DataFrame


def _is_the_books(source: Source) -> bool:
    return isinstance(source, str) and source in (*MODELS, *runs.ENSEMBLES)


def _opened(source: Source) -> Source:
    """A book's model stays a name, a file becomes a path, and records of any form become a list."""
    if isinstance(source, Record):
        return [source]
    if not isinstance(source, str | Path) or _is_the_books(source):
        return source
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if not path.is_dir():
        raise InputError(f"{source} is not one of the book's models, a folder or a file.")
    found = [records.read(file.parent) for file in sorted(path.rglob("run.json"))]
    return [record for record in found if record is not None]


def _runs(source: Source, experiment: str, split: str) -> Runs:
    if isinstance(source, str):
        return runs.book(experiment, split, source)
    if isinstance(source, Path):
        return outside.read(source, source.stem, experiment, split)
    if isinstance(source, pd.DataFrame):
        return outside.read(source, "the table", experiment, split)
    assert not isinstance(source, Record)
    own = [r for r in source if r.config.experiment == experiment and r.config.split == split]
    if not own:
        raise InputError(f"A model's records hold no run for {experiment}, {split}.")
    return runs.of_records(own)


def _setting(
    sources: list[Source], experiment: str | None, split: str | Sequence[str] | None
) -> tuple[str, list[str]]:
    """The experiment and the splits: as given, or else those of the records among the sources."""
    seed_lists = [source for source in sources if isinstance(source, list | tuple)]
    configs = [record.config for seeds in seed_lists for record in seeds]
    experiments = [experiment] if experiment else sorted({c.experiment for c in configs})
    if len(experiments) > 1:
        raise InputError("These records are of two experiments. Say which one to compare.")
    experiment = experiments[0] if experiments else "four-class"
    settings.check("experiment", experiment, settings.one_of(EXPERIMENTS))

    if any(isinstance(source, Path | pd.DataFrame) for source in sources):
        if not isinstance(split, str):
            raise InputError("Say under which one split the other tool was trained.")
    elif split is None:
        recorded = {config.split for config in configs if config.experiment == experiment}
        split = [name for name in SPLITS if name in recorded] or BOTH_SPLITS
    splits = [split] if isinstance(split, str) else list(split)
    for name in splits:
        settings.check("split", name, settings.one_of(SPLITS))
    return experiment, splits


def _row(own: Runs, rival: Runs | None, metric: str) -> dict[str, Any]:
    row: dict[str, Any] = {**own.score(metric).numbers(), "note": own.note}
    if rival is not None:
        row["against"] = rival.name
    if rival is not None and rival.predictions is not own.predictions:
        difference = own.minus(rival, metric)
        row["difference"] = difference.value
        row["difference_low"], row["difference_high"] = difference.interval
    return row


def compare(
    models: Sequence[Source] | Mapping[str, Source],
    experiment: str | None = None,
    split: str | Sequence[str] | None = None,
    metric: str | Sequence[str] = "weighted F1",
    against: str | None = None,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """Score several models on the same held-out nuclei, with 95% intervals over images and seeds.

    Args:
        models: A list, or a dictionary that names each one. A model is the name of one of the
            book's; a record, a list of its seeds' records, or their folder; or another tool's
            table or CSV file, with `nucleus` and either `p_<class>...` or `class`.
        experiment: By default that of the given records, or else `four-class`.
        split: One or several. By default those of the given records, or else by nucleus and by
            image. Another tool's table needs its one split named.
        metric: One or several of `weighted F1`, `accuracy`, `AUC`, `calibration error`,
            `F1 <class>` and `accuracy <class>`.
        against: The name of one of `models` or of the book's, to take each difference from.
        out: A `.csv` or `.tex` file to write the table to. The LaTeX needs no package.

    Returns:
        A row for each model, split and metric. It has `value`, its interval from `low` to `high`,
        `seeds`, the `paper`'s figure if it has one, and a `note` if the run was shortened or
        synthetic. With `against`, also the paired `difference`, `difference_low` and
        `difference_high`.
    """
    if isinstance(models, str | Path | Record | pd.DataFrame) or len(models) == 0:
        raise InputError("Give the models to compare as a list or a dictionary.")
    names = list(models) if isinstance(models, Mapping) else [None] * len(models)
    given = models.values() if isinstance(models, Mapping) else models
    sources = [_opened(source) for source in given]
    experiment, splits = _setting(sources, experiment, split)
    metrics = [metric] if isinstance(metric, str) else list(metric)

    rows = []
    for split in splits:
        by_name: dict[str, Runs] = {}
        for name, source in zip(names, sources, strict=True):
            own = _runs(source, experiment, split)
            own = replace(own, name=str(name or own.name))
            if own.name in by_name:
                raise InputError(f"Two models are called {own.name}. Name them in a dictionary.")
            by_name[own.name] = own
        rival = None
        if against is not None:
            rival = by_name.get(against) or runs.book(experiment, split, against)
        for own, source in zip(by_name.values(), sources, strict=True):
            for metric in metrics:
                paper = (
                    PUBLISHED.get((experiment, source, metric)) if isinstance(source, str) else None
                )
                row = {"model": own.name, "split": split, "metric": metric, "paper": paper}
                rows.append(row | _row(own, rival, metric))

    table = pd.DataFrame(rows).astype({"paper": float})
    table = table[[column for column in tables.COLUMNS if column in table]]
    if out is not None:
        tables.write(table, Path(out).expanduser())
    return table


def headline() -> pd.DataFrame:
    """The README's table, as text: the paper's network and ours, under all three splits."""
    cells: dict[str, dict[str, str]] = {
        "Paper": {"dual": str(PUBLISHED["four-class", "dual", "weighted F1"])}
    }
    for split in ALL_SPLITS:
        scores = {
            model: runs.book("four-class", split, model).score() for model in ("dual", "context")
        }
        cells[tables.heading(split)] = {model: str(score) for model, score in scores.items()}
    return pd.DataFrame(cells).fillna("–").rename_axis("Weighted F1, four classes")


def differences(
    pairs: Sequence[tuple[str, str]],
    experiment: str = "four-class",
    split: Sequence[str] = BOTH_SPLITS,
    metric: str = "weighted F1",
) -> pd.DataFrame:
    """For pairs of the book's models, the first minus the second, in the form of `compare`."""
    rows = []
    for name in split:
        for first, second in pairs:
            ours, theirs = runs.book(experiment, name, first), runs.book(experiment, name, second)
            row = {
                "model": f"{first} − {second}",
                "split": name,
                "metric": f"difference in {metric}",
            }
            rows.append(row | ours.minus(theirs, metric).numbers())
    return pd.DataFrame(rows)
