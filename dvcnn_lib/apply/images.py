"""The first step: find the user's images and read their headers. Each is used once."""

import filecmp
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from dvcnn_lib.apply import names, overlay
from dvcnn_lib.apply.formats import images as image_files
from dvcnn_lib.apply.formats import label_images, plain, readers
from dvcnn_lib.apply.formats.picture import MPP_RANGE, Picture
from dvcnn_lib.apply.formats.text import readable
from dvcnn_lib.apply.search import LeftOut, Paths, as_paths, each_once, files_below, log
from dvcnn_lib.errors import InputError

type ImageSource = Paths | np.ndarray | Image.Image

MPP_ADVICE = "about 0.5 for a 20x scan, and 0.25 for 40x"
MPP_TOLERANCE = 0.1  # a given scale that is further than this from the file's gets a warning


@dataclass(eq=False)
class ImageSet:
    """The images of one command, by the names that they have in the results."""

    pictures: dict[str, Picture] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # why an image cannot be read
    aliases: dict[str, list[str]] = field(default_factory=dict)  # what a point file may call it
    files: list[Path] = field(default_factory=list)


class NamedFile(NamedTuple):
    """A file to open, with its name in the results and the paths by which tools may know it."""

    name: str
    file: Path
    aliases: list[str]


def _is_image(file: Path) -> bool:
    ending = file.suffix.lower()
    if ending in image_files.ENDINGS:
        return True
    has_no_ending = not ending[1:].isalpha()  # DICOM files are often named by their numbers
    is_index = file.name == "DICOMDIR"
    return has_no_ending and not is_index and file.is_file() and image_files.is_dicom(file)


def _is_label_image(file: Path) -> bool:
    """Whether it is the nuclei of another image, as Cellpose writes them beside it."""
    return bool(label_images.SUFFIX.search(file.stem)) and label_images.is_candidate(file)


def _slide_parts(files: list[Path]) -> set[Path]:
    """The files and folders that belong to a slide whose main file is among `files`."""
    indexes = [file for file in files if file.suffix.lower() in image_files.WITH_COMPANIONS]
    if not indexes:
        return set()
    from dvcnn_lib.apply.formats import slides

    return {part for index in indexes for part in slides.companions(index)} - set(indexes)


def _find_files(paths: list[Path], left_out: LeftOut) -> list[Path]:
    """The files that are given by name, and the images below the folders."""
    named = {path for path in paths if not path.is_dir()}
    files = []
    for path in paths:
        files += [path] if path in named else files_below(path, left_out)
    parts = _slide_parts(files)

    images = []
    for file in files:
        if file in parts or file.parent in parts:
            continue
        if file not in named and _is_label_image(file):
            continue
        if overlay.is_signed(file):
            left_out.add(file, "as dvcnn wrote it")
        elif file in named or _is_image(file):
            images.append(file)
        elif readers.unpacked_name(file).suffix.lower() not in readers.ENDINGS:
            left_out.add(file, f"as dvcnn reads no images that end in '{file.suffix.lower()}'")
    return each_once(images, left_out)


def _dicom_slides(files: list[Path]) -> dict[Path, list[Path]]:
    """The files of each DICOM slide, by its first. OpenSlide opens all of it from any one."""
    by_series: dict[tuple[Path, str], list[Path]] = {}
    for file in files:
        series = image_files.dicom_series(file)
        if series:
            by_series.setdefault((file.resolve().parent, series), []).append(file)
    return {group[0]: group for group in by_series.values()}


def _named_files(files: list[Path], left_out: LeftOut) -> list[NamedFile]:
    """One for each image file, and one for each DICOM slide."""
    dicom = _dicom_slides(files)
    slides_in_folder = Counter(first.parent for first in dicom)
    opened_with_another = {file for group in dicom.values() for file in group[1:]}
    by_name: dict[str, NamedFile] = {}
    for file in files:
        if file in opened_with_another:
            continue
        name, paths = file.stem, dicom.get(file, [file])
        if len(paths) > 1 and slides_in_folder[file.parent] == 1:  # the folder is the slide
            folder = file.resolve().parent
            name, paths = folder.name, [folder, *paths]
        named = NamedFile(readable(name), file, [readable(path.absolute()) for path in paths])

        first = by_name.setdefault(names.folded(named.name), named)
        if first is named:
            continue
        if not _is_copy(file, first.file):
            raise _same_name(first.file, file, named.name)
        left_out.add(file, "as it is a copy of an image with the same name")
    return list(by_name.values())


def _is_copy(file: Path, other: Path) -> bool:
    is_whole_image = file.suffix.lower() not in image_files.WITH_COMPANIONS
    both_exist = file.exists() and other.exists()
    return is_whole_image and both_exist and filecmp.cmp(file, other, shallow=False)


def _same_name(first: Path | None, second: Path, name: str) -> InputError:
    return InputError(
        f"{first} and {second} would both be called {name} in the results. Rename one."
    )


def _add_scenes(images: ImageSet, named: NamedFile, pictures: list[Picture]) -> None:
    for picture in pictures:
        name, aliases = named.name, named.aliases
        if picture.scene:
            name = f"{name} - {picture.scene}"
            suffixes = [suffix for suffix in (picture.scene, picture.title) if suffix]
            aliases = [f"{alias} - {suffix}" for alias in aliases for suffix in suffixes]
        if name in images.pictures:
            raise _same_name(images.pictures[name].path, named.file, name)
        images.pictures[name] = picture
        images.aliases[name] = aliases


def _open_files(files: list[Path], left_out: LeftOut) -> ImageSet:
    images = ImageSet(files=files)
    for named in _named_files(files, left_out):
        try:
            pictures, others = image_files.open_image(named.file)
        except InputError as error:
            images.failures[named.name] = readable(f"Cannot read {named.file}: {error}.")
            images.aliases[named.name] = named.aliases
            continue
        _add_scenes(images, named, pictures)
        if others:
            left_out.add(
                f"{named.file} ({', '.join(others)})", "as they are labels, overviews or masks"
            )
    return images


def find_images(source: ImageSource) -> ImageSet:
    """Open every image's header. An unreadable image is noted, unless all are."""
    if isinstance(source, np.ndarray | Image.Image):
        return ImageSet({"image": plain.from_memory(source)}, aliases={"image": ["image"]})
    left_out = LeftOut()
    paths = as_paths(source, "IMAGE")
    images = _open_files(_find_files(paths, left_out), left_out)
    left_out.report()
    if images.failures and not images.pictures:
        raise InputError("\n".join(images.failures.values()))
    if not images.pictures:
        raise InputError(f"{paths[0]} holds no images ({', '.join(image_files.ENDINGS)}).")
    return images


def check_mpp(mpp: float | None) -> None:
    """Refuse a given scale that no H&E scan has."""
    if mpp is not None and not MPP_RANGE[0] <= mpp <= MPP_RANGE[1]:
        raise InputError(
            f"--mpp {mpp:g} is outside {MPP_RANGE[0]} to {MPP_RANGE[1]}. It is {MPP_ADVICE}."
        )


def scale_of(name: str, picture: Picture, mpp: float | None) -> np.ndarray:
    """µm per pixel across and down: the given `mpp`, or else the file's."""
    check_mpp(mpp)
    if mpp is not None:
        if picture.mpp and not np.allclose(picture.mpp, mpp, rtol=MPP_TOLERANCE):
            log.warning("%s says %.3g µm per pixel; using the given %g.", name, picture.mpp[0], mpp)
        return np.array([mpp, mpp], float)
    if picture.mpp is None:
        raise InputError(
            f"{name} does not say its scale. Pass --mpp with its µm per pixel: {MPP_ADVICE}."
        )
    if max(picture.mpp) > MPP_RANGE[1]:
        raise InputError(
            f"{name} says {max(picture.mpp):g} µm per pixel, which is outside {MPP_RANGE[0]} to "
            f"{MPP_RANGE[1]}. If that is wrong, pass --mpp: {MPP_ADVICE}."
        )
    return np.array(picture.mpp)
