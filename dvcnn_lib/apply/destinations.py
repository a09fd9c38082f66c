"""The last step: where a prediction's files go, and writing them.

We replace or delete only what we wrote, which `ownership` decides.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from dvcnn_lib.apply import overlay, ownership
from dvcnn_lib.apply.formats import writers
from dvcnn_lib.apply.results import Predictions
from dvcnn_lib.apply.search import listed, log
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import PARTIAL, as_path, check_writable, claimed

ONE_IMAGE_EACH = (".geojson", *overlay.ENDINGS)


def _checked_path(value: str | Path | None, option: str, endings: tuple[str, ...]) -> Path | None:
    if value is None:
        return None
    path = as_path(value, option)
    if path.suffix.lower() not in endings:
        raise InputError(f"{option} {path} must end in {' or '.join(endings)}.")
    return path


def _files(path: Path, images: list[str]) -> dict[str, Path]:
    """Each image's file. With several, `a.geojson` stands for `a/<image>.geojson`."""
    if len(images) > 1 and path.suffix.lower() in ONE_IMAGE_EACH:
        return {image: path.with_suffix("") / f"{image}{path.suffix}" for image in images}
    return dict.fromkeys(images, path)


def _identities(files: Iterable[Path]) -> set[tuple[int, int]]:
    """What tells existing files apart, whatever links lead to them."""
    statuses = [file.stat() for file in files if file.exists()]
    return {(status.st_dev, status.st_ino) for status in statuses}


def _obstacle(file: Path, inputs: set[tuple[int, int]]) -> str | None:
    """Why an existing file must stay, if it must."""
    if file.is_dir():
        return "is a folder"
    if _identities([file]) & inputs:
        return "is an input"
    if file.stat().st_size and not ownership.is_ours(file):
        return "is not as dvcnn wrote it"
    return None


@dataclass(frozen=True)
class Destinations:
    """The files that the user asked for."""

    nuclei: Path | None
    summary: Path | None
    overlay: Path | None

    @classmethod
    def of(
        cls, out: str | Path | None, summary: str | Path | None, picture: str | Path | None
    ) -> "Destinations":
        """From `predict`'s options."""
        chosen = cls(
            nuclei=_checked_path(out, "--out", (".csv", ".geojson", ".parquet")),
            summary=_checked_path(summary, "--summary", (".csv",)),
            overlay=_checked_path(picture, "--overlay", overlay.ENDINGS),
        )
        if len({path.resolve() for path in chosen.paths}) < len(chosen.paths):
            raise InputError("--out and --summary are the same file.")
        return chosen

    @property
    def paths(self) -> list[Path]:
        """Those that were asked for."""
        return [path for path in (self.nuclei, self.summary, self.overlay) if path]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Refuse to run beside another command that writes any of them."""
        with ExitStack() as claims:
            for path in self.paths:
                claims.enter_context(claimed(path))
            yield

    def check(self, images: list[str], inputs: list[Path]) -> None:
        """Refuse now what would fail at the end, or would lose a file of the user's."""
        taken = _identities(inputs)
        for path in self.paths:
            files = list(dict.fromkeys(_files(path, images).values()))
            for file in filter(Path.exists, files):
                if obstacle := _obstacle(file, taken):
                    raise InputError(
                        f"Cannot replace {file}, which {obstacle}. Move it, or choose another name "
                        f"than {path}."
                    )
            check_writable(files[0].parent)

    def write(self, predictions: Predictions, summary: pd.DataFrame) -> None:
        """Write everything that was asked for."""
        if self.nuclei and self.nuclei.suffix.lower() == ".csv":
            writers.write_csv(self.nuclei, predictions.tables())
        elif self.nuclei and self.nuclei.suffix.lower() == ".parquet":
            writers.write_parquet(
                self.nuclei, predictions.tables(geometry=predictions.has_outlines)
            )
        elif self.nuclei:
            for name, file in _files_to_write(self.nuclei, predictions).items():
                _write_geojson(file, predictions, name)
        if self.summary:
            writers.write_csv(self.summary, [summary])
        if self.overlay:
            for name, file in _files_to_write(self.overlay, predictions).items():
                _draw_overlay(file, predictions, name)

    def remove_stale(self, predictions: Predictions, inputs: list[Path]) -> None:
        """Delete what an earlier run left among this run's files for each image."""
        for path in self.paths:
            written = _files_to_write(path, predictions).values()
            if path in written:
                continue
            needed = _identities([*written, *inputs])
            beside = [file for file in path.with_suffix("").iterdir() if file.suffix == path.suffix]
            stale = []
            for file in filter(Path.is_file, [path, *sorted(beside)]):
                if file.name.startswith(PARTIAL):
                    file.unlink()
                elif not _identities([file]) & needed and ownership.is_ours(file):
                    file.unlink()
                    stale.append(file)
            if stale:
                log.info("Removed the results of an earlier run: %s.", listed(stale))


def _files_to_write(path: Path, predictions: Predictions) -> dict[str, Path]:
    files = _files(path, predictions.images)
    return {name: files[name] for name in predictions.tiles}


def _write_geojson(file: Path, predictions: Predictions, name: str) -> None:
    from dvcnn_lib.apply.formats.features import Features

    features = Features(
        image=name,
        origin=predictions.scaled[name].picture.origin,
        classes=predictions.classes,
        has_areas=predictions.has_outlines,
        has_regions=bool(predictions.regions),
    )
    tables = predictions.tables(name, geometry=True)
    texts: Iterable[str]
    if predictions.given is None:
        texts = chain.from_iterable(map(features.found, tables))
    else:
        texts = features.given(tables, predictions.given.table)
    writers.write_geojson(file, texts, predictions.mpp(name), predictions.model)


def _draw_overlay(file: Path, predictions: Predictions, name: str) -> None:
    image, region = predictions.scaled[name], predictions.regions.get(name)
    overlay.draw(
        file,
        image.picture,
        mpp=image.mpp[0],
        tables=predictions.tables(name, geometry=True),
        classes=predictions.classes,
        areas=region.areas if region else {},
        model=predictions.model,
    )
