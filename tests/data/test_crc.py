"""Reading, verifying and downloading the data set."""

import http.server
import shutil
import threading
from functools import partial

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from dvcnn_lib import InputError
from dvcnn_lib.cli import main
from dvcnn_lib.data import crc, download, patches, sources


@pytest.fixture
def copy(tmp_path, monkeypatch, synthetic):
    """A data set of two generated images, laid out as the mirror is, with its own manifest."""
    manifest = crc.manifest().iloc[:2].copy()
    for image in manifest.index:
        folder = tmp_path / "served" / manifest.part[image] / image
        folder.mkdir(parents=True)
        Image.fromarray(synthetic.images[image]).save(folder / f"{image}.bmp")
        manifest.at[image, "pixels"] = crc.checksum(synthetic.images[image])
        for n, part in enumerate(crc.PARTS[1:]):
            points = np.full((n, 2), (3, 200), np.uint8)
            savemat(folder / f"{image}_{part}.mat", {"detection": points})
            manifest.at[image, part] = crc.checksum(points - 0.5)
    monkeypatch.setattr(crc, "manifest", lambda: manifest)
    return tmp_path / "served"


@pytest.fixture
def server(copy):
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=copy)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_real_counts_are_the_papers(real):
    assert real.nuclei.label.value_counts().sort_index().tolist() == [7722, 5712, 6971, 2039]
    assert len(real.centres) == 29756
    assert len(patches.windows(real.images, real.nuclei)) == 22444


def test_real_positions_are_centred_on_their_nuclei(real):
    mean = patches.windows(real.images, real.nuclei.query("label == 'inflammatory'"), 9).mean(
        (0, 3)
    )
    darkness = mean.max() - mean
    for profile in darkness.sum(0), darkness.sum(1):
        assert np.average(range(9), weights=profile) == pytest.approx(4, abs=0.15)


def test_order_and_coordinates(copy):
    nuclei = crc.load(copy).nuclei
    assert nuclei.label[:6].tolist() == ["fibroblast", *["inflammatory"] * 2, *["others"] * 3]
    assert nuclei.loc[6].tolist() == ["img2", 2.5, 199.5, "fibroblast"]


def test_zip_and_lossless_copies_pass(copy, tmp_path):
    expected = crc.load(copy).checksum
    for file, ending in zip(sorted(copy.rglob("*.bmp")), (".PNG", ".webp"), strict=True):
        Image.open(file).save(file.with_suffix(ending), lossless=True)
        file.unlink()
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "served")
    assert crc.load(copy).checksum == crc.load(archive).checksum == expected


def test_missing_and_damaged_files_are_named(copy):
    next(copy.rglob("img1_others.mat")).unlink()
    next(copy.rglob("img2_detection.mat")).write_bytes(b"junk")
    image = Image.open(file := next(copy.rglob("img2.bmp"))).copy()
    image.putpixel((0, 0), (1, 2, 3))
    image.save(file)
    named = r"img1_others.mat is missing.*img2.bmp is damaged.*img2_detection.mat is damaged"
    with pytest.raises(InputError, match=named):
        crc.load(copy)


def test_a_wrong_path_is_never_the_stand_in(monkeypatch, tmp_path):
    monkeypatch.setenv("DVCNN_DATA", str(tmp_path / "typo"))
    with pytest.raises(InputError, match="does not exist"):
        sources.dataset()


def test_mirror_download_repairs_its_copy(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(download, "MIRROR", server)
    command = ["data", str(tmp_path / "got"), "--download", "--mirror"]
    assert main(command) == 0
    next((tmp_path / "got").rglob("img1.bmp")).write_bytes(b"cut short")
    assert main(command) == 0
    out, err = capsys.readouterr()
    assert out.split()[-2:] == ["total", "12"]
    assert "research use only" in err


def test_owners_download_and_login_page(server, copy, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "OWNERS", f"{server}/set.zip")
    archive = shutil.make_archive(tmp_path / "set", "zip", copy)
    (copy / "set.zip").write_text("<html>Sign in</html>")
    with pytest.raises(InputError, match=r"login page.*--mirror"):
        sources.verify(tmp_path / "got", download=True)
    assert not list((tmp_path / "got").iterdir())
    shutil.copy(archive, copy)
    assert sources.verify(tmp_path / "got", download=True)["total"] == 12
