"""The user's images, each with its scale and its points, all checked before any work starts."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from dvcnn_lib.apply.formats import images as image_files
from dvcnn_lib.apply.formats import readers, tables
from dvcnn_lib.apply.formats.picture import MPP_RANGE, Picture
from dvcnn_lib.apply.formats.points import Points, Unit, place, zoom
from dvcnn_lib.errors import InputError

log = logging.getLogger("dvcnn")

Paths = str | Path | Sequence[str | Path]
_ENDING = re.compile(
    "(" + "|".join(map(re.escape, image_files.ENDINGS)) + ")( - .*)?$", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Subject:
    """One image to work on."""

    picture: Picture
    mpp: np.ndarray  # µm per pixel, across and down


@dataclass(eq=False)
class Inputs:
    """Everything that a command was given."""

    subjects: dict[str, Subject] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # by image
    files: list[Path] = field(default_factory=list)
    #: image, id, x, y, class and feature, in input order and our coordinates; None without points.
    nuclei: pd.DataFrame | None = None
    extras: pd.DataFrame = field(default_factory=pd.DataFrame)  # the user's columns, row for row


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [
        Path(path).expanduser() for path in ([paths] if isinstance(paths, str | Path) else paths)
    ]


def image_key(name: str) -> str:
    """An image's name without its letter case, folder and ending, on which tools differ."""
    return _ENDING.sub("", re.split(r"[\\/]", name)[-1]).casefold()


def read_tables(points: Paths | pd.DataFrame) -> tuple[list[Points], list[Path]]:
    """The point tables, and the files that they came from."""
    if isinstance(points, np.ndarray):
        raise InputError("Give points as a DataFrame, whose columns say which is x and which is y.")
    if isinstance(points, pd.DataFrame):
        return [tables.from_frame(points, "the table")], []
    files = readers.find_point_files(as_paths(points))
    return [readers.read_points(file) for file in files], files


def _scale(picture: Picture, mpp: float | None) -> np.ndarray:
    if mpp is None and picture.mpp is None:
        raise InputError(
            f"{picture.name} does not say its scale. Pass --mpp with its µm per pixel: "
            "about 0.5 for a 20x scan, and 0.25 for 40x."
        )
    scale = np.array(picture.mpp if mpp is None else (mpp, mpp), float)
    if not ((MPP_RANGE[0] <= scale) & (scale <= MPP_RANGE[1])).all():
        raise InputError(
            f"{scale.max():g} µm per pixel for {picture.name} is outside {MPP_RANGE[0]} to "
            f"{MPP_RANGE[1]}. "
            "--mpp is about 0.5 for a 20x scan, and 0.25 for 40x."
        )
    if picture.mpp and not np.allclose(picture.mpp, scale, rtol=0.1):
        log.warning(
            "%s says %.3g µm per pixel; using the given %g.", picture.name, picture.mpp[0], mpp
        )
    return scale


def _owners(points: Points, names: list[str], by_key: dict[str, str], only_file: bool) -> pd.Series:
    """The image that each row belongs to, or NaN if that image was not given."""
    if "image" in points.table:
        written = points.table.image.astype(str)
    elif only_file and len(names) == 1:
        return pd.Series(names[0], points.table.index)
    else:
        written = pd.Series(readers.stem(points.source), points.table.index)
    if (written == "").any():
        if len(names) > 1:
            raise InputError(f"{(written == '').sum():,} rows of {points.source} name no image.")
        written = written.replace("", names[0])
    return written.map(
        {
            name: by_key.get(name.casefold()) or by_key.get(image_key(name))
            for name in written.unique()
        }
    )


def _placed(
    points: Points, table: pd.DataFrame, subject: Subject, units: Unit | None
) -> pd.DataFrame:
    """One image's rows in our coordinates, with their outlines in QuPath's."""
    xy = place(points, table[["x", "y"]].to_numpy(float), subject.picture, subject.mpp, units)
    table = table.assign(x=xy[:, 0], y=xy[:, 1])
    factor, origin = zoom(points, subject.picture, subject.mpp), subject.picture.origin
    if "feature" in table and points.tool != "qupath" and (factor != 1 or origin.any()):
        from dvcnn_lib.apply.formats.geojson import move

        table["feature"] = [text and move(text, factor, -origin) for text in table.feature]
    return table


def _add_points(inputs: Inputs, points: Paths | pd.DataFrame, units: Unit | None) -> None:
    sources, files = read_tables(points)
    inputs.files += files
    names = [*inputs.subjects, *inputs.failures]
    by_key = {image_key(name): name for name in names} | {name.casefold(): name for name in names}
    parts, extras, offset, strangers = [], [], 0, 0
    for source in sources:
        if source.table.x.isna().any():
            raise InputError(f"{source.source} has no position columns, such as x and y.")
        rows = pd.RangeIndex(offset, offset := offset + len(source.table))
        table = source.table.assign(
            image=_owners(source, names, by_key, len(sources) == 1)
        ).set_axis(rows)
        if "id" not in table:
            table["id"] = rows + 1
        strangers += table.image.isna().sum()
        extras.append(
            source.extras.set_axis(rows).set_axis(_distinct(source.extras.columns), axis=1)
        )
        groups = table.groupby("image")
        parts += [
            _placed(source, group, inputs.subjects[str(n)], units)
            for n, group in groups
            if n in inputs.subjects
        ]
    if strangers and strangers == offset:
        source = next(source for source in sources if len(source.table))
        problem = (
            f"its first row is for {source.table.image.iloc[0]}"
            if "image" in source.table
            else "it has no image column, and is named after none of them"
        )
        raise InputError(
            f"No point in {source.source} is for the given images, such as {names[0]}: {problem}."
        )
    if strangers:
        log.warning(
            "%s points are for images that were not given, and are left out.", f"{strangers:,}"
        )
    nuclei = (
        pd.concat(parts).sort_index() if parts else pd.DataFrame(columns=["image", "id", "x", "y"])
    )
    inputs.nuclei = nuclei.assign(
        **{name: nuclei[name].fillna("") if name in nuclei else "" for name in ("class", "feature")}
    )
    inputs.extras = pd.concat(extras).loc[nuclei.index]


def _distinct(columns: pd.Index) -> list[str]:
    """Column names, with .1, .2 and so on after repeats."""
    names = [str(name) for name in columns]
    return [f"{name}.{n}" if (n := names[:i].count(name)) else name for i, name in enumerate(names)]


def gather(
    images: Paths | np.ndarray,
    points: Paths | pd.DataFrame | None,
    mpp: float | None,
    units: Unit | None,
) -> Inputs:
    """Open every image's header and place every point. An unreadable image is noted, not raised."""
    if units not in (None, "px", "um"):
        raise InputError(f"units is {units!r}, but must be px or um.")
    inputs = Inputs()
    pictures = [image_files.from_array(images)] if isinstance(images, np.ndarray) else []
    if not isinstance(images, np.ndarray):
        inputs.files = image_files.find_images(as_paths(images))
    for file in inputs.files:
        try:
            pictures.append(image_files.open_image(file))
        except InputError as error:
            inputs.failures[file.stem] = f"Cannot read {file}: {error}."
    if not pictures:
        raise InputError("\n".join(inputs.failures.values()) or "No image was given.")
    inputs.subjects = {picture.name: Subject(picture, _scale(picture, mpp)) for picture in pictures}
    if points is not None:
        _add_points(inputs, points, units)
    return inputs
