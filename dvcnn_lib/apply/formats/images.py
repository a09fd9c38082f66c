"""Opening an image file of any kind."""

from contextlib import suppress
from pathlib import Path

from dvcnn_lib.apply.formats import plain
from dvcnn_lib.apply.formats.picture import Picture, decoding
from dvcnn_lib.errors import InputError

PLAIN = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".webp")
TIFF = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff", ".ptif", ".svs", ".avs")
SLIDES = (".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".dcm")
WITH_COMPANIONS = (".mrxs", ".vms", ".vmu")  # these only point to the files with the pixels
ENDINGS = (*PLAIN, *TIFF, *SLIDES)

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
DICOM_PREAMBLE_BYTES = 128


def is_dicom(path: Path) -> bool:
    """Whether a file is DICOM. Such files often have no ending."""
    with path.open("rb") as file:
        file.seek(DICOM_PREAMBLE_BYTES)
        return file.read(4) == b"DICM"


def dicom_series(path: Path) -> str | None:
    """The identifier that all the files of a DICOM slide share. None for any other file."""
    with suppress(InputError), decoding():
        if is_dicom(path):
            from dvcnn_lib.apply.formats import slides

            return slides.dicom_series(path)
    return None


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in TIFF_SIGNATURES


def open_image(path: Path) -> tuple[list[Picture], list[str]]:
    """The scenes of a file, without their pixels yet, and the names of its other pictures.

    An `InputError` from here, or from reading the pixels, completes "Cannot read the file: ...".
    """
    path = path.absolute()  # a worker has another current folder
    with decoding():
        is_slide = is_dicom(path) or path.suffix.lower() in SLIDES
        if not is_slide and not _is_tiff(path):
            return [plain.open_plain(path)], []

        from dvcnn_lib.apply.formats import slides, tiff

        if is_slide or slides.has_own_layout(path):
            return [slides.open_slide(path.resolve())], []
        return tiff.open_tiff(path)
