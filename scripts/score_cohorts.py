"""Score a saved model on the test part of each cohort, through `dvcnn.predict` as a user would.

    DVCNN_COHORTS=FOLDER python scripts/score_cohorts.py MODEL

The counts go beside the record that the model's card names. `ship.py` does this too.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from PIL import Image

import dvcnn_lib
from dvcnn_lib.detection import cohorts, matching, outlines, restaining
from dvcnn_lib.experiments import measures, records
from dvcnn_lib.models import store
from dvcnn_lib.paths import RESULTS


class Condition(NamedTuple):
    """What is done to each image, and the µm per pixel that the model is told."""

    change: Callable[[np.ndarray], np.ndarray] = np.asarray
    mpp: float = cohorts.MPP


def _stains(haematoxylin: float, eosin: float, rest: float = 1) -> Condition:
    return Condition(partial(restaining.restain, amounts=[haematoxylin, eosin, rest]))


UNCHANGED = {"unchanged": Condition()}
CHANGED = {
    "haematoxylin × 1.5, eosin × 0.6": _stains(1.5, 0.6),
    "haematoxylin × 0.6, eosin × 1.5": _stains(0.6, 1.5),
    "stains half as dense": _stains(0.5, 0.5, 0.5),
    "stains twice as dense": _stains(2, 2, 2),
    "JPEG quality 70": Condition(partial(restaining.jpeg, quality=70)),
    "scale 10% too small": Condition(mpp=0.45),
    "scale 10% too large": Condition(mpp=0.55),
}
TRIED_CHANGED = ("consep", "monuseg")


def _predict(images: Path, points: pd.DataFrame | None, mpp: float, model: Path) -> pd.DataFrame:
    """The nuclei with their outlines. An image that is refused has none, so all are missed."""
    out = images.with_name("found.parquet" if points is None else "given.parquet")
    try:
        dvcnn_lib.predict(images, points, mpp=mpp, model=model, units="px", out=out)
    except dvcnn_lib.IncompleteError as error:
        print(error)
    return pd.read_parquet(out)


def _centre_outcomes(predicted: pd.DataFrame, cohort: cohorts.Cohort) -> pd.DataFrame:
    truth = cohort.nuclei if len(cohort.nuclei) else cohort.centres
    truth = truth.rename(columns={"label": "class"})
    predicted = predicted.drop(columns="geometry", errors="ignore")
    return dvcnn_lib.evaluate(predicted, truth, by="position", merge=cohorts.STROMAL).outcomes


def _outline_outcomes(found: pd.DataFrame, cohort: cohorts.Cohort) -> pd.DataFrame:
    tables = []
    for image, instances in cohort.instances.items():
        own = found[found.image == image]
        corners = [shapely.get_coordinates(shape) for shape in shapely.from_wkb(own.geometry)]
        pairs = len(outlines.match(corners, instances)[0])
        marked = np.full((cohort.centres.image == image).sum(), matching.UNLABELLED)
        paired = np.arange(pairs)  # only their number matters
        table = matching.outcomes(np.full(len(own), "nucleus"), marked, paired, paired)
        tables.append(table.assign(image=image))
    return pd.concat(tables)


def _outcomes(
    saved: store.Saved, cohort: cohorts.Cohort, condition: Condition
) -> dict[str, pd.DataFrame]:
    """A row for each nucleus in each measure that the model and the cohort allow, by its ending."""
    tables = {}
    with tempfile.TemporaryDirectory() as scratch:
        images = Path(scratch, "images")
        images.mkdir()
        for name, pixels in cohort.images.items():
            Image.fromarray(condition.change(pixels)).save(images / f"{name}.bmp")

        if len(cohort.nuclei):
            given = _predict(images, cohort.centres, condition.mpp, saved.folder)
            tables[""] = _centre_outcomes(given, cohort)
        if saved.finds_nuclei:
            found = _predict(images, None, condition.mpp, saved.folder)
            tables["-detection"] = _centre_outcomes(found, cohort)
            if saved.outlines_nuclei and cohort.instances:
                tables["-outlines"] = _outline_outcomes(found, cohort)
    return tables


def score(saved: store.Saved) -> None:
    """Write the tables `<cohort>`, `<cohort>-detection` and `<cohort>-outlines` of its record."""
    for name in cohorts.TESTED:
        cohort = cohorts.read(name, "test")
        conditions = UNCHANGED | CHANGED if name in TRIED_CHANGED else UNCHANGED
        counts: dict[str, list[pd.DataFrame]] = {}
        for words, condition in conditions.items():
            for ending, outcomes in _outcomes(saved, cohort, condition).items():
                counts.setdefault(name + ending, []).append(measures.count(outcomes, words))
        for measure, parts in counts.items():
            record = RESULTS / saved.card["provenance"]["record"]
            records.write_table(record, measure, pd.concat(parts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="context, dual, or a folder that ship.py wrote")
    score(store.load(parser.parse_args().model))
