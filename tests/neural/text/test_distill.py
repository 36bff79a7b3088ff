import json

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer

import infobound as ib
from infobound.neural.text import models
from infobound.neural.text.corpus import TeacherLevels

LONG = "a very long text " * 200


@pytest.fixture(scope="module")
def menu(distill, texts, teacher):
    awkward = ["", None, texts[0].upper(), LONG, LONG + "that ends differently"]
    return distill([*texts, *awkward], student=teacher, layers=[1, 2], widths=[4, 16], rate_weights=0.01)


def test_awkward_texts_are_counted(menu):
    counts = menu.run.counts
    assert (counts["empty, dropped"], counts["repeated, dropped"]) == (2, 1)
    assert counts["cut at the student's token limit"] == 2  # alike to the student, yet both are kept
    assert "distinct text" in str(menu)


def test_a_saved_menu_offers_every_certified_student(menu, tmp_path):
    assert menu.chosen is None
    assert menu.selection.cost_name == "parameters (millions)"
    with pytest.raises(ib.NotCertifiedError, match="menu"):
        menu.transform(["a text"])
    menu.save(tmp_path)
    loaded = ib.load(tmp_path)
    assert loaded.to_dict() == menu.to_dict() == json.loads(json.dumps(menu.to_dict(), allow_nan=False))
    for name in (menu.selection.certified[0], menu.selection.certified[-1]):
        chosen = loaded.choose(name)
        assert chosen.selection.floor > 0
        np.testing.assert_allclose(chosen.transform([LONG]), menu.choose(name).transform([LONG]), atol=1e-6)
    assert "Certified: " in chosen._repr_html_()


def test_changing_a_returned_model_leaves_the_result_alone(menu):
    chosen = menu.choose(menu.selection.certified[0])
    before = chosen.model().encode(["a text"])
    for weights in chosen.model().parameters():
        weights.data.zero_()
    np.testing.assert_array_equal(chosen.transform(["a text"]), before)
    assert chosen.transform([]).shape == (0, before.shape[1])


@pytest.mark.parametrize("mode", ["fast", "full"])
def test_the_saved_model_gives_the_vectors_that_were_tested(distill, texts, tmp_path, monkeypatch, mode):
    tested, likelihoods = [], TeacherLevels.likelihoods

    def spy(self, codes):
        tested.append((self.corpus.texts, codes))
        return likelihoods(self, codes)

    monkeypatch.setattr(TeacherLevels, "likelihoods", spy)
    triples = np.reshape(texts[:24], (-1, 3))
    result = distill(
        [*texts, LONG],
        floor=0.3,
        mode=mode,
        widths=16,
        rate_weights=0.2,
        epochs=1,
        triples=triples,
    )
    assert result.chosen == "L1-w16-lambda0.2"
    assert "triples do not touch" in str(result)
    result.save(tmp_path)
    seen, codes = tested[-2][0][-20:].tolist(), tested[-2][1][-20:]  # the teacher's come last
    assert LONG in seen
    vectors = SentenceTransformer(str(tmp_path)).encode(seen)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, codes, atol=2e-5)
    with torch.autocast("cpu"):
        np.testing.assert_allclose(ib.load(tmp_path).transform(seen), codes, atol=2e-5)
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".bin", ".pt", ".pkl")]


def test_a_constant_student_certifies_nothing(distill, texts, student, tmp_path):
    constant = models.load_backbone(student)
    constant[0].auto_model.encoder.layer[0].output.LayerNorm.weight.data.zero_()
    models.save_model(constant, tmp_path / "constant")
    result = distill(texts, student=tmp_path / "constant", floor=0.01, widths=8)
    assert str(result).startswith("Nothing certified")
    result.save(tmp_path / "result")
    with pytest.raises(ib.NotCertifiedError):
        ib.load(tmp_path / "result").transform(["a text"])
    assert not (tmp_path / "result" / "modules.json").exists()


def test_a_teacher_can_be_read_at_its_first_token(teacher):
    model = models.load_teacher(teacher, "cls")
    tokens = model.encode("a cat", output_value="token_embeddings")
    np.testing.assert_allclose(model.encode("a cat"), tokens[0], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"student": "./no/such/model"}, "Cannot load the model './no/such/model'"),
        ({"teacher": "not a model name"}, "Cannot load the model 'not a model name'"),
        ({"teacher": None}, "name or its folder"),
        ({"student": []}, "student is empty"),
        ({"layers": 2}, "has 1 layers"),
        ({"layers": 0}, "layers must be a whole number"),
        ({"widths": 384}, "changes no information"),
        ({"widths": 385, "mode": "full"}, "384 wide"),
        ({"rate_weights": [0.1, float("nan")]}, "finite numbers"),
        ({"mode": "slow"}, "mode must be one of"),
        ({"cost": "bytes"}, "cost must be one of"),
        ({"teacher_pooling": "max"}, "teacher_pooling must be one of"),
        ({"batch_size": 2}, "at least 4"),
        ({"floor": "most"}, "floor"),
        ({"delta": 1}, "delta"),
        ({"groups": [1, 2]}, "groups has 2"),
    ],
)
def test_bad_options_are_refused_before_any_work(distill, texts, options, message):
    def progress(*step):
        pytest.fail("Work began.")

    with pytest.raises(ib.InputError, match=message):
        distill(texts, progress=progress, **options)
