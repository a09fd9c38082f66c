"""What the chapters say in words, held against the records. If one fails, rewrite its sentence."""

from functools import cache

import pytest

from dvcnn_lib.data.crc import CLASSES
from dvcnn_lib.detection import cards, cohorts
from dvcnn_lib.experiments.matrix import BASELINES
from dvcnn_lib.report import runs, verdict
from dvcnn_lib.report.comparison import ALL_SPLITS, BOTH_SPLITS


def side(score):
    low, high = score.interval
    if low > 0:
        return "above"
    return "below" if high < 0 else "across"


def sides(first, second, experiment="four-class", metric="weighted F1", splits=BOTH_SPLITS):
    pairs = [(runs.book(experiment, s, first), runs.book(experiment, s, second)) for s in splits]
    return " ".join(side(ours.minus(theirs, metric)) for ours, theirs in pairs)


@cache
def value(split, model, metric="weighted F1", experiment="four-class"):
    return runs.book(experiment, split, model).score(metric).value


def test_the_front_page():
    words = verdict.table().groupby("claim").verdict.agg(list)
    assert (
        words["Weighted F1 of 0.843"] == words["AUC of 0.947"] == ["reproduced", "not reproduced"]
    )
    assert words["Three-class accuracy of 90.40%"] == ["reproduced", "inconclusive"]
    assert words["36 px beats 27 px"] == ["reproduced"] * 2
    assert words["Multi-crop tolerates a misplaced centre"] == ["not reproduced"] * 2
    assert words["Higher accuracy for each class"] == ["inconclusive"] * 2
    assert words["VGG-16's accuracy with far fewer parameters"] == ["reproduced"] * 2


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("global-mc", "local-mc", "above above"),
        ("global-mc", "global", "above across"),
        ("local-mc", "local", "across across"),
        ("dual", "global-mc", "across across"),
        *(("dual", baseline, "above above") for baseline in BASELINES),
        ("local-mc", "nep", "above across"),
        ("sspp", "superpixel", "across above"),
        ("global-mc", "global-uncropped", "across across"),
        ("dual", "mean-of-branches", "across across"),
        ("mean-of-branches", "mean-of-seeds", "below below"),
    ],
)
def test_experiment_one(first, second, expected):
    assert sides(first, second) == expected


@pytest.mark.parametrize("split", BOTH_SPLITS)
def test_fusing_adds_little_and_seeds_differ_by_as_much(split):
    dual = runs.book("four-class", split, "dual")
    assert 0 < dual.minus(runs.book("four-class", split, "global-mc")).value < 0.01
    for model in "local", "local-mc", "global", "global-mc", "dual":
        own = runs.book("four-class", split, model)
        seeds = [own.only([seed]).score().value for seed in own.predictions]
        assert max(seeds) - min(seeds) < 0.015


@pytest.mark.parametrize("split", BOTH_SPLITS)
def test_the_weakest_classes(split):
    for model in *BASELINES, "dual":
        assert min(CLASSES, key=lambda name: value(split, model, f"accuracy {name}")) == "others"
    on_three = {
        name: value(split, "dual", f"accuracy {name}", "three-class") for name in CLASSES[:3]
    }
    assert min(on_three, key=on_three.get) == "fibroblast"


@pytest.mark.parametrize("name", ["local-mc-area", "local-mc-shared", "local-mc-narrow"])
def test_no_alternative_beats_our_guess(name):
    assert sides(name, "local-mc", splits=["validation"]) == "across"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("local-mc", "local", "across across"),
        ("global-mc", "global", "above across"),
        ("dual", "local-mc", "above above"),
        ("dual", "global-mc", "across above"),
        ("dual", "vgg16", "across across"),
    ],
)
def test_experiment_two(first, second, expected):
    assert sides(first, second, "three-class", "accuracy") == expected


@pytest.mark.parametrize("split", ["by-image", "by-block"])
def test_every_model_loses_and_context_the_least(split):
    models = "neighbours", "crimage", "sspp", "global-mc", "dual", "context"
    lost = {model: value("by-nucleus", model) - value(split, model) for model in models}
    assert 0 < lost["context"] == min(lost.values())


def test_the_split_chapters_rankings():
    assert sides("neighbours", "crimage", splits=["by-nucleus"]) == "across"
    assert sides("dual", "sspp", splits=["by-block"]) == "across"


@pytest.mark.parametrize("split", BOTH_SPLITS)
@pytest.mark.parametrize("view", ["local", "global"])
def test_the_module_loses_more_to_a_misplaced_centre(split, view):
    assert side(runs.shifted(split, f"{view}-mc")[6] - runs.shifted(split, view)[6]) == "below"


def test_probabilities_are_less_honest_on_new_images():
    by_nucleus, by_image = (value(split, "dual", "calibration error") for split in BOTH_SPLITS)
    assert by_nucleus < 0.03 < by_image


def test_the_chapter_on_context():
    assert sides("context", "dual", splits=ALL_SPLITS) == "above above above"
    leads = [value(split, "context") - value(split, "dual") for split in ALL_SPLITS]
    assert leads == sorted(leads)
    assert 0.833 < value("by-image", "context") < 0.843
    for small in "context-small", "context-pooled":
        assert sides("context", small, splits=["by-image"]) == "above"
    field = [score.value for score in runs.measured("by-image", "context", "field").values()]
    assert field[:4] == sorted(field[:4])
    assert field[4] == pytest.approx(field[3], abs=0.005)


def on(cohort, measure, model="context-pooled"):
    return cards.on_cohort(model, cohort, measure)["unchanged"]


@pytest.mark.parametrize("cohort", ["consep", "monuseg", "tnbc"])
def test_pooling_finds_better_where_every_nucleus_is_marked(cohort):
    assert side(on(cohort, "detection F1") - on(cohort, "detection F1", "context-small")) == "above"
    alone, pooled = (
        on(cohort, "found over marked", m).value for m in ("context-small", "context-pooled")
    )
    assert abs(pooled - 1) < min(1 / 7, 1 - alone)
    assert (pooled > 1) == (cohort != "consep")


@pytest.mark.parametrize("cohort", ["consep", "brca"])
def test_pooling_classifies_better_and_gets_the_inflammatory_share(cohort):
    assert on(cohort, "class F1").value > on(cohort, "class F1", "context-small").value + 0.04
    shares = cards.class_shares(cohort).loc["inflammatory"]
    assert shares["context-small"] > 1.5 * shares["marked"]
    assert shares["context-pooled"] == pytest.approx(shares["marked"], abs=0.02)


def test_no_change_of_stain_or_scale_costs_the_pooled_model_two_points():
    tried = ("consep", "class F1"), ("consep", "detection F1"), ("monuseg", "detection F1")
    for cohort, measure in tried:
        scores = [
            score.value for score in cards.on_cohort("context-pooled", cohort, measure).values()
        ]
        assert len(scores) == 8
        assert on(cohort, measure).value - min(scores) < 0.02


def test_the_cards_count_each_test_part_whole():
    sizes = cards.sizes_of_test_parts()
    assert list(sizes.index) == [cohorts.NAMES[name] for name in cohorts.TESTED]
    assert list(sizes.Images) == [14, 30, 14, 50]
    assert list(sizes.Nuclei) == ["8,776", "8,858", "6,697", "4,026"]


@pytest.mark.parametrize("metric", ["weighted F1", "AUC", "F1 others"])
def test_pooling_is_level_on_the_papers_data(metric):
    assert sides("context-pooled", "context-small", metric=metric, splits=["by-image"]) == "across"
