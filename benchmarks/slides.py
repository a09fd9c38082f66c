"""The same tissue as plain images and as sparse slides, through the command."""

import tempfile
from pathlib import Path

from PIL import Image
from timing import command, montage, save

from dvcnn_lib.apply.formats.mosaic import write_slide
from dvcnn_lib.data import crc, sources


def main() -> None:
    """A piece of tissue is the data set's 100 images, 5,000 px across."""
    piece, _ = montage(sources.dataset(), 10)
    area, rows = piece[..., 0].size * (crc.MPP / 1000) ** 2, []
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / "plain").mkdir()
        for n in range(25):
            top, left = (1000 * k for k in divmod(n, 5))
            Image.fromarray(piece[top : top + 1000, left : left + 1000]).save(
                work / "plain" / f"{n}.png", compress_level=1
            )
        ten = [(piece, 1000 + 9700 * (n % 5), 6000 + 23000 * (n // 5)) for n in range(10)]
        cases = {
            "25 PNG files of 1,000 px": (work / "plain", 1),
            "Slide of 15,800 px, one piece": (
                write_slide(work / "a.tif", ten[:1], (15800, 15800), crc.MPP),
                1,
            ),
            "Slide of 50,000 px, ten pieces": (
                write_slide(work / "b.tif", ten, (50000, 50000), crc.MPP),
                10,
            ),
        }
        for name, (path, pieces) in cases.items():
            seconds, memory = command(
                "predict", path, "--mpp", crc.MPP, "--out", work / "out.parquet"
            )
            rows.append(
                {
                    "Input": name,
                    "Tissue, mm²": f"{pieces * area:.1f}",
                    "Seconds": f"{seconds:.1f}",
                    "Seconds per mm²": f"{seconds / pieces / area:.2f}",
                    "Peak GB": f"{memory:.1f}",
                }
            )
    save("slides", rows)


if __name__ == "__main__":
    main()
