"""A score is of the labels that the user gave."""

import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import expit

from dvcnn_lib import InputError, evaluate, predict
from dvcnn_lib.cli import main
from dvcnn_lib.detection import matching
from dvcnn_lib.report import bootstrap


def nuclei(*rows):
    return pd.DataFrame(rows, columns=["id", "x", "y", "class"])


@pytest.fixture
def predicted():
    """Four nuclei that a model calls a, a, b and c."""
    table = nuclei((1, 0, 0, "a"), (2, 50, 0, "a"), (3, 100, 0, "b"), (4, 150, 0, "c"))
    return table.assign(
        p_a=[0.8, 0.8, 0.1, 0.1], p_b=[0.1, 0.1, 0.8, 0.1], p_c=[0.1, 0.1, 0.1, 0.8]
    )


@pytest.fixture
def scattered():
    x, y = np.random.default_rng(0).uniform(0, [320, 160], (60, 2)).T
    return pd.DataFrame({"x": x, "y": y, "class": "a"})


def test_ids_that_positions_deny_are_not_trusted():
    truth = nuclei((1, 0, 0, "A"), (2, 50, 0, "B"), (3, 100, 0, "B"), (4, 150, 0, ""))
    found = nuclei((1, 52, 0, "b"), (2, 1, 1, "a"), (3, 300, 0, "a"), (4, 150, 0, "a"))
    scores = evaluate(found, truth).scores
    assert (scores["accuracy"], scores["detection F1"]) == (1, 0.75)
    assert scores["joint F1"] == pytest.approx(2 / 3)
    assert evaluate(found, truth, by="id").scores["accuracy"] == 0
    assert evaluate(found, truth[["id", "class"]]).matched_by == "id"


def test_merged_probabilities_decide_the_predicted_class():
    found = nuclei((1, 0, 0, "a")).assign(p_a=0.4, p_b=0.3, p_c=0.3)
    truth = nuclei((1, 0, 0, "rest"))
    assert evaluate(found, truth, merge={"rest": ["b", "c"]}).scores["accuracy"] == 1
    with pytest.raises(InputError, match="share no class"):
        evaluate(found, truth)


def test_corrections_count_on_either_side_and_need_no_probabilities(predicted, tmp_path):
    corrected = predicted.assign(**{"class": ["a", "b", "a", "c"]})
    path = tmp_path / "corrected.csv"
    path.write_text(corrected.to_csv(index=False) + "5,200,0,a,,,\n")
    merge = {"rest": ["b", "c"]}
    for scores in (
        evaluate(predicted, path, merge=merge).scores,
        evaluate(path, predicted, merge=merge).scores,
    ):
        assert (scores["accuracy"], scores["detection F1"]) == (0.5, 8 / 9)


@pytest.mark.parametrize("before", [True, False])
@pytest.mark.parametrize("other", [{"p_value": 0.9}, {"p_d": 0.95, "p_e": 0.05}, {"p_x": "n/a"}])
def test_other_p_columns_are_no_classes(predicted, other, before):
    truth = predicted[["id", "x", "y"]].assign(**{"class": ["a", "b", "b", "c"]})
    parts = [pd.DataFrame(other, predicted.index), predicted]
    table = pd.concat(parts if before else parts[::-1], axis=1)
    for merge in {}, {"rest": ["b", "c"]}:
        expected = evaluate(predicted, truth, merge=merge).scores
        assert evaluate(table, truth, merge=merge).scores == expected
        assert (expected["accuracy"], "AUC" in expected) == (0.75, True)


def test_numbers_as_classes_and_qupaths_ignored_class(predicted):
    found = predicted[["id", "x", "y"]].assign(**{"class": [1, 2, 1, 2]})
    with_gap = found.assign(**{"class": [1, 2, 1, np.nan]})
    assert evaluate(found, with_gap).scores["accuracy"] == 1
    ignored = predicted.assign(**{"class": ["a", "Ignore*", "b", "c"]})
    assert evaluate(predicted, ignored).scores["accuracy"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"merge": {"rest": ["b", "see"]}}, "names see, but the tables' classes are a, b, c"),
        ({"merge": {"one": ["a", "b"], "two": ["b"]}}, "two classes"),
        ({"radius": float("inf")}, "--radius"),
        ({"radius": float("nan")}, "--radius"),
        ({"mpp": 0}, "outside"),
        ({"units": "mm"}, "px or um"),
    ],
)
def test_refusals(predicted, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(predicted, predicted, **options)


def test_microns_are_read_as_predict_reads_them(files, scattered, tmp_path):
    ours = predict(files[0], scattered, mpp=0.5)
    microns = ours[["x", "y", "class"]].assign(x=ours.x / 2, y=ours.y / 2)
    microns.set_axis(ours.index + 1).to_csv(tmp_path / "imagej.csv", index_label=" ")
    for truth in tmp_path / "imagej.csv", microns:
        for options in {}, {"mpp": 0.5}, {"mpp": 0.5, "images": files[0]}:
            with pytest.raises(InputError, match="microns"):
                evaluate(ours, truth, **options)
        evaluation = evaluate(ours, truth, mpp=0.5, units="um")
        assert (len(evaluation.outcomes), evaluation.scores["accuracy"]) == (60, 1)


def test_images_with_one_name_are_kept_apart(predicted):
    first = predicted.assign(image="A/tile.png")
    second = first.assign(image="B/tile.png", **{"class": ["b", "b", "a", "a"]})
    both = pd.concat([first, second])
    assert evaluate(both, both[::-1], by="position").scores["accuracy"] == 1
    with pytest.raises(InputError, match="are different images"):
        evaluate(predicted.assign(image="tile"), both)


def test_images_that_one_side_lacks_are_named(predicted, tmp_path, caplog):
    ours = pd.concat([predicted.assign(image=name) for name in ("a", "empty", "unknown")])
    predicted.to_csv(tmp_path / "a.csv", index=False)
    predicted.to_csv(tmp_path / "missed.csv", index=False)
    (tmp_path / "empty.csv").write_text("x,y\n")
    scores = evaluate(ours, tmp_path).scores
    assert (scores["detection precision"], scores["detection recall"]) == (0.5, 0.5)
    assert "these images: unknown." in caplog.text
    assert "missed." in caplog.text


@pytest.mark.parametrize("their_images", [["b"] * 4, ["b", "b", "c", "c"]])
def test_tables_without_a_common_image_are_refused_by_name(predicted, their_images):
    with pytest.raises(InputError, match="no image in common: one has a, the other b"):
        evaluate(predicted.assign(image="a"), predicted.assign(image=their_images))


POINTS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=25)


@given(POINTS, POINTS, st.sampled_from([3, 6, 15]))
def test_pairs_are_as_many_as_possible_and_then_the_closest(found, truth, radius):
    distance = cdist(found, truth)
    cost = np.where(distance <= radius, distance - 1e4, 0)
    i, j = matching.match(np.array(found, float), np.array(truth, float), radius)
    assert len(set(i)) == len(set(j)) == len(i)
    assert cost[i, j].sum() == pytest.approx(cost[linear_sum_assignment(cost)].sum(), abs=1e-6)


def test_a_wide_radius_takes_linear_time():
    rng = np.random.default_rng(0)

    def seconds(count):
        truth = rng.uniform(0, 20 * count**0.5, (count, 2))
        started = time.process_time()
        i, j = matching.match(truth + rng.normal(0, 0.3, truth.shape), truth, radius=40)
        assert len(i) == count
        assert (i == j).mean() > 0.99
        return time.process_time() - started

    assert seconds(80_000) < 25 * seconds(8_000)


@pytest.fixture(scope="module")
def cohort():
    """The truth for 12 images of unequal size, and a good and a poor model's predictions."""
    rng = np.random.default_rng(0)
    image = np.repeat([f"i{n:02}" for n in range(12)], np.arange(12) * 5 + 10)
    is_a = rng.random(len(image)) < 0.4
    places = pd.DataFrame({"image": image, "x": 20.0 * np.arange(len(image)), "y": 0.0})

    def prediction(skill):
        p_a = expit(np.where(is_a, skill, -skill) + rng.normal(0, 1, len(image)))
        return places.assign(**{"class": np.where(p_a > 0.5, "a", "b")}, p_a=p_a, p_b=1 - p_a)

    return places.assign(**{"class": np.where(is_a, "a", "b")}), prediction(1.5), prediction(0.5)


def test_intervals_are_those_of_scoring_resampled_images_one_by_one(cohort, monkeypatch):
    truth, good, poor = cohort
    good = good.drop(index=range(10, 300, 7))
    draws = bootstrap.weights(12)[:6]
    monkeypatch.setattr(bootstrap, "weights", lambda n_images: draws)

    def measures(predicted, draw):
        names = np.repeat(truth.image.unique(), draw.astype(int))
        ours, theirs = (
            pd.concat(table[table.image == name].assign(image=n) for n, name in enumerate(names))
            for table in (predicted, truth)
        )
        found, true = ((t["class"] == "a").groupby(t.image).sum() for t in (ours, theirs))
        by_hand = {"count bias a": found.sum() / true.sum() - 1}
        by_hand["count correlation a"] = found.corr(true)
        return pd.Series(evaluate(ours, theirs).scores | by_hand)

    ours, theirs = (pd.DataFrame([measures(p, draw) for draw in draws]) for p in (good, poor))
    table = evaluate(good, truth, against=poor).table
    assert {"AUC", "F1 a", "joint F1"} < set(ours)
    for scores, columns in [
        (ours, ["value", "low", "high"]),
        ((ours - theirs)[theirs.columns], ["difference", "difference_low", "difference_high"]),
    ]:
        expected = np.vstack([scores.iloc[0], scores[1:].quantile([0.025, 0.975])])
        assert table.loc[scores.columns, columns].to_numpy() == pytest.approx(expected.T)
    assert table.other["detection F1"] == 1


def test_a_prediction_against_itself_differs_by_nothing_whatever_it_calls_the_images(cohort):
    truth, good, _ = cohort
    table = evaluate(good, truth, against=good.assign(image=good.image + ".png")[::-1]).table
    assert table.filter(like="difference").to_numpy() == pytest.approx(0)
    assert (table.low < table.high).all()


def test_few_images_give_no_interval(cohort):
    truth, good, _ = (table[table.image < "i04"] for table in cohort)
    evaluation = evaluate(good, truth)
    assert evaluation.table.low.isna().all()
    assert "Intervals need 5 images" in str(evaluation)
    assert "correlation" not in str(evaluation)


@pytest.mark.filterwarnings("error")
def test_intervals_without_classes_and_with_images_that_one_prediction_lacks(cohort):
    truth, good, poor = cohort
    table = evaluate(good, truth, against=poor[poor.image > "i08"]).table
    assert table.difference["detection recall"] == (truth.image <= "i08").mean()
    assert table.difference_low["detection recall"] > 0
    assert np.isnan(table.difference_low["AUC"])
    table = evaluate(good, truth.drop(columns="class")).table
    assert table.loc["count bias (all)"].tolist() == [0, 0, 0]
    assert table.loc["count correlation (all)"].tolist() == pytest.approx([1, 1, 1])


def test_the_counts_file(predicted, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    truth = nuclei((1, 0, 0, "a"), (2, 50, 0, "b"), (3, 100, 0, ""), (5, 300, 0, "b"))
    truth.assign(image="=1+1").to_csv("truth.csv", index=False)
    predicted.to_csv("new.csv", index=False)
    predicted[:1].to_csv("old.csv", index=False)
    command = ["evaluate", "new.csv", "truth.csv", "--against", "old.csv", "--per-image"]
    assert main([*command, "counts.csv"]) == main([*command, "counts.csv"]) == 0
    assert Path("counts.csv").read_text().splitlines() == [
        "image,true_nuclei,predicted_nuclei,other_nuclei,"
        "true_n_a,predicted_n_a,other_n_a,true_n_b,predicted_n_b,other_n_b",
        "'=1+1,4,4,1,1,2,1,2,0,0",
    ]
    assert re.search(r"count bias a +1.000 +0 +\+1.000\n", capsys.readouterr().out)

    pd.read_csv("counts.csv").assign(grade=3).to_csv("mine.csv", index=False)
    for name in "truth.csv", "mine.csv":
        before = Path(name).read_bytes()
        assert main([*command, name]) == 1
        assert Path(name).read_bytes() == before
