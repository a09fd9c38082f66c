"""Find or classify the nuclei of images and slides.

The steps are a module each: `images`, `nuclei`, `tiles`, `inference` and `destinations`.
"""

import tempfile
from collections.abc import Mapping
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
from dvcnn_lib.apply.summary import summarise
from dvcnn_lib.apply.tiles import ScaledImage, Tile
from dvcnn_lib.errors import IncompleteError, InputError
from dvcnn_lib.files import as_path
from dvcnn_lib.models import store

type Plan = dict[str, list[Tile]]  # by image
type Regions = Mapping[str, regions.Parts]  # by image; empty if whole images count

VERSION_DIGITS = 8  # of a model's digest, which tell it from others of its name


def _load_model(model: str | Path, must_find: bool) -> store.Saved:
    saved = store.load(model)
    if must_find and not saved.finds_nuclei:
        raise InputError(
            f"The model {model} does not find nuclei. Pass --points, or use --model context."
        )
    if model in store.SHIPPED and Path(model, store.CARD).exists():
        log.warning("%s is the shipped model. For your folder, write ./%s.", model, model)
    return saved


def _model_label(saved: store.Saved) -> str:
    """What the outputs call the model, such as context@1a2b3c4d."""
    return f"{readable(saved.folder.name)}@{saved.digest[:VERSION_DIGITS]}"


def _inside(nuclei: Nuclei, region_of: Regions) -> Nuclei:
    xy = nuclei.xy
    is_inside = np.ones(len(xy), bool)
    for name, rows in nuclei.table.groupby("image").indices.items():
        is_inside[rows] = regions.contains(region_of.get(str(name)), xy[rows])
    if is_inside.all():
        return nuclei
    log.warning("Left out, as they lie outside the region: %s points.", f"{(~is_inside).sum():,}")
    return nuclei.where(is_inside)


def _plan(
    images: dict[str, ScaledImage],
    nuclei: Nuclei | None,
    region_of: Regions,
    measures_tissue: bool,
) -> Plan:
    if nuclei is None:
        return {
            name: tiles.plan_search(image, region_of.get(name)) for name, image in images.items()
        }
    xy = nuclei.xy
    rows_of = nuclei.table.groupby("image").indices
    plan = {}
    for name, image in images.items():
        rows = np.asarray(rows_of.get(name, []), int)
        plan[name] = tiles.plan_points(image, xy[rows], rows, region_of.get(name), measures_tissue)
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
        points: Point files, label images or folders of them; or a table with x and y.
        mpp: µm per pixel. It is needed if a file has no scale, and overrides a file's own.
        model: `context`, `dual`, or a folder that `train` wrote.
        out: A `.csv`, `.geojson` or `.parquet` file to stream the nuclei to. A stopped run
            with the same `out` continues.
        summary: A `.csv` file for one row per image and region.
        overlay: A `.png` or `.jpg` file for a picture of the result.
        region: QuPath annotations (GeoJSON) to stay inside, or a folder with a file for each image.
            Each class of annotation is counted apart.
        units: `px` or `um`, for a table that does not name its unit.
        scheduler: The address of a Dask scheduler to send the tiles to.

    Returns:
        A row per nucleus, with image, id, x, y, class, p_<class>..., area_um2 if there are
        outlines, region if one is given, mpp, model, and the input's other columns.
        With `out`, where the nuclei may not fit in memory, the summary instead.

    Raises:
        InputError: Before any work, if an input or an output cannot be used.
        IncompleteError: After the rest is finished, if an image or a tile was unreadable, or
            an image had no annotations.
    """
    saved = _load_model(model, must_find=points is None)
    destinations = Destinations.of(out, summary, overlay)
    with destinations.claimed(), tempfile.TemporaryDirectory() as scratch:
        # Find the images.
        found = find_images(images)
        input_files = list(found.files)

        # Read the regions and the points.
        region_of, nuclei = {}, None
        if region is not None:
            source = as_path(region, "--region")
            files = regions.find_files(source, found)
            input_files += [file for own in files.values() for file in own]
            region_of = regions.read_regions(files, found, source)
            found = regions.only_annotated(found, region_of, source)
        scales = {name: scale_of(name, picture, mpp) for name, picture in found.pictures.items()}
        if points is not None:
            tables = read_tables(points)
            input_files += [table.path for table in tables if table.path]
            nuclei = _inside(read_nuclei(tables, found, scales, units), region_of)
            del tables  # which may take gigabytes
        destinations.check(list(found.aliases), input_files)
        log.info("Model %s is for %s. Research use only.", model, saved.card["tissue"])

        # Plan the tiles.
        scaled = {
            name: ScaledImage.for_model(picture, scales[name], saved.card["mpp"])
            for name, picture in found.pictures.items()
        }
        plan = _plan(scaled, nuclei, region_of, measures_tissue=summary is not None)

        # Analyse each tile. Pixels in memory have no name by which a later run could know them.
        folder = Path(scratch)
        if destinations.nuclei and found.files:
            folder = destinations.nuclei.with_name(f".{destinations.nuclei.name}.tiles")
        cache = TileCache(folder, ModelReference.to(model, saved))
        unreadable = cache.fill([tile for planned in plan.values() for tile in planned], scheduler)
        finished, failures = _finished(plan, unreadable)
        failures = found.failures | failures
        if not finished:
            raise InputError("\n".join(failures.values()))

        # Write.
        has_outlines = (
            saved.outlines_nuclei if nuclei is None else nuclei.table.outline.notna().any()
        )
        predictions = Predictions(
            model=_model_label(saved),
            classes=saved.classes,
            scaled=scaled,
            regions=region_of,
            tiles=finished,
            result_of=cache.result,
            given=nuclei,
            has_outlines=bool(has_outlines),
            failures=failures,
        )
        counts = summarise(predictions)
        destinations.write(predictions, counts)
        destinations.remove_stale(predictions, input_files)
        table = counts if out else pd.concat(predictions.tables(), ignore_index=True)
        if failures:
            raise IncompleteError("\n".join(failures.values()), table)
        cache.clear()
    return table
