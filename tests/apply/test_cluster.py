"""What a Dask cluster says when it cannot work."""

import threading
import time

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


def test_threads_keep_the_order_and_stop_with_their_reader():
    started = []

    def slow_square(number):
        started.append(number)
        time.sleep(0.01)
        return number**2

    outcomes = cluster.each(slow_square, range(1000), None, threads=3)
    assert [next(outcomes) for _ in range(4)] == [(0, 0), (1, 1), (2, 4), (3, 9)]
    outcomes.close()
    assert len(started) < 500
