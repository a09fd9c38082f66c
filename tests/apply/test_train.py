"""`train` on a user's labels."""

import pytest
from PIL import Image

from dvcnn_lib import InputError, evaluate, predict, train
from dvcnn_lib.models import store


@pytest.fixture
def labels(synthetic, tmp_path):
    """Ten images in which only two of the four kinds of nucleus are labelled."""
    nuclei = synthetic.nuclei.iloc[:160]
    for name in nuclei.image.unique():
        Image.fromarray(synthetic.images[name]).save(tmp_path / f"{name}.png")
    names = nuclei.label.map({"fibroblast": "Spindle", "inflammatory": "round: dark"})
    return nuclei.assign(**{"class": names}).dropna()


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

    assert train(tmp_path, labels, **options).scores == held_out.scores
    with pytest.raises(InputError, match="holds another model"):
        train(tmp_path, labels, **options | {"seed": 1})


def test_starting_from_the_papers_model(labels, tmp_path):
    train(tmp_path, labels, mpp=0.55, out=tmp_path / "model", start="dual", epochs=1)
    assert (
        predict(tmp_path, labels, mpp=0.55, model=tmp_path / "model").p_Spindle.between(0, 1).all()
    )
    with pytest.raises(InputError, match="does not find nuclei"):
        predict(tmp_path, mpp=0.55, model=tmp_path / "model")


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
