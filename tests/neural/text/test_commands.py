import json

import numpy as np
import pandas as pd
import pytest

from infobound import InputError
from infobound.cli.main import main
from infobound.data.parallel import silent
from infobound.experiments import text
from infobound.experiments.datasets import MsMarco, StsBenchmark
from infobound.neural.text.cache import Cache
from infobound.neural.text.students import LoadedModels
from infobound.neural.text.training import Recipe


@pytest.fixture
def run(capsys, teacher, student, cache):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments), "--teacher", teacher, "--student", student, "--cache", str(cache)])
        return stop.value.code, capsys.readouterr()

    return run


@pytest.fixture
def sts_folder(texts, tmp_path):
    pairs = pd.DataFrame(np.reshape(texts, (-1, 2)))
    pairs["score"] = [len(set(a.split()) & set(b.split())) for a, b in pairs.to_numpy()]
    (tmp_path / "stsb").mkdir()
    for split, rows in {"train": pairs[:200], "dev": pairs[190:220], "test": pairs[210:]}.items():
        rows.to_csv(tmp_path / "stsb" / f"stsb-en-{split}.csv.gz", header=False, index=False)
    return tmp_path


def test_distill_saves_the_chosen_student_and_exits_3_without_one(run, texts, tmp_path):
    frame = pd.DataFrame({"body": texts, "page": np.arange(len(texts)) // 2})
    frame.to_csv(tmp_path / "texts.csv", index=False)
    (tmp_path / "triples.txt").write_text("\n".join("\t".join(texts[at : at + 3]) for at in range(6)))
    command = ["distill", tmp_path / "texts.csv", "--groups", "page", "--triples", tmp_path / "triples.txt"]
    command += ["--width", 16, "--rate-weight", 0.01, "--unit", "bits", "--cost", "hsic"]
    status, printed = run(*command, "--choose", "L1-w16-lambda0.01", "--out", tmp_path / "out", "--json")
    result = json.loads(printed.out)
    assert (status, result["chosen"], result["unit"], result["grouped"]) == (
        0,
        "L1-w16-lambda0.01",
        "bits",
        True,
    )
    assert result["cost_name"] == "normalised HSIC"
    assert result["distillation"]["counts"]["triples used"] == 6
    assert (tmp_path / "out" / "modules.json").exists()
    assert run(*command, "--out", tmp_path / "out")[0] == 2
    status, printed = run(*command, "--floor", 17.8)
    assert status == 3
    assert printed.out.startswith("Nothing certified")
    assert "Training" not in printed.err


def test_reproduce_sts_keeps_its_promise(run, sts_folder):
    status, printed = run(
        "reproduce",
        "sts",
        "--data",
        sts_folder,
        "--width",
        6,
        "--trials",
        4,
        "--out",
        sts_folder / "out",
        "--json",
    )
    assert status == 0
    [student] = json.loads(printed.out)["students"]
    assert len(student["candidates"]) == 100
    rows = [row for row in student["summary"] if row["rule"] == "IB-MHT"]
    assert [row["outage"] for row in rows] == [0] * 4
    assert (rows[-1]["floor"], rows[-1]["answered"]) == (17.8, 0)
    assert student["scores"][-1]["STS-B test Spearman"] > 0.5
    assert (sts_folder / "out" / "figure-6.png").exists()


def test_msmarco_runs_both_stages_and_answers_at_an_easy_floor(texts, teacher, student, cache, tmp_path):
    rows = [{"query": each, "positive": [f"the {each} today"]} for each in texts[:200]]
    (tmp_path / "msmarco_eng.json").write_text(json.dumps(rows))
    result = text.reproduce_text(
        MsMarco.load(tmp_path),
        teacher=teacher,
        students=[student],
        grid=[0.01, 2],
        floors=[0.5],
        trials=5,
        cache=cache,
    )
    found = result.to_dict()
    assert found["triples"] == found["training_texts"] / 2
    first = found["students"][0]["summary"][0]
    assert (first["rule"], first["answered"], first["outage"]) == ("IB-MHT", 1, 0)
    assert "figure-8" in result.parts


def test_no_scored_or_drawn_text_is_trained_on(sts_folder, texts, teacher, student, cache):
    loaded = LoadedModels.load(teacher, None, Recipe.of(student, None, 8, 1), "cpu")
    pairs = np.reshape([*texts, texts[0].upper(), "a repeat of the first query"], (-1, 2))
    for task in (StsBenchmark.load(sts_folder), MsMarco(pairs)):
        parts = text._split(task, loaded, Cache.at(cache, silent), np.random.default_rng(0))
        corpus = parts.corpus
        trained_on = {
            *corpus.texts[corpus.training],
            *corpus.texts[corpus.calibration],
            *corpus.triples.ravel(),
        }
        assert trained_on.isdisjoint(corpus.texts[corpus.held_out])
        assert trained_on.isdisjoint([*task.reserved.ravel(), *parts.held_out_units.ravel()])
        assert len({each.lower() for each in corpus.texts}) == len(corpus.texts)


def test_mining_and_reciprocal_rank():
    angles = {"q0": 0, "p0": 0.1, "q1": 1, "p1": 0.3, "q2": 1.25, "p2": 1.2}

    def encode(texts):
        return np.array([[np.cos(angles[each]), np.sin(angles[each])] for each in texts])

    task = MsMarco(np.array(list(angles), object).reshape(3, 2))
    assert task.triples(task.units, encode)[:, 2].tolist() == ["p1", "p2", "p1"]
    assert task.score(encode, task.units) == pytest.approx((1 + 1 / 2 + 1) / 3)
    assert task.score(lambda texts: np.ones((len(texts), 1)), task.units) == pytest.approx(1 / 3)


def test_missing_or_malformed_data_are_named(tmp_path):
    with pytest.raises(InputError, match=r"holds no stsb-en-train\.csv"):
        StsBenchmark.load(tmp_path)
    (tmp_path / "stsb-en-train.csv").write_text("one,two\n")
    with pytest.raises(InputError, match="two sentences and a score"):
        StsBenchmark.load(tmp_path)
    (tmp_path / "msmarco_eng.json").write_text('[{"query": "q", "positive": "not a list"}]')
    with pytest.raises(InputError, match="JSON list"):
        MsMarco.load(tmp_path)
