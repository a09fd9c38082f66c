"""Points reach their own image, and no other."""

import unicodedata

import pytest

from dvcnn_lib import InputError
from dvcnn_lib.apply.names import match

ALIASES = {
    "tile1": ["/data/A/tile1.bmp"],
    "a.ome": ["/data/a.ome.tif"],
    "Färbung": [unicodedata.normalize("NFD", "/data/Färbung.png")],
    "Case 1 - HE": ["/data/Case 1 - HE.svs"],
    "s - Scene 2": ["/data/s - Scene 2.png"],
    "b": ["/data/b.tif"],
    "b.ome": ["/data/b.ome.tif"],
}


@pytest.mark.parametrize(
    "expected",
    [
        {"A/tile1.bmp": "tile1", "B/tile1.bmp": None},
        {"C:\\old\\A\\tile1.bmp": "tile1", "C:\\old\\B\\tile1.bmp": None},
        {"C:\\moved\\tile1.bmp": "tile1", "TILE1": "tile1"},
        {"tile1.bmp": "tile1", "tile1.svs": None, "tile10": None},
        {"tile1.svs": "tile1"},  # it was converted
        {"a": "a.ome", "a.ome": "a.ome", "a.ome.tif - 20x": "a.ome"},
        {"FÄRBUNG.png": "Färbung"},
        {"Case 1 - HE": "Case 1 - HE", "Case 1 - IHC": None, "Case 1": None},
        {"s.czi - Scene 1": None, "s.czi - Scene #02": "s - Scene 2"},
        {"tile1.bmp - Scene 2": None},
        {"b": "b", "b.ome": "b.ome", "b.tif": "b", "b.ome.tif": "b.ome"},
    ],
)
def test_what_names_mean(expected):
    matched = match(expected, ALIASES)
    assert {text: matched.get(text) for text in expected} == expected


@pytest.mark.parametrize(
    "texts",
    [["B/tile1.bmp", "C/tile1.bmp"], ["a.ome.tif - Scene 1", "a.ome.tif - Scene 2"], ["b.png"]],
)
def test_what_is_ambiguous_is_refused(texts):
    with pytest.raises(InputError, match="may"):
        match(texts, ALIASES)


def test_the_path_of_another_file_that_exists(tmp_path):
    for folder, content in ("A", "one"), ("B", "two"), ("copy", "one"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "t.png").write_text(content)
    aliases = {"t": [str(tmp_path / "A" / "t.png")]}
    assert match(["B/t.png"], aliases) == {}
    assert match(["copy/t.png"], aliases) == {"copy/t.png": "t"}


def test_point_files_in_several_folders():
    by_class = ["/p/tumour/tile1", "/p/stroma/tile1"]
    assert list(match(by_class, ALIASES, are_point_files=True)) == by_class
    assert list(match(["/p/A/tile1", "/p/B/tile1"], ALIASES, are_point_files=True)) == [
        "/p/A/tile1"
    ]
