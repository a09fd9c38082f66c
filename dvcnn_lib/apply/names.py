"""Which image a name in a point file means.

Tools write the same image as `a`, `A.ome.tif`, `C:\\scans\\a.ome.tif` or `a.ome.tif - 20x`. A name
means the image that has its stem. Where several names have that stem, the rest of them decides.
"""

import filecmp
import operator
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import takewhile
from os.path import isfile
from pathlib import Path
from typing import NamedTuple

from dvcnn_lib.apply.formats.images import ENDINGS
from dvcnn_lib.errors import InputError

_ANY_ENDING = "|".join(re.escape(ending) for ending in (*ENDINGS, ".ome", ".vsi"))
ENDING = re.compile(rf"(?:{_ANY_ENDING})+(?= - |$)")  # QuPath puts " - " and the scene after it
SCENE = re.compile(r" - scene #?0*(\d+)$")


class Name(NamedTuple):
    """A name in its parts, in lower case."""

    folders: tuple[str, ...]
    stem: str  # with the scene, if any
    file_stem: str  # without
    ending: str


class Agreement(NamedTuple):
    """How much of a name agrees with an image's path. Earlier fields weigh more."""

    scene: bool
    folders: int  # counted from the innermost
    ending: bool
    result_name: bool  # whether it is the image's name in our results, as a.ome for a.ome.tif


class Claim(NamedTuple):
    """A name that may mean an image."""

    text: str
    name: Name
    image: str
    agreement: Agreement


def folded(text: str) -> str:
    """Text without what looks the same: letter case, and whether ä is one character or two."""
    return unicodedata.normalize("NFC", text).casefold()


def parse(text: str) -> Name:
    """Split a name or a path, from any system."""
    *folders, file = re.split(r"[\\/]", folded(text))
    ending = ENDING.search(file)
    stem = SCENE.sub(r" - scene \1", ENDING.sub("", file))
    file_stem = SCENE.sub("", file[: ending.start()] if ending else stem)
    named_folders = tuple(folder for folder in folders if folder not in ("", ".", ".."))
    return Name(named_folders, stem, file_stem, ending[0] if ending else "")


def _agreement(name: Name, alias: Name) -> Agreement:
    same_folders = map(operator.eq, reversed(name.folders), reversed(alias.folders))
    return Agreement(
        scene=name.stem == alias.stem,
        folders=len(list(takewhile(bool, same_folders))),
        ending=name.ending == alias.ending,
        result_name=name.ending == alias.ending.rpartition(".")[0],
    )


def _contradict(names: Iterable[Name]) -> bool:
    """Whether some of these names, which have one file stem, must mean different images."""
    names = list(names)
    paths = sorted({name.folders[::-1] for name in names}, key=len)
    folders_differ = any(path != paths[-1][: len(path)] for path in paths)
    scenes = {name.stem for name in names if name.stem != name.file_stem}
    endings = {name.ending.removeprefix(".ome") for name in names} - {""}
    return folders_differ or len(scenes) > 1 or len(endings) > 1


def _is_later_scene(name: Name) -> bool:
    scene = SCENE.search(name.stem)
    return scene is not None and int(scene[1]) > 1


def _is_another_file(text: str, image: Path) -> bool:
    """Whether `text` is the path of a namesake of `image`, from here or from beside its folder."""
    written = Path(text.replace("\\", "/"))
    if not written.parent.name or not isfile(image):
        return False
    for folder in written.parent, image.parent.parent / written.parent.name:
        namesake = folder / image.name
        if isfile(namesake) and not namesake.samefile(image):
            return not filecmp.cmp(namesake, image, shallow=False)
    return False


def match(
    texts: Iterable[str], aliases: Mapping[str, list[str]], are_point_files: bool = False
) -> dict[str, str]:
    """The image that each text means. Texts that mean none of them are absent.

    Args:
        texts: What a column calls the images, or the paths of point files without their endings.
        aliases: For each image, the paths or names by which it is known.
        are_point_files: If so, several folders may each hold points for the same image.
    """
    by_stem = defaultdict(list)
    for image, paths in aliases.items():
        for path in paths:
            alias = parse(path)
            by_stem[alias.stem].append((image, alias))

    claims: dict[str, list[Claim]] = defaultdict(list)  # on each image
    for text in texts:
        name = parse(text)
        candidates = by_stem.get(name.stem) or by_stem.get(name.file_stem, [])
        options = [Claim(text, name, image, _agreement(name, alias)) for image, alias in candidates]
        best = _best(options)
        if len({claim.image for claim in best}) > 1:
            raise InputError(
                f"{text} may mean the image {best[0].image} or {best[-1].image}. Write its whole "
                "name, or rename one of them."
            )
        if best:
            claims[best[0].image].append(best[0])

    matched = {}
    for image, rivals in claims.items():
        file = Path(aliases[image][0])
        for claim in _winners(rivals, are_point_files):
            is_elsewhere = not are_point_files and _is_another_file(claim.text, file)
            is_of_other_scene = not claim.agreement.scene and _is_later_scene(claim.name)
            if not is_elsewhere and not is_of_other_scene:
                matched[claim.text] = image
    return matched


def _best(claims: list[Claim]) -> list[Claim]:
    most = max((claim.agreement for claim in claims), default=None)
    return [claim for claim in claims if claim.agreement == most]


def _winners(rivals: list[Claim], are_point_files: bool) -> list[Claim]:
    """Of the claims on one image: all if they can all be true, and else those that agree best."""
    if not _contradict(claim.name for claim in rivals):
        return rivals
    best = _best(rivals)
    names = [claim.name for claim in best]
    if are_point_files:
        names = [name._replace(folders=()) for name in names]
    if _contradict(names):
        raise InputError(
            f"{best[0].text} and {best[1].text} are different images, and either may be "
            f"{best[0].image}. Keep only the points of the right one."
        )
    return best
