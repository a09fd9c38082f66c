"""Fetching CRCHistoPhenotypes, from its owners or from a public copy."""

import zipfile
from pathlib import Path

from tqdm import tqdm

from dvcnn_lib.data import crc
from dvcnn_lib.errors import InputError

OWNERS = "https://warwick.ac.uk/fac/cross_fac/tia/data/crchistolabelednucleihe/crchistophenotypes_2016_04_28.zip"
MIRROR = (
    "https://raw.githubusercontent.com/zhuyiche/sfcn-opi/15a25c8039eeabacef72d43612da2b33c996dd85"
    "/CRCHistoPhenotypes_2016_04_28/cls_and_det"
)
TERMS = (
    "CRCHistoPhenotypes is for research use only. If you use it, cite Sirinukunwattana et al., "
    "IEEE Transactions on Medical Imaging, 2016, whose team labelled it."
)


def _fetch(url: str, file: Path, advice: str) -> None:
    import pooch  # late, since in a notebook its import warns about missing widgets

    file.unlink(missing_ok=True)
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, None, file.name, file.parent)
    except OSError as error:
        raise InputError(f"Could not download {url} ({error}). {advice}") from error


def from_owners(folder: Path) -> Path:
    """Download the owners' zip into `folder`, unless it is there. Returns the zip."""
    file = folder / OWNERS.rpartition("/")[2]
    advice = (
        "Sign in and download it in a browser, then run `dvcnn data PATH` on the zip. "
        "Or use the public copy: `dvcnn data --download --mirror`."
    )
    if not zipfile.is_zipfile(file):
        _fetch(OWNERS, file, advice)
    if not zipfile.is_zipfile(file):
        file.unlink()
        raise InputError(f"{OWNERS} sent a login page, not the data set. {advice}")
    return file


def from_mirror(folder: Path) -> Path:
    """Download each file of the public copy that is not yet intact. Returns their folder."""
    folder = folder / "CRCHistoPhenotypes"
    for image in tqdm(crc.manifest().index, "Downloading", unit="image"):
        address = f"{MIRROR}/{crc.manifest().at[image, 'part']}/{image}"
        for part in crc.PARTS:
            name = crc.file_names(image, part)[0]
            file = folder / image / name
            if crc.verified([file], image, part) is None:
                _fetch(f"{address}/{name}", file, "The same command continues from here.")
    return folder
