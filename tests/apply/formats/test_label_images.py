"""Label images give each nucleus its number, its centroid and exactly its pixels."""

import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from dvcnn_lib import InputError, evaluate, predict
from dvcnn_lib.apply.formats import label_images

EXPECTED = [[3, 25, 13, 15], [200, 32, 14, 8]]  # id, x, y, µm²


@pytest.fixture
def labels():
    """Two nuclei that touch, on an image of the scene's size."""
    labels = np.zeros((160, 320), np.uint8)
    labels[10:16, 20:30] = 3
    labels[10:18, 30:34] = 200
    return labels


def save(path, labels):
    if path.suffix == ".png":
        Image.fromarray(labels).save(path)
    else:
        tifffile.imwrite(path, labels, photometric="minisblack")
    return path


@pytest.mark.parametrize(
    ("name", "as_written"),
    [
        ("a_cp_masks.png", lambda labels: labels.astype(np.uint16)),
        ("a_labels.tif", lambda labels: labels.astype(np.int32)),
        ("a_instanseg_prediction.tiff", lambda labels: np.float32([[labels, labels > 0]])),
    ],
)
def test_each_tools_file_finds_its_image(files, labels, tmp_path, name, as_written):
    shutil.copy(files[0], tmp_path / "b.png")
    (tmp_path / "masks").mkdir()
    save(tmp_path / "masks" / name, as_written(labels))
    table = predict([files[0], tmp_path / "b.png"], tmp_path / "masks", mpp=0.5)
    assert set(table.image) == {"a"}
    assert table[["id", "x", "y", "area_um2"]].to_numpy().tolist() == EXPECTED


def test_points_give_classes_to_the_outlines_round_them(files, labels, tmp_path):
    files[1].write_text("x,y,class\n33,17,T\n")
    points = [save(tmp_path / "a_mask.png", labels), files[1]]
    table = predict(files[0], points, mpp=0.5)
    assert table[["id", "x", "y", "area_um2"]].to_numpy().tolist() == EXPECTED
    assert table.input_class.fillna("").tolist() == ["", "T"]


def test_holes_and_pieces_come_through_geojson(files, labels, tmp_path):
    labels[12:14, 22:24] = 0
    labels[20:22, 30:32] = 200
    table = predict(files[0], save(tmp_path / "m.png", labels), mpp=0.5)
    predict(files[0], tmp_path / "m.png", mpp=0.5, out=tmp_path / "o.geojson")
    again = predict(files[0], tmp_path / "o.geojson", mpp=0.5).astype({"id": int})
    pd.testing.assert_frame_equal(again.loc[:, :"area_um2"], table.loc[:, :"area_um2"], False)
    assert again.area_um2.tolist() == [14, 9]
    assert evaluate(again, tmp_path / "m.png", by="position").scores["detection F1"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda labels: labels.T, "has 160 x 320 px, but a has 320 x 160"),
        (lambda labels: labels + 1, "1 is spread over"),
        (lambda labels: np.sign(labels + labels[::-1]), "several pieces"),
        (lambda labels: labels / 7, "not whole numbers"),
        (lambda labels: np.random.default_rng(0).integers(0, 255, labels.shape), "do not stand"),
        (lambda labels: np.stack([labels] * 5), "is a stack"),
    ],
)
def test_other_pictures_are_refused(files, labels, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        predict(files[0], save(tmp_path / "m.tif", change(labels)), mpp=0.5)


def test_a_stray_wide_object_is_left_out(files, labels, tmp_path, caplog):
    labels[100, [0, 300]] = 7
    assert predict(files[0], save(tmp_path / "m.png", labels), mpp=0.5).id.tolist() == [3, 200]
    assert f"wider than 256 px in {tmp_path / 'm.png'} (1)" in caplog.text


def test_a_label_image_may_be_empty(files, labels, tmp_path):
    assert predict(files[0], save(tmp_path / "m.png", 0 * labels), mpp=0.5).empty


@given(arrays(np.uint8, (5, 7), elements=st.integers(0, 2)))
def test_an_outline_covers_its_pixels_and_no_others(noise):
    labels = np.pad(noise, [(0, 0), (0, 12)]).astype(int)
    labels[:, 10:12], labels[:, 12:14] = 70_000, 9
    rows, columns = np.indices(labels.shape)
    for number, outline in label_images.trace(labels)[0].items():
        assert outline.is_valid
        assert outline.area == (labels == number).sum()
        assert (shapely.contains_xy(outline, columns + 0.5, rows + 0.5) == (labels == number)).all()
