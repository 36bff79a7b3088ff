import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from infobound import InputError, load, tempered_posterior
from infobound.cli.main import main
from infobound.experiments.rates import reproduce_rates

HOSTILE = "<script>$^$漢"


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.standard_normal(300).round(3), "kind": rng.choice(["a", "a", HOSTILE], 300)}
    )
    return frame.assign(
        label=np.where(rng.logistic(2 * frame["x"]) > 0, "yes", "no"), count=rng.geometric(0.1, 300)
    )


@pytest.fixture
def run(frame, tmp_path, capsys):
    frame.to_csv(tmp_path / "data.csv", index=False)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["posterior", str(tmp_path / "data.csv"), *map(str, arguments)])
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_the_risk_certificate_is_the_default(run):
    status, out, _ = run("--target", "label", "--family", "logistic")
    assert status == 0
    assert "commonest label" in out
    assert "Rényi" not in out
    assert "Rényi" in run("--target", "label", "--assume-model")[1]
    assert "refute the model" in run("--target", "count", "--family", "poisson", "--assume-model")[1]


def test_json_and_folder_agree_with_the_library(run, frame, tmp_path):
    arguments = (
        "--target",
        "label",
        "--drop",
        "count",
        "--assume-model",
        "--check-fit",
        "--out",
        tmp_path / "out",
    )
    printed, p = (
        json.loads(run(*arguments, "--json")[1]),
        tempered_posterior(frame[["x", "kind"]], frame["label"]),
    )
    assert printed["risk_certificate"] == p.risk_certificate().to_dict()
    assert printed["fit_check"]["reliable"]
    loaded = load(tmp_path / "out")
    assert np.array_equal(loaded.predict(frame), p.predict(frame))
    assert loaded.divergence_certificate() == p.divergence_certificate()
    for page in ((tmp_path / "out" / "report.html").read_text(encoding="utf-8"), p._repr_html_()):
        assert "<script>" not in page
        assert "&lt;script&gt;" in page
    assert run(*arguments)[0] == 2


def applied(tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["apply", str(tmp_path / "out"), str(tmp_path / "data.csv"), "--out", str(tmp_path / "new.csv")])
    return capsys.readouterr().err if stop.value.code else pd.read_csv(tmp_path / "new.csv")


def test_an_exposure_is_no_feature_and_apply_reads_it(run, frame, tmp_path, capsys):
    frame["visits"] = np.random.default_rng(0).poisson(frame["count"] * np.exp(frame["x"]))
    frame.to_csv(tmp_path / "data.csv", index=False)
    arguments = "--target", "visits", "--family", "negative-binomial", "--exposure", "count", "--keep", "x"
    status, out, _ = run(*arguments, "--out", tmp_path / "out")
    offset = np.log(frame["count"])
    p = tempered_posterior(frame[["x"]], frame["visits"], "negative-binomial", offset=offset)
    assert (status, out.splitlines()[0]) == (0, p.statement)
    assert applied(tmp_path, capsys)["predicted mean"].to_numpy() == pytest.approx(
        p.predict(frame, offset=offset)
    )
    p.save(tmp_path / "out", force=True)
    (tmp_path / "new.csv").unlink()
    assert "no column is known" in applied(tmp_path, capsys)
    assert "above 0" in run("--target", "count", "--family", "poisson", "--exposure", "x")[2]


def test_text_with_several_values_is_multinomial_and_trials_are_binomial(run, frame, tmp_path, capsys):
    frame["grade"], frame["won"] = np.array(list("abc"))[frame["count"] % 3], frame["count"] // 2
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert run("--target", "grade", "--keep", "x", "--weights", "count", "--out", tmp_path / "out")[0] == 0
    p = tempered_posterior(frame[["x"]], frame["grade"], "multinomial", weights=frame["count"])
    chances = applied(tmp_path, capsys)[["chance of a", "chance of b", "chance of c"]]
    assert chances.to_numpy() == pytest.approx(p.predict(frame))
    out = run("--target", "won", "--trials", "count", "--temperature", "1")[1]
    assert "logistic regression with binomial trials, at temperature 1" in out


def test_a_loaded_posterior_reads_gaps_as_the_command_did(run, frame, tmp_path, capsys):
    frame.loc[:40, "x"] = -999
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert run("--target", "label", "--missing", "-999", "--out", tmp_path / "out")[0] == 0
    expected = applied(tmp_path, capsys)["chance of yes"].to_numpy()
    assert load(tmp_path / "out").predict(frame) == pytest.approx(expected)


def test_holdout_certifies_what_apply_returns(run, frame, tmp_path, capsys):
    arguments = "--target", "label", "--drop", "count", "--holdout", 0.4, "--delta", 0.1
    printed = json.loads(run(*arguments, "--json", "--out", tmp_path / "out")[1])
    p = tempered_posterior(frame[["x", "kind"]], frame["label"], holdout=0.4)
    assert printed["holdout_auc"] == p.holdout_certificate(0.1, metric="auc").to_dict()
    assert "risk_certificate" not in printed
    wrong = (applied(tmp_path, capsys)["chance of yes"] > 0.5) != (frame["label"] == "yes")
    assert printed["holdout_error"]["estimate"] == pytest.approx(wrong[p.held_out.holdout.held].mean())


def test_bad_input_exits_with_2(run):
    for arguments in (
        ["--family", "poisson"],
        ["--temperature", "2"],
        ["--temperature", "hot"],
        ["--weights", "none"],
        ["--loss", "absolute"],
    ):
        status, out, error = run("--target", "label", *arguments)
        assert (status, out) == (2, "")
        assert "Traceback" not in error


def test_a_loaded_posterior_repeats_its_certificate_and_computes_no_other(frame, tmp_path):
    p = tempered_posterior(frame[["x", "kind"]], frame["count"], "linear")
    p.save(tmp_path / "first")
    load(tmp_path / "first").save(tmp_path / "second")
    loaded = load(tmp_path / "second")
    assert (str(loaded), loaded.risk_certificate()) == (str(p), p.risk_certificate())
    for call in (lambda: loaded.risk_certificate(0.01), loaded.divergence_certificate, loaded.check_fit):
        with pytest.raises(InputError, match="holds no data"):
            call()


def test_a_folder_from_the_first_release_loads():
    p = load(Path(__file__).parents[1] / "saved" / "posterior")
    assert p.predict({"x": [0.0, np.nan], "kind": ["b", "new"]}) == pytest.approx(
        [0.4203418, 0.2748069], abs=1e-6
    )
    assert p.risk_certificate().bound == pytest.approx(0.6093956, abs=1e-6)
    assert p.divergence_certificate().bound == pytest.approx(0.3660162, abs=1e-6)


def test_rates(tmp_path):
    result = reproduce_rates(10, 3, sizes=(300, 10_000))
    result.save(tmp_path)
    assert (tmp_path / "rates.png").stat().st_size > 0
    assert result.results["misses"] == 0
    for title, series in result.results["series"].items():
        scaled = {name: np.array(values) * (300, 10_000) for name, values in series.items()}
        assert all((values >= scaled["truth"]).all() for values in scaled.values())
        if "certificates" in title:
            assert np.diff(scaled["plain certificate"]) > 25
            assert abs(np.diff(scaled["cross-fitted certificate"])) < 6


@pytest.mark.long
def test_rates_command(tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", "rates", "--runs", "1", "--out", str(tmp_path), "--json"])
    assert not stop.value.code
    assert json.loads(capsys.readouterr().out)["misses"] == 0
    assert (tmp_path / "report.html").is_file()
