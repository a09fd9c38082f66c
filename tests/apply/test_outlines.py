"""Outlines and areas, from the model or from the user, through every output and back."""

import json
import uuid
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from shapely.geometry import mapping, shape

from dvcnn_lib import evaluate, predict
from dvcnn_lib.apply import scale
from dvcnn_lib.apply.cache import TileCache
from dvcnn_lib.apply.formats import ids, images, outlines
from dvcnn_lib.apply.formats.picture import Rectangle
from dvcnn_lib.models import store

KITE = np.array([[8, 0], [0, 6], [-4, 0], [0, -6]])  # of 72 px², with its centroid off 0, 0
SAME = ["image", "x", "y", "class", "area_um2"]


@pytest.fixture
def kites(monkeypatch):
    """Whatever the model, each nucleus that it finds has the outline `KITE`."""
    result = TileCache.result

    def with_kites(cache, tile):
        found = result(cache, tile)
        return found._replace(outlines=found.xy[:, None] + KITE)

    monkeypatch.setattr(TileCache, "result", with_kites)
    monkeypatch.setattr(store.Saved, "outlines_nuclei", True)


def features_of(path):
    return json.loads(path.read_text())["features"]


@pytest.mark.parametrize("ending", [".geojson", ".parquet"])
def test_found_outlines_read_back(kites, files, tmp_path, ending):
    found = predict(files[0], mpp=0.5)
    out = tmp_path / f"o{ending}"
    assert predict(files[0], mpp=0.5, out=out).median_area_um2.item() == 18
    again = predict(files[0], out, mpp=0.5)
    assert again[SAME].equals(found[SAME])
    assert again.id.astype(int).tolist() == found.id.tolist()
    assert evaluate(out, found, by="id").scores["accuracy"] == 1

    predict(files[0], out, mpp=0.5, out=tmp_path / "again.geojson")
    assert predict(files[0], tmp_path / "again.geojson", mpp=0.5)[SAME].equals(found[SAME])


def test_geojson_and_geoparquet_hold_the_same_polygons(kites, files, tmp_path, monkeypatch):
    bounded = replace(images.open_image(files[0])[0][0], bounds=Rectangle(3, 2, 320, 160))
    monkeypatch.setattr(images, "open_image", lambda _: ([bounded], []))
    predict(files[0], mpp=0.5, out=tmp_path / "o.geojson")
    predict(files[0], mpp=0.5, out=tmp_path / "o.parquet")
    table = pd.read_parquet(tmp_path / "o.parquet")
    polygons = shapely.from_wkb(table.geometry)
    assert shapely.covers(shapely.box(0, 0, 320, 160), polygons).all()
    assert shapely.area(polygons) / 4 == pytest.approx(table.area_um2, abs=0.01)
    geo = json.loads(parquet.read_schema(tmp_path / "o.parquet").metadata[b"geo"])
    assert geo["columns"][geo["primary_column"]]["crs"] is None

    content = json.loads((tmp_path / "o.geojson").read_text())
    label = f"context@{store.load('context').digest[:8]}"
    assert (content["mpp"], content["model"]) == (table.mpp[0], table.model[0]) == (0.5, label)
    written = [shape(item["geometry"]) for item in content["features"]]
    shifted = shapely.transform(written, lambda xy: xy + np.array([3, 2]))
    assert shapely.equals_exact(shifted, polygons, 1e-6).all()
    assert len({uuid.UUID(item["id"]) for item in content["features"]}) == len(table)
    assert predict(files[0], tmp_path / "o.geojson", mpp=0.5).x.to_numpy() == pytest.approx(table.x)


def test_a_moved_outline_takes_its_position_along(kites, files, tmp_path):
    predict(files[0], mpp=0.5, out=tmp_path / "o.geojson")
    moved = features_of(tmp_path / "o.geojson")[0] | {"geometry": mapping(shapely.box(1, 1, 3, 3))}
    (tmp_path / "moved.geojson").write_text(json.dumps(moved))
    table = predict(files[0], tmp_path / "moved.geojson", mpp=0.5)
    assert table[["x", "y", "area_um2"]].to_numpy().tolist() == [[2, 2, 1]]


def test_given_outlines_get_the_area_of_the_nucleus(files, tmp_path):
    def item(geometry, **more):
        properties = {"objectType": "detection"}
        return {"type": "Feature", "geometry": mapping(geometry), "properties": properties} | more

    cell = item(shapely.box(10, 10, 40, 40), nucleusGeometry=mapping(shapely.box(20, 20, 30, 28)))
    (tmp_path / "in.geojson").write_text(json.dumps([cell, item(shapely.Point(90, 90))]))
    predict(files[0], tmp_path / "in.geojson", mpp=0.25, out=tmp_path / "o.parquet")
    table = pd.read_parquet(tmp_path / "o.parquet")
    assert table.area_um2.tolist() == pytest.approx([5, np.nan], nan_ok=True)
    assert [each.geom_type for each in shapely.from_wkb(table.geometry)] == ["Polygon", "Point"]
    predict(files[0], tmp_path / "o.parquet", mpp=0.25, out=tmp_path / "o.geojson")
    assert "NaN" not in (tmp_path / "o.geojson").read_text()


def test_a_table_of_geometries_needs_no_positions(scene):
    table = predict(scene[0], pd.DataFrame({"geometry": [shapely.box(10, 20, 14, 30)]}), mpp=0.5)
    assert table[["x", "y", "area_um2"]].to_numpy().tolist() == [[12, 25, 10]]
    own = predict(scene[0], pd.DataFrame({"x": [5], "y": 6, "geometry": "round"}), mpp=0.5)
    assert own.input_geometry.item() == "round"


@given(st.lists(st.floats(3, 15), min_size=24, max_size=24), st.floats(0, 20), st.floats(0, 20))
def test_a_star_cut_at_the_edge_is_valid_and_has_its_area(lengths, x, y):
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    star = np.column_stack([x + lengths * np.cos(angles), y + lengths * np.sin(angles)])
    corners = np.clip(star, 0, None).round(2)[None]
    (outline,) = outlines.from_corners(corners)
    assert outline.is_valid
    assert outlines.areas(corners)[0] == pytest.approx(outline.area, rel=0.02)


@given(st.text(max_size=4), st.integers(0, 10**12 - 1))
def test_a_number_survives_as_a_uuid(image, number):
    text = ids.to_uuid(image, str(number))
    assert (str(uuid.UUID(text)), ids.from_uuid(text)) == (text, str(number))
    assert ids.to_uuid(image, f"0{number}") != text


@pytest.mark.parametrize(("mpp", "advice"), [(0.25, "about 0.5,"), (1, "about 0.5,"), (0.5, None)])
def test_size_and_spacing_show_a_wrong_scale(mpp, advice):
    xy = np.mgrid[0:200:20, 0:200:20].reshape(2, -1).T
    areas_um2 = np.full(len(xy), 100 * mpp**2)
    warning = scale.doubt(xy, areas_um2, "a", mpp)
    assert advice in warning if advice else warning is None
    assert scale.doubt(xy[:9], areas_um2[:9], "a", mpp) is None


def test_the_summary_has_the_warning(kites, files, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(scale, "MIN_NUCLEI", 5)
    monkeypatch.setattr(scale, "USUAL_GRAIN_UM", (20, 30))
    warning = predict(files[0], mpp=0.5, out=tmp_path / "o.csv").warning.item()
    assert "small and close together, with a median area of 18 µm²" in warning
    assert warning in caplog.text
