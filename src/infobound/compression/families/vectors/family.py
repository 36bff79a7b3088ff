"""Bytes: the fewest bytes for each embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Encoder, Family, Proposal, Study
from infobound.compression.families.full_model import FullModel
from infobound.compression.families.vectors.candidates import Packed, VectorRows, likelihoods
from infobound.compression.families.vectors.codec import MAX_WIDTH, Codec
from infobound.compression.families.vectors.search import CodecSearch, sizes
from infobound.data.checks import Array, as_frame
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.decoders.models.linear import Linear
from infobound.decoders.row_games import plan_given
from infobound.decoders.targets import Target
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.metrics.base import Decoding

_BATCH_CELLS = 1 << 18


def _full_model(rows: VectorRows) -> tuple[Encoder, float]:
    """The uncompressed vectors' model, and its information."""
    if rows.target.kind == "class":
        model = FullModel.fit(rows.study, trees=False)
        return model, model.estimate
    plain, rank = Packed(rows, None), rows.holdout.rank
    target = Target("class", rows.levels(rank), rank.streams)
    return plain, plan_given(plain.decoding(rank).likelihoods, target).forecast.estimate


@dataclass(frozen=True)
class Bytes(Family):
    kind = "bytes"
    options = ("min_accuracy", "min_recall")
    reads_vectors = True
    output = "replaced"
    train_shares = (0.7, 0.7)
    max_train_rows = 40_000
    max_test_rows = 50_000

    schema: Schema
    codecs: dict[str, Codec]
    classifiers: dict[str, Linear]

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
        family = cls(Schema.fit(study.frame), {}, {})
        rows = VectorRows(study, family.schema)
        (model, estimate), rank = _full_model(rows), rows.holdout.rank
        ranking = study.ranking(rows.holdout, "bytes a row", estimate)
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
                    family.codecs[found.name], candidate = found.codec, Packed(rows, found.codec)
                    ranking.add(found.name, candidate, found.codec.size)
                    if rows.target.kind == "class" and isinstance(candidate.decoder, Linear):
                        family.classifiers[found.name] = candidate.decoder
            if any(ranking.suffices(contender.forecasts) for contender in ranking.contenders[-2:]):
                break
        return Proposal(family, ranking, model)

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
        if name not in self.classifiers:
            raise InputError("classify needs a result that was fitted on classes.")
        return self.classifiers[name].predict(self.decode(name, codes)).argmax(axis=1)

    def variables(self, name: str, codes: Array) -> pd.DataFrame:
        return as_frame(self.decode(name, codes), "codes")

    def decoding(self, name: str, variables: pd.DataFrame, levels: Array) -> Decoding | None:
        if name not in self.classifiers:
            return None
        return Decoding(likelihoods(self.classifiers[name], variables.to_numpy(), levels))

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        files = {f"{name}.npz": pack_arrays(self.codecs[name].to_arrays()) for name in names}
        classified = [name for name in names if name in self.classifiers]
        return files | {
            f"classifiers/{n}.npz": pack_arrays(self.classifiers[n].to_arrays()) for n in classified
        }

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        names = saved.certificate["certified"]
        codecs = {name: Codec.from_arrays(saved.arrays(f"{name}.npz")) for name in names}
        paths = {name: f"classifiers/{name}.npz" for name in names}
        return cls(
            schema,
            codecs,
            {n: Linear.from_arrays(saved.arrays(p)) for n, p in paths.items() if p in saved.names},
        )
