"""`train` on a user's labels."""

import json
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree

from dvcnn_lib import InputError, evaluate, predict, train
from dvcnn_lib.apply import areas
from dvcnn_lib.apply.formats.picture import Rectangle
from dvcnn_lib.apply.holdout import hold_out
from dvcnn_lib.apply.train import _prepare
from dvcnn_lib.cli import main
from dvcnn_lib.models import store

NAMES = {"fibroblast": "Spindle", "inflammatory": "round: dark"}


@pytest.fixture
def labels(synthetic, tmp_path):
    """Ten images in which only two of the four kinds of nucleus are labelled."""
    nuclei = synthetic.nuclei.iloc[:160]
    for name in nuclei.image.unique():
        Image.fromarray(synthetic.images[name]).save(tmp_path / f"{name}.png")
    names = nuclei.label.map(NAMES)
    return nuclei.assign(**{"class": names}).dropna()


def classifies_a_new_image(model, synthetic):
    """The accuracy on images that `train` was not given."""
    nuclei = synthetic.nuclei[synthetic.nuclei.label.isin(list(NAMES))]
    right = []
    for name in "img50", "img51", "img52":
        given = nuclei[nuclei.image == name].drop(columns="image")
        table = predict(synthetic.images[name], given, mpp=0.55, model=model)
        right += list(table["class"] == table.label.map(NAMES))
    return np.mean(right)


def test_fine_tuning_learns_new_classes_and_keeps_detection(labels, synthetic, tmp_path):
    options = {"mpp": 0.55, "out": tmp_path / "model", "epochs": 5, "tissue": "ellipses"}
    held_out = train(tmp_path, labels, **options)
    assert held_out.scores["weighted F1"] > 0.9
    assert held_out.other is None  # the start has other classes
    card = store.load(tmp_path / "model").card
    assert (card["classes"], card["tissue"]) == (["Spindle", "round: dark"], "ellipses")
    assert len(card["provenance"]["held_out"]) == held_out.outcomes.image.nunique() == 2

    before, after = (
        predict(synthetic.images["img50"], mpp=0.55, model=m)
        for m in ("context", tmp_path / "model")
    )
    kept = (
        evaluate(after, before[["x", "y"]]).outcomes.query("label != '(none)'").predicted
        != "(none)"
    )
    assert kept.mean() > 0.9  # half of these are of kinds that nobody labelled

    renamed = train(tmp_path, labels, **options | {"tissue": "ovals"})
    assert renamed.scores == held_out.scores
    assert store.load(tmp_path / "model").card["tissue"] == "ovals"
    with pytest.raises(InputError, match="holds another model"):
        train(tmp_path, labels, **options | {"seed": 1})


def test_starting_from_the_papers_model_and_then_from_ones_own(labels, synthetic, tmp_path):
    first = tmp_path / "first"
    (first / ".checkpoints").mkdir(parents=True)  # the user's own
    scores = train(tmp_path, labels, mpp=0.55, out=first, start="dual", epochs=8).scores
    assert scores["weighted F1"] > 0.9
    assert classifies_a_new_image(first, synthetic) > 0.85
    assert sorted(file.name for file in first.iterdir()) == sorted([".checkpoints", *store.FILES])
    with pytest.raises(InputError, match="does not find nuclei"):
        predict(tmp_path, mpp=0.55, model=first)

    # Under other names, and in another order, the images that it learnt are still not scored.
    provenance = store.load(first).card["provenance"]
    unseen = provenance["held_out"]
    new_name = {name: f"z{10 - n}" for n, name in enumerate(labels.image.unique())}
    for old, new in new_name.items():
        (tmp_path / f"{old}.png").rename(tmp_path / f"{new}.png")
    renamed = labels.assign(image=labels.image.map(new_name))
    second = _prepare(tmp_path, renamed, 0.55, None, 0.55, provenance)
    assert set(second.held_out) == {new_name[name] for name in unseen}
    assert second.trained_on == provenance["trained_on"]
    with pytest.raises(InputError, match="trained on all of these images"):
        learnt = renamed[~labels.image.isin(unseen)]
        train(tmp_path, learnt, mpp=0.55, start=first, out=tmp_path / "second")


def test_random_weights_learn_the_classes(labels, synthetic, tmp_path):
    train(tmp_path, labels, mpp=0.55, out=tmp_path / "model", start="scratch", epochs=6)
    assert classifies_a_new_image(tmp_path / "model", synthetic) > 0.85
    new, shipped = store.load(tmp_path / "model").weights, store.load("context").weights
    name = max(shipped, key=lambda name: shipped[name].size)
    assert abs(np.corrcoef(new[name].ravel(), shipped[name].ravel())[0, 1]) < 0.1


def test_the_users_weights_are_not_replaced(labels, tmp_path):
    (tmp_path / "weights.npz").write_text("mine")
    with pytest.raises(InputError, match="is not part of a whole model"):
        train(tmp_path, labels, mpp=0.55, out=tmp_path)
    assert (tmp_path / "weights.npz").read_text() == "mine"


def test_too_many_pixels_are_refused_before_any_is_read(labels, tmp_path, monkeypatch):
    monkeypatch.setattr("dvcnn_lib.apply.labels.MAX_PIXELS", 200_000)
    monkeypatch.delattr("dvcnn_lib.apply.formats.picture.Picture.read")
    with pytest.raises(InputError, match="more than 200,000 pixels"):
        train(tmp_path, labels, mpp=0.55, out=tmp_path / "model")


def test_the_advice_names_the_new_model_and_not_the_shipped_one(monkeypatch, capsys):
    monkeypatch.setattr("dvcnn_lib.train", lambda **options: "", raising=False)
    assert main(["train", "images", "--points", "labels.csv", "--out", "context"]) == 0
    assert capsys.readouterr().out.endswith("--model ./context\n")


@given(st.lists(st.tuples(st.integers(5, 30), st.integers(5, 30)), min_size=4, max_size=25))
def test_a_fifth_of_the_images_is_held_out(counts):
    rows = [(f"i{n}", name) for n, (a, b) in enumerate(counts) for name in "a" * a + "b" * b]
    nuclei = pd.DataFrame(rows, columns=["image", "label"])
    held = hold_out(nuclei, nuclei.image, pd.Series(False, nuclei.index), "image")
    assert 1 <= len(held) <= len(counts) / 5 + 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="class"), "2 to 50 classes"),
        (lambda t: t.assign(**{"class": ["rare", *t["class"][1:]]}), "rare has 1"),
        (lambda t: t.assign(image="img1", x=t.x / 1.4, y=t.y / 1.4), "is in one area"),
    ],
)
def test_too_few_labels(labels, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, change(labels), mpp=0.55, out=tmp_path / "model")


@pytest.fixture
def slide(synthetic, tmp_path):
    """One image of 960 x 640 px, and its 384 labels."""
    names = np.array(list(synthetic.images)[:24]).reshape(4, 6)
    rows = [np.hstack([synthetic.images[name] for name in row]) for row in names]
    Image.fromarray(np.vstack(rows)).save(tmp_path / "slide.png", compress_level=0)
    nuclei = synthetic.nuclei.iloc[:384]
    row, column = np.divmod(nuclei.index // 16, 6)
    table = {"x": nuclei.x + 160 * column, "y": nuclei.y + 160 * row, "class": nuclei.label}
    return tmp_path / "slide.png", pd.DataFrame(table)


@pytest.mark.parametrize("mpp", [0.5, 0.3])
def test_on_one_slide_training_sees_no_held_out_nucleus(slide, tmp_path, mpp):
    file, labels = slide
    shutil.copy(file, tmp_path / "copy.png")
    both = pd.concat([labels.assign(image="slide"), labels[::2].assign(image="copy")])
    examples = _prepare(tmp_path, both, mpp, None, 0.5, {})
    assert 0.1 < len(examples.held_out) / len(both) < 0.3
    assert len(examples.training.nuclei) > 0.55 * len(both)
    assert examples.held_out.index.intersection(examples.training.nuclei.index).empty

    held = both.iloc[examples.held_out.index][["x", "y"]].to_numpy() * mpp / 0.5
    for pixels in examples.training.images.values():  # each cutout is the whole image
        for x, y in held.round().astype(int):
            assert (pixels[max(y - 20, 0) : y + 20, max(x - 20, 0) : x + 20] == 255).all()
    for points in examples.training.nuclei, examples.training.centres:
        assert KDTree(held).query(points[["x", "y"]])[0].min() > 20
    for data in examples.training, examples.validation:
        for image, x, y, _ in data.nuclei.itertuples(index=False):
            assert data.images[image][int(y), int(x)].min() < 200


def test_a_second_round_on_a_slide_is_scored_where_the_first_did_not_train(slide):
    file, labels = slide
    first = _prepare(file, labels, 0.5, None, 0.5, {})
    history = {"trained_on": first.trained_on}
    second = _prepare(file, labels[10:].reset_index(), 0.5, None, 0.5, history)
    assert set(second.held_out.index + 10) <= set(first.held_out.index)
    with pytest.raises(InputError, match="trained on all of these areas"):
        _prepare(file, labels.drop(first.held_out.index), 0.5, None, 0.5, history)


@given(st.lists(st.tuples(*[st.floats(-30, 60)] * 2, st.floats(0.1, 30)), max_size=4))
def test_a_mask_has_the_pixels_that_the_boxes_touch(squares):
    boxes = np.reshape([(x, y, x + side, y + side) for x, y, side in squares], (-1, 2, 2))
    corners = np.dstack(np.meshgrid(np.arange(5, 45), np.arange(10, 30)))[:, :, None]
    touches = (corners + 1 > boxes[:, 0]) & (corners < boxes[:, 1])
    assert (areas.mask(boxes, Rectangle(5, 10, 45, 30)) == touches.all(-1).any(-1)).all()


def test_the_command_reports_on_areas_beside_the_start(slide, tmp_path, monkeypatch, capsys):
    def copy_dual(source, fresh, examples, origin, folder):
        shutil.copytree(store.locate("dual"), folder, dirs_exist_ok=True)

    monkeypatch.setattr(sys.modules[_prepare.__module__], "_train_and_save", copy_dual)
    file, labels = slide
    labels.to_csv(tmp_path / "labels.csv")
    options = ["--points", tmp_path / "labels.csv", "--mpp", 0.55, "--from", "dual"]
    assert main(list(map(str, ["train", file, *options, "--out", tmp_path / "model"]))) == 0
    report = capsys.readouterr().out
    assert re.search(r"intervals are over \d+ areas.\s+value +95% interval +start", report)
    assert re.search(r"accuracy +(\S+) +\[.*\] +\1 +0 +\[0, 0\]", report)


def test_corrections_are_changed_classes_and_clicks(slide, tmp_path, caplog):
    file, labels = slide
    features = []
    for number, (x, y, _) in enumerate(labels.itertuples(index=False)):
        point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [x, y]}}
        found = {"objectType": "detection", "measurements": {"p_a": 0.7, "p_b": 0.3}}
        found["classification"] = {"name": "b" if number % 5 == 0 else "a"}
        features.append(point | {"properties": found})
        if number % 5 == 1:  # a click that confirms the model's class
            clicked = {"objectType": "annotation", "classification": {"name": "a"}}
            features.append(point | {"properties": clicked})
    path = tmp_path / "slide.geojson"
    path.write_text(json.dumps(features))

    examples = _prepare(file, path, 0.5, None, 0.5, {}, corrections=True)
    used = pd.concat([examples.training.nuclei, examples.validation.nuclei])
    places = used[["x", "y"]].to_numpy()
    _, number = KDTree(labels[["x", "y"]]).query(places)
    assert list(used.label) == [{0: "b", 1: "a"}[n % 5] for n in number]
    assert len(used) > 110
    assert len(examples.training.centres) > 200  # the others are still nuclei

    assert len(_prepare(file, path, 0.5, None, 0.5, {}).training.nuclei) > 200
    assert "307 labels are still as a model gave them" in caplog.text
    with pytest.raises(InputError, match="by its probabilities"):
        _prepare(file, labels, 0.5, None, 0.5, {}, corrections=True)
