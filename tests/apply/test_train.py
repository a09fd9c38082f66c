"""`train` on a user's labels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dvcnn_lib import InputError, evaluate, predict, train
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
def test_a_fifth_of_the_images_is_held_out_and_copies_stay_together(counts):
    rows = [(f"i{n}", name) for n, (a, b) in enumerate(counts) for name in "a" * a + "b" * b]
    nuclei = pd.DataFrame(rows, columns=["image", "label"])
    fingerprints = {name: name for name in nuclei.image} | {"i1": "i0"}
    held = hold_out(nuclei, fingerprints, list(fingerprints))
    assert 1 <= len(held) <= len(counts) / 5 + 3
    assert ("i0" in held) == ("i1" in held)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="class"), "2 to 50 classes"),
        (lambda t: t.assign(**{"class": ["rare", *t["class"][1:]]}), "rare has 1"),
        (lambda t: t.assign(image=["img1", "img2"] * 40), "3 images or more"),
    ],
)
def test_too_few_labels(labels, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, change(labels), mpp=0.55, out=tmp_path / "model")
