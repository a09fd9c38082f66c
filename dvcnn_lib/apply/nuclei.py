"""The second step: the user's points as one table, with each nucleus once, on its own image."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from dvcnn_lib.apply import point_files, repeats, units
from dvcnn_lib.apply.formats.points import CLICKED, PointTable, Unit
from dvcnn_lib.apply.formats.tables import ROLES, column_key
from dvcnn_lib.apply.images import ImageSet
from dvcnn_lib.apply.search import LeftOut, log
from dvcnn_lib.apply.units import Batch, Canvas
from dvcnn_lib.errors import InputError

TEXT_COLUMNS = ("class", "kind", "feature")


@dataclass(frozen=True, eq=False)
class Nuclei:
    """Given nuclei, in input order and in our coordinates. Both tables are numbered from 0."""

    #: image, id, x, y, class; has_id, which is False where we numbered a row; outline, a Shapely
    #: geometry or None; and feature, GeoJSON text as QuPath gave it. class and feature may be "".
    table: pd.DataFrame
    extras: pd.DataFrame  # the user's other columns, row for row

    @property
    def xy(self) -> np.ndarray:
        """(N, 2) positions."""
        return self.table[["x", "y"]].to_numpy(float)

    @property
    def outlines(self) -> np.ndarray:
        """(N,) Shapely geometries, with None for a nucleus that has no outline."""
        return np.asarray(self.table.outline.to_numpy())

    def where(self, keep: np.ndarray) -> "Nuclei":
        """Only the rows for which `keep` is true."""
        return Nuclei(
            self.table[keep].reset_index(drop=True), self.extras[keep].reset_index(drop=True)
        )


def report_strangers(tables: list[PointTable], owners: list[pd.Series], example: str) -> None:
    """Name the points whose image was not given. If that is all of them, something is wrong."""
    strangers: Counter[str] = Counter()
    for table, owner in zip(tables, owners, strict=True):
        written = table.rows.get("image", pd.Series(table.source, owner.index))
        strangers.update(written[owner.isna()].value_counts(sort=False).to_dict())
    if strangers and strangers.total() == sum(map(len, owners)):
        table = next(table for table in tables if len(table.rows))
        problem = "it has no image column, and is named after none of them"
        if "image" in table.rows:
            problem = f"its first row is for {table.rows.image.iloc[0]}"
        raise InputError(
            f"No point in {table.source} is for the given images, such as {example}: {problem}."
        )
    left_out = LeftOut()
    reason = f"as these {strangers.total():,} points are for images that were not given"
    for name, count in strangers.items():
        left_out.add(f"{name} ({count:,})", reason)
    left_out.report()


def _units(batches: list[Batch], given: Unit | None) -> dict[PointTable, Unit]:
    """The unit of each table. Plain tables that name none are judged together."""
    decided: dict[PointTable, Unit] = {}
    unnamed = defaultdict(list)
    for batch in batches:
        table = batch.table
        if unit := table.unit or given:
            decided[table] = unit
        else:  # ImageJ's unit depends on the image, so each of its tables has its own
            unnamed[table if table.tool == "imagej" else None].append(batch)
    for group in unnamed.values():
        decided |= dict.fromkeys((batch.table for batch in group), units.unnamed_unit(group))
    return decided


def _placed_rows(batch: Batch, unit: Unit) -> pd.DataFrame:
    """The batch's rows in our coordinates."""
    x, y = units.to_pixels(batch, unit).T
    rows = batch.table.rows.iloc[batch.rows].assign(image=batch.canvas.name, x=x, y=y)
    if "outline" in rows:
        rows["outline"] = shapely.transform(
            rows.outline.to_numpy(), lambda xy: units.converted(batch._replace(xy=xy), unit)
        )
    return rows


def _distinct(columns: pd.Index) -> list[str]:
    """Column names, with .1, .2 and so on after repeats."""
    seen: Counter[str] = Counter()
    names = []
    for name in map(str, columns):
        names.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names


def _joined(tables: list[PointTable], batches: list[Batch], unit: Unit | None) -> Nuclei:
    """All the batches as one table, in input order."""
    unit_of = _units(batches, unit)
    starts = np.cumsum([0, *(len(table.rows) for table in tables)])
    start_of = dict(zip(tables, starts, strict=False))
    parts = []
    for batch in batches:
        rows = _placed_rows(batch, unit_of[batch.table])
        rows.index = start_of[batch.table] + batch.rows
        has_id = "id" in rows
        # The class files of CRCHistoPhenotypes are one table in four parts.
        source = -1 if batch.table.tool == "crc" else start_of[batch.table]
        parts.append(
            rows.assign(id=rows.id if has_id else rows.index + 1, has_id=has_id, source=source)
        )
    empty = pd.DataFrame(columns=["image", "id", "x", "y", "has_id", "source"])
    table = pd.concat(parts or [empty]).sort_index()
    for name in TEXT_COLUMNS:
        table[name] = table[name].fillna("").astype(str) if name in table else ""
    if "outline" not in table:
        table["outline"] = None
    table["outline"] = table.outline.to_numpy(object, na_value=None)
    table["layer"] = 2 * table.pop("source") + (table.kind == CLICKED)

    own_columns = [each.extras.set_axis(_distinct(each.extras.columns), axis=1) for each in tables]
    extras = pd.concat(own_columns, ignore_index=True).loc[table.index]
    return Nuclei(table.reset_index(drop=True), extras.reset_index(drop=True))


def _without_repeats(nuclei: Nuclei, canvases: Mapping[str, Canvas]) -> Nuclei:
    """Each nucleus once, with its agreed class and the columns of all its rows."""
    table, extras = nuclei.table, nuclei.extras
    first = repeats.first_rows(table, {name: canvas.origin for name, canvas in canvases.items()})
    is_first = first == np.arange(len(table))
    if is_first.all():
        return nuclei

    is_repeated = np.isin(first, first[~is_first])
    classes, disputed = repeats.agreed_classes(table[is_repeated], first[is_repeated])
    table.loc[classes.index, "class"] = classes
    for name in extras:
        others = extras.loc[~is_first, name].groupby(first[~is_first]).first()
        extras[name] = extras[name].fillna(others)
        if column_key(name) in ROLES["class"]:
            extras[name] = extras[name].astype(object)
            extras.loc[classes.index, name] = classes

    log.warning(
        "%s points repeat a nucleus or were clicked on one. Each nucleus counts once.",
        f"{(~is_first).sum():,}",
    )
    if disputed:
        log.warning("%s nuclei were given two classes, and so have none.", f"{disputed:,}")
    return nuclei.where(is_first)


def place_nuclei(
    tables: list[PointTable],
    owners: list[pd.Series],
    canvases: Mapping[str, Canvas],
    unit: Unit | None,
) -> Nuclei:
    """Put the rows of `tables` on their images.

    Args:
        tables: From `point_files.read_tables`.
        owners: From `point_files.owners`.
        canvases: What is known of each image. The rows for any other are left out.
        unit: Of the tables that name none.
    """
    if unit not in (None, "px", "um"):
        raise InputError(f"units is {unit!r}, but must be px or um.")
    batches = []
    for table, owner in zip(tables, owners, strict=True):
        xy = table.rows[["x", "y"]].to_numpy(float)
        for image, rows in owner.groupby(owner).indices.items():
            if image in canvases:
                batches.append(Batch(table, canvases[str(image)], rows, xy[rows]))
    nuclei = _without_repeats(_joined(tables, batches, unit), canvases)
    return Nuclei(nuclei.table.drop(columns=["kind", "layer"]), nuclei.extras)


def read_nuclei(
    tables: list[PointTable], images: ImageSet, scales: Mapping[str, np.ndarray], unit: Unit | None
) -> Nuclei:
    """The nuclei of `tables` on `images`, whose µm per pixel are `scales`."""
    for table in tables:
        if table.rows.x.isna().any():
            raise InputError(f"{table.source} has no position columns, such as x and y.")
    canvases = {
        name: Canvas(name, picture, scales[name]) for name, picture in images.pictures.items()
    }
    owners = point_files.owners(tables, images.aliases)
    report_strangers(tables, owners, example=next(iter(images.aliases)))
    nuclei = place_nuclei(tables, owners, canvases, unit)

    left_out = LeftOut()
    with_points = set(nuclei.table.image.unique())
    for name in images.pictures:
        if name not in with_points:
            left_out.add(name, "as no point is for it")
    left_out.report()
    return nuclei
