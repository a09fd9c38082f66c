"""Text from files and from file names."""

import gzip
import os
import zipfile
import zlib
from pathlib import Path

from dvcnn_lib.errors import InputError

MAX_BYTES = 2 * 1024**3


def _decoded(content: bytes) -> str | None:
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup


def readable(name: str | Path) -> str:
    """A file's name, or a message with one, as text that can be saved. Not all names are UTF-8."""
    text = str(name)
    if text.isprintable():
        return text
    return "/".join(_decoded(part) or "" for part in os.fsencode(text).split(b"/"))


def zipped_files(path: Path) -> list[str]:
    """The names of the visible files in a zip archive."""
    with zipfile.ZipFile(path) as archive:
        names = [item.filename for item in archive.infolist() if not item.is_dir()]
    return [name for name in names if not Path(name).name.startswith(".")]


def _content(path: Path) -> bytes:
    """Up to one byte more than the limit, from a plain, a gzipped or a zipped file."""
    if path.suffix.lower() == ".zip":
        names = zipped_files(path)
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files. Unpack it, and give the folder.")
        with zipfile.ZipFile(path) as archive, archive.open(names[0]) as member:
            return member.read(MAX_BYTES + 1)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        return file.read(MAX_BYTES + 1)


def read_text(path: Path) -> str:
    """The text of a file, which may be gzipped or zipped."""
    too_large = InputError(f"{path} is over the limit of 2 GiB. Split it by image or region.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        content = _content(path)
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error
    if len(content) > MAX_BYTES:
        raise too_large

    text = _decoded(content)
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV or GeoJSON.")
    if text[:100].lstrip().startswith("<"):
        raise InputError(
            f"{path} is XML, as ImageScope and ASAP write. To convert it, import it into QuPath "
            "with a script for that program, and choose File > Export objects as GeoJSON."
        )
    return text
