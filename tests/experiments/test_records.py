"""The committed records, and those of earlier releases."""

from dataclasses import replace

import pytest

from dvcnn_lib.data import splits
from dvcnn_lib.experiments import matrix, metrics, records
from dvcnn_lib.experiments.protocol import configure
from dvcnn_lib.paths import RESULTS, ROOT

COMMITTED = records.find(RESULTS)


@pytest.mark.parametrize("record", COMMITTED, ids=lambda r: r.config.folder.as_posix())
def test_a_committed_record_is_a_full_run_of_todays_protocol(record, real):
    config = record.config
    assert record.full
    assert record.folder == RESULTS / config.folder
    todays = configure(config.experiment, config.split, config.model, config.seed)
    assert record.is_of(todays, real.checksum)
    for fold in record.run["curves"]:
        for stage, curves in fold.items():
            epochs = config.context.cohort_epochs if stage == "cohorts" else config.epochs
            assert len(curves["loss"]) == epochs
    assigned = splits.assign(real.nuclei, config.experiment, config.split)
    held_out = assigned.query("fold >= 0").reset_index()
    columns = ["nucleus", "image", "fold", "label"]
    assert record.predictions[columns].to_numpy().tolist() == held_out[columns].to_numpy().tolist()


def test_a_model_started_from_the_very_runs_that_are_recorded_under_its_seed():
    made_from = {"dual": ["local-mc", "global-mc"], "nep": ["sspp"]}
    pairs = [
        (record, records.read(RESULTS / replace(record.config, model=stage).folder))
        for record in COMMITTED
        for stage in made_from.get(record.config.model, [])
        if record.config.split != "all"
    ]
    assert len(pairs) >= 12
    for record, source in pairs:
        assert source.trainings <= record.trainings, record.folder


def test_every_planned_model_has_a_record_and_every_record_is_planned():
    planned = {config.folder for task in matrix.PAPER + matrix.POOLED for config in task.configs()}
    recorded = {record.config.folder for record in COMMITTED}
    assert recorded <= planned
    assert {folder.parent for folder in recorded} == {folder.parent for folder in planned}


def test_a_record_of_release_0_1_0_opens_whole():
    record = records.read(ROOT / "tests/fixtures/release-0.1.0/context")
    unbalanced = configure("four-class", "validation", "context-small", balance=0, temperature=1)
    assert record.config == unbalanced
    assert metrics.scores(record.predictions)["weighted F1"] == pytest.approx(0.821, abs=5e-4)
    assert record.table("detection").image.nunique() == 12


def test_a_record_of_context_from_release_0_3_0_is_one_of_context_small():
    record = records.read(RESULTS / "four-class/by-image/context-small/seed-0")
    assert record.run["config"]["model"] == "context"
    assert record.config == configure("four-class", "by-image", "context-small")
    assert record.full
    assert metrics.scores(record.predictions)["weighted F1"] == pytest.approx(0.826, abs=5e-4)


def test_a_record_of_context_unbalanced_opens_as_a_variant(tmp_path):
    run = records.read(ROOT / "tests/fixtures/release-0.1.0/context").run
    run["config"]["model"] = "context-unbalanced"
    record = records.write(tmp_path, run, {})
    assert record.config.label == "context-small+temperature=1.0+balance=0.0"
