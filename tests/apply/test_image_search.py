"""Every image is used exactly once, or is named as left out."""

import os
import shutil
import struct
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from dvcnn_lib import InputError, predict
from dvcnn_lib.apply.formats.picture import Rectangle
from dvcnn_lib.apply.images import find_images
from dvcnn_lib.cli import main

WHOLE_SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"


def element(tag, kind, value):
    """One DICOM data element, with an explicit type."""
    if kind in ("US", "UL"):
        value = struct.pack("<H" if kind == "US" else "<I", value)
    elif isinstance(value, str):
        value = value.encode() + (b"\0" if kind == "UI" else b" ") * (len(value) % 2)
    length = struct.pack("<xxI" if kind == "OB" else "<H", len(value))
    return struct.pack("<HH", *divmod(tag, 0x10000)) + kind.encode() + length + value


def write_dicom(path, pixels, series, level):
    height, width, _ = pixels.shape
    kind = "DERIVED\\PRIMARY\\VOLUME\\RESAMPLED" if level else "ORIGINAL\\PRIMARY\\VOLUME\\NONE"
    meta = element(0x00020002, "UI", WHOLE_SLIDE_CLASS)
    meta += element(0x00020010, "UI", "1.2.840.10008.1.2.1")
    body = [
        (0x00080008, "CS", kind),
        (0x00080018, "UI", f"2.25.{series}.{level}"),
        (0x0020000E, "UI", f"2.25.{series}"),
        (0x00209311, "CS", "TILED_FULL"),
        (0x00280002, "US", 3),
        (0x00280004, "CS", "RGB"),
        (0x00280006, "US", 0),
        (0x00280008, "IS", "1"),
        (0x00280010, "US", height),
        (0x00280011, "US", width),
        (0x00280100, "US", 8),
        (0x00280101, "US", 8),
        (0x00280102, "US", 7),
        (0x00280103, "US", 0),
        (0x00480006, "UL", width),
        (0x00480007, "UL", height),
        (0x7FE00010, "OB", pixels.tobytes()),
    ]
    start = bytes(128) + b"DICM" + element(0x00020000, "UL", len(meta)) + meta
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(start + b"".join(element(*each) for each in body))


def test_a_dicom_slide_is_one_image(scene, tmp_path):
    slides = (
        ("one", "{}.dcm", 1),
        ("two", "1.2.{}", 2),
        ("both", "a{}.dcm", 3),
        ("both", "b{}.dcm", 4),
    )
    for folder, name, series in slides:
        for level in 0, 1:
            pixels = scene[0][:: 1 + level, :: 1 + level]
            write_dicom(tmp_path / folder / name.format(level), pixels, series, level)
    assert list(find_images(tmp_path).pictures) == ["a0", "b0", "one", "two"]

    expected = predict(scene[0], mpp=0.5).drop(columns="image")
    assert predict(tmp_path / "one", mpp=0.5).drop(columns="image").equals(expected)
    named_after_a_file = scene[1].assign(image="1.dcm")
    assert set(predict(tmp_path, named_after_a_file, mpp=0.5).image) == {"one"}


def test_openslide_gives_the_same_pixels_wherever_a_read_starts(scene, tmp_path):
    full = np.tile(scene[0], (2, 2, 1))[:319, :639]
    write_dicom(tmp_path / "s" / "0.dcm", full, 1, 0)
    write_dicom(tmp_path / "s" / "1.dcm", full[:-1:2, :-1:2], 1, 1)  # 2.005 times smaller
    slide, step = find_images(tmp_path).pictures["s"], np.full(2, 2.25)
    assert slide.levels[1].factor == 2
    whole = slide.read(Rectangle(0, 0, 284, 141), step)
    assert (slide.read(Rectangle(101, 53, 284, 141), step) == whole[53:, 101:]).all()


def test_the_parts_of_a_slide_are_no_images(files, tmp_path):
    (tmp_path / "s.vms").write_text("[Virtual Microscope Specimen]\nImageFile=s(0,1).jpg\n")
    (tmp_path / "m").mkdir()
    for name in "s(0,1).jpg", "m.mrxs", "m/Data0000.jpg":
        Image.open(files[0]).save(tmp_path / name, "JPEG")
    found = find_images(tmp_path)
    assert (list(found.pictures), list(found.failures)) == (["a"], ["m", "s"])


def test_every_file_in_a_folder_is_used_or_named(scene, tmp_path, caplog):
    cohort, elsewhere = tmp_path / "cohort", tmp_path / "elsewhere"
    cohort.mkdir()
    elsewhere.mkdir()
    for name in "a.btf", "b.ome.tf8", "c.qptiff", "d.avs", "../elsewhere/e.TIF":
        tifffile.imwrite(cohort / name, scene[0], bigtiff=True, ome=False)
    (cohort / "linked").symlink_to(elsewhere)
    (cohort / "loop").symlink_to(cohort)
    (cohort / "0-latest.tif").symlink_to(cohort / "a.btf")
    (cohort / "broken.svs").symlink_to(tmp_path / "nothing")
    shutil.copy(cohort / "a.btf", elsewhere)
    (cohort / "f.vsi").write_text("")

    found = find_images(cohort)
    assert list(found.pictures) == ["a", "b.ome", "c", "d", "e"]
    assert list(found.failures) == ["broken"]
    for name in "f.vsi", "loop", "0-latest.tif", "linked/a.btf":
        assert str(cohort / name) in caplog.text


def test_different_images_with_one_name_are_refused(files, tmp_path):
    Image.open(files[0]).save(tmp_path / "A.bmp")
    with pytest.raises(InputError, match="would both be called"):
        find_images(tmp_path)


def test_each_scene_is_an_image_with_its_own_points(scene, tmp_path):
    halves = np.split(scene[0], 2, axis=1)
    with tifffile.TiffWriter(tmp_path / "s.ome.tif") as tiff:
        for name, pixels in zip(["left", "right"], halves, strict=True):
            tiff.write(pixels, tile=(64, 64), metadata={"Name": name})
    found = predict(tmp_path, mpp=0.5)
    second = found[found.image == "s.ome - Scene 2"]
    assert second.x.tolist() == predict(halves[1], mpp=0.5).x.tolist()

    names = ["s.ome.tif - Scene 1", "s.ome.tif - Scene #2"]
    for written in names, ["s.ome.tif - left", "s.ome.tif - right"]:
        points = pd.DataFrame({"image": written, "x": 5, "y": 5})
        assert predict(tmp_path, points, mpp=0.5).image.tolist() == list(found.image.unique())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
@pytest.mark.parametrize("out", ["o.csv", "o.parquet", "o.geojson"])
def test_a_file_name_in_latin_1(files, tmp_path, out):
    folder = tmp_path / os.fsdecode("Prüfung".encode("latin-1"))
    folder.mkdir()
    files[0].rename(folder / os.fsdecode("Färbung.png".encode("latin-1")))
    (folder / os.fsdecode("beschädigt.png".encode("latin-1"))).write_text("")
    files[1].rename(folder / "Färbung.csv")
    outputs = ["--out", folder / out, "--summary", tmp_path / "s.csv"]
    arguments = ["predict", folder, "--points", folder, "--mpp", 0.5, *outputs]
    assert main(list(map(str, arguments))) == 1
    summary = pd.read_csv(tmp_path / "s.csv")
    assert (summary.image.tolist(), summary.nuclei[0]) == (["Färbung", "beschädigt"], 32)
