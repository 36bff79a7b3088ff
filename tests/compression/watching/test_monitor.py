import json

import numpy as np
import pytest

import infobound as ib


@pytest.fixture(scope="module")
def code(customers):
    return ib.compress(*customers(5000)[:2], floor="70%")


@pytest.fixture(scope="module")
def batch(customers):
    def made(seed, shuffled=False):
        X, y, _ = customers(600, seed)
        return X, np.random.default_rng(seed).permutation(y) if shuffled else y

    return made


def test_an_alarm_follows_a_change_and_stays_on(code, batch):
    monitor = code.monitor()
    assert not any(monitor.update(*batch(seed)).alarm for seed in range(1, 5))
    status = monitor.update(*batch(5, shuffled=True), name="May")
    assert 2400 < status.raised_at <= 2700
    assert str(status).startswith("Alarm, raised in batch 'May'")
    assert "was expected" in status.opening
    assert monitor.update(*batch(6)).raised_at == status.raised_at
    assert monitor.history.alarm.tolist() == [False] * 4 + [True] * 2
    assert monitor.status.overall.table.rows.sum() == 3600


def test_rows_without_labels_get_a_psi_and_may_come_again_with_them(code, batch, tmp_path):
    monitor, (X, y) = code.monitor(), batch(1)
    status = monitor.update(X.assign(age=20))
    assert (status.psi > 0.25, status.rows, "actual" in status.latest.table) == (True, 0, False)
    status.save(tmp_path / "report")
    assert ib.load(tmp_path / "report").to_dict() == json.loads(json.dumps(status.to_dict()))
    assert monitor.update(X).psi < 0.05
    assert monitor.update(X, y).rows == 600


def test_a_batch_that_was_seen_is_refused(code, batch, customers):
    monitor, (X, y) = code.monitor(), batch(1)
    monitor.update(X, y, name="first")
    monitor.update(*(each[:3] for each in batch(2)))
    for repeat in ((X, y), (X[::-1], y[::-1]), (X[:300], y[:300]), [each[:3] for each in batch(2)]):
        with pytest.raises(ib.InputError, match="has seen these rows"):
            monitor.update(*repeat)
    with pytest.raises(ib.InputError, match="was fitted on"):
        monitor.update(*customers(5000)[:2])
    assert monitor.update(X, y, allow_repeats=True).rows == 1203


def test_a_log_that_is_cut_at_any_point_goes_on_as_if_it_had_not_been(code, batch, tmp_path):
    log = tmp_path / "log"
    for seed in (1, 2):
        code.monitor(log).update(*batch(seed))
    whole, alone = log.read_bytes(), code.monitor()
    assert [alone.update(*batch(seed)) for seed in (1, 2)][-1] == code.monitor(log).status
    ends = [at + 1 for at, byte in enumerate(whole) if byte == ord("\n")]
    for length in (0, 7, ends[0], ends[0] + 50, ends[1], ends[2] - 1):
        log.write_bytes(whole[:length])
        monitor = code.monitor(log)
        for seed in (1, 2)[len(monitor.history) :]:
            monitor.update(*batch(seed))
        assert log.read_bytes() == whole


def test_two_monitors_of_one_log_take_turns(code, batch, tmp_path):
    first, second = code.monitor(tmp_path / "log"), code.monitor(tmp_path / "log")
    first.update(*batch(1))
    with pytest.raises(ib.InputError, match="has seen these rows"):
        second.update(*batch(1))
    assert second.update(*batch(2)).rows == first.status.rows == 1200


def test_a_wrong_log_is_named_and_left_alone(code, batch, tmp_path):
    log, table = tmp_path / "log", tmp_path / "table.csv"
    code.monitor(log, delta=0.02).update(*batch(1))
    table.write_text("a,b")
    other = code.choose(next(name for name in code.certified if name != code.chosen))
    cases = {
        "not a monitor's log": lambda: code.monitor(table),
        "not an ordinary file": lambda: code.monitor(tmp_path),
        "log of another code": lambda: other.monitor(log),
        "started with delta 0.02": lambda: code.monitor(log, delta=0.1),
        "delta must be above 0.005": lambda: code.monitor(delta=0.001),
        "takes none": lambda: code.monitor(log).update(*batch(2), weights=np.ones(600)),
    }
    for message, attempt in cases.items():
        with pytest.raises(ib.InputError, match=message):
            attempt()
    assert (table.read_text(), code.monitor(log).delta, len(code.monitor(log).history)) == ("a,b", 0.02, 1)
    log.write_text(log.read_text() + "{}\n")
    with pytest.raises(ib.InputError, match="damaged"):
        code.monitor(log)


def test_copied_rows_count_toward_no_alarm(code, batch):
    X, y = batch(1, shuffled=True)
    copies = np.random.default_rng(0).permutation(np.repeat(np.arange(600), 4))
    status = code.monitor().update(X.take(copies), y[copies])
    assert not status.alarm
    assert "could not count toward an alarm, because the rows are not independent" in str(status)
    assert code.monitor().update(X.take(copies), y[copies], groups=copies).alarm


def test_the_command(code, batch, command, tmp_path):
    code.save(tmp_path / "code")
    for name, (X, y) in {"good": batch(1), "bad": batch(2, shuffled=True)}.items():
        X.assign(churn=y).to_csv(tmp_path / f"{name}.csv", index=False)
    batch(3)[0].to_csv(tmp_path / "open.csv", index=False)

    def monitor(*arguments):
        return command("monitor", tmp_path / "code", *arguments, "--log", tmp_path / "log")

    assert monitor()[0] == monitor(tmp_path / "open.csv")[0] == 2
    assert monitor(tmp_path / "open.csv", "--no-labels")[0] == monitor(tmp_path / "good.csv")[0] == 0
    assert monitor(tmp_path / "good.csv")[0] == 2
    assert monitor(tmp_path / "bad.csv", "--out", tmp_path / "report")[0] == 3
    status, out, _ = monitor("--json")
    assert (status, [each["name"] for each in json.loads(out)["batches"]]) == (
        3,
        ["open.csv", "good.csv", "bad.csv"],
    )
    assert (tmp_path / "report/monitor.png").read_bytes().startswith(b"\x89PNG")
