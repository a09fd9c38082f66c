"""Finding and reading the user's point files, and which image each row is for."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dvcnn_lib.apply import names, ownership
from dvcnn_lib.apply.formats import images as image_files
from dvcnn_lib.apply.formats import label_images, readers, tables
from dvcnn_lib.apply.formats.points import PointTable
from dvcnn_lib.apply.formats.probabilities import PREFIX
from dvcnn_lib.apply.formats.text import readable
from dvcnn_lib.apply.search import LeftOut, Paths, as_paths, each_once, files_below
from dvcnn_lib.errors import InputError

type PointSource = Paths | pd.DataFrame


def _reason_to_leave_out(file: Path, neighbours: set[str]) -> str | None:
    """For a file in a folder of points. `neighbours` has the names of all the files there."""
    ending = readers.unpacked_name(file).suffix.lower()
    if ending in readers.SPREADSHEETS:
        return "as a spreadsheet must be saved as CSV"
    if ending not in readers.ENDINGS:
        return f"as dvcnn reads no points that end in '{ending}'"
    if file.stem.lower() == "readme":
        return "as it is a note"
    class_file = file.name.removesuffix("_detection.mat") + "_epithelial.mat"
    if class_file in neighbours:  # as in CRCHistoPhenotypes
        return "as the files with classes are used"
    if ownership.is_summary(file) or ownership.is_counts_file(file):
        return "as dvcnn wrote it"
    return None


def _search(folder: Path, wants_results: bool, left_out: LeftOut) -> list[Path]:
    """The point files below `folder`. Beside the user's own, our results are no input."""
    below = files_below(folder, left_out)
    neighbours = {file.name for file in below}
    results, others = [], []
    for file in below:
        if file.suffix.lower() in image_files.ENDINGS:
            if label_images.is_candidate(file):
                others.append(file)
        elif reason := _reason_to_leave_out(file, neighbours):
            left_out.add(file, reason)
        elif ownership.is_result(file):
            results.append(file)
        else:
            others.append(file)

    if not results and not others:
        left_out.report()
        raise InputError(
            f"{folder} holds no point files ({', '.join(readers.ENDINGS)}) or label images."
        )
    if wants_results or not others:
        return [*results, *others]
    for file in results:
        left_out.add(file, "as dvcnn wrote it")
    return others


def _has_probabilities(table: PointTable) -> bool:
    return any(str(name).startswith(PREFIX) for name in table.extras)


def _without_labels(found: list[PointTable], left_out: LeftOut) -> list[PointTable]:
    """A folder of predictions may hold the labels, too. Those have no probabilities."""
    if not any(map(_has_probabilities, found)):
        return found
    kept = []
    for table in found:
        if table.was_searched_for and len(table.rows) and not _has_probabilities(table):
            left_out.add(table.source, "as the predictions beside it have probabilities")
        else:
            kept.append(table)
    return kept


def _read_files(files: list[Path], given: set[Path], left_out: LeftOut) -> list[PointTable]:
    """Beside tables, a grey picture that was not `given` by name need not be a label image."""
    has_tables = any(file.suffix.lower() not in label_images.ENDINGS for file in files)
    found = []
    for file in files:
        try:
            found.append(replace(readers.read_points(file), was_searched_for=file not in given))
        except InputError:
            if file in given or not has_tables or file.suffix.lower() not in label_images.ENDINGS:
                raise
            left_out.add(file, "as it is not a label image")
    return found


def read_tables(points: PointSource, wants_results: bool = False) -> list[PointTable]:
    """Every table that `points` names.

    From a folder with both, the user's labels are taken, or the predictions if `wants_results`.
    """
    if isinstance(points, np.ndarray):
        raise InputError("Give points as a DataFrame, whose columns say which is x and which is y.")
    left_out = LeftOut()
    if isinstance(points, pd.DataFrame):
        found = [tables.read_points(points, "the table")]
    else:
        paths = as_paths(points, "A point file's name")
        files = []
        for path in paths:
            files += _search(path, wants_results, left_out) if path.is_dir() else [path]
        found = _read_files(each_once(files, left_out), set(paths), left_out)
    if wants_results:
        found = _without_labels(found, left_out)
    for table in found:
        for what, count in (+table.left_out).items():
            left_out.add(f"{what} in {table.source} ({count:,})", "as they are not nuclei")
    left_out.report()
    return found


def file_label(table: PointTable) -> str:
    """The name of the image that a table's file is named after."""
    if table.path is None:
        return table.source
    label = readable(readers.without_ending(table.path.absolute()))
    return label_images.SUFFIX.sub("", label) if table.image_size else label


def _names_a_neighbour(table: PointTable, image: Path) -> bool:
    """Whether the table's file is named after another image in the folder of `image`."""
    if not image.is_file():  # it is in memory, or only its name is known
        return False
    stem = names.parse(file_label(table)).file_stem
    others = (file for file in image.parent.iterdir() if file.suffix.lower() in image_files.ENDINGS)
    return any(names.parse(readable(file)).stem == stem for file in others)


def _owners_by_file(
    unnamed: list[PointTable], aliases: Mapping[str, list[str]], is_alone: bool
) -> dict[PointTable, str | None]:
    """The image of each table without an image column. `is_alone` if there is only one table."""
    matched = names.match(map(file_label, unnamed), aliases, are_point_files=True)
    image_of = {table: matched.get(file_label(table)) for table in unnamed}
    if len(aliases) == 1:
        ((image, paths),) = aliases.items()
        for table in unnamed:
            is_in_doubt = table.was_searched_for or _names_a_neighbour(table, Path(paths[0]))
            if is_alone or not is_in_doubt:
                image_of[table] = image
    return image_of


def owners(found: list[PointTable], aliases: Mapping[str, list[str]]) -> list[pd.Series]:
    """For each table, the image of each row, or NaN if that image is not among `aliases`.

    A row is for the image that its `image` column names, or else that its file is named after.
    A file that is given by name for a single image needs neither.
    """
    written = {name for table in found for name in table.rows.get("image", pd.Series()).unique()}
    by_column = names.match(sorted(written - {""}), aliases)
    if len(aliases) == 1:
        by_column[""] = next(iter(aliases))
    unnamed = [table for table in found if "image" not in table.rows]
    by_file = _owners_by_file(unnamed, aliases, is_alone=len(found) == 1)

    result = []
    for table in found:
        if "image" not in table.rows:
            result.append(pd.Series(by_file[table], table.rows.index, dtype="str"))
            continue
        column = table.rows.image
        blank = (column == "").sum()
        if blank and len(aliases) > 1:
            raise InputError(f"{blank:,} rows of {table.source} name no image.")
        result.append(column.map(by_column).astype("str"))
    return result
