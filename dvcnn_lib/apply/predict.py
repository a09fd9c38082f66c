"""Find or classify the nuclei of images and slides.

The steps are a module each: `images`, `nuclei`, `tiles`, `inference` and `destinations`.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from dvcnn_lib.apply import regions, tiles
from dvcnn_lib.apply.cache import TileCache
from dvcnn_lib.apply.destinations import Destinations
from dvcnn_lib.apply.formats.points import Unit
from dvcnn_lib.apply.formats.text import readable
from dvcnn_lib.apply.images import ImageSource, find_images, scale_of
from dvcnn_lib.apply.inference import ModelReference
from dvcnn_lib.apply.nuclei import Nuclei, read_nuclei
from dvcnn_lib.apply.point_files import PointSource, read_tables
from dvcnn_lib.apply.results import Predictions
from dvcnn_lib.apply.search import log
from dvcnn_lib.apply.tiles import ScaledImage, Tile
from dvcnn_lib.errors import IncompleteError, InputError
from dvcnn_lib.files import as_path
from dvcnn_lib.models import store

Plan = dict[str, list[Tile]]  # by image


def _load_model(model: str | Path, must_find: bool) -> store.Saved:
    saved = store.load(model)
    if must_find and not saved.finds_nuclei:
        raise InputError(
            f"The model {model} does not find nuclei. Pass --points, or use --model context."
        )
    if model in store.SHIPPED and Path(model, store.CARD).exists():
        log.warning("%s is the shipped model. For your folder, write ./%s.", model, model)
    return saved


def _inside(nuclei: Nuclei, region: regions.Region) -> Nuclei:
    is_inside = regions.contains(region, nuclei.xy)
    if is_inside.all():
        return nuclei
    log.warning("Left out, as they lie outside the region: %s points.", f"{(~is_inside).sum():,}")
    return nuclei.where(is_inside)


def _plan(
    images: dict[str, ScaledImage],
    nuclei: Nuclei | None,
    region: regions.Region,
    measures_tissue: bool,
) -> Plan:
    if nuclei is None:
        return {name: tiles.plan_search(image, region) for name, image in images.items()}
    xy = nuclei.xy
    rows_of = nuclei.table.groupby("image").indices
    plan = {}
    for name, image in images.items():
        rows = np.asarray(rows_of.get(name, []), int)
        plan[name] = tiles.plan_points(image, xy[rows], rows, region, measures_tissue)
    return plan


def _place_of(tile: Tile) -> str:
    left, top = np.round(tile.area.start * tile.image.step).astype(int)
    right, bottom = np.round(tile.area.stop * tile.image.step).astype(int)
    return f"(x {left} to {right}, y {top} to {bottom})"


def _finished(plan: Plan, unreadable: dict[Tile, str]) -> tuple[Plan, dict[str, str]]:
    """The plan without its unreadable tiles, and a message for each image that had some."""
    finished, failures = {}, {}
    for name, planned in plan.items():
        good = [tile for tile in planned if tile not in unreadable]
        bad = [tile for tile in planned if tile in unreadable]
        if good or not bad:
            finished[name] = good
        if bad:
            file = bad[0].image.picture.path or name
            where = f" at {', '.join(map(_place_of, bad))}" if good else ""
            loss = " The nuclei there are missing." if good else ""
            failures[name] = readable(f"Cannot read {file}{where}: {unreadable[bad[0]]}.{loss}")
    return finished, failures


def predict(
    images: ImageSource,
    points: PointSource | None = None,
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

    Whatever is left out is named, with the reason, in a warning of the logger `dvcnn`.

    Args:
        images: Files, folders or slides; or one (height, width, 3) array or Pillow image.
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
    saved = _load_model(model, must_find=points is None)
    destinations = Destinations.of(out, summary, overlay)
    with destinations.claimed(), tempfile.TemporaryDirectory() as scratch:
        # Find the images.
        found = find_images(images)
        scales = {name: scale_of(name, picture, mpp) for name, picture in found.pictures.items()}
        input_files = list(found.files)

        # Read the region and the points.
        area, nuclei = None, None
        if region is not None:
            input_files.append(as_path(region, "--region"))
            files = regions.find_files(input_files[-1], found)
            (area,) = regions.read_regions(files, found, input_files[-1]).values()
        if points is not None:
            tables = read_tables(points)
            input_files += [table.path for table in tables if table.path]
            nuclei = _inside(read_nuclei(tables, found, scales, units), area)
            del tables  # which may take gigabytes
        destinations.check(list(found.aliases), input_files)
        log.info("Model %s is for %s. Research use only.", model, saved.card["tissue"])

        # Plan the tiles.
        scaled = {
            name: ScaledImage.for_model(picture, scales[name], saved.card["mpp"])
            for name, picture in found.pictures.items()
        }
        plan = _plan(scaled, nuclei, area, measures_tissue=summary is not None)

        # Analyse each tile. Pixels in memory have no name by which a later run could know them.
        folder = Path(scratch)
        if destinations.nuclei and found.files:
            folder = destinations.nuclei.with_name(f".{destinations.nuclei.name}.tiles")
        cache = TileCache(folder, ModelReference.to(model, saved), area)
        unreadable = cache.fill([tile for planned in plan.values() for tile in planned], scheduler)
        finished, failures = _finished(plan, unreadable)
        failures = found.failures | failures
        if not finished:
            raise InputError("\n".join(failures.values()))

        # Write.
        predictions = Predictions(saved.classes, finished, cache.result, nuclei, failures)
        destinations.write(predictions, scaled)
        destinations.remove_stale(predictions, input_files)
        table = predictions.summary if out else pd.concat(predictions.tables(), ignore_index=True)
        if failures:
            raise IncompleteError("\n".join(failures.values()), table)
        cache.clear()
    return table
