"""`predict` on plain images."""

import json
import os
import shutil
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from shapely.geometry import shape

from dvcnn_lib import InputError, evaluate, predict
from dvcnn_lib.cli import main
from dvcnn_lib.data import crc, sources
from dvcnn_lib.models import store

SCORES = [f"p_{name}" for name in crc.CLASSES]


def run(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.mark.parametrize("model", ["context", "dual"])
def test_a_40x_image_gives_the_20x_result_in_its_own_pixels(real, model):
    pixels = real.images["img41"][:250]
    points = real.nuclei.query("image == 'img41' and y < 250")[["x", "y"]].reset_index(drop=True)
    doubled = np.asarray(Image.fromarray(pixels).resize((1000, 500), Image.Resampling.LANCZOS))
    low, high = (
        predict(pixels, points, mpp=0.55, model=model),
        predict(doubled, points * 2, mpp=0.275, model=model),
    )
    assert high[["x", "y"]].equals(points * 2)
    assert abs(high[SCORES] - low[SCORES]).to_numpy().mean() < 0.03


def test_found_nuclei_are_where_they_were_drawn(scene):
    scores = evaluate(predict(scene[0], mpp=0.5), scene[1], by="position", radius=3).scores
    assert scores["detection precision"] > 0.9
    assert scores["detection recall"] > 0.7


def test_ids_order_and_columns_come_back(files, tmp_path):
    shutil.copy(files[0], tmp_path / "b.png")
    files[1].write_text(
        "id,image,x,y,Class,p_others,note\n007,b,5,6,T,0.50,NA\nk,a,7,8,,,=1+1\n1.0,b,319,9,T,,-1.50\n"
    )
    assert (
        run("predict", tmp_path, "--points", files[1], "--mpp", 0.5, "--out", tmp_path / "o.csv")
        == 0
    )
    table = pd.read_csv(tmp_path / "o.csv", dtype=str, keep_default_na=False)
    assert list(table) == [
        "image",
        "id",
        "x",
        "y",
        "class",
        *SCORES,
        "mpp",
        "model",
        "input_class",
        "input_p_others",
        "note",
    ]
    assert table[["image", "id", "input_p_others", "note"]].to_numpy().tolist() == [
        ["b", "007", "0.50", "NA"],
        ["a", "k", "", "'=1+1"],  # so that a spreadsheet shows it as text
        ["b", "1.0", "", "-1.50"],
    ]
    assert predict(tmp_path, tmp_path / "o.csv", mpp=0.5).note.tolist() == ["NA", "=1+1", "-1.50"]


def test_geojson_keeps_outlines_and_suits_qupath(files, tmp_path):
    rings = (
        [[10, 10], [20, 10], [20, 20], [10, 10]],
        [[50, 50], [60, 60], [60, 50], [50, 60], [50, 50]],
    )
    given = [
        {
            "type": "Feature",
            "id": str(uuid.UUID(int=n)),
            "geometry": {"type": "Polygon", "coordinates": [ring]},
        }
        | {"properties": {"objectType": "detection", "measurements": {"Area": 5}}}
        for n, ring in enumerate(rings)
    ]
    (tmp_path / "in.geojson").write_text(json.dumps(given))
    predict(files[0], tmp_path / "in.geojson", mpp=0.5, out=tmp_path / "o.geojson")
    first, crossed = json.loads((tmp_path / "o.geojson").read_text())["features"]
    assert (first["id"], first["geometry"]) == (given[0]["id"], given[0]["geometry"])
    assert list(first["properties"]["measurements"]) == ["Area", *SCORES, "area_um2"]
    assert first["properties"]["measurements"]["area_um2"] == 12.5
    assert len(first["properties"]["classification"]["color"]) == 3
    assert shape(crossed["geometry"]).is_valid


def test_geojson_has_metadata_only_for_what_is_the_users(files, tmp_path):
    def properties(points):
        predict(files[0], points, mpp=0.5, out=tmp_path / "o.geojson")
        return json.loads((tmp_path / "o.geojson").read_text())["features"][0]["properties"]

    assert "metadata" not in properties(None)
    assert "metadata" not in properties(files[1])
    own = pd.DataFrame({"id": ["n1"], "x": 5, "y": 6, "note": "odd"})
    assert properties(own)["metadata"] == {"id": "n1", "note": "odd"}

    point = {"type": "Point", "coordinates": [5, 6]}
    nulls = {"name": None, "measurements": {"Area": None}, "metadata": None}
    given = {"type": "Feature", "id": None, "geometry": point, "properties": nulls}
    (tmp_path / "in.geojson").write_text(json.dumps(given | {"nucleusGeometry": None}))
    assert list(properties(tmp_path / "in.geojson")) == [
        "objectType",
        "classification",
        "measurements",
    ]
    assert "null" not in (tmp_path / "o.geojson").read_text()


def test_a_pillow_image_is_its_array(scene):
    assert predict(Image.fromarray(scene[0]), mpp=0.5).equals(predict(scene[0], mpp=0.5))


def test_a_model_that_was_replaced_is_not_used_any_more(scene, tmp_path):
    folder = shutil.copytree(store.locate("context"), tmp_path / "model")
    before = predict(*scene, mpp=0.5, model=folder)
    card = folder / "card.json"
    times = card.stat()
    card.write_text(json.dumps(json.loads(card.read_text()) | {"temperature": 50.0}))
    os.utime(card, ns=(times.st_atime_ns, times.st_mtime_ns))
    after = predict(*scene, mpp=0.5, model=folder)
    assert after[SCORES].max(axis=None) < 0.4 < before[SCORES].max(axis=None)


@pytest.mark.parametrize("ending", [".csv", ".geojson", ".parquet"])
@pytest.mark.parametrize("given", [True, False])
def test_every_output_holds_the_same_nuclei(files, tmp_path, ending, given):
    points = files[1] if given else None
    predict(files[0], points, mpp=0.5, out=tmp_path / f"o{ending}", overlay=tmp_path / "o.png")
    evaluation = evaluate(tmp_path / f"o{ending}", predict(files[0], points, mpp=0.5))
    assert evaluation.scores["accuracy"] == 1
    assert "detection F1" not in evaluation.scores
    assert Image.open(tmp_path / "o.png").width == 640


@pytest.mark.parametrize("ending", [".csv", ".geojson", ".parquet"])
def test_no_points_is_an_empty_result(files, tmp_path, ending):
    files[1].write_text("x,y\n")
    summary = predict(*files, mpp=0.5, out=tmp_path / f"o{ending}")
    assert summary.nuclei.tolist() == [0]
    assert predict(files[0], tmp_path / f"o{ending}", mpp=0.5).empty


@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 0, 0), (235, 225, 232), (220, 150, 200)])
@pytest.mark.parametrize("size", [(1, 1), (90, 200)])
def test_a_blank_image_has_no_nuclei(colour, size):
    assert predict(np.full((*size, 3), colour, np.uint8), mpp=0.5).empty


def test_one_unreadable_image_does_not_stop_the_rest(files, tmp_path, capsys):
    (tmp_path / "junk.jpg").write_text("not an image")
    (tmp_path / "cut.png").write_bytes(files[0].read_bytes()[:5000])
    assert (
        run(
            "predict",
            tmp_path,
            "--mpp",
            0.5,
            "--out",
            tmp_path / "o.csv",
            "--summary",
            tmp_path / "s.csv",
        )
        == 1
    )
    assert set(pd.read_csv(tmp_path / "o.csv").image) == {"a"}
    assert pd.read_csv(tmp_path / "s.csv").error.notna().tolist() == [False, True, True]
    error = capsys.readouterr().err
    assert "junk.jpg" in error
    assert "cut.png" in error


def test_several_images_get_a_geojson_file_each(files, tmp_path):
    shutil.copy(files[0], tmp_path / "b.png")
    predict(tmp_path, mpp=0.5, out=tmp_path / "o.geojson")
    assert sorted(file.name for file in (tmp_path / "o").iterdir()) == ["a.geojson", "b.geojson"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mpp": None}, "0.5 for a 20x scan, and 0.25 for 40x"),
        ({"mpp": 20}, "outside 0.05 to 2.5"),
        ({"mpp": float("nan")}, "outside"),
        ({"out": "a.csv"}, "is an input"),
        ({"overlay": "a.png"}, "is an input"),
        ({"out": "a.png/o.csv"}, "Cannot write"),
        ({"out": "o.xlsx"}, "must end in"),
        ({"out": ""}, "--out is empty"),
        ({"region": ""}, "--region is empty"),
        ({"model": "nothing"}, "not a model"),
    ],
)
def test_refusals(files, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        predict(*files, **{"mpp": 0.5} | options)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.csv", "a.png"]


def test_the_data_sets_own_files_go_through(real):
    if not sources.locate().is_dir():
        pytest.skip("needs the data set unpacked")
    table = predict(sources.locate(), sources.locate(), mpp=0.55)
    assert (
        table[["image", "x", "y"]].to_numpy().tolist()
        == real.nuclei[["image", "x", "y"]].to_numpy().tolist()
    )
    assert evaluate(table, sources.locate()).scores["weighted F1"] > 0.8


def test_no_framework_is_imported_until_needed(files):
    code = (
        "import sys, dvcnn_lib.cli; assert 'numpy' not in sys.modules\n"
        "import dvcnn_lib.data.crc, dvcnn_lib.experiments.records\n"
        "dvcnn_lib.predict(sys.argv[1], mpp=0.5)\n"
        "print(set(filter(sys.modules.get, ['keras', 'tensorflow', 'openvino_telemetry'])))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, files[0]], text=True) == "set()\n"
