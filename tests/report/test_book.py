"""The notebooks as files and as the papermill entry, and what a wheel carries."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from functools import partial

import jupytext
import nbformat
import numpy as np
import pytest
from distributed import LocalCluster

from dvcnn_lib import InputError, cluster
from dvcnn_lib.experiments import matrix, metrics, records, settings, survey
from dvcnn_lib.experiments.matrix import Task
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.files import claimed
from dvcnn_lib.paths import RESULTS, ROOT
from dvcnn_lib.report import batch, comparison, reproduce


@pytest.mark.parametrize("source", sorted((ROOT / "notebooks").glob("*.py")), ids=lambda p: p.stem)
def test_a_notebook_is_its_source_executed_on_the_real_data(source):
    written, executed = (
        jupytext.read(source).cells,
        nbformat.read(source.with_suffix(".ipynb"), 4).cells,
    )
    assert [(c.source, c.metadata.get("tags")) for c in executed] == [
        (c.source, c.metadata.get("tags")) for c in written
    ]
    for cell in (cell for cell in executed if cell.cell_type == "code"):
        assert cell.execution_count or cell.source.startswith("records = batch.complete(")
        assert "Synthetic stand-in" not in str(cell.outputs)
        if any("image/png" in output.get("data", {}) for output in cell.outputs):
            assert cell.metadata.mystnb.image.alt


def as_typed(value):
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return np.format_float_positional(value, trim="0") if isinstance(value, float) else str(value)


def test_the_parameters_cell_quotes_the_books_values():
    source = (ROOT / "notebooks" / reproduce.TRAINING).with_suffix(".py").read_text()
    quoted = dict(re.findall(r"^(\w+) = None  # (\S+?),?(?: |$)", source, re.MULTILINE))
    usual = {}
    for model in "context", "dual":
        usual |= configure("four-class", "by-nucleus", model).settings
    for name in set(settings.RULES) - {"drop_epoch"}:
        assert quoted[name] == as_typed(usual[name]), name


def default_parameters():
    cells = nbformat.read(ROOT / "notebooks" / reproduce.TRAINING, 4).cells
    (cell,) = (cell for cell in cells if "parameters" in cell.metadata.get("tags", []))
    exec(cell.source, {}, parameters := {})
    return parameters


def test_every_setting_is_a_parameter_of_the_training_notebook():
    assert set(default_parameters()) == {*batch.PARAMETERS, *settings.RULES}


def test_a_named_job_names_each_of_its_models():
    given = {"name": "wide", "epochs": 40, "widths": "48,48,96,96", "crop_fraction": 0.5}
    configs = batch.plan(default_parameters() | given).configs
    assert [config.label for config in configs] == ["wide-local-mc", "wide-global-mc", "wide"]
    assert {(c.epochs, c.architecture.widths, c.architecture.crop_fraction) for c in configs} == {
        (40, (48, 48, 96, 96), 0.5)
    }
    with pytest.raises(InputError, match="split is 'by_image', but must be one of"):
        batch.plan(default_parameters() | {"split": "by_image"})


def test_a_misspelt_parameter_stops_papermill_before_training(tmp_path):
    parameters = {"sead": 1, "out": str(tmp_path)}
    with pytest.raises(InputError, match="Unknown parameter sead"):
        reproduce.execute(reproduce.TRAINING, tmp_path / "out.ipynb", parameters)
    assert [file.name for file in tmp_path.iterdir()] == ["out.ipynb"]


def test_training_runs_go_to_a_cluster_and_print_only_progress(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("DVCNN_DATA", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # so the small stand-in is used
    tasks = [Task("four-class", "validation", ("sspp",), seed=1)]
    train = partial(reproduce.run_task, profile="quick", data=None, out=tmp_path)
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **local) as workers:
        capfd.readouterr()
        assert list(cluster.each(train, tasks, workers.scheduler_address)) == [(0, None)]
        terminal = capfd.readouterr().err
    assert [r.config.seed for r in records.find(tmp_path / "results")] == [1]
    lines = [line for line in terminal.splitlines() if line.strip()]
    assert any("sspp-fold0: 100%" in line for line in lines)
    assert [line for line in lines if not line.startswith("sspp-fold0")] == []


def test_a_batch_run_is_paired_with_the_books(tmp_path):
    (books,) = records.find(RESULTS, "four-class", "by-block", "sspp")
    run = books.run | {"config": books.run["config"] | {"epochs": 40, "name": "short"}}
    worse = books.predictions.assign(
        p_others=0.0, p_epithelial=books.predictions.p_epithelial + 0.01
    )
    table = batch.beside_the_book(records.write(tmp_path, run, {"predictions": worse}))
    ours = table.set_index("metric").query("note == 'shortened to 40 epochs'").loc["accuracy"]
    expected = metrics.scores(worse)["accuracy"] - metrics.scores(books.predictions)["accuracy"]
    assert ours.difference == pytest.approx(expected)
    assert ours.against == "the book's sspp"


def test_the_paper_profile_estimates_first_and_makes_only_what_is_missing(
    real, tmp_path, monkeypatch, caplog
):
    finished = Task("three-class", "by-image", ("local", "global"))
    unfinished = Task("three-class", "by-image", ("local-mc", "global-mc", "dual"))
    monkeypatch.setattr(matrix, "PAPER", [finished, unfinished])
    shutil.copytree(RESULTS / "three-class", tmp_path / "results/three-class")
    shutil.rmtree(tmp_path / "results/three-class/by-image/global-mc")
    monkeypatch.setattr(survey, "samples_per_second", lambda: 100)
    hours = json.dumps(survey.survey(real, tmp_path / "results"))

    trained = []
    answer = subprocess.CompletedProcess([], 0, stdout=hours)
    monkeypatch.setattr(reproduce.subprocess, "run", lambda *_, **__: answer)
    monkeypatch.setattr(reproduce, "run_task", lambda t, **_: trained.append((t, caplog.text)))
    monkeypatch.setattr(reproduce, "execute", lambda *_: None)
    monkeypatch.setattr(reproduce.site, "build", lambda *_: None)
    monkeypatch.setattr(reproduce.log, "propagate", True)
    reproduce.reproduce("paper", out=tmp_path)
    [(task, said)] = trained
    assert task == unfinished
    assert "Runs to make: 1, in about 3.8 hours" in said  # 80 epochs of 17,004 nuclei


@pytest.mark.parametrize("name", ["html", "source"])
def test_reproduce_leaves_a_folder_of_the_users_alone(name, tmp_path):
    (tmp_path / name).mkdir()
    (tmp_path / name / "index.html").write_text("mine")
    with pytest.raises(InputError, match="is not dvcnn's"):
        reproduce.reproduce(out=tmp_path)
    assert (tmp_path / name / "index.html").read_text() == "mine"


def test_a_second_reproduce_into_one_folder_is_refused_at_once(tmp_path):
    with claimed(tmp_path / "html"), pytest.raises(InputError, match="Another dvcnn command"):
        reproduce.reproduce(out=tmp_path)


def test_the_readmes_table_is_the_records():
    assert comparison.headline().to_markdown(disable_numparse=True) in (
        ROOT / "README.md"
    ).read_text(encoding="utf-8")


def test_a_wheel_carries_the_book_records_and_models(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    code = (
        "from dvcnn_lib.paths import ROOT; from dvcnn_lib.report import reproduce\n"
        "from dvcnn_lib.detection import cards\n"
        "cards.card('context'), cards.card('dual')\n"
        "print(ROOT.name, (ROOT / 'notebooks' / reproduce.TRAINING).exists())"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
        == "project True\n"
    )
