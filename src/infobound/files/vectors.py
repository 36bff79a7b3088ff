"""Vectors written as text, such as "[0.1, 0.2]", which is how a data frame saves them in a CSV file."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from infobound.files.cells import tidy, without_missing
from infobound.files.source import TEXT, try_cast


def written_vectors(values: Any) -> pa.Array | None:
    """The column as lists of numbers, if each filled cell holds two or more of them in square brackets."""
    if values.type not in (TEXT, pa.string()):
        return None
    if not pc.any(pc.starts_with(tidy(values[:1000]), "[")).as_py():
        return None
    cells = without_missing(tidy(values))[0]
    if not pc.all(pc.and_(pc.starts_with(cells, "["), pc.ends_with(cells, "]"))).as_py():
        return None
    spaced = pc.ascii_trim(pc.replace_substring(cells, ",", " "), "[] \r\n")
    lists = try_cast(pc.ascii_split_whitespace(spaced), pa.list_(pa.float64()))
    if lists is None:
        return None
    lengths = pc.unique(pc.list_value_length(lists)).drop_null().to_pylist()
    return lists if len(lengths) == 1 and lengths[0] > 1 else None
