"""The tables that `evaluate` compares, read as `predict` reads points."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from dvcnn_lib.apply import names, point_files
from dvcnn_lib.apply.formats.points import PointTable, Unit
from dvcnn_lib.apply.formats.probabilities import probabilities
from dvcnn_lib.apply.images import ImageSet, ImageSource, check_mpp, find_images, scale_of
from dvcnn_lib.apply.nuclei import place_nuclei, report_strangers
from dvcnn_lib.apply.point_files import PointSource
from dvcnn_lib.apply.search import listed, log
from dvcnn_lib.apply.units import Canvas, UnknownScaleError
from dvcnn_lib.errors import InputError

type Aliases = dict[str, list[str]]  # for each image, what a table may call it


@dataclass(frozen=True, eq=False)
class Side:
    """The prediction or the truth. Both tables are numbered from 0."""

    table: pd.DataFrame  # image, id, has_id, x, y and class. x and y may be NaN, and class ""
    p: pd.DataFrame  # a column of probabilities for each class, if there are any
    no_positions: InputError | None = None  # why its positions cannot be used, if it has some
    # What had to be taken on trust, because the images were not given
    assumes_pixels: bool = False  # it names no unit
    assumes_no_bounds: bool = False  # it is in QuPath's coordinates

    @property
    def xy(self) -> np.ndarray:
        """(N, 2) positions in pixels."""
        return self.table[["x", "y"]].to_numpy(float)

    def where(self, keep: np.ndarray) -> "Side":
        """Only the rows for which `keep` is true."""
        table, p = self.table[keep].reset_index(drop=True), self.p[keep].reset_index(drop=True)
        return replace(self, table=table, p=p)


def _written_names(table: PointTable, is_alone: bool) -> list[str]:
    """What a table calls its images. A lone file without an image column does not say."""
    if "image" in table.rows:
        return [name for name in table.rows.image.unique() if name]
    return [point_files.file_label(table)] if table.was_searched_for or not is_alone else []


def _images_named_in(tables: list[PointTable]) -> Aliases:
    """The images that the tables speak of, under the shortest names that keep them apart."""
    written = [name for table in tables for name in _written_names(table, len(tables) == 1)]
    distinct = list({names.folded(name): name for name in written}.values())
    namesakes = Counter(PureWindowsPath(name).name for name in distinct)  # takes either slash
    aliases = {}
    for name in distinct:
        short = PureWindowsPath(name).name
        aliases[short if namesakes[short] == 1 else name] = [name]
    return aliases


def _owners_or_own_names(tables: list[PointTable], aliases: Aliases) -> list[pd.Series]:
    """The image of each row. One that the other side lacks keeps the name that it has here."""
    owners = []
    for table, owner in zip(tables, point_files.owners(tables, aliases), strict=True):
        if owner.isna().any() and not _written_names(table, len(tables) == 1):
            raise InputError(
                f"One table covers several images, and {table.source} does not say which it is "
                "of. Add an image column."
            )
        owners.append(owner.fillna(table.rows.get("image", point_files.file_label(table))))
    return owners


def _without_positions(table: PointTable) -> PointTable:
    rows = table.rows.assign(x=np.nan, y=np.nan)
    return replace(table, rows=rows, unit="px", magnification=None)


def _side(
    tables: list[PointTable],
    owners: list[pd.Series],
    canvases: dict[str, Canvas],
    unit: Unit | None,
) -> Side:
    no_positions = None
    try:
        nuclei = place_nuclei(tables, owners, canvases, unit)
    except UnknownScaleError as error:  # ids may still pair the rows
        no_positions = error
        nuclei = place_nuclei(list(map(_without_positions, tables)), owners, canvases, unit)
    p = probabilities(nuclei.extras, set(nuclei.table["class"].unique()))
    is_blind = not any(canvas.picture for canvas in canvases.values())
    return Side(
        nuclei.table,
        p,
        no_positions,
        assumes_pixels=is_blind and not all(table.unit or unit for table in tables),
        assumes_no_bounds=is_blind and any(table.tool == "qupath" for table in tables),
    )


def _on_shared_images(predicted: Side, truth: Side, in_truth: set[str]) -> Side:
    """The prediction without the images that the truth says nothing of."""
    ours, theirs = predicted.table.image.unique(), truth.table.image.unique()
    unknown = [name for name in ours if name not in in_truth]
    if len(ours) and len(unknown) == len(ours):
        raise InputError(
            f"The tables have no image in common: one has {ours[0]}, the other {theirs[0]}."
        )
    if unknown:
        log.warning("Left out, as the truth does not have these images: %s.", listed(unknown))
    if absent := sorted(set(theirs) - set(ours)):
        log.warning("With no prediction, their nuclei count as missed: %s.", listed(absent))
    return predicted.where(predicted.table.image.isin(in_truth).to_numpy())


def _canvases_of(images: ImageSet, mpp: float | None) -> dict[str, Canvas]:
    if images.failures:
        raise InputError("\n".join(images.failures.values()))
    canvases = {}
    for name, picture in images.pictures.items():
        scale = scale_of(name, picture, mpp) if mpp or picture.mpp else None
        canvases[name] = Canvas(name, picture, scale)
    return canvases


def read_sides(
    predictions: Sequence[PointSource],
    truth: PointSource,
    images: ImageSource | None,
    mpp: float | None,
    unit: Unit | None,
) -> tuple[list[Side], Side]:
    """The predictions and the truth, in our coordinates and with the same names for the images."""
    check_mpp(mpp)
    sources = [point_files.read_tables(source, wants_results=True) for source in predictions]
    sources.append(point_files.read_tables(truth))
    if images is None:
        aliases = next(filter(None, map(_images_named_in, sources)), {"image": ["image"]})
        owners = [_owners_or_own_names(tables, aliases) for tables in sources]
        scale = None if mpp is None else np.array([mpp, mpp], float)
        named = {name for owner in chain(*owners) for name in owner.unique()}
        canvases = {name: Canvas(name, None, scale) for name in named}
    else:
        found = find_images(images)
        aliases, canvases = found.aliases, _canvases_of(found, mpp)
        owners = [point_files.owners(tables, aliases) for tables in sources]
        for tables, owner in zip(sources, owners, strict=True):
            report_strangers(tables, owner, example=next(iter(aliases)))

    *our_sides, their_side = (
        _side(tables, owner, canvases, unit) for tables, owner in zip(sources, owners, strict=True)
    )
    if their_side.table.empty:
        raise InputError("The truth has no nuclei.")
    # A file without rows says that its image has no nuclei.
    empty_files = [point_files.file_label(table) for table in sources[-1] if table.rows.empty]
    without_nuclei = names.match(empty_files, aliases, are_point_files=True).values()
    in_truth = {*their_side.table.image.unique(), *without_nuclei}
    return [_on_shared_images(side, their_side, in_truth) for side in our_sides], their_side
