"""Sweeps on a real Dask cluster of worker processes on loopback."""

import json
import logging
import os
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.base import BaseEstimator, TransformerMixin

import infobound as ib

# Dask leaves sockets to the garbage collector when a worker dies.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as running:
        yield running


@pytest.mark.parametrize("job", [["compress", "--floor", "60%"], ["select", "--floor", "0.02"], ["mi"]])
def test_a_cluster_gives_the_result_of_one_process(job, cluster, command, customers, tmp_path):
    X, y, _ = customers(2000)
    X.assign(churn=y).to_csv(tmp_path / "table.csv", index=False)
    arguments = [*job, tmp_path / "table.csv", "--target", "churn", "--json"]
    before = cluster.scheduler.n_tasks
    remote = command(*arguments, "--scheduler", cluster.scheduler_address)[1]
    assert cluster.scheduler.n_tasks > before
    assert json.loads(remote) == json.loads(command(*arguments)[1])


def test_a_killed_worker_changes_nothing(cluster, tmp_path):
    parent, mark = os.getpid(), tmp_path / "killed"

    class Binner(TransformerMixin, BaseEstimator):
        def __init__(self, bins=2):
            self.bins = bins

        def fit(self, X, y):
            if os.getpid() != parent and self.bins == 4 and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return self

        def transform(self, X):
            return (X[:, 0] * self.bins).astype(int)

    X = np.random.default_rng(0).random((3000, 1))
    search = ib.CertifiedSearch(Binner(), {"bins": [2, 3, 4, 6, 8]}, floor=1.2)
    alone = search.fit(X, (X[:, 0] * 8).astype(int)).selection_
    with Client(cluster), parallel_config(backend="dask"):
        spread = search.fit(X, (X[:, 0] * 8).astype(int)).selection_
    assert mark.exists()
    assert spread.to_dict() == alone.to_dict()
    assert alone.chosen == "bins=4"
