"""Slides: seams, pyramids, regions, crashes and clusters."""

import errno
import json
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shapely.geometry import box, mapping

from dvcnn_lib import IncompleteError, InputError, evaluate, predict
from dvcnn_lib.apply import inference, tiles
from dvcnn_lib.apply.formats import images, plain
from dvcnn_lib.apply.formats.mosaic import write_slide
from dvcnn_lib.apply.formats.picture import Rectangle
from dvcnn_lib.apply.formats.tiff_pixels import TiffPicture

SIZE = 1024, 704


@pytest.fixture(scope="module")
def pieces(synthetic):
    block = [
        (synthetic.images[f"img{n + 1}"], 32 + 160 * (n % 4), 48 + 160 * (n // 4)) for n in range(8)
    ]
    return [*block, (synthetic.images["img3"][:40, :40], 944, 624)]  # and one nucleus on its own


@pytest.fixture
def slide(pieces, tmp_path):
    return write_slide(tmp_path / "s.tif", pieces, SIZE, 0.5)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_PX", 256)


def same(a, b):
    pd.testing.assert_frame_equal(a, b, check_dtype=False, atol=2e-4, rtol=0)


def test_results_do_not_depend_on_tiles_or_container(slide, monkeypatch):
    whole = predict(slide)
    assert (whole.x > 944).sum() == 1
    same(predict(tifffile.imread(slide), mpp=0.5).assign(image="s"), whole)
    at_points = {
        model: predict(slide, whole[["x", "y"]], model=model) for model in ("context", "dual")
    }
    for side in 208, 512:
        monkeypatch.setattr(tiles, "TILE_PX", side)
        same(predict(slide), whole)
        for model, expected in at_points.items():
            same(predict(slide, whole[["x", "y"]], model=model), expected)


def test_results_do_not_depend_on_tiles_where_a_level_is_rounded(pieces, tmp_path, monkeypatch):
    half = np.hstack([pixels for pixels, _, _ in pieces[:3]])
    full = np.pad(np.kron(half, np.ones((2, 2, 1), np.uint8)), [(0, 1), (0, 1), (0, 0)], "edge")
    with tifffile.TiffWriter(tmp_path / "s.tif") as tiff:
        tiff.write(full, tile=(64, 64))
        tiff.write(half, tile=(64, 64), subfiletype=1)
    expected = predict(tmp_path / "s.tif", mpp=0.25)
    monkeypatch.setattr(tiles, "TILE_PX", 112)
    assert len(expected) > 30
    same(predict(tmp_path / "s.tif", mpp=0.25), expected)


def test_ignored_outlines_are_holes_in_a_region(slide, tmp_path):
    def within(*outlines):
        features = [
            {
                "type": "Feature",
                "geometry": mapping(box(left, 0, right, SIZE[1])),
                "properties": {"classification": {"name": name}},
            }
            for name, left, right in outlines
        ]
        (tmp_path / "r.geojson").write_text(json.dumps(features))
        return predict(slide, region=tmp_path / "r.geojson").x.tolist()

    x = predict(slide).x
    hole = ("Ignore*", 200, 300)
    assert (
        within(("Tumor", 100, 400), hole) == x[x.between(100, 400) & ~x.between(200, 300)].tolist()
    )
    assert within(hole) == x[~x.between(200, 300)].tolist()
    assert within(("Region*", 100, 400)) == x[x.between(100, 400)].tolist()


def test_a_finer_slide_is_read_from_its_pyramid(pieces, tmp_path, monkeypatch):
    large = [(np.kron(p, np.ones((4, 4, 1), np.uint8)), 4 * x, 4 * y) for p, x, y in pieces]
    fine = write_slide(tmp_path / "fine.tif", large, (4 * SIZE[0], 4 * SIZE[1]), 0.125)
    levels, stored = set(), TiffPicture.stored
    monkeypatch.setattr(
        TiffPicture, "stored", lambda s, level, area: levels.add(level) or stored(s, level, area)
    )
    found = predict(fine)
    assert levels == {1, 2}
    expected = predict(write_slide(tmp_path / "s.tif", pieces, SIZE, 0.5))
    assert found[["x", "y"]].to_numpy() / 4 == pytest.approx(
        expected[["x", "y"]].to_numpy(), abs=0.01
    )


def test_a_huge_sparse_slide(pieces, tmp_path):
    corners = [(pieces[0][0], x, y) for x, y in [(4400, 4400), (48400, 44000)]]
    summary = predict(
        write_slide(tmp_path / "s.tif", corners, (50000, 50000), 0.5), out=tmp_path / "o.csv"
    )
    first, second = np.split(pd.read_csv(tmp_path / "o.csv")[["x", "y"]].to_numpy(), 2)
    assert len(first) >= 10
    assert second - first == pytest.approx(np.tile([44000, 39600], (len(first), 1)), abs=0.02)
    assert summary.tissue_mm2.item() == pytest.approx(2 * (160 * 0.5e-3) ** 2, rel=0.05)


def test_regions_and_geojson_are_relative_to_the_bounds(slide, tmp_path, monkeypatch):
    everything = predict(slide)
    bounded = replace(images.open_image(slide)[0][0], bounds=Rectangle(100, 40, *SIZE))
    monkeypatch.setattr(images, "open_image", lambda _: ([bounded], []))
    ring = [[0, 0], [200, 0], [200, 200], [0, 200], [0, 0]]
    region = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    (tmp_path / "r.geojson").write_text(json.dumps(region))
    predict(slide, region=tmp_path / "r.geojson", out=tmp_path / "o.geojson")
    expected = everything.query("100 <= x <= 300 and 40 <= y <= 240")[["x", "y"]].to_numpy()
    written = [
        f["properties"].get("centre", f["geometry"]["coordinates"])
        for f in json.loads((tmp_path / "o.geojson").read_text())["features"]
    ]
    assert np.array(written) == pytest.approx(expected - (100, 40))
    assert predict(slide, tmp_path / "o.geojson")[["x", "y"]].to_numpy() == pytest.approx(expected)

    # `evaluate` reads QuPath's points in the same way, or says that it needs the slide.
    predict(slide, out=tmp_path / "all.geojson")
    ours = predict(slide)
    assert "detection F1" not in evaluate(ours, tmp_path / "all.geojson", images=slide).scores
    with pytest.raises(InputError, match="--images"):
        evaluate(ours, tmp_path / "all.geojson")


def test_an_unreadable_tile_is_reported_with_its_place(slide, small_tiles):
    whole = predict(slide)
    with tifffile.TiffFile(slide) as tiff:
        offset = tiff.pages[0].dataoffsets[-1]  # the bottom right, with the lone nucleus
    with slide.open("r+b") as file:
        file.seek(offset)
        file.write(b"damage" * 20)
    with pytest.raises(IncompleteError, match=r"x 768 to 1024, y 512 to 704") as error:
        predict(slide, overlay=slide.with_name("map.png"))
    assert 0 < len(error.value.result) < len(whole)
    assert Image.open(slide.with_name("map.png")).getpixel((80, 110)) != (255, 255, 255)


def test_a_full_disk_loses_no_finished_tile(slide, tmp_path, small_tiles, monkeypatch):
    predict(slide, out=tmp_path / "unbroken.csv")
    done, work = [], inference.analyse_tile

    def fill_up(tile, model):
        done.append(tile.area)
        if tile.area.start.tolist() == [0, 256] and done.count(tile.area) == 1:  # the fifth
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return work(tile, model)

    monkeypatch.setattr(inference, "analyse_tile", fill_up)
    with pytest.raises(OSError, match="No space"):
        predict(slide, out=tmp_path / "o.csv")
    assert not (tmp_path / "o.csv").exists()
    next((tmp_path / ".o.csv.tiles").iterdir()).write_bytes(b"")  # as a power cut leaves it
    predict(slide, out=tmp_path / "o.csv")
    assert sum(area.top == 0 for area in done) == 4 + 1
    assert (tmp_path / "o.csv").read_bytes() == (tmp_path / "unbroken.csv").read_bytes()
    assert not list(tmp_path.glob(".*"))


def wait_for_a_tile(folder, running):
    while not list(folder.glob("[!.]*.npz")) and running():
        time.sleep(0.005)


def test_the_same_command_continues_after_kill_9(slide, tmp_path, small_tiles):
    code = (
        "import sys, dvcnn_lib.apply.tiles as tiles, dvcnn_lib; tiles.TILE_PX = 256\n"
        "dvcnn_lib.predict(sys.argv[1], out=sys.argv[2])"
    )
    with subprocess.Popen([sys.executable, "-c", code, slide, tmp_path / "o.csv"]) as process:
        wait_for_a_tile(tmp_path / ".o.csv.tiles", lambda: process.poll() is None)
        process.kill()
    assert not (tmp_path / "o.csv").exists()
    (tmp_path / ".partial.o.csv").write_text("image,")  # as if killed while writing
    predict(slide, out=tmp_path / "o.csv")
    assert not list(tmp_path.glob(".*"))
    predict(slide, out=tmp_path / "unbroken.csv")
    assert (tmp_path / "o.csv").read_bytes() == (tmp_path / "unbroken.csv").read_bytes()


def test_a_cluster_that_loses_a_worker_gives_the_same_file(slide, tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(tiles, "TILE_PX", 128)
    predict(slide, out=tmp_path / "local.csv")
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        options = {"out": tmp_path / "o.csv", "scheduler": cluster.scheduler_address}
        thread = threading.Thread(target=predict, args=[slide], kwargs=options)
        thread.start()
        wait_for_a_tile(tmp_path / ".o.csv.tiles", thread.is_alive)
        os.kill(cluster.workers[0].pid, 9)
        assert thread.is_alive()
        thread.join(120)
    assert (tmp_path / "o.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


@pytest.mark.skipif(
    not os.getenv("DVCNN_SLIDE"), reason="set DVCNN_SLIDE to CMU-1-Small-Region.svs"
)
def test_a_real_slide_equals_its_pixels():
    import openslide

    (opened,), _ = images.open_image(Path(os.environ["DVCNN_SLIDE"]))
    assert (opened.size, opened.mpp) == ((2220, 2967), (0.499, 0.499))
    found = predict(os.environ["DVCNN_SLIDE"])
    plain = predict(openslide.OpenSlide(opened.path).read_region((0, 0), 0, opened.size), mpp=0.499)
    assert len(found) > 500
    assert evaluate(found.drop(columns="image"), plain).scores["accuracy"] == 1
    same(found.drop(columns="image"), plain.drop(columns="image"))


@pytest.mark.parametrize(
    ("mpp", "step"), [(0.499, 1), (0.2525, 2), (0.2465, 2), (0.125, 4), (0.23, 2.17), (1, 0.5)]
)
def test_a_scale_near_a_power_of_two_is_only_halved(scene, mpp, step):
    image = tiles.ScaledImage.for_model(plain.from_memory(scene[0]), np.array([mpp, mpp]), 0.5)
    assert image.step == pytest.approx([step, step], rel=0.003)


@given(
    times=st.sampled_from([2, 4, 32]),
    layout=st.sampled_from([{"tile": (16, 48)}, {"rowsperstrip": 7}, {"rowsperstrip": 8}]),
    seed=st.integers(0, 1000),
)
def test_halving_gives_plain_means_whatever_the_chunks(tmp_path_factory, times, layout, seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(256, size=(99, 131, 3), dtype=np.uint8)
    path = tmp_path_factory.mktemp("halving") / "a.tif"
    tifffile.imwrite(path, pixels, **layout)
    size = np.array([131, 99]) // times
    start = rng.integers(0, size)
    area = Rectangle.between(start, rng.integers(start, size) + 1)

    squares = pixels[: size[1] * times, : size[0] * times].reshape(size[1], times, -1, times, 3)
    means = squares.mean(axis=(1, 3))[area.top : area.bottom, area.left : area.right]
    (picture,), _ = images.open_image(path)
    assert abs(picture.read(area, np.full(2, float(times))) - means).max() < 0.6
