"""Where a prediction's files go, and writing them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dvcnn_lib.apply.formats import writers
from dvcnn_lib.apply.results import Results
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import check_writable

_ENDINGS = {
    "--out": (".csv", ".geojson", ".parquet"),
    "--summary": (".csv",),
    "--overlay": (".png", ".jpg", ".jpeg"),
}


@dataclass(frozen=True)
class Outputs:
    """The requested files. With several images, `a.geojson` stands for `a/<image>.geojson`."""

    out: Path | None
    summary: Path | None
    overlay: Path | None
    several: bool

    def file(self, path: Path, image: str) -> Path:
        """The file that `path` stands for. A GeoJSON file or a picture holds a single image."""
        one_each = self.several and path.suffix.lower() not in (".csv", ".parquet")
        return path.with_suffix("") / f"{image}{path.suffix}" if one_each else path

    def check(self, images: list[str], inputs: list[Path]) -> None:
        """Refuse now what would fail at the end, or would overwrite an input."""
        taken = {(stat.st_dev, stat.st_ino) for stat in map(Path.stat, inputs)}
        if self.out and self.summary and self.out.resolve() == self.summary.resolve():
            raise InputError("--out and --summary are the same file.")
        for (option, endings), path in zip(
            _ENDINGS.items(), (self.out, self.summary, self.overlay), strict=True
        ):
            if path is None:
                continue
            if path.suffix.lower() not in endings:
                raise InputError(f"{option} {path} must end in {' or '.join(endings)}.")
            files = {self.file(path, image) for image in images}
            for file in filter(Path.exists, files):
                if file.is_dir() or (file.stat().st_dev, file.stat().st_ino) in taken:
                    raise InputError(
                        f"{option} would overwrite {file}, which is "
                        f"{'a folder' if file.is_dir() else 'an input'}."
                    )
            check_writable(files.pop().parent)

    def write(self, results: Results) -> None:
        """Write the nuclei and the pictures."""
        ending = self.out and self.out.suffix.lower()
        if self.out and ending != ".geojson":
            (writers.write_csv if ending == ".csv" else writers.write_parquet)(
                self.out, results.tables()
            )
        for image in results.done:
            if self.out and ending == ".geojson":
                writers.write_geojson(self.file(self.out, image), _features(results, image))
            if self.overlay:
                from dvcnn_lib.apply.overlay import draw

                draw(
                    self.file(self.overlay, image),
                    results.inputs.subjects[image],
                    results.tables(image),
                    results.classes,
                )


def _features(results: Results, image: str) -> Iterator[str]:
    from dvcnn_lib.apply.formats import geojson

    nuclei, origin = results.inputs.nuclei, results.inputs.subjects[image].picture.origin
    seen: dict[str, int] | None = None if nuclei is None else {}
    for table in results.tables(image):
        outlines = [""] * len(table) if nuclei is None else nuclei.feature[table.index].tolist()
        yield from geojson.features(
            table, outlines, results.classes, origin, {} if seen is None else seen
        )
