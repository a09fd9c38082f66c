"""Every nucleus is used exactly once, at its own place."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from shapely.geometry import MultiPoint, Point, mapping

from dvcnn_lib import InputError, predict

PLACES = [(20.0, 20.0), (60.0, 20.0), (100.0, 20.0)]


def feature(geometry, object_type, name=None):
    properties = {"objectType": object_type, "classification": name and {"name": name}}
    return {"type": "Feature", "geometry": mapping(geometry), "properties": properties}


@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize("radius", [0, 5])
def test_a_click_on_a_cell_is_its_label(files, tmp_path, radius, one_file):
    shapes = [Point(place).buffer(radius) if radius else Point(place) for place in PLACES]
    cells = [feature(shape, "detection", "old") for shape in shapes]
    clicks = [
        feature(MultiPoint([(23, 21), (99, 20), (200, 20)]), "annotation", "Tumor"),
        feature(Point(102, 20), "annotation", "Stroma"),
    ]
    contents = [clicks + cells] if one_file else [clicks, cells]
    paths = [tmp_path / f"{number}.geojson" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(json.dumps(content))
    table = predict(files[0], paths, mpp=0.5).sort_values("x")
    assert table.x.tolist() == pytest.approx([20, 60, 100, 200])
    assert table.input_class.tolist() == ["Tumor", "old", "", "Tumor"]  # the third is disputed


def test_nuclei_in_two_files_count_once_and_keep_the_columns_of_both(scene, files, tmp_path):
    scene[1].round(1).assign(area=9).to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    table = predict(files[0], tmp_path, mpp=0.5)
    assert table[["x", "y"]].equals(scene[1])
    assert set(table.area) == {"9"}


def test_repeats_within_a_table(scene):
    pixels, points = scene
    assert len(predict(pixels, pd.concat([points, points]), mpp=0.5)) == 32
    assert len(predict(pixels, points.iloc[[0, 1, 0]], mpp=0.5)) == 3
    assert len(predict(pixels, points.iloc[[0, 1, 0]].assign(id=[1, 2, 1]), mpp=0.5)) == 2
    assert len(predict(pixels, pd.concat([points, points]).assign(id=range(64)), mpp=0.5)) == 64


def test_several_files_for_the_one_image(scene, files, tmp_path, caplog):
    paths = [tmp_path / name for name in ("tumour.csv", "stroma.csv", "b.csv")]
    for number, path in enumerate(paths):
        scene[1][10 * number : 10 * number + 10].to_csv(path, index=False)
    shutil.copy(files[0], tmp_path / "b.png")
    assert len(predict(files[0], paths, mpp=0.5)) == 20
    assert "b.csv (10)" in caplog.text


def test_what_a_folder_of_points_leaves_out_is_named(files, tmp_path, caplog):
    shutil.copy(files[0], tmp_path / "b.ome.png")
    shutil.copy(files[0], tmp_path / "c.png")
    shutil.copy(files[1], tmp_path / "b.csv")
    (tmp_path / "c.xlsx").write_text("")
    table = predict(tmp_path, tmp_path, mpp=0.5)
    assert table.image.value_counts().to_dict() == {"a": 32, "b.ome": 32}
    assert f"must be saved as CSV: {tmp_path / 'c.xlsx'}" in caplog.text
    assert "no point is for it: c." in caplog.text


def test_qupaths_microns_are_by_the_files_own_scale(scene, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", scene[0], resolution=(19_800, 19_800), resolutionunit=3)
    microns = scene[1] * 10_000 / 19_800
    qupath = microns.set_axis(["Centroid X µm", "Centroid Y µm"], axis=1)
    table = predict(tmp_path / "a.tif", qupath, mpp=0.5)
    assert table[["x", "y"]].to_numpy() == pytest.approx(scene[1].to_numpy(), abs=1e-4)


@pytest.mark.parametrize("one_file", [True, False])
def test_one_unit_holds_for_all_the_images(scene, files, tmp_path, one_file):
    shutil.copy(files[0], tmp_path / "b.png")
    corner = pd.DataFrame({"x": np.linspace(1, 159, 20), "y": np.linspace(1, 79, 20)})
    corner.to_csv(tmp_path / "b.csv", index=False)
    both = pd.concat([scene[1].assign(image="a"), corner.assign(image="b")])
    assert predict(tmp_path, both if one_file else tmp_path, mpp=0.5).x.tolist() == both.x.tolist()
    with pytest.raises(InputError, match="may be microns"):
        predict(tmp_path / "b.png", corner, mpp=0.5)
