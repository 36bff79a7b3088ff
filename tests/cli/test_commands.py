"""demo, compress, apply, check, select and mi, as users run them."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.cli.main import main


@pytest.fixture(scope="module")
def files(tmp_path_factory, customers):
    folder = tmp_path_factory.mktemp("tables")
    for name, seed in (("old", 0), ("new", 1)):
        X, y, _ = customers(3000, seed)
        X.assign(churn=y).to_csv(folder / f"{name}.csv", index=False)
    with pytest.raises(SystemExit):
        main(
            [
                "compress",
                f"{folder}/old.csv",
                "--target",
                "churn",
                "--floor",
                "60%",
                "--out",
                f"{folder}/code",
            ]
        )
    return folder


def test_demo(command, tmp_path):
    status, out, _ = command("demo", "--out", tmp_path / "demo")
    assert status == 0
    assert out.startswith("Certified:")
    assert (tmp_path / "demo/plane.png").read_bytes().startswith(b"\x89PNG")
    assert "data:image/png" in (tmp_path / "demo/report.html").read_text()


def test_apply_keeps_every_cell_and_matches_the_library(command, files, customers, tmp_path):
    assert command("apply", files / "code", files / "new.csv", "--out", tmp_path / "out.csv")[0] == 0
    written, given = (
        pd.read_csv(p, dtype=str, keep_default_na=False) for p in (tmp_path / "out.csv", files / "new.csv")
    )
    pd.testing.assert_frame_equal(written.drop(columns=["segment", "prediction", "chance of yes"]), given)
    assert (
        written.segment.astype(int).tolist()
        == ib.load(files / "code").transform(customers(3000, 1)[0]).tolist()
    )


def test_a_spreadsheets_file_gives_the_same_result(command, files, customers, tmp_path):
    X, y, _ = customers(3000)
    text = (
        X.assign(churn=y)
        .rename(columns=str.upper)
        .to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    )
    (tmp_path / "saved.csv").write_bytes(f"Customers\r\n\r\n{text}".encode("utf-16"))
    for job in (["mi"], ["compress", "--floor", "60%"]):
        clean, saved = (
            command(*job, p, "--target", "churn")[1] for p in (files / "old.csv", tmp_path / "saved.csv")
        )
        assert saved.lower() == clean.lower() != ""
    for name, path in (("a.npy", files / "old.csv"), ("b.npy", tmp_path / "saved.csv")):
        command("apply", files / "code", path, "--out", tmp_path / name)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), np.load(tmp_path / "b.npy"))


def test_apply_gives_a_posteriors_predictions(command, files, customers, tmp_path):
    assert command("posterior", files / "old.csv", "--target", "churn", "--out", tmp_path / "fit")[0] == 0
    assert command("apply", tmp_path / "fit", files / "new.csv", "--out", tmp_path / "out.parquet")[0] == 0
    expected = ib.load(tmp_path / "fit").predict(customers(3000, 1)[0])
    np.testing.assert_allclose(pd.read_parquet(tmp_path / "out.parquet")["chance of yes"], expected)


def test_check(command, files, tmp_path):
    assert command("check", files / "code", files / "new.csv")[1].startswith("Holds")
    table = pd.read_csv(files / "new.csv", dtype=str, keep_default_na=False)
    table.assign(churn=table.churn.to_numpy()[::-1]).to_csv(tmp_path / "drifted.csv", index=False)
    status, out, _ = command("check", files / "code", tmp_path / "drifted.csv", "--json")
    assert (status, json.loads(out)["verdict"]) == (3, "fails")


def test_a_code_fitted_in_python_serves_the_command_line(command, customers, tmp_path):
    X, y, _ = customers(3000)
    ib.compress(X, y.to_numpy(), floor="50%").save(tmp_path / "code")
    X, y, _ = customers(3000, seed=1)
    X.assign(y=y).to_csv(tmp_path / "new.csv", index=False)
    assert command("check", tmp_path / "code", tmp_path / "new.csv")[0] == 0


def test_a_menu_needs_a_choice(command, files, tmp_path):
    arguments = [
        "--target",
        "churn",
        "--by",
        "columns",
        "--cost",
        "age=3",
        "--json",
        "--out",
        tmp_path / "menu",
    ]
    menu = json.loads(command("compress", files / "old.csv", *arguments)[1])
    assert menu["chosen"] is None
    applying = ["apply", tmp_path / "menu", files / "new.csv", "--out", tmp_path / "out.csv"]
    assert "--choose" in command(*applying)[2]
    assert command(*applying, "--choose", menu["certified"][0])[0] == 0
    assert (
        list(pd.read_csv(tmp_path / "out.csv"))
        == ib.load(tmp_path / "menu").choose(menu["certified"][0]).columns
    )


def test_select_and_mi_print_json(command, files):
    chosen = json.loads(
        command("select", files / "old.csv", "--target", "churn", "--floor", "0.02", "--json")[1]
    )
    assert (chosen["chosen"], chosen["floor"], chosen["delta"], chosen["unit"]) == (
        "plan",
        0.02,
        0.05,
        "nats",
    )
    assert {"name", "estimate", "cost", "passed"} <= set(chosen["candidates"][0])
    found = json.loads(command("mi", files / "old.csv", "--target", "churn", "--unit", "bits", "--json")[1])
    assert (found["rows"], found["columns"][0]["name"], found["columns"][-1]["lower"]) == (3000, "age", 0)


@pytest.mark.parametrize("job", ["mi", "posterior"])
def test_ids_and_leaks_are_named(job, command, customers, tmp_path):
    X, y, _ = customers(500)
    X.assign(churn=y, row=range(500), refunded=y == "yes").to_csv(tmp_path / "table.csv", index=False)
    status, _, notes = command(job, tmp_path / "table.csv", "--target", "churn")
    assert status == 0
    assert "'row' looks like a row id" in notes
    assert "from 'refunded'" in notes


def test_vectors_from_arrays(command, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, 1500)
    vectors = (np.eye(4, 12)[y] * 4 + rng.normal(size=(1500, 12))).astype(np.float32)
    np.savez(tmp_path / "data.npz", wide=vectors, narrow=vectors[:, :3], y=y)
    np.save(tmp_path / "vectors.npy", vectors)
    np.save(tmp_path / "labels.npy", y)
    pd.DataFrame({"id": np.arange(1500), "wide": list(vectors), "y": y}).to_parquet(tmp_path / "data.parquet")
    assert "'narrow'" in command("select", tmp_path / "data.npz", "--target", "y", "--floor", "1")[1]
    fits = {
        "npz": ["data.npz", "--target", "y", "--keep", "wide"],
        "parquet": ["data.parquet", "--target", "y"],
        "npy": ["vectors.npy", "--labels", tmp_path / "labels.npy"],
        "itself": ["vectors.npy"],
    }
    for name, (file, *flags) in fits.items():
        saved = tmp_path / name
        assert (
            command("compress", tmp_path / file, *flags, "--by", "bytes", "--floor", "70%", "--out", saved)[0]
            == 0
        )
        assert command("apply", saved, tmp_path / "vectors.npy", "--out", tmp_path / f"{name}.npy")[0] == 0
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), ib.load(saved).transform(vectors))
    np.save(tmp_path / "new.npy", np.eye(4, 12)[y] * 4 + rng.normal(size=(1500, 12)))
    assert (
        command("check", tmp_path / "npy", tmp_path / "new.npy", "--labels", tmp_path / "labels.npy")[0] == 0
    )
    command("apply", tmp_path / "parquet", tmp_path / "data.parquet", "--out", tmp_path / "out.parquet")
    assert list(pd.read_parquet(tmp_path / "out.parquet"))[:3] == ["id", "y", "byte_0"]


def test_nothing_certified_exits_with_3(command, files, tmp_path):
    status, out, _ = command(
        "compress", files / "old.csv", "--target", "churn", "--floor", "0.6", "--out", tmp_path / "no"
    )
    assert (status, out[:17]) == (3, "Nothing certified")
    assert command("apply", tmp_path / "no", files / "new.csv", "--out", tmp_path / "out.csv")[0] == 3
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compress {0}/old.csv --target chrn --out {1}/out", "'churn'"),
        ("compress {0}/old.csv --out {1}/out", "--target"),
        ("compress {0}/old.csv --target spend --out {1}/out", "--drop-missing"),
        ("compress {0}/old.csv --target churn --floor lots --out {1}/out", "--floor"),
        ("compress {0}/old.csv --target churn --delta 2 --out {1}/out", "delta"),
        ("compress {0}/old.csv --target churn --by bytes --out {1}/out", "'plan'"),
        ("compress {0}/old.csv --target churn --out {0}/code", "--force"),
        ("compress {0}/absent.csv --target churn --out {1}/out", "absent.csv"),
        ("select {0}/old.csv --target churn --cost age", "NAME=NUMBER"),
        ("apply {0}/code {0}/new.csv --out {0}/new.csv --force", "being read"),
        ("apply {0} {0}/new.csv --out {1}/out.csv", "not a saved result"),
        ("check {0}/code {0}/old.csv", "was fitted on"),
    ],
)
def test_bad_input_gets_one_sentence_and_no_output(arguments, message, command, files, tmp_path):
    status, out, error = command(*(word.format(files, tmp_path) for word in arguments.split()))
    assert (status, out) == (2, "")
    assert error.splitlines()[-1].startswith("Error: ")
    assert message in error.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from infobound.cli.main import main\n"
        "try: main(['--help'])\n"
        "finally: print({'numpy', 'pandas', 'sklearn', 'torch', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith(
        "set()\n"
    )


@pytest.mark.parametrize(
    ("job", "flag", "name"),
    [
        (["compress", "--target", "y", "--max-size", 2], "--hide", "sex"),
        (["compress", "--target", "y", "--max-size", 2], "--baseline", "score"),
        (["compress", "--target", "y", "--by", "scorecard", "--max-size", 2], "--monotone", "score=-1"),
        (["gap", "--code", "town"], "--hide", "sex"),
        (["posterior", "--target", "y"], "--offset", "score"),
        (["select", "--target", "y", "--floor", "10%"], "--baseline", "sex"),
        (["select", "--target", "y", "--keep", "score"], "--cost", "score=3"),
    ],
)
def test_a_position_counts_the_files_columns(command, tmp_path, job, flag, name):
    rng = np.random.default_rng(0)
    score = rng.random(300).round(2)
    columns = {"y": (rng.random(300) < score).astype(int), "score": score, "sex": rng.choice(["f", "m"], 300)}
    pd.DataFrame({**columns, "town": rng.choice(["a", "b", "c"], 300)}).to_csv(
        tmp_path / "rows.csv", index=False
    )
    position = name.replace("score", "1").replace("sex", "2")
    by_name, by_position = (command(*job, tmp_path / "rows.csv", flag, each) for each in (name, position))
    assert by_name[0] != 2
    assert by_position == by_name


def test_apply_spells_a_predicted_truth_value_as_pandas_does(command, tmp_path):
    x = np.random.default_rng(0).random(400).round(2)
    rows, out = tmp_path / "rows.csv", tmp_path / "out.csv"
    pd.DataFrame({"x": x, "y": x > 0.5}).to_csv(rows, index=False)
    command("compress", rows, "--target", "y", "--floor", 0.1, "--out", tmp_path / "code")
    command("apply", tmp_path / "code", rows, "--out", out)
    assert set(pd.read_csv(out, dtype=str)["prediction"]) == {"True", "False"}
