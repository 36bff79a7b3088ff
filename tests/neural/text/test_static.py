"""The static student, and the certificate on a student's recall."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import BertTokenizerFast

import infobound as ib
from infobound.neural.text import models


@pytest.fixture(scope="module")
def small_teacher(teacher, texts, tmp_path_factory):
    """The teacher with only the tokens that these tests need, so that its vocabulary is read at once."""
    folder, whole = tmp_path_factory.mktemp("small"), models.load_backbone(teacher)
    words = whole.tokenizer.tokenize(" ".join([*texts, "query: nurse violins"]))
    tokens = list(dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]))
    network = whole[0].auto_model
    rows = network.get_input_embeddings().weight[whole.tokenizer.convert_tokens_to_ids(tokens)]
    network.set_input_embeddings(torch.nn.Embedding.from_pretrained(rows.detach()))
    network.config.vocab_size = len(tokens)
    network.save_pretrained(folder)
    BertTokenizerFast({token: at for at, token in enumerate(tokens)}, model_max_length=16).save_pretrained(
        folder
    )
    return str(folder)


@pytest.fixture(scope="module")
def static(distill, small_teacher):
    return lambda texts, **options: distill(
        texts, **{"teacher": small_teacher, "student": "static"} | options
    )


@pytest.fixture(scope="module")
def saved(static, texts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("static") / "saved"
    static(pd.Series(texts[:300], name="body"), min_recall=0.6, k=5, widths=[2, 24]).save(folder)
    return folder


def overlap(teacher, student, queries, k):
    """The first vectors search among the others."""

    def nearest(vectors):
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.argsort(-vectors[:queries] @ vectors[queries:].T, axis=1)[:, :k]

    return (nearest(teacher)[:, :, None] == nearest(student)[:, None, :]).any(axis=2).mean()


def test_a_saved_table_is_a_plain_model_that_keeps_its_recall(saved, small_teacher, texts):
    result, model = ib.load(saved), SentenceTransformer(str(saved))
    assert result.chosen == "static-w24"
    assert "recall@5 ≥ 0.6 by cosine against the teacher's neighbours" in result.statement
    assert "among 90 unseen ones" in result.statement
    assert [type(module).__name__ for module in model] == ["StaticEmbedding", "Normalize"]
    new = texts[300:]
    np.testing.assert_allclose(model.encode(new), result.transform(new), atol=1e-6)
    assert overlap(SentenceTransformer(small_teacher).encode(new), model.encode(new), 90, 5) >= 0.6
    assert (result.table["texts a second"] > 0).all()
    assert "sentence-transformers 6.0 or later" in (saved / "report.html").read_text()


def test_a_table_cuts_long_texts_and_knows_tokens_that_it_never_met(saved):
    long, cut, nurse, doctor, trucks, empty = ib.load(saved).transform(
        ["doctor " * 16 + "pizzas", "doctor", "nurse", "doctor", "trucks", ""]
    )
    np.testing.assert_allclose(long, cut, atol=1e-6)
    assert nurse @ doctor > nurse @ trucks
    assert not empty.any()


def test_a_bound_on_recall_lies_just_below_the_truth(static, small_teacher, texts):
    menu = static(texts, widths=3, k=1)
    result = menu.choose("static-w3")
    teacher, student = SentenceTransformer(small_teacher).encode(texts), result.transform(texts)
    rng, others = np.random.default_rng(0), result.run.indexed
    draws = (rng.permutation(len(texts)) for _ in range(20))
    truth = np.mean([overlap(teacher[each], student[each], len(texts) - others, 1) for each in draws])
    assert truth - 0.25 < (result.selection.requirements[-1].floor or 0) <= truth


def test_the_teachers_prompt_changes_its_vectors_and_is_recorded(static, small_teacher, texts):
    prompted, plain = (models.load_teacher(small_teacher, prompt=each) for each in ("query: ", None))
    np.testing.assert_allclose(prompted.encode("doctor"), plain.encode("query: doctor"), atol=1e-6)
    assert models.model_hash(prompted) != models.model_hash(plain)
    result = static(texts[:200], min_recall=0.3, widths=24, teacher_prompt="query: ")
    assert "under the prompt 'query: '" in result.statement


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": 1}, "no layers"),
        ({"widths": 385}, "384 wide"),
        ({"triples": [["a", "b", "c"]] * 5}, "no triples"),
        ({"min_recall": 1.5}, "between 0 and 1"),
        ({"min_recall": 0.5, "k": 99, "widths": 2}, "needs more texts"),
    ],
)
def test_bad_options_for_a_table_are_named(static, texts, options, message):
    with pytest.raises(ib.InputError, match=message):
        static(texts[:100], **options)


def test_apply_takes_a_student(saved, texts, tmp_path, command):
    new = [*texts[:3], "NA", ""]
    expected = ib.load(saved).transform(new)
    pd.DataFrame({"id": range(5), "body": new}).to_csv(tmp_path / "new.csv", index=False)
    assert command("apply", saved, tmp_path / "new.csv", "--out", tmp_path / "out.csv")[0] == 0
    written = pd.read_csv(tmp_path / "out.csv")
    assert written.id.tolist() == list(range(5))
    np.testing.assert_allclose(written.filter(like="code_"), expected, atol=1e-6)
    (tmp_path / "new.txt").write_text("\n".join(new[:4]))
    assert command("apply", saved, tmp_path / "new.txt", "--out", tmp_path / "out.npy")[0] == 0
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected[:4], atol=1e-6)


def test_check_takes_a_student(saved, texts, tmp_path, command, monkeypatch):
    monkeypatch.setattr("infobound.neural.text.cache.cache_folder", lambda: tmp_path)

    def check(lines):
        (tmp_path / "new.txt").write_text("\n".join(lines))
        return command("check", saved, tmp_path / "new.txt", "--json")

    status, printed, _ = check(texts[300:])
    assert (status, json.loads(printed)["verdict"]) == (0, "holds")
    assert "among 90 unseen ones" in printed
    assert "trained on" in check(texts[:300])[2]
    # These differ only in the order of their words, which a table cannot see.
    rng, words = np.random.default_rng(0), " ".join(texts[:3]).split()
    assert check([" ".join(rng.permutation(words)) for _ in range(300)])[0] == 3
