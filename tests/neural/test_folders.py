"""`apply` and `check` on the folder of a variational encoder."""

import numpy as np
import pandas as pd
import pytest

import infobound as ib


def table(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"size": rng.normal(50, 10, rows), "branch": rng.choice(["007", "010"], rows)})
    return frame, pd.Series(np.where((frame["size"] > 50) & (frame.branch == "007"), "yes", "no"), name="y")


@pytest.mark.parametrize("code", ["categorical", "gaussian"])
def test_a_table_is_encoded_and_checked(tmp_path, command, code):
    result = ib.neural.variational_ib(*table(1500, 0), floor=0.2, code=code, rate_weights=[0.001], epochs=15)
    result.save(saved := tmp_path / "saved")
    X, y = table(1500, 1)
    X.assign(y=y).to_csv(tmp_path / "new.csv", index=False)
    X.assign(y=y.sample(frac=1, random_state=0).to_numpy()).to_csv(tmp_path / "shuffled.csv", index=False)
    assert command("apply", saved, tmp_path / "new.csv", "--out", tmp_path / "out.csv")[0] == 0
    written = pd.read_csv(tmp_path / "out.csv")
    assert ib.mutual_information(written.filter(like="code"), written.y).lower > 0.2
    status, printed, _ = command("check", saved, tmp_path / "new.csv", "--target", "y")
    assert (status, printed[:5]) == (0, "Holds")
    assert command("check", saved, tmp_path / "shuffled.csv", "--target", "y")[0] == 4
    with pytest.raises(ib.InputError, match="allow_changes"):
        result.transform(X.assign(size=X["size"] * 1000))


def test_an_array_is_encoded_and_checked(tmp_path, command):
    X = np.random.default_rng(0).normal(size=(3000, 3))
    y = X[:, 0] > 0
    result = ib.neural.variational_ib(X[:1500], y[:1500], floor="60%", rate_weights=[0.001], epochs=15)
    result.save(saved := tmp_path / "saved")
    np.save(new := tmp_path / "new.npy", X[1500:])
    np.save(tmp_path / "labels.npy", y[1500:])
    assert command("apply", saved, new, "--out", tmp_path / "out.npy")[0] == 0
    assert np.load(tmp_path / "out.npy").shape == result.transform(X[1500:]).shape
    status, printed, _ = command("check", saved, new, "--labels", tmp_path / "labels.npy")
    assert status == 0
    assert "share itself was not retested" in " ".join(printed.split())
    assert "shape (3,)" in command("apply", saved, tmp_path / "labels.npy", "--out", tmp_path / "x.npy")[2]
