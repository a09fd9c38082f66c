"""The whole command on a scanner's slide, against release 0.3.0, and on other kinds of file.

Run it in a clone, from whose history the earlier release is taken.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from imagecodecs import jpeg8_encode
from PIL import Image
from timing import command, montage, save

from dvcnn_lib.apply.formats.mosaic import (
    GLASS,
    LEVEL_FACTORS,
    MICRONS_PER_CM,
    TILE_PX,
    write_slide,
)
from dvcnn_lib.data import crc, sources
from dvcnn_lib.paths import ROOT

RELEASE = "a92ad22"  # the commit of 0.3.0
PLAIN_PX = 1000
SCANNER_MPP = 0.2525  # a 40x scan
JPEG_QUALITY = 80
SECTION_PX = 12288  # a piece with glass round it; whole tiles at every level
SECTIONS = 2  # across, and down
LARGE_SLIDE_MM2 = 300


def plain_images(folder: Path, piece: np.ndarray) -> Path:
    """The piece as a folder of PNG files."""
    folder.mkdir()
    starts = range(0, len(piece), PLAIN_PX)
    for top, left in product(starts, starts):
        square = Image.fromarray(piece[top : top + PLAIN_PX, left : left + PLAIN_PX])
        square.save(folder / f"{top}-{left}.png", compress_level=1)
    return folder


def jpeg_tiles(section: Image.Image) -> Iterator[bytes]:
    """The tiles of a level that repeats `section`, row by row."""
    starts = range(0, section.width, TILE_PX)
    encoded = {}
    for top, left in product(starts, starts):
        tile = section.crop((left, top, left + TILE_PX, top + TILE_PX))
        encoded[top, left] = bytes(jpeg8_encode(np.asarray(tile), JPEG_QUALITY, subsampling="420"))
    return (encoded[corner] for corner in product([*starts] * SECTIONS, repeat=2))


def scanner_slide(path: Path, piece: np.ndarray) -> Path:
    """Copies of the piece at 40x, as a scanner stores them: JPEG tiles, at 1, 1/4 and 1/16."""
    side = round(len(piece) * crc.MPP / SCANNER_MPP)
    margin = (SECTION_PX - side) // 2
    section = Image.new("RGB", (SECTION_PX, SECTION_PX), GLASS)
    section.paste(Image.fromarray(piece).resize((side, side)), (margin, margin))
    with tifffile.TiffWriter(path) as tiff:
        for factor in LEVEL_FACTORS:
            level_px = SECTIONS * SECTION_PX // factor
            pixels_per_cm = MICRONS_PER_CM / SCANNER_MPP / factor
            tiff.write(
                jpeg_tiles(section.reduce(factor)),
                shape=(level_px, level_px, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                photometric="ycbcr",
                compression="jpeg",
                subsampling=(2, 2),
                subfiletype=int(factor > 1),
                resolution=(pixels_per_cm, pixels_per_cm),
                resolutionunit="centimeter",
                metadata=None,
            )
    return path


def earlier_release(folder: Path) -> Path:
    """A folder with its library."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE, "dvcnn_lib"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def main() -> None:
    """A piece of tissue is the data set's 100 images, 5,000 px across."""
    piece, _ = montage(sources.dataset(), 10)
    piece_mm2 = piece[..., 0].size * (crc.MPP / 1000) ** 2
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        earlier = earlier_release(folder / "earlier")
        scanned = scanner_slide(folder / "40x.tif", piece), SCANNER_MPP, SECTIONS**2
        lossless = write_slide(folder / "20x.tif", [(piece, 1000, 6000)], (15800, 15800), crc.MPP)
        plain = plain_images(folder / "plain", piece)
        cases = {  # the library and the output's ending; the input, its µm per pixel, its pieces
            "40x JPEG slide, with release 0.3.0": (earlier, ".parquet", *scanned),
            "40x JPEG slide": (ROOT, ".parquet", *scanned),
            "40x JPEG slide, to GeoJSON": (ROOT, ".geojson", *scanned),
            "20x lossless slide": (ROOT, ".parquet", lossless, crc.MPP, 1),
            "25 PNG files of 1,000 px": (ROOT, ".parquet", plain, crc.MPP, 1),
        }
        measured = {}
        for number, (name, (library, ending, path, mpp, pieces)) in enumerate(cases.items()):
            out = folder / f"{number}{ending}"
            seconds, memory = command("predict", path, "--mpp", mpp, "--out", out, library=library)
            measured[name] = pieces * piece_mm2, seconds / pieces / piece_mm2, memory

    _, earlier_per_mm2, _ = next(iter(measured.values()))
    rows = [
        {
            "Input": name,
            "Tissue, mm²": f"{area:.1f}",
            "Seconds per mm²": f"{per_mm2:.2f}",
            "Ratio": f"{earlier_per_mm2 / per_mm2:.1f}" if name.startswith("40x") else "",
            f"Minutes for {LARGE_SLIDE_MM2} mm²": f"{per_mm2 * LARGE_SLIDE_MM2 / 60:.1f}",
            "Peak GB": f"{memory:.2f}",
        }
        for name, (area, per_mm2, memory) in measured.items()
    ]
    save("slides", rows)


if __name__ == "__main__":
    main()
