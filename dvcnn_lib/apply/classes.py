"""The classes that `evaluate` scores: in lower case, and merged as the user asks."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dvcnn_lib.apply import regions
from dvcnn_lib.apply.compared import Side
from dvcnn_lib.apply.formats.probabilities import is_likeliest
from dvcnn_lib.apply.search import listed
from dvcnn_lib.errors import InputError


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().lower()


def merged_names(merge: Mapping[str, Sequence[str]], sides: Sequence[Side]) -> dict[str, str]:
    """The name under which each class of the `sides` is scored. `Ignore*` is no class."""
    written = {name for side in sides for name in (*side.table["class"].unique(), *side.p.columns)}
    known = {_plain(name) for name in written} - {""}
    into: dict[str, str] = {}
    for whole, parts in merge.items():
        for part in [parts] if isinstance(parts, str) else parts:
            if _plain(part) not in known:
                raise InputError(
                    f"--merge names {part}, but the tables' classes are {listed(sorted(known))}."
                )
            if into.setdefault(_plain(part), _plain(whole)) != _plain(whole):
                raise InputError(f"--merge puts {part} into two classes. Keep one.")
    kept = {name: "" if regions.is_ignored(name) else name for name in known | {""}}
    return {name: into.get(_plain(name), kept[_plain(name)]) for name in written}


def merge_truth(truth: Side, merged: dict[str, str]) -> Side:
    """The labels are the user's, so only their names change, whatever columns stand beside them."""
    classes = truth.table["class"].map(merged).astype(str)
    return replace(truth, table=truth.table.assign(**{"class": classes}))


def merge_prediction(predicted: Side, merged: dict[str, str]) -> Side:
    """Merged probabilities decide the class anew, except where a person has chosen another."""
    classes = predicted.table["class"].map(merged).astype(str)
    groups = [merged[name] for name in predicted.p]
    p = pd.DataFrame(index=predicted.p.index)
    for name in dict.fromkeys(groups):
        p[name] = predicted.p.loc[:, np.equal(groups, name)].sum(axis=1, skipna=False)
    if len(p.columns) < len(groups):
        is_models = is_likeliest(predicted.table["class"], predicted.p)
        classes[is_models] = p[is_models].idxmax(axis=1)
    return replace(predicted, table=predicted.table.assign(**{"class": classes}), p=p)
