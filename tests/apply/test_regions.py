"""Each class of annotation is counted apart, and nothing is counted twice."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import box, intersects_xy
from shapely.geometry import mapping

from dvcnn_lib import InputError, predict
from dvcnn_lib.apply import regions
from dvcnn_lib.errors import IncompleteError


def annotate(path, *annotations):
    features = [
        {"type": "Feature", "geometry": mapping(outline), "properties": {"classification": name}}
        for name, outline in annotations
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(features))
    return path


@pytest.mark.parametrize("given", [True, False])
def test_a_row_for_each_class(files, tmp_path, caplog, given):
    tumour, island = box(0, 0, 192, 160), box(64, 0, 128, 160)
    annotations = [("Tumor", tumour), ("Stroma", island), (None, box(256, 0, 320, 160))]
    options = {"mpp": 0.5, "region": annotate(tmp_path / "r.geojson", *annotations)}
    table = predict(files[0], files[1] if given else None, **options, summary=tmp_path / "s.csv")
    names = ["Tumor", "Stroma", "Tumor", "outside", "Unclassified"]
    assert table.region.tolist() == np.take(names, table.x // 64).tolist()
    assert "Stroma and not Tumor" in caplog.text

    summary = pd.read_csv(tmp_path / "s.csv", index_col="region")
    assert summary.nuclei.to_dict() == table.region.value_counts().to_dict()
    assert summary.tissue_mm2.tolist() == pytest.approx([0.00256, 0.00512, 0.00256], abs=1e-4)
    out = tmp_path / "o.geojson"
    predict(files[0], files[1] if given else None, **options, out=out, summary=tmp_path / "s.csv")
    assert predict(files[0], out, mpp=0.5).region.tolist() == table.region.tolist()


def test_a_folder_has_a_file_for_each_image(files, tmp_path):
    scans = [files[0], *(shutil.copy(files[0], tmp_path / f"{name}.png") for name in "bc")]
    folder = tmp_path / "annotations"
    annotate(folder / "a.geojson", ("Tumor", box(0, 0, 160, 160)))
    annotate(folder / "B.png.geojson", ("=Stroma", box(160, 0, 320, 160)))
    table = predict(scans[:2], mpp=0.5, region=folder)
    assert (table.image == "a").equals(table.x < 160)
    assert (table.image == "a").equals(table.region == "Tumor")

    with pytest.raises(IncompleteError, match="no annotation with an area for c"):
        predict(scans, mpp=0.5, region=folder, summary=tmp_path / "s.csv")
    summary = pd.read_csv(tmp_path / "s.csv")
    assert summary.region.fillna("").tolist() == ["Tumor", "'=Stroma", ""]
    assert summary.nuclei.isna().tolist() == [False, False, True]
    with pytest.raises(InputError, match="Give a folder"):
        predict(scans, mpp=0.5, region=folder / "a.geojson")
    with pytest.raises(InputError, match="named after an image"):
        predict(scans[2], mpp=0.5, region=folder)


corner, side = st.integers(0, 8), st.integers(1, 8)


@given(st.lists(st.tuples(st.sampled_from("abc"), corner, corner, side, side), min_size=1))
def test_every_annotated_place_is_in_one_part_which_is_the_smallest(drawn):
    annotations = [(name, box(x, y, x + width, y + height)) for name, x, y, width, height in drawn]
    region = regions.Parts(regions._without_overlaps(annotations, "a"))
    x, y = np.mgrid[0:17:0.5, 0:17:0.5]
    membership = regions.membership(region, np.stack([x, y], axis=-1))
    expected = np.full(x.shape, "")
    for name, outline in sorted(annotations, key=lambda each: (each[1].area, each[0]))[::-1]:
        expected[intersects_xy(outline, x, y)] = name
    assert (membership.sum(axis=-1) == (expected != "")).all()
    is_off_borders = (x % 1 > 0) & (y % 1 > 0) & (expected != "")
    assert (np.take(regions.names(region), membership.argmax(-1)) == expected)[is_off_borders].all()
