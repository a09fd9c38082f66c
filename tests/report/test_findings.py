"""What the chapters say in words, held against the records. If one fails, rewrite its sentence."""

import pytest
from dvcnn_lib.report.scores import difference, gain_over_own_branch, predictions, scores, shifted

from dvcnn_lib.experiments import metrics
from dvcnn_lib.report import tables, verdict


def side(score):
    low, high = score.interval
    return "above" if low > 0 else "below" if high < 0 else "across"


def f1(split, model):
    return scores("four-class", split, model)["weighted F1"].value


def test_the_front_page():
    table = verdict.table()
    figures = table[table.index.str.contains(r" of \d")]
    assert figures["By nucleus"].str.startswith("**reproduced**").tolist() == [True] * 3
    assert figures["By image"].str.startswith("**not reproduced**").tolist() == [True, True, False]


@pytest.mark.parametrize("split", tables.SPLITS)
def test_experiment_one(split):
    def gap(first, second):
        return difference("four-class", split, first, second, "weighted F1")

    assert side(gap("global-mc", "global")) == side(gap("global-mc", "local-mc")) == "above"
    assert side(gap("local-mc", "local")) != "above"
    assert 0 < gap("dual", "global-mc").value < 0.01
    assert f1(split, "global") < f1(split, "global-uncropped") < f1(split, "global-mc")
    assert side(gap("global-mc", "global-uncropped")) == "across"
    assert side(gap("dual", "mean-of-branches")) == "across"
    assert side(gap("mean-of-branches", "mean-of-seeds")) != "above"


@pytest.mark.parametrize("split", tables.SPLITS)
def test_dual_starts_from_the_best_seed_and_has_no_clear_gain_over_it(split):
    seeds = [
        metrics.scores(table)["weighted F1"]
        for table in predictions("four-class", split, "global-mc")
    ]
    gain = gain_over_own_branch(split)
    assert gain.value == pytest.approx(f1(split, "dual") - max(seeds))
    assert side(gain) == "across"


@pytest.mark.parametrize(
    ("first", "second", "sides"),
    [
        ("local-mc", "local", ["across", "across"]),
        ("global-mc", "global", ["above", "across"]),
        ("dual", "local-mc", ["above", "above"]),
        ("dual", "global-mc", ["across", "above"]),
        ("dual", "vgg16", ["above", "across"]),
    ],
)
def test_experiment_two(first, second, sides):
    gaps = [difference("three-class", s, first, second, "accuracy") for s in tables.SPLITS]
    assert [side(gap) for gap in gaps] == sides


@pytest.mark.parametrize("split", ["by-image", "by-block"])
def test_every_model_loses_and_context_the_least(split):
    models = "neighbours", "crimage", "sspp", "global-mc", "dual", "context"
    lost = {model: f1("by-nucleus", model) - f1(split, model) for model in models}
    assert 0 < lost["context"] == min(lost.values())


def test_the_split_chapters_rankings():
    assert f1("by-nucleus", "neighbours") > f1("by-nucleus", "crimage")
    gap = difference("four-class", "by-nucleus", "neighbours", "crimage", "weighted F1")
    assert side(gap) == "across"
    assert side(difference("four-class", "by-block", "dual", "sspp", "weighted F1")) == "across"


@pytest.mark.parametrize("split", tables.SPLITS)
@pytest.mark.parametrize("view", ["local", "global"])
def test_the_module_loses_more_to_a_misplaced_centre(split, view):
    assert side(shifted(split, f"{view}-mc")[6] - shifted(split, view)[6]) == "below"
