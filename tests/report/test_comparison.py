"""`compare`: the book's models, a reader's records and other tools' tables, and its files."""

import shutil
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from dvcnn_lib import InputError
from dvcnn_lib.experiments import metrics, records
from dvcnn_lib.paths import RESULTS
from dvcnn_lib.report import charts, runs
from dvcnn_lib.report.comparison import compare

(DUAL,) = records.find(RESULTS, "three-class", "by-image", "dual")[:1]
SETTING = {"experiment": "three-class", "split": "by-image"}
NUMBERS = ["value", "low", "high"]
plt.switch_backend("agg")


def copy_of(record, folder, **changes):
    run = record.run | {"config": record.run["config"] | changes}
    return records.write(folder, run, {"predictions": record.predictions})


def test_a_value_is_the_mean_of_scikit_learns_scores_of_the_seeds():
    table = compare(["global-mc", "local-mc"], split="by-nucleus", metric=["accuracy", "AUC"])
    row = table.set_index(["model", "metric"]).loc["global-mc", "accuracy"]
    seeds = records.find(RESULTS, "four-class", "by-nucleus", "global-mc")
    assert row.value == pytest.approx(
        np.mean([metrics.scores(record.predictions)["accuracy"] for record in seeds])
    )
    assert (row.seeds, row.paper, row.note) == (3, 0.835, "")
    assert row.low < row.value < row.high


def test_every_form_of_the_same_predictions_gives_the_same_numbers(tmp_path):
    shuffled = DUAL.predictions.sample(frac=1, random_state=0)
    renamed = shuffled.assign(image="slide " + shuffled.image + ".bmp")
    classes = shuffled[["nucleus"]].assign(Class=np.char.title(metrics.likeliest(shuffled)))
    classes.to_csv(tmp_path / "tool.csv", sep=";", index=False, encoding="utf-8-sig")
    forms = {"record": DUAL, "folder": DUAL.folder, "table": renamed, "file": tmp_path / "tool.csv"}
    table = compare(forms, **SETTING, against="record")
    assert (table[NUMBERS].nunique() == 1).all()
    assert (table.filter(like="difference")[1:] == 0).all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[1:], "lacks 1 test nuclei"),
        (lambda t: pd.concat([t, t[:1]]), "two rows"),
        (lambda t: t.assign(label=np.roll(t.label, 500)), "numbered otherwise"),
        (lambda t: t.assign(p_fibroblast=3.0), "sum to 1"),
        (lambda t: t.assign(**{"class": "fibroblast"}), "not always the likeliest"),
        (lambda t: t.drop(columns="p_fibroblast"), "needs p_epithelial"),
        (lambda t: t.drop(columns="nucleus"), "dvcnn data --export"),
    ],
)
def test_a_table_that_cannot_be_paired_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        compare({"tool": change(DUAL.predictions)}, **SETTING)


def test_records_are_pooled_only_if_their_seeds_alone_differ(tmp_path):
    second = copy_of(DUAL, tmp_path / "a", seed=1)
    assert compare([[DUAL, second]]).seeds.tolist() == [2]
    with pytest.raises(InputError, match="more than their seed"):
        compare([[DUAL, copy_of(DUAL, tmp_path / "b", seed=1, rate=0.1)]])
    with pytest.raises(InputError, match="given twice"):
        compare([[DUAL, DUAL]])


def test_a_record_of_other_images_is_never_paired(tmp_path):
    renamed = DUAL.predictions.assign(image=DUAL.predictions.image.str.upper())
    record = records.write(tmp_path, DUAL.run, {"predictions": renamed})
    with pytest.raises(InputError, match="cannot be paired"):
        compare({"mine": record}, against="dual")


@pytest.fixture
def awkward(tmp_path):
    short = copy_of(DUAL, tmp_path / "short", epochs=3)
    return {"=my_net & 50% $5": short, "[x]": DUAL, "local": "local"}


def test_a_shortened_run_is_labelled_in_every_output(awkward, tmp_path):
    table = compare(awkward, against="dual", out=tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv")
    assert written.model[0] == "'=my_net & 50% $5"
    assert written.note[0] == "shortened to 3 epochs"
    assert written.difference.tolist() == pytest.approx(table.difference.tolist())

    figure = charts.intervals(table)
    figure.savefig(tmp_path / "t.pdf")
    (ax,) = figure.axes
    assert "shortened to 3 epochs" in " ".join(ax.get_yticklabels()[0].get_text().split())
    points, *bars = (line.get_xdata() for line in ax.lines if len(line.get_xdata()))
    assert np.column_stack([points, bars]) == pytest.approx(table[NUMBERS].to_numpy())


def test_latex_is_escaped_and_compiles(awkward, tmp_path):
    compare(awkward, against="dual", out=tmp_path / "t.tex")
    text = (tmp_path / "t.tex").read_text()
    assert r"=my\_net \& 50\% \$5 (shortened to 3 epochs)" in text
    assert str(runs.of_records([DUAL]).score()).replace("\u00a0", "~") in text
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex to compile it")
    page = r"\documentclass{article}\begin{document}\input{t}\end{document}"
    subprocess.run(["pdflatex", "-halt-on-error", page], cwd=tmp_path, check=True, input=b"")


@pytest.mark.parametrize("name", ["paper.tex", "labels.csv"])
def test_only_an_earlier_comparison_is_replaced(name, tmp_path):
    compare([DUAL], out=tmp_path / name)
    compare([DUAL], metric="accuracy", out=tmp_path / name)
    assert "accuracy" in (tmp_path / name).read_text().lower()
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="holds something else"):
        compare([DUAL], out=tmp_path / name)
    assert (tmp_path / name).read_text() == "mine"
