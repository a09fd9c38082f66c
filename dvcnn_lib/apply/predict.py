"""Find or classify the nuclei of images and slides."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dvcnn_lib.apply import tiles
from dvcnn_lib.apply.formats import readers, writers
from dvcnn_lib.apply.formats.points import Unit
from dvcnn_lib.apply.inputs import Inputs, Paths, gather, log
from dvcnn_lib.apply.outputs import Outputs
from dvcnn_lib.apply.progress import Progress
from dvcnn_lib.apply.results import Results
from dvcnn_lib.errors import IncompleteError, InputError
from dvcnn_lib.models import store

Planned = dict[str, list[tuple[tiles.Tile, np.ndarray]]]


def _restrict(inputs: Inputs, path: Path) -> Any:
    """Read the region, in our coordinates, and leave out the points beyond it."""
    import shapely

    from dvcnn_lib.apply.formats.geojson import read_region

    if len(inputs.subjects) + len(inputs.failures) > 1:
        raise InputError("A region belongs to one image, but several were given.")
    (picture,) = (subject.picture for subject in inputs.subjects.values())
    region = shapely.transform(
        read_region(readers.read_text(path), str(path)), lambda xy: xy + picture.origin
    )
    if not region.intersects(shapely.box(0, 0, *picture.size)):
        raise InputError(
            f"The region in {path} lies outside {picture.name}. Is it of another image?"
        )
    inputs.files.append(path)
    if inputs.nuclei is not None:
        keep = tiles.inside(region, inputs.nuclei[["x", "y"]].to_numpy(float))
        inputs.nuclei, inputs.extras = inputs.nuclei[keep], inputs.extras[keep]
    return region


def _plan(inputs: Inputs, model_mpp: float, region: Any, measure: bool) -> Planned:
    if inputs.nuclei is None:
        return {
            name: list(tiles.plan(s, model_mpp, None, region, measure, tiles.TILE))
            for name, s in inputs.subjects.items()
        }
    xy, owned = inputs.nuclei[["x", "y"]].to_numpy(float), inputs.nuclei.groupby("image").indices
    planned = {}
    for name, subject in inputs.subjects.items():
        rows = np.asarray(owned.get(name, []), int)
        planned[name] = [
            (tile, rows[own])
            for tile, own in tiles.plan(subject, model_mpp, xy[rows], region, measure, tiles.TILE)
        ]
    return planned


def _set_aside(inputs: Inputs, planned: Planned, failed: dict[tiles.Tile, str]) -> None:
    """Take the unreadable tiles out of the plan, and note their places."""
    for name, pairs in list(planned.items()):
        bad = [tile for tile, _ in pairs if tile in failed]
        if not bad:
            continue
        where = getattr(bad[0].picture, "path", name)
        planned[name] = [(tile, rows) for tile, rows in pairs if tile not in failed]
        if not planned[name]:
            inputs.failures[name] = f"Cannot read {where}: {failed[bad[0]]}."
            del planned[name]
            continue
        boxes = (np.round(tile.box * np.tile(tile.step, 2)).astype(int) for tile in bad)
        places = "; ".join(
            f"x {left} to {right}, y {top} to {bottom}" for left, top, right, bottom in boxes
        )
        inputs.failures[name] = (
            f"Cannot read {where} at {places}: {failed[bad[0]]}. The nuclei there are missing."
        )


def predict(
    images: Paths | np.ndarray,
    points: Paths | pd.DataFrame | None = None,
    *,
    mpp: float | None = None,
    model: str | Path = "context",
    out: str | Path | None = None,
    summary: str | Path | None = None,
    overlay: str | Path | None = None,
    region: str | Path | None = None,
    units: Unit | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Classify the nuclei at `points`, or find them first.

    Args:
        images: Files, folders or slides; or one (height, width, 3) array.
        points: Point files or folders of them; or a table with x and y.
        mpp: µm per pixel. Needed if a file does not say, and used instead if it does.
        model: `context`, `dual`, or a folder that `train` wrote.
        out: A `.csv`, `.geojson` or `.parquet` file to stream the nuclei to. A stopped run
            with the same `out` continues.
        summary: A `.csv` file for one row per image.
        overlay: A `.png` or `.jpg` file for a picture of the result.
        region: QuPath annotations (GeoJSON) to stay inside.
        units: `px` or `um`, for a table that does not name its unit.
        scheduler: The address of a Dask scheduler to send the tiles to.

    Returns:
        A row per nucleus, with image, id, x, y, class, p_<class>... and the input's other columns.
        With `out`, where the nuclei may not fit in memory, one summary row per image instead.

    Raises:
        InputError: Before any work, if an input or an output cannot be used.
        IncompleteError: After the rest is finished, if an image or a tile was unreadable.
    """
    saved = store.load(model)
    if points is None and not saved.finds_nuclei:
        raise InputError(
            f"The model {model} does not find nuclei. Pass --points, or use --model context."
        )
    inputs = gather(images, points, mpp, units)
    area = _restrict(inputs, Path(region)) if region else None
    paths = (Path(path).expanduser() if path else None for path in (out, summary, overlay))
    outputs = Outputs(
        next(paths), next(paths), next(paths), len(inputs.subjects) + len(inputs.failures) > 1
    )
    outputs.check(list(inputs.subjects), inputs.files)
    log.info("Model %s is for %s. Research use only.", model, saved.card["tissue"])

    with tempfile.TemporaryDirectory() as scratch:
        resumable = outputs.out and not isinstance(images, np.ndarray)
        progress = Progress(
            outputs.out.with_name(f".{outputs.out.name}.tiles")
            if outputs.out and resumable
            else Path(scratch),
            model,
            area,
        )
        planned = _plan(inputs, saved.card["mpp"], area, summary is not None)
        failed = progress.run([tile for pairs in planned.values() for tile, _ in pairs], scheduler)
        _set_aside(inputs, planned, failed)
        if not planned:
            raise InputError("\n".join(inputs.failures.values()))
        results = Results(inputs, saved.classes, progress, planned)
        outputs.write(results)
        table = results.summary() if out else pd.concat(results.tables(), ignore_index=True)
        if outputs.summary:
            writers.write_csv(outputs.summary, [table if out else results.summary()])
        if inputs.failures:
            raise IncompleteError("\n".join(inputs.failures.values()), table)
        progress.clear()
    return table
