"""What a Dask cluster says when it cannot work."""

import threading

import pytest
from distributed import LocalCluster

from dvcnn_lib import InputError, cluster


def test_no_workers_and_then_no_scheduler(monkeypatch, caplog):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as empty:
        closing = threading.Timer(3, empty.close)
        closing.start()
        with pytest.raises(InputError, match=r"scheduler at \S+ is gone"):
            list(cluster.each(abs, [1, 2], empty.scheduler_address))
        closing.join()
    assert "no workers" in caplog.text
