import numpy as np
import pandas as pd
import polars as pl
import pytest

from infobound import InputError
from infobound.neural.text import corpus
from infobound.neural.text.corpus import GivenTexts, split_corpus

WORDS = [f"text {number}" for number in range(200)]


def split(texts, triples=None, groups=None):
    return split_corpus(GivenTexts.of(texts, triples, groups), 0)[0]


def parts(found):
    return [set(found.texts[rows]) for rows in (found.training, found.calibration, found.held_out)]


def test_parts_share_no_text_once_repeats_and_blanks_are_dropped():
    found = split([*WORDS, *map(str.upper, WORDS), "", " \n", None, float("nan")])
    assert [len(part) for part in parts(found)] == [100, 20, 80]
    assert set.union(*parts(found)) == set(WORDS)


def test_a_table_of_triples_is_read_by_name():
    table = pd.DataFrame({"negative": ["n"] * 9, "anchor": ["a"] * 9, "positive": ["p"] * 9})
    assert GivenTexts.of(WORDS, table).triples[0].tolist() == ["a", "p", "n"]


def test_texts_of_the_triples_and_their_groups_are_only_trained_on():
    triples = [[WORDS[at].upper(), "other", "another"] for at in range(0, 40, 2)]
    training, *_ = parts(split(WORDS, triples))
    assert training >= set(WORDS[:40:2])
    found = split(WORDS, triples, groups=np.arange(200) // 2)
    assert parts(found)[0] >= set(WORDS[:40])
    assert found.in_triples == 40
    assert not set(found.training // 2) & set(found.held_out // 2)


@pytest.mark.parametrize("kind", [tuple, np.array, pd.Series, pl.Series, pd.DataFrame, pd.Categorical])
def test_any_container_of_texts_gives_the_same_split(kind):
    assert parts(split(kind(WORDS))) == parts(split(WORDS))


@pytest.mark.parametrize(
    ("texts", "triples", "message"),
    [
        ("one text", None, "one entry a row"),
        ([], None, "no rows"),
        ([""] * 100, None, "0 are not empty"),
        (["same"] * 100, None, "50 distinct texts are needed, but there are 1"),
        ([*WORDS, 3], None, "row 200 holds a int"),
        ([*WORDS, "\ud800"], None, "not valid Unicode"),
        ([[text, text] for text in WORDS], None, "must hold text"),
        (WORDS, [["a", "b"]] * 9, "3 text"),
        (WORDS, [["a", "b", ""]] * 9, "4 triples"),
        (WORDS, [[text, "a", "b"] for text in WORDS], "occur in no triple"),
    ],
)
def test_bad_texts_are_refused(texts, triples, message):
    with pytest.raises(InputError, match=message):
        split(texts, triples)


def test_too_many_texts_are_refused(monkeypatch):
    monkeypatch.setattr(corpus, "MOST_TEXTS", 199)
    with pytest.raises(InputError, match="limit is 199"):
        GivenTexts.of(WORDS)
