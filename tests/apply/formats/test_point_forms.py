"""Every form of point file gives the same nuclei, or a message that names the cause."""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from dvcnn_lib import InputError
from dvcnn_lib.apply.formats import delimited, points
from dvcnn_lib.apply.images import find_images
from dvcnn_lib.apply.nuclei import read_nuclei
from dvcnn_lib.apply.point_files import read_tables

XY = [[10.5, 20.25], [300, 150.5]]  # on a.png, which is 320 x 160 at 0.5 µm per pixel


def feature(kind, coordinates, object_type="detection", **more):
    geometry = {"type": kind, "coordinates": coordinates}
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"objectType": object_type},
    } | more


def square(x, y, r=3):
    return [[[x - r, y - r], [x + r, y - r], [x + r, y + r], [x - r, y + r], [x - r, y - r]]]


def zipped(name, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, text)
        archive.writestr(f"__MACOSX/._{name}", "")
    return buffer.getvalue()


def napari_shapes():
    lines = ["index,shape-type,vertex-index,axis-0,axis-1", "2,line,0,1,1", "2,line,1,9,9"]
    for number, (x, y) in enumerate(XY):
        for vertex, (column, row) in enumerate(square(x - 0.5, y - 0.5)[0][:4]):
            lines.append(f"{number},ellipse,{vertex},{row},{column}")
    return "\n".join(lines)


CELLS = [
    feature(
        "Polygon",
        square(x + 2, y, 8),
        "cell",
        nucleusGeometry={"type": "Polygon", "coordinates": square(x, y)},
    )
    for x, y in XY
]
REGION = feature("Polygon", square(80, 80, 70), "annotation")
QUPATH = (
    "Image\tObject ID\tCentroid X µm\tCentroid Y µm\na.png\tq\t5,25\t10,125\na.png\tr\t150\t75,25\n"
)
FORMS = {
    "plain.csv": "x,y\n10.5,20.25\n300,150.5\n",
    "excel.csv": "\ufeffMy nuclei;;\r\n\r\n Y ; X ;\r\n20,25;10,5;\r\n;;\r\n150,5;300;\r\n",
    "quoted.csv": '"x","y"\n"10,5","20,25"\n"300","150,5"\n',
    "pandas.csv": ",x,y\n0,10.5,20.25\n1,300,150.5\n",
    "unicode.txt": "x\ty\n10.5\t20.25\n300\t150.5\n".encode("utf-16"),
    "qupath.tsv": QUPATH,
    "capitals.tsv": QUPATH.upper(),
    "windows.tsv": QUPATH.encode("cp1252"),
    "qupath_px.csv": "Image,Class,Centroid X px,Centroid Y px\nA.PNG - 1,T,10.5,20.25\nA.PNG - "
    "1,T,300,150.5",
    "qupath_points.tsv": "x\ty\tclass\t\n10.5\t20.25\tT\n300\t150.5\tT\n",
    "imagej.csv": " ,Area,XM,YM\n1,9,10.5,20.25\n2,9,300,150.5\n",
    "summarized.csv": " ,Label,XM,YM\n1,,10.5,20.25\n2,max,300,150.5\n3,Mean,155.25,85.375\n"
    "4,SD,204.707,92.101\n5,Min,10.5,20.25\n6,Max,300,150.5\n",
    "total.csv": "index,axis-0,axis-1\n0,19.75,10\n1,150,299.5\nTOTAL:,169.75,309.5\n",
    "no_summary.csv": "x,y,class\n10.5,20.25,Min\n300,150.5,Max\n",
    "napari.csv": "index,axis-0,axis-1\n0,19.75,10\n1,150,299.5\n",
    "cells.geojson": json.dumps({"type": "FeatureCollection", "features": [REGION, *CELLS]}),
    "list.geojson.gz": gzip.compress(
        json.dumps([feature("Polygon", square(*p)) for p in XY]).encode()
    ),
    "cells.zip": zipped("a.geojson", json.dumps(CELLS)),
    "cellvit.geojson": json.dumps(
        [feature("MultiPolygon", [square(*p) for p in XY], "annotation")]
    ),
    "spread.geojson": json.dumps([feature("MultiPolygon", [square(*p) for p in XY])]),
    "in_pieces.geojson": json.dumps(
        [feature("MultiPolygon", [square(x - 4, y), square(x + 4, y)]) for x, y in XY]
    ),
    "shapes.csv": napari_shapes(),
    "all_objects.tsv": "Object type\tCentroid X px\tCentroid Y px\nAnnotation\t80\t80\n"
    "Cell\t10.5\t20.25\nCell\t300\t150.5\n",
    "multipoint.geojson": json.dumps(feature("MultiPoint", XY, "annotation")),
    "hovernet.json": json.dumps(
        {
            "mag": 40,
            "nuc": {n: {"centroid": [2 * x - 0.5, 2 * y - 0.5]} for n, (x, y) in enumerate(XY)},
        }
    ),
    "hovernet.mat": {"inst_centroid": np.subtract(XY, 0.5), "inst_type": [[1], [2]]},
    "a_others.mat": {"detection": np.add(XY, 0.5)},
}


def read(files, name, content, units=None):
    path = files[0].with_name(name)
    if isinstance(content, dict):
        savemat(path, content)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    scales = {"a": np.full(2, 0.5)}
    return read_nuclei(read_tables(path), find_images(files[0]), scales, units).table


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_positions(files, name):
    assert read(files, name, FORMS[name])[["x", "y"]].to_numpy().tolist() == XY


def test_old_qupath_properties(files):
    old = [feature("Point", p) | {"id": "PathDetectionObject"} for p in XY]
    old[0]["properties"] = {
        "classification": "Tumor",
        "measurements": [{"name": "a", "value": float("nan")}],
    }
    old[1]["properties"] = {"classification": {"names": ["Tumor", "Positive"], "colorRGB": -1}}
    nuclei = read(files, "old.json", json.dumps(old))
    assert nuclei[["id", "class"]].to_numpy().tolist() == [[1, "Tumor"], [2, "Tumor: Positive"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n20,10\n150,300\n", "1 of the 2 points.*swapped"),
        ("x,y\n900,900\n", "another image"),
        ("Centroid X µm,Centroid Y µm\n300,150\n", "read as microns"),
        (" ,X,Y\n1,5.25,10.125\n", "--units"),
        (
            "x,y\n" + "".join(f"{8 * n},{4 * n}\n" for n in range(20)),
            "span exactly its size in microns",
        ),
        ("x,y\n1,2\n\n3,abc\n", "line 4: y is 'abc'"),
        ("x,y\n1,nan\n", "line 2"),
        ("x,y\n10,5,20,25\n", "line 2"),
        ("x,y\n10,5,20\n", "line 2"),
        ("x\ty\n1,234\t5\n", "decimals or thousands"),
        ("x,y,X\n1,2,3\n", "2 columns called x"),
        ("", "is empty"),
        ('<Annotations MicronsPerPixel="0.5">', "ImageScope.*Export objects as GeoJSON"),
        ("10,20\n30,40\n", "no header"),
        ("image,x,y\nb,1,2\n", "first row is for b"),
        ("index,axis-0,axis-1,axis-2\n0,1,2,3\n", "three dimensions"),
    ],
)
def test_faults_are_named(files, content, message):
    with pytest.raises(InputError, match=message):
        read(files, "p.csv", content)


@pytest.mark.parametrize("name", ["p.geojson", "p.mat", "p.csv.gz", "p.parquet", "p.zip", "p.xlsx"])
def test_damaged_files_are_named(files, name):
    with pytest.raises(InputError, match=name):
        read(files, name, '{"type": "Feature", "geo')


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
@pytest.mark.parametrize("tool", ["hovernet", "qupath"])
def test_json_positions_must_be_numbers(files, tool, value):
    hovernet = {"nuc": {"1": {"centroid": [value, 5]}}}
    content = hovernet if tool == "hovernet" else feature("Point", [value, 5])
    with pytest.raises(InputError, match="not a number"):
        read(files, "p.json", json.dumps(content))


def test_every_feature_is_used_or_counted(files, caplog):
    line = feature("LineString", XY, "annotation")
    empty = {"type": "Feature", "geometry": None}
    tile = feature("Polygon", square(50, 50), "tile")
    assert len(read(files, "p.json", json.dumps([*CELLS, REGION, REGION, line, empty, tile]))) == 2
    for kind, count in ("regions", 2), ("lines", 1), ("without a shape", 1), ("tiles", 1):
        assert f"{kind} in {files[0].with_name('p.json')} ({count})" in caplog.text


def test_a_region_alone_is_no_nucleus(files):
    large = feature("Polygon", square(160, 80, 150), "annotation")
    small = feature("Polygon", square(*XY[0]), "annotation")
    assert read(files, "p.json", json.dumps([large, small])).x.tolist() == [XY[0][0]]


def test_deeply_nested_json(files):
    with pytest.raises(InputError, match="nested too deeply"):
        read(files, "p.json", "[" * 1_000_000)


def test_units_settle_an_imagej_table(files):
    assert (
        read(files, "p.csv", " ,X,Y\n1,5.25,10.125\n", "um")[["x", "y"]].to_numpy().tolist()
        == XY[:1]
    )


def test_the_row_limit(monkeypatch):
    monkeypatch.setattr(points, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="more than 10 rows"):
        delimited.read_points("x,y\n" + "1,2\n" * 11, "p")


@given(
    st.lists(
        st.tuples(st.integers(0, 10**7), st.integers(0, 10**7), st.text('ab0 ;,"\té', max_size=5)),
        min_size=1,
    ),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ",")]),
)
def test_a_saved_table_reads_back(rows, style):
    frame = pd.DataFrame(rows, columns=["x", "y", "note"])
    frame[["x", "y"]] /= 100
    table = delimited.read_points(frame.to_csv(index=False, sep=style[0], decimal=style[1]), "p")
    assert table.rows.to_numpy().tolist() == frame[["x", "y"]].to_numpy().tolist()
    assert table.extras.note.tolist() == frame.note.tolist()
