import numpy as np

from infobound.data.parallel import silent
from infobound.neural.text.cache import Cache
from infobound.neural.text.models import load_model, model_hash


def test_whatever_changes_the_vectors_gets_an_entry_of_its_own(student, tmp_path):
    model, cache, texts = load_model(student), Cache.at(tmp_path, silent), ["The Judge buys apples"]
    hashes = set()
    for owner, setting, value in (
        (model, "truncate_dim", None),
        (model, "truncate_dim", 16),
        (model, "max_seq_length", 4),
        (model.tokenizer, "truncation_side", "left"),
        (model.tokenizer.backend_tokenizer.normalizer, "lowercase", False),
    ):
        setattr(owner, setting, value)
        np.testing.assert_array_equal(cache.vectors(model, texts, "Running"), model.encode(texts))
        hashes.add(model_hash(model))
    assert len(hashes) == 5
