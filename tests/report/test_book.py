"""The notebooks as files and as the papermill entry, and what a wheel carries."""

import shutil
import subprocess
import sys
import zipfile
from functools import partial

import jupytext
import nbformat
import pytest
from distributed import LocalCluster

from dvcnn_lib import InputError, cluster
from dvcnn_lib.experiments import records
from dvcnn_lib.experiments.matrix import Task
from dvcnn_lib.paths import RESULTS, ROOT
from dvcnn_lib.report import reproduce, tables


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
        assert cell.execution_count
        assert "Synthetic stand-in" not in str(cell.outputs)
        if any("image/png" in output.get("data", {}) for output in cell.outputs):
            assert cell.metadata.mystnb.image.alt


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"sead": 1}, "Unknown parameter sead"), ({"split": "by_image"}, "must be one of")],
)
def test_papermill_stops_before_training(tmp_path, parameters, message):
    with pytest.raises(InputError, match=message):
        reproduce.execute(
            reproduce.TRAINING, tmp_path / "out.ipynb", parameters | {"out": str(tmp_path)}
        )
    assert [file.name for file in tmp_path.iterdir()] == ["out.ipynb"]


def test_training_runs_go_to_a_cluster(tmp_path):
    tasks = [Task("four-class", split, ("neighbours",)) for split in ("by-nucleus", "by-image")]
    train = partial(reproduce.run_task, profile="quick", data=None, out=tmp_path)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as workers:
        assert {n for n, _ in cluster.each(train, tasks, workers.scheduler_address)} == {0, 1}
    assert [r.config.split for r in records.find(tmp_path / "results")] == [
        "by-image",
        "by-nucleus",
    ]


def test_the_paper_profile_estimates_first_and_makes_only_what_is_missing(
    real, tmp_path, monkeypatch, caplog
):
    shutil.copytree(RESULTS, tmp_path / "results")
    shutil.rmtree(tmp_path / "results/three-class/by-image/global-mc")
    trained = []
    monkeypatch.setattr(reproduce, "run_task", lambda t, **_: trained.append((t, caplog.text)))
    monkeypatch.setattr(reproduce, "execute", lambda *_: None)
    monkeypatch.setattr(reproduce.site, "build", lambda *_: None)
    probe = subprocess.CompletedProcess([], 0, stdout="100")  # samples per second
    monkeypatch.setattr(reproduce.subprocess, "run", lambda *_, **__: probe)
    reproduce.reproduce("paper", out=tmp_path)
    [(task, said)] = trained
    assert task == Task("three-class", "by-image", ("local-mc", "global-mc", "dual"))
    assert "Runs to make: 1, in about 3.8 hours" in said  # 80 epochs of 17,004 nuclei


def test_the_readmes_table_is_the_records():
    assert tables.headline().to_markdown(disable_numparse=True) in (ROOT / "README.md").read_text(
        encoding="utf-8"
    )


def test_a_wheel_carries_the_book_records_and_models(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    code = (
        "from dvcnn_lib.paths import ROOT; from dvcnn_lib.report import cards, reproduce\n"
        "cards.card('context'), cards.card('dual')\n"
        "print(ROOT.name, (ROOT / 'notebooks' / reproduce.TRAINING).exists())"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
        == "project True\n"
    )
