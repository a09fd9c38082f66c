"""The same tissue as plain images and as slides, through the command."""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from timing import command, montage, save

from dvcnn_lib.apply.formats.mosaic import LEVEL_FACTORS, MICRONS_PER_CM, write_slide
from dvcnn_lib.data import crc, sources

PLAIN_PX = 1000
SCANNER_MPP = 0.25  # a 40x scan


def plain_images(folder: Path, piece: np.ndarray) -> Path:
    """The piece as a folder of PNG files."""
    folder.mkdir()
    starts = range(0, len(piece), PLAIN_PX)
    for top, left in product(starts, starts):
        square = Image.fromarray(piece[top : top + PLAIN_PX, left : left + PLAIN_PX])
        square.save(folder / f"{top}-{left}.png", compress_level=1)
    return folder


def scanner_slide(path: Path, piece: np.ndarray) -> Path:
    """The piece enlarged to 40x, as a scanner stores it: JPEG tiles, at 1, 1/4 and 1/16."""
    side = round(len(piece) * crc.MPP / SCANNER_MPP)
    enlarged = Image.fromarray(piece).resize((side, side), Image.Resampling.BICUBIC)
    with tifffile.TiffWriter(path) as tiff:
        for factor in LEVEL_FACTORS:
            pixels_per_cm = MICRONS_PER_CM / SCANNER_MPP / factor
            tiff.write(
                np.asarray(enlarged.reduce(factor)),
                tile=(256, 256),
                compression="jpeg",
                compressionargs={"level": 80},
                subfiletype=int(factor > 1),
                resolution=(pixels_per_cm, pixels_per_cm),
                resolutionunit="centimeter",
                metadata=None,
            )
    return path


def main() -> None:
    """A piece of tissue is the data set's 100 images, 5,000 px across."""
    piece, _ = montage(sources.dataset(), 10)
    piece_mm2 = piece[..., 0].size * (crc.MPP / 1000) ** 2
    ten = [(piece, 1000 + 9700 * (n % 5), 6000 + 23000 * (n // 5)) for n in range(10)]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        small = write_slide(folder / "small.tif", ten[:1], (15800, 15800), crc.MPP)
        large = write_slide(folder / "large.tif", ten, (50000, 50000), crc.MPP)
        scanned = scanner_slide(folder / "40x.tif", piece)
        cases = {  # the input, its µm per pixel, and its pieces of tissue
            "25 PNG files of 1,000 px": (plain_images(folder / "plain", piece), crc.MPP, 1),
            "Lossless slide of 15,800 px, one piece": (small, crc.MPP, 1),
            "Lossless slide of 50,000 px, ten pieces": (large, crc.MPP, 10),
            "40x slide with JPEG tiles, one piece": (scanned, SCANNER_MPP, 1),
        }
        for name, (path, mpp, pieces) in cases.items():
            out = folder / f"{path.stem}.parquet"
            seconds, memory = command("predict", path, "--mpp", mpp, "--out", out)
            rows.append(
                {
                    "Input": name,
                    "Tissue, mm²": f"{pieces * piece_mm2:.1f}",
                    "Seconds": f"{seconds:.1f}",
                    "Seconds per mm²": f"{seconds / pieces / piece_mm2:.2f}",
                    "Peak GB": f"{memory:.1f}",
                }
            )
    save("slides", rows)


if __name__ == "__main__":
    main()
