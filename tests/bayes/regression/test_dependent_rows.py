import numpy as np
import pandas as pd
import pytest

from infobound import InputError, load, tempered_posterior
from infobound.cli.main import main


@pytest.fixture
def copied():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((60, 40))).add_prefix("x").assign(y=rng.random(60) < 0.5)
    return table.loc[rng.permutation(np.arange(60).repeat(20))].reset_index(drop=True)


def test_copies_get_no_certificate_unless_the_user_vouches(copied, tmp_path):
    X, y = copied.drop(columns="y"), copied["y"]
    p = tempered_posterior(X, y)
    for certificate in (p.risk_certificate(), p.divergence_certificate()):
        assert certificate.bound is None
        assert "not independent" in certificate.statement
    assert not p.risk_certificate().beats_guessing
    assert "nothing is certified" in str(p)
    p.save(tmp_path)
    assert (str(load(tmp_path)), load(tmp_path).risk_certificate()) == (str(p), p.risk_certificate())
    vouched = tempered_posterior(X, y, independent=True).risk_certificate()
    assert vouched.beats_guessing  # which is false of new rows
    assert "vouched for by the user" in vouched.statement
    assert vouched.to_dict()["sampling"]["vouched"]
    assert tempered_posterior(X, y, groups=X["x0"]).risk_certificate().bound > 0.5
    with pytest.raises(InputError, match="True or False"):
        tempered_posterior(X, y, independent="no")


def test_the_command_exits_with_3(copied, tmp_path, capsys):
    copied.to_csv(tmp_path / "data.csv", index=False)
    for flags, status, words in [([], 3, "not independent"), (["--independent"], 0, "vouched for")]:
        with pytest.raises(SystemExit) as stop:
            main(["posterior", str(tmp_path / "data.csv"), "--target", "y", *flags])
        assert (stop.value.code or 0, capsys.readouterr().out.count(words)) == (status, 1)


def test_a_shuffled_series_is_found_by_its_dates_and_certified_for_its_period():
    rng = np.random.default_rng(0)
    slow = np.sin(np.arange(3000) / 20) + 0.1 * rng.standard_normal(3000)
    days = pd.Series(pd.date_range("2020-01-01", periods=3000, freq="h"))
    table = pd.DataFrame({"when": days, "x": slow, "kind": rng.choice(np.array(["a", "b", None]), 3000)})
    order = rng.permutation(3000)
    p = tempered_posterior(table.take(order), (rng.logistic(4 * slow) > 0)[order])
    assert p.risk_certificate().beats_guessing
    assert "for the period that the table covers" in p.risk_certificate().statement
