"""Reading the other cohorts."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dvcnn_lib.detection import cohorts
from dvcnn_lib.errors import InputError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Each cohort has two training images and a test one. One patient is in two cohorts."""
    for name in cohorts.NAMES:
        (tmp_path / name / "images").mkdir(parents=True)
        images = ["01", "02", "03"]
        groups = ["monuseg-03" if name == "brca" else f"{name}-01", f"{name}-02", f"{name}-03"]
        listing = {"image": images, "part": ["train", "train", "test"], "group": groups}
        pd.DataFrame(listing).to_csv(tmp_path / name / "images.csv", index=False)
        nuclei = pd.DataFrame({"image": images, "x": [1.5, 2.5, 3.5], "y": 0.5})
        if name == "brca":
            nuclei["class"] = "stromal"
        nuclei.to_csv(tmp_path / name / "nuclei.csv", index=False)
        for image in images:
            Image.new("RGB", (4, 2), (int(image), 0, 0)).save(
                tmp_path / name / f"images/{image}.png"
            )
    (tmp_path / "monuseg/instances").mkdir()
    Image.fromarray(np.full((2, 4), 300, np.uint16)).save(tmp_path / "monuseg/instances/03.png")
    monkeypatch.setenv("DVCNN_COHORTS", str(tmp_path))


def test_a_patient_of_any_test_part_never_trains(folder):
    brca = cohorts.read("brca", "train")
    assert list(brca.images) == ["02"]
    assert brca.nuclei.to_numpy().tolist() == [["02", 2.5, 0.5, "stromal"]]
    assert not brca.teaches_finding


def test_a_cohort_of_outlines_has_no_classes(folder):
    monuseg = cohorts.read("monuseg", "test")
    assert monuseg.images["03"][0, 0].tolist() == [3, 0, 0]
    assert monuseg.instances["03"][1, 3] == 300
    assert (len(monuseg.centres), len(monuseg.nuclei)) == (1, 0)


def test_without_the_cohorts_it_says_what_to_set(monkeypatch):
    monkeypatch.delenv("DVCNN_COHORTS", raising=False)
    with pytest.raises(InputError, match="Set DVCNN_COHORTS"):
        cohorts.read("consep", "train")
