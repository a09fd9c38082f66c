"""We replace or delete only what we wrote, and never take it for an input."""

import errno
import json
import shutil

import pandas as pd
import pytest
from PIL import Image

from dvcnn_lib import InputError, evaluate, predict
from dvcnn_lib.cli import main
from dvcnn_lib.files import claimed


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def cohort(files, tmp_path, monkeypatch):
    """The current folder has `scans`, with the images a, b and c, and the points of each."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scans").mkdir()
    for name in "abc":
        shutil.copy(files[0], f"scans/{name}.png")
        shutil.copy(files[1], f"scans/{name}.csv")
    return tmp_path


@pytest.mark.parametrize(
    ("option", "name", "users_file"),
    [
        ("out", "labels.geojson", "labels/b.geojson"),
        ("out", "labels.csv", "labels.csv"),
        ("out", "labels.parquet", "labels.parquet"),
        ("summary", "patients.csv", "patients.csv"),
        ("overlay", "photos.png", "photos/b.png"),
    ],
)
def test_a_file_of_the_users_is_not_replaced(cohort, option, name, users_file):
    (cohort / users_file).parent.mkdir(exist_ok=True)
    shutil.copy("a.png" if option == "overlay" else "a.csv", users_file)
    before = contents(cohort)
    with pytest.raises(InputError, match="is not as dvcnn wrote it"):
        predict("scans", mpp=0.5, **{option: name})
    assert contents(cohort) == before


@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
def test_a_corrected_result_is_the_users(cohort, name):
    predict("a.png", mpp=0.5, out=name)
    table = pd.read_csv(name) if name == "o.csv" else pd.read_parquet(name)
    table.loc[3, "class"] = "others" if table["class"][3] != "others" else "fibroblast"
    (table.to_csv if name == "o.csv" else table.to_parquet)(name, index=False)
    with pytest.raises(InputError, match="is not as dvcnn wrote it"):
        predict("a.png", mpp=0.5, out=name)


@pytest.mark.parametrize(
    ("out", "picture"), [("o.csv", "map.png"), ("o.geojson", "map.jpg"), ("o.parquet", "map.jpg")]
)
def test_a_rerun_among_its_own_outputs_gives_the_same(cohort, out, picture):
    outputs = {"out": f"scans/{out}", "summary": "scans/s.csv", "overlay": f"scans/{picture}"}
    assert predict("scans", "scans", mpp=0.5, **outputs).nuclei.tolist() == [32, 32, 32]
    before = contents(cohort)
    predict("scans", "scans", mpp=0.5, **outputs)
    assert contents(cohort) == before


def test_a_folder_of_results_can_be_scored_or_classified_again(cohort):
    predict("scans", "scans", mpp=0.5, out="o.geojson", summary="o/summary.csv")
    corrected = json.loads((cohort / "o" / "a.geojson").read_text())
    (cohort / "o" / "a.geojson").write_text(json.dumps(corrected, indent=2))  # as QuPath saves it
    assert evaluate("o", "scans").scores["detection F1"] == 1
    assert evaluate(".", "scans", images="scans").scores["detection F1"] == 1
    (cohort / "o" / "a.geojson").unlink()
    assert len(predict("scans", "o", mpp=0.5, model="dual")) == 64


def test_stale_files_of_an_earlier_run_go_and_the_users_stay(cohort):
    outputs = {"mpp": 0.5, "out": "o.geojson", "overlay": "o.png"}
    predict("a.png", **outputs)
    predict("scans", **outputs)
    (cohort / "o" / "mine.geojson").write_text("[]")
    (cohort / "o" / ".partial.c.geojson").write_text("{")
    Image.open("a.png").save("o/mine.png")
    predict(["scans/a.png", "scans/b.png"], **outputs)
    names = {f"{stem}.{ending}" for stem in ("a", "b", "mine") for ending in ("geojson", "png")}
    assert {path.name for path in (cohort / "o").iterdir()} == names
    assert not list(cohort.glob("o.*"))


def test_a_second_command_with_the_same_output_is_refused(cohort):
    with claimed(cohort / "o.csv"), pytest.raises(InputError, match="Another dvcnn command"):
        predict("scans", mpp=0.5, out="o.csv")


def test_a_failed_write_names_its_file(cohort, monkeypatch, capsys):
    def fill_up(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_up)
    assert main(["predict", "a.png", "--mpp", "0.5", "--out", "o.csv"]) == 1
    assert "dvcnn: Cannot write o.csv: No space left on device." in capsys.readouterr().err
