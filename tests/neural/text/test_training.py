from dataclasses import replace

import numpy as np
import pytest
import torch

from infobound import InputError
from infobound.data.parallel import silent
from infobound.data.streams import Streams
from infobound.neural.text import models, training
from infobound.neural.text.cache import Cache
from infobound.neural.text.corpus import Corpus
from infobound.neural.text.students import LoadedModels
from infobound.neural.text.training import Recipe
from infobound.selection.candidates import Likelihoods
from infobound.selection.select import select


@pytest.fixture(scope="module")
def corpus(texts):
    return Corpus(
        np.array(texts, object), *np.split(np.arange(480), [220, 280]), np.empty((0, 3), object), 100
    )


@pytest.fixture(scope="module")
def triples(texts):
    return np.array(texts[:48], object).reshape(-1, 3)


@pytest.fixture(scope="module")
def loaded(teacher, student):
    return LoadedModels.load(teacher, None, Recipe.of(student, None, 8, [0, 5], batch_size=32), "cpu")


def teach(loaded, corpus, folder, progress=silent, **recipe):
    loaded = replace(loaded, recipe=replace(loaded.recipe, **recipe))
    return loaded.train(corpus, Cache.at(folder, progress), Streams.of(0))


def test_rate_weight_lowers_both_hsic_and_information(loaded, corpus, cache):
    _, scored = teach(loaded, corpus, cache, epochs=15)
    free, pressed = scored["L1-w8-lambda0"], scored["L1-w8-lambda5"]
    assert pressed.hsic < free.hsic - 0.2
    assert np.log(pressed.likelihoods).mean() < np.log(free.likelihoods).mean() - 0.2


def test_a_head_learns_the_same_in_a_grid_as_alone(loaded, corpus, cache):
    together, alone = (teach(loaded, corpus, cache, rate_weights=grid)[1] for grid in [(0.0, 5.0), (0.0,)])
    weights = [scored["L1-w8-lambda0"].student.weight for scored in (together, alone)]
    np.testing.assert_allclose(*weights, atol=1e-3 * abs(weights[0]).max())


def test_held_out_texts_change_nothing_that_is_fitted(loaded, corpus, triples, cache, tmp_path):
    corpus = replace(corpus, triples=triples)
    changed = corpus.texts.copy()
    changed[corpus.held_out[1:]] = [f"word {number}" for number in corpus.held_out[1:]]
    first_examiner, first = teach(loaded, corpus, cache)
    for path in cache.glob("*.sqlite"):  # The same vectors, but no checkpoint.
        (tmp_path / path.name).write_bytes(path.read_bytes())
    second_examiner, second = teach(loaded, replace(corpus, texts=changed), tmp_path)
    np.testing.assert_array_equal(first_examiner.centroids.centres, second_examiner.centroids.centres)
    for name, scored in first.items():
        np.testing.assert_array_equal(scored.student.weight, second[name].student.weight)
        assert scored.hsic == second[name].hsic
        assert scored.likelihoods[0] == pytest.approx(second[name].likelihoods[0])


def test_a_shuffled_or_mean_student_certifies_nothing(loaded, corpus, cache):
    teacher_levels, _ = teach(loaded, corpus, cache)
    vectors = teacher_levels.teacher
    students = {
        "perfect": vectors,
        "shuffled": np.random.default_rng(0).permutation(vectors),
        "mean": np.tile(vectors.mean(axis=0), (len(vectors), 1)),
    }
    for name, codes in students.items():
        menu = select(
            {name: Likelihoods(teacher_levels.likelihoods(codes))}, teacher_levels.labels[corpus.held_out]
        )
        assert menu.certified == ([name] if name == "perfect" else [])


def test_the_second_stage_brings_anchors_to_their_positives(loaded, corpus, triples, cache):
    def margin(triples_used):
        scored = teach(loaded, replace(corpus, triples=triples_used), cache, epochs=10)[1]
        model = scored["L1-w8-lambda0"].student.build()
        anchors, positives, negatives = (model.encode(list(column)) for column in triples.T)
        return (anchors * (positives - negatives)).sum(axis=1).mean()

    assert margin(triples) > margin(triples[:0]) + 0.1


@pytest.mark.parametrize("mode", ["fast", "full"])
def test_a_killed_run_resumes_and_ends_the_same(loaded, corpus, triples, tmp_path, monkeypatch, mode):
    corpus = Corpus(corpus.texts[:100], *np.split(np.arange(100), [48, 60]), triples, 20)
    recipe = {"mode": mode, "epochs": 1, "batch_size": 16, "rate_weights": (0.2,), "learning_rate": 1e-3}
    whole = teach(loaded, corpus, tmp_path / "whole", **recipe)[1]["L1-w8-lambda0.2"]

    def kill(stage, done, total):
        if stage.startswith("Training"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        with pytest.raises(KeyboardInterrupt):
            teach(loaded, corpus, tmp_path / "killed", kill, **recipe)
    steps = []
    scored = teach(loaded, corpus, tmp_path / "killed", lambda *step: steps.append(step), **recipe)[1]
    resumed = scored["L1-w8-lambda0.2"]
    assert [done for stage, done, _ in steps if stage.startswith("Training")] == [2, 3, 4]
    assert not any(stage == "Running the teacher" for stage, *_ in steps)
    np.testing.assert_array_equal(resumed.student.weight, whole.student.weight)
    np.testing.assert_array_equal(resumed.likelihoods, whole.likelihoods)
    tuned = models.model_hash(resumed.student.backbone()) != models.model_hash(loaded.bases[0].model)
    assert tuned == (mode == "full")
    if tuned:
        next((tmp_path / "killed").glob("training-*")).unlink()
        with pytest.raises(InputError, match="no longer in"):
            resumed.student.build()


def test_the_cache_knows_a_model_by_its_weights_and_settings(student, tmp_path):
    stages = []
    cache, model = Cache.at(tmp_path, lambda *step: stages.append(step)), models.load_backbone(student)
    first = cache.vectors(model, ["a cat", "a dog", "a cat"], "")
    np.testing.assert_array_equal(cache.vectors(model, ["a dog", "a hen"], "")[0], first[1])
    assert stages == [("", 2, 2), ("", 1, 1)]
    model.max_seq_length = 3
    cut = cache.vectors(model, ["a cat"], "")
    with torch.no_grad():
        model[0].auto_model.encoder.layer[0].output.LayerNorm.bias += 1
    np.testing.assert_allclose(cache.vectors(model, ["a cat"], ""), cut + 1, atol=1e-5)
    assert not np.allclose(cut, first[:1])
    for path in tmp_path.iterdir():
        path.write_bytes(b"damaged" * 200)
    with pytest.raises(InputError, match="delete it"):
        cache.vectors(model, ["a cat"], "")
