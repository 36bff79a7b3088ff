import gzip

import pandas as pd
import pytest

from infobound import InputError
from infobound.files.options import ReadOptions
from infobound.files.texts import read_texts, read_triples


def write(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", ["a.txt", "a.TXT.gz"])
def test_each_line_is_one_text_as_written(tmp_path, name):
    content = '\ufeff"Hello", she said\r\nNA\n\none\u2028two\t3\n'.encode()
    texts, groups = read_texts(write(tmp_path, name, gzip.compress(content) if "gz" in name else content))
    assert texts.tolist() == ['"Hello", she said', "NA", "", "one\u2028two\t3"]
    assert groups is None


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    path = write(tmp_path, "a.txt", "café\nthé".encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_texts(path)
    assert read_texts(path, ReadOptions(encoding=encoding))[0].tolist() == ["café", "thé"]


def test_a_table_gives_its_only_text_column_or_the_named_one(tmp_path):
    path = write(tmp_path, "a.csv", 'id,body,author\n1,"Hi, you",ann\n2,NA,bob\n3,Good day,ann\n')
    texts, groups = read_texts(path, groups="author")
    assert texts.tolist() == ["Hi, you", "NA", "Good day"]
    assert groups.tolist() == ["ann", "bob", "ann"]
    assert read_texts(path, column="id")[0].tolist() == ["1", "2", "3"]
    with pytest.raises(InputError, match="--column"):
        read_texts(path)
    with pytest.raises(InputError, match="need a table"):
        read_texts(write(tmp_path, "a.txt", "a"), column="body")


def test_triples_come_by_name_by_position_or_from_lines(tmp_path):
    frames = [
        {"id": [1], "Negative": ["c"], "anchor": ["a"], "positive": ["b"]},
        {"negative": ["c"], "query": ["a"], "positive": ["b"]},
        {"x": ["a"], "y": ["b"], "z": ["c"]},
    ]
    for frame in frames:
        pd.DataFrame(frame).to_parquet(tmp_path / "t.parquet")
        assert read_triples(tmp_path / "t.parquet").to_numpy().tolist() == [["a", "b", "c"]]
    assert read_triples(write(tmp_path, "t.txt", "\na\tb\tc\n")).to_numpy().tolist() == [["a", "b", "c"]]
    with pytest.raises(InputError, match="Line 2 of"):
        read_triples(write(tmp_path, "t.txt", "a\tb\tc\na\tb\n"))
    with pytest.raises(InputError, match="needs the columns"):
        read_triples(write(tmp_path, "t.csv", "query,n\na,1\nb,2\n"))


def test_a_text_without_its_group_is_named(tmp_path):
    path = write(tmp_path, "texts.csv", b"page,body\n1,one text\n,another\n2,a third\n")
    with pytest.raises(InputError, match=r"'page' is blank in 1 row.*data row 2"):
        read_texts(path, groups=["page"])
