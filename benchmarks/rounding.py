"""What 8-bit integers cost the shipped models, on the cohorts' validation parts.

Needs `DVCNN_COHORTS`.
"""

import os
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import shapely
from PIL import Image
from timing import save

import dvcnn_lib
from dvcnn_lib.detection import cohorts, outlines
from dvcnn_lib.models import store, to_onnx

WITH_VALIDATION = ("consep", "brca", "monuseg", "nuinsseg")


def outline_f1(found: pd.DataFrame, cohort: cohorts.Cohort) -> float:
    """Of the outlines that overlap a marked one by more than half."""
    pairs = 0
    for image, own in found.groupby("image"):
        corners = map(shapely.get_coordinates, shapely.from_wkb(own.geometry))
        pairs += len(outlines.match(corners, cohort.instances[str(image)])[0])
    return 2 * pairs / (len(found) + len(cohort.centres))


def cohort_scores(model: Path, cohort: cohorts.Cohort, folder: Path) -> dict[str, float]:
    """Every score that the model and the cohort allow."""
    for name, pixels in cohort.images.items():
        Image.fromarray(pixels).save(folder / f"{name}.bmp")
    scores = {}
    if len(cohort.nuclei):
        given = dvcnn_lib.predict(folder, cohort.centres, mpp=cohorts.MPP, model=model, units="px")
        truth = cohort.nuclei.rename(columns={"label": "class"})
        evaluation = dvcnn_lib.evaluate(given, truth, by="position", merge=cohorts.STROMAL)
        scores["class F1"] = evaluation.scores["weighted F1"]
    if store.load(model).finds_nuclei:
        dvcnn_lib.predict(folder, mpp=cohorts.MPP, model=model, out=folder / "found.parquet")
        found = pd.read_parquet(folder / "found.parquet")
        evaluation = dvcnn_lib.evaluate(found[["image", "x", "y"]], cohort.centres, by="position")
        scores["detection F1"] = evaluation.scores["detection F1"]
        if cohort.instances:
            scores["outline F1"] = outline_f1(found, cohort)
    return scores


def all_scores(model: Path) -> pd.Series:
    """On every cohort."""
    scores: dict[str, float] = {}
    for name in WITH_VALIDATION:
        with tempfile.TemporaryDirectory() as scratch:
            own = cohort_scores(model, cohorts.read(name, "validation"), Path(scratch))
        scores |= {f"{cohorts.NAMES[name]}, {measure}": score for measure, score in own.items()}
    return pd.Series(scores)


def held_to(instructions: str, model: Path) -> pd.Series:
    """The scores in a new process, whose runtime may use no later `instructions`."""
    os.environ["ONEDNN_MAX_CPU_ISA"] = instructions
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(all_scores, model).result()


def main() -> None:
    """The float32 network is exported anew from the shipped weights."""
    rows = []
    for name in store.SHIPPED:
        shipped = store.locate(name)
        with tempfile.TemporaryDirectory() as scratch:
            unrounded = Path(shutil.copytree(shipped, Path(scratch, name)))
            to_onnx.convert(unrounded, unrounded / store.NETWORK)
            exact = held_to("ALL", unrounded)
        rounded, with_avx2 = held_to("ALL", shipped), held_to("AVX2", shipped)
        for measure, score in exact.items():
            rows.append(
                {
                    "Model": name,
                    "Score": measure,
                    "In float32": f"{score:.4f}",
                    "Change in 8 bits": f"{rounded[measure] - score:+.4f}",
                    "Held to AVX2": f"{with_avx2[measure] - score:+.4f}",
                }
            )
    save("rounding", rows)


if __name__ == "__main__":
    main()
