"""The splits, and their export."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvcnn_lib import InputError
from dvcnn_lib.data import crc, sources, splits
from dvcnn_lib.report import runs


@given(
    st.sampled_from(list(splits.EXPERIMENTS)), st.sampled_from(splits.SPLITS), st.integers(0, 99)
)
def test_no_split_leaks(synthetic, experiment, split, seed):
    nuclei = synthetic.nuclei.sample(900, random_state=seed).sort_index()
    for train, test in splits.folds(splits.assign(nuclei, experiment, split)):
        assert not set(train.index) & set(test.index)
        assert set(train.label) == set(splits.EXPERIMENTS[experiment])
        assert bool(set(train.image) & set(test.image)) == (split == "by-nucleus")
        if split == "validation":
            assert set(crc.manifest().fold[[*train.image, *test.image]]) == {"0"}


@pytest.mark.parametrize(
    ("experiment", "split", "sizes"),
    [
        ("four-class", "by-nucleus", [(11222, 11222)] * 2),
        ("four-class", "by-image", [(11223, 11221), (11221, 11223)]),
        ("four-class", "by-block", [(13761, 8683), (8683, 13761)]),
        ("three-class", "by-nucleus", [(17004, 3401)]),
        ("three-class", "by-image", [(17004, 3401)]),
    ],
)
def test_real_split_sizes(real, experiment, split, sizes):
    folds = splits.folds(splits.assign(real.nuclei, experiment, split))
    assert [(len(train), len(test)) for train, test in folds] == sizes


def test_the_export_has_the_records_numbers_and_folds(real, tmp_path):
    sources.verify(export=tmp_path / "folds.csv")
    exported = pd.read_csv(tmp_path / "folds.csv")
    assert exported[["x", "y"]].to_numpy() == pytest.approx(real.nuclei[["x", "y"]].to_numpy())
    for experiment, split in ("four-class", "by-nucleus"), ("three-class", "by-image"):
        column = f"{experiment}/{split}"
        held_out = exported.loc[exported[column] >= 0, ["nucleus", "image", column, "label"]]
        recorded = runs.book(experiment, split, "dual").first
        assert held_out.to_numpy().tolist() == recorded.iloc[:, :4].to_numpy().tolist()

    (tmp_path / "mine.csv").write_text("x,y")
    with pytest.raises(InputError, match="holds something else"):
        sources.verify(export=tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").read_text() == "x,y"
