"""The crops that `context` learns from, reading its maps, and scoring what it finds."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import logit

from dvcnn_lib.data import splits
from dvcnn_lib.data.crc import CLASSES, Dataset
from dvcnn_lib.detection import crops, loss, maps, matching, measures, targets, training
from dvcnn_lib.detection.cohorts import Cohort
from dvcnn_lib.detection.metrics import count_ratios, resampled
from dvcnn_lib.experiments import metrics, runner
from dvcnn_lib.experiments.context_recipe import ContextRecipe
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.models import export, store


def of_centres(heat):
    return maps.Maps(logit(heat), None, None)


def side_by_side(squares):
    rows, columns, *_ = squares.shape
    return squares.swapaxes(1, 2).reshape(2 * rows, 2 * columns, -1)


def crop_of_a_disc(seed, label="inflammatory", teaches_finding=True):
    """A black disc with a radius of 8 px, on white."""
    y, x = np.mgrid[:200, :300] + 0.5
    instances = (np.hypot(x - 240.5, y - 60.5) < 8).astype(np.uint16)
    image = np.where(instances[..., None], 0, [255] * 3).astype(np.uint8)
    nuclei = pd.DataFrame({"image": ["a"], "x": 240.5, "y": 60.5, "label": label})
    cohort = Cohort({"a": image}, nuclei, nuclei, {"a": instances}, teaches_finding)
    draw = crops.crop_epoch({cohort: 1}, CLASSES, ContextRecipe(), 1, outlines=True)
    (pixels,), (wanted,) = draw(np.random.default_rng(seed))
    return pixels, maps.unfold(wanted.astype(float), len(CLASSES))


@given(st.integers(0, 10**6))
def test_a_crops_targets_lie_on_its_nuclei(seed):
    pixels, wanted = crop_of_a_disc(seed)
    classes, rays = side_by_side(wanted.classes), side_by_side(wanted.rays)
    dark = pixels.mean(axis=2) < 110
    assert dark[::2, ::2][3:-3, 3:-3][wanted.centres[3:-3, 3:-3] > 0.5].all()
    assert (classes[wanted.centres > 0.5] == [0, 0, 1, 0]).all()
    assert (classes[wanted.centres < 0.4] == 0).all()
    assert (rays[wanted.centres < 0.6] == 0).all()

    for row, column in np.argwhere(wanted.centres[8:-8, 8:-8] > 0.7) + 8:
        start = np.array([column, row]) * 2 + 1
        for beyond, is_dark in (-2.5, True), (2.5, False):
            x, y = (start + (rays[row, column, :, None] + beyond) * maps.DIRECTIONS).astype(int).T
            assert (dark[y, x] == is_dark).all()


def test_a_partly_marked_cohort_says_nothing_of_centres():
    _, wanted = crop_of_a_disc(1, teaches_finding=False)
    assert (wanted.centres == targets.UNKNOWN).all()


def test_stromal_stands_for_two_classes_and_most_labels_leave_others_open():
    labels = pd.Series(["stromal", "stromal", "epithelial", "epithelial", "epithelial"])
    assert targets.class_rows(labels, CLASSES).tolist() == [
        [0, 1, 0, 1],
        [0, 1, 0, -1],
        [1, 0, 0, -1],
        [1, 0, 0, -1],
        [1, 0, 0, 0],
    ]
    own_classes = targets.class_rows(labels[1:3], ["epithelial", "stromal"])
    assert own_classes.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("row", "of_label", "of_each"),
    [
        ([1, 0, 0, 0], 0.1, [0.1, 0.2, 0.3, 0.4]),
        ([0, 1, 0, 1], 0.6, [0.1, 0.2, 0.3, 0.4]),
        ([0, 1, 0, -1], 2 / 6, [1 / 6, 2 / 6, 3 / 6]),
    ],
)
def test_the_loss_counts_only_what_is_known(row, of_label, of_each):
    wanted = np.zeros((1, 1, 1, 4 * (1 + 4 + 24)), np.float32)
    wanted[..., :4] = [1, -1, -1, -1]
    wanted[..., 4:8] = row
    wanted[..., 20] = 6
    logits = np.full_like(wanted, np.log(3))  # a centre at 0.75, and rays of 3 px
    logits[..., 4:8] = np.log([0.1, 0.2, 0.3, 0.4])
    of_class = -0.95 * np.log(of_label) - 0.05 * np.log(of_each).mean()
    expected = -16 * np.log(0.75) + of_class + 2 * np.log(2)
    assert float(loss.loss(wanted, logits, 4)) == pytest.approx(expected, rel=1e-5)


def test_an_outline_goes_round_its_centre_from_the_right_and_then_down():
    output = np.zeros((4, 4, 4 * (1 + 2 + 24)), np.float32)
    lengths = np.arange(1, 25)
    output[..., 12:] = np.tile(np.log(lengths), 4)
    (corners,) = maps.outline(maps.unfold(output, 2), np.array([[7.3, 9.0]]))
    assert corners[::6] == pytest.approx(np.array([[8.3, 9], [7.3, 16], [-5.7, 9], [7.3, -10]]))
    assert maps.outline(maps.unfold(output[..., :12], 2), np.ones((3, 2))).shape == (3, 0, 2)


def test_scaling_the_odds_changes_every_cell_alike_and_no_centre(scene):
    model = export.rebuild(store.load("context"))
    before = maps.compute(model.predict_on_batch, scene[0], 4)
    training.scale_odds(model, np.array([1, 2, 0.5, 3]))
    after = maps.compute(model.predict_on_batch, scene[0], 4)
    assert np.allclose(np.exp(after.classes - before.classes), [1, 2, 0.5, 3], rtol=1e-4)
    assert np.array_equal(after.centres, before.centres)


def test_no_pixel_beyond_the_reach_matters():
    network = export.rebuild(store.load("context")).predict_on_batch
    image = np.random.default_rng(0).integers(256, size=(32, 512, 3), dtype=np.uint8)
    changed = image.copy()
    changed[:, 256:272] = 0
    before, after = (maps.compute(network, pixels, 4).centres for pixels in (image, changed))
    moved = np.flatnonzero((before != after).any(axis=0))
    read_out = 3  # cells that finding a peak looks at on each side
    assert 256 - maps.REACH <= (moved.min() - read_out) * 2 < 200
    assert (moved.max() + read_out + 1) * 2 <= 272 + maps.REACH


def test_peaks_are_found_between_cells():
    y, x = (np.mgrid[:20, :30] + 0.5) * 2
    heat = 0.9 * np.exp(-((x - 41) ** 2 + (y - 12) ** 2) / 16) + 1e-6
    found = maps.find(of_centres(heat), 0.25, 5)
    assert found == pytest.approx(np.array([[41, 12]]), abs=0.7)


def test_a_narrow_square_keeps_two_peaks_4_px_apart():
    heat = np.full((20, 20), 0.001)
    heat[9:12, 8], heat[9:12, 10], heat[9:12, 7], heat[9:12, 11] = 0.9, 0.8, 0.5, 0.5
    assert [len(maps.find(of_centres(heat), 0.25, side)) for side in (3, 5)] == [2, 1]


def test_a_flat_top_is_one_nucleus():
    heat = np.full((20, 20), 0.01)
    heat[8:12, 8:12] = 0.9
    assert len(maps.find(of_centres(heat), 0.25, 5)) == 1
    assert maps.find(of_centres(heat), 0.95, 5).shape == (0, 2)


def test_detection_counts_pairs_misses_and_false_finds():
    labelled = pd.DataFrame({"image": "a", "x": [9.0, 29, 49], "y": 9.0})
    labelled["label"] = ["epithelial", "fibroblast", "others"]
    centres = pd.DataFrame({"image": "a", "x": [9.0, 29, 49, 9], "y": [9.0, 9, 9, 41]})
    data = Dataset({"a": np.zeros((64, 64, 3), np.uint8)}, labelled, centres, "")

    def forward(batch):  # calls four places epithelial; only the last is no nucleus
        output = np.full((1, 16, 16, 20), -9.0, np.float32)
        output[..., 4::4] = 5
        for x, y in (9, 9), (29, 9), (9, 41), (49, 49):
            output[0, y // 4, x // 4, :4] = 9
        return output

    counts = measures.detection(forward, data, labelled, ContextRecipe())
    assert counts.set_index(["label", "predicted"])["count"].to_dict() == {
        ("epithelial", "epithelial"): 1,
        ("fibroblast", "epithelial"): 1,
        ("(unlabelled)", "epithelial"): 1,
        ("others", "(none)"): 1,
        ("(none)", "epithelial"): 1,
    }
    scores = {name: values[0] for name, values in resampled(counts).items()}
    assert scores["detection precision"] == scores["detection recall"] == 0.75
    ratios = {name: values[0] for name, values in count_ratios(counts).items()}
    assert ratios == {"found over marked": 1, "epithelial found over marked": 4}
    assert scores["joint F1"] == pytest.approx(0.5 / 3)  # epithelial's F1 is 2 / (1 + 3)


def test_a_run_of_context_learns_to_find_and_classify_and_is_balanced(synthetic, tmp_path):
    short = partial(
        configure, "four-class", "validation", "context-small", epochs=4, nuclei_per_crop=12
    )
    record = runner.run(short(), synthetic, tmp_path)
    assert metrics.scores(record.predictions)["accuracy"] > 0.8
    assert resampled(record.table("detection"))["detection F1"][0] > 0.7

    plain = runner.run(short(balance=0, temperature=1), synthetic, tmp_path)  # the same training
    ((train, _),) = splits.folds(splits.assign(synthetic.nuclei, "four-class", "validation"))
    sizes = train.label.value_counts().sort_index().to_numpy()
    odds = (metrics.arrays(plain.predictions)[1] / np.sqrt(sizes)) ** (1 / 0.8)
    expected = odds / odds.sum(axis=1, keepdims=True)
    assert abs(metrics.arrays(record.predictions)[1] - expected).max() < 0.02  # bfloat16 logits


@given(st.integers(0, 30), st.integers(0, 30), st.integers(0, 999))
def test_matching_pairs_as_many_as_possible_then_the_closest(n, m, seed):
    found, truth = np.split(np.random.default_rng(seed).uniform(0, 40, (n + m, 2)), [n])
    distance = cdist(found, truth)
    best = distance[linear_sum_assignment(np.where(distance <= 6, distance, 1e6))]
    i, j = matching.match(found, truth)
    assert len(set(i)) == len(set(j)) == len(i) == (best <= 6).sum()
    assert distance[i, j].sum() == pytest.approx(best[best <= 6].sum())


def test_matching_many_nuclei():
    truth = np.argwhere(np.ones((50, 50))) * 20.0
    i, j = matching.match(np.vstack([truth + 3, truth[::-1] + 1]), truth)
    assert (i + j == 4999).all()
    assert len(i) == 2500
