import joblib
import pytest

from infobound.data.parallel import sweep, threads


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_a_sweep_keeps_its_order_on_each_backend(backend):
    with joblib.parallel_config(backend=backend):
        assert list(sweep(pow, ((2, power) for power in range(5)), 2)) == [1, 2, 4, 8, 16]


@pytest.mark.parametrize(("setting", "expected"), [("1", 1), ("3", 3), ("64", 8), ("0", 1), ("", 8)])
def test_threads_keep_to_the_users_limit(monkeypatch, setting, expected):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert threads() == expected
