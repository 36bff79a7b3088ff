"""Bytes: the fewest bytes for each embedding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Family, Proposal, Study
from infobound.compression.families.model import TableModel, UsersModel
from infobound.compression.families.vectors.candidates import Packed, VectorRows, likelihoods, predictions
from infobound.compression.families.vectors.codec import MAX_WIDTH, Codec
from infobound.compression.families.vectors.search import CodecSearch, sizes
from infobound.data.checks import Array, as_frame
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.decoders.models.linear import Linear
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.metrics.base import Baseline, Decoding

_BATCH_CELLS = 1 << 18
_MEDIANS = "medians.npz"


def _full_model(study: Study) -> TableModel | None:
    """None where the label is a vector. A softmax over a number's levels can afford only a few."""
    if study.target.kind == "vector":
        return None
    model = UsersModel.of(study) or TableModel.fit(study, trees=False)
    levels = int(np.clip(len(study.frame) // 250, 2, 16))
    return replace(model, bins=study.target.quantiser(levels)) if study.target.kind == "numeric" else model


@dataclass(frozen=True)
class Bytes(Family):
    kind = "bytes"
    options = ("min_recall",)
    reads_vectors = True
    output = "replaced"
    train_shares = (0.7, 0.7)
    max_train_rows = 40_000
    max_test_rows = 50_000

    schema: Schema
    codecs: dict[str, Codec]
    classifiers: dict[str, Linear]
    """Of the classes, or of the levels of a number."""
    medians: Array
    """Of a numeric label in each level; empty for any other."""

    @classmethod
    def check_table(cls, frame: pd.DataFrame) -> None:
        if frame.shape[1] > MAX_WIDTH:
            raise InputError(f"Vectors may have at most {MAX_WIDTH:,} dimensions, not {frame.shape[1]:,}.")
        for name, dtype in frame.dtypes.items():
            if dtype.kind not in "iufb":
                raise InputError(f"Compressing to bytes needs columns of numbers, and {name!r} is not one.")
        for at in range(0, len(frame), 65536):
            with np.errstate(over="ignore"):
                finite = np.isfinite(frame.iloc[at : at + 65536].to_numpy(np.float32, na_value=np.nan)).all(
                    axis=1
                )
            if not finite.all():
                raise InputError(
                    f"The vector at position {at + finite.argmin()} has a value missing or beyond 3e38."
                )

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        schema, model = Schema.fit(study.frame), _full_model(study)
        rows = VectorRows(study, schema, model.quantiser if model else None)
        family, rank, whole = (
            cls(schema, {}, {}, rows.medians),
            rows.holdout.rank,
            model or Packed(rows, None),
        )
        baseline = model.baseline if model else Baseline(whole, "a decoder of the uncompressed vectors")
        ranking = study.ranking(rows.holdout, "bytes a row", baseline)
        levels = None if rows.target.kind == "vector" else rows.fitting_levels
        search = CodecSearch(
            rows.fitting, levels, (rows.vectors(rank), rows.levels(rank)), rank.streams("rotations")
        )
        faithful = any(each.metric == "recall" for each in study.terms.requirements)
        ladder = sizes(min(study.max_size or 2 * MAX_WIDTH, 2 * rows.fitting.shape[1]))
        for done, size in enumerate(ladder):
            study.progress("Trying sizes", done, len(ladder))
            for found in search.finalists(size, faithful):
                if found.name not in family.codecs:
                    family.codecs[found.name] = found.codec
                    ranking.add(found.name, Packed(rows, found.codec), found.codec.size)
            if any(map(ranking.suffices, ranking.contenders[-2:])):
                break
        return Proposal(family, ranking, whole)

    def keep(self, name: str, encoder: Packed) -> None:
        if isinstance(encoder.decoder, Linear):
            self.classifiers[name] = encoder.decoder

    def predict(self, data: Any, name: str) -> Array | None:
        if name not in self.classifiers:
            return None
        return predictions(self.classifiers[name], self.decode(name, self.encode(data, name)), self.medians)

    def encode(self, data: Any, name: str) -> Array:
        frame = self.schema.match(data)
        self.check_table(frame)
        step = max(1, _BATCH_CELLS // frame.shape[1])
        batches = (
            frame.iloc[at : at + step].to_numpy(np.float64) for at in range(0, max(len(frame), 1), step)
        )
        return np.concatenate([self.codecs[name].encode(batch) for batch in batches])

    def code_names(self, name: str) -> list[str]:
        return [f"byte_{at}" for at in range(self.codecs[name].size)]

    def decode(self, name: str, codes: Any) -> Array:
        return self.codecs[name].decode(codes)

    def classify(self, name: str, codes: Any) -> Array:
        if name not in self.classifiers or self.medians.size:
            raise InputError("classify needs a result that was fitted on classes.")
        return self.classifiers[name].predict(self.decode(name, codes)).argmax(axis=1)

    def variables(self, name: str, codes: Array) -> pd.DataFrame:
        return as_frame(self.decode(name, codes), "codes")

    def decoding(self, name: str, variables: pd.DataFrame, levels: Array) -> Decoding | None:
        if name not in self.classifiers or self.medians.size:
            return None
        return Decoding(likelihoods(self.classifiers[name], variables.to_numpy(), levels))

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        files = {f"{name}.npz": pack_arrays(self.codecs[name].to_arrays()) for name in names}
        files |= {
            f"classifiers/{name}.npz": pack_arrays(each.to_arrays())
            for name, each in self.classifiers.items()
        }
        return files | ({_MEDIANS: pack_arrays({"medians": self.medians})} if self.medians.size else {})

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        names, stored = list(saved.certificate["details"]), saved.within("classifiers")
        return cls(
            schema,
            {name: Codec.from_arrays(saved.arrays(f"{name}.npz")) for name in names},
            {file.removesuffix(".npz"): Linear.from_arrays(stored.arrays(file)) for file in stored.names},
            saved.arrays(_MEDIANS)["medians"] if _MEDIANS in saved.names else np.empty(0),
        )
