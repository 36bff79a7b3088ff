"""Columns: the fewest, or the cheapest, of the raw columns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from infobound.compression.families.base import (
    Family,
    Proposal,
    Study,
)
from infobound.compression.families.columns.offers import KeptColumns, Offers
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.decoders.calibration import Calibration, single_score
from infobound.decoders.models.tabular import Predictor
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.selection.costs import checked_costs

_CALIBRATION = "calibration.npz"


def _costs(study: Study) -> dict[str, float]:
    names, given = list(study.frame.columns), study.options["cost"]
    if given is None:
        return dict.fromkeys(names, 1.0)
    costs = dict(zip(names, checked_costs({str(k): v for k, v in given.items()}, names), strict=True))
    if negative := [name for name, cost in costs.items() if cost < 0]:
        raise InputError(f"The cost of column {negative[0]!r} is negative.")
    return costs


@dataclass(frozen=True)
class Columns(Family):
    kind = "columns"
    options = ("cost",)
    output = "kept"

    schema: Schema
    subsets: dict[str, list[str]]
    models: dict[str, tuple[Predictor, Calibration]]
    """Of the certified candidates."""

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        offers = Offers(study, _costs(study))
        return Proposal(cls(offers.schema, offers.subsets, {}), offers.ranking, offers.baseline)

    def keep(self, name: str, encoder: KeptColumns) -> None:
        assert isinstance(encoder.model.predictor, Predictor)
        self.models[name] = encoder.model.predictor, encoder.model.calibration

    def predict(self, data: Any, name: str) -> Array | None:
        if name not in self.models:
            return None
        predictor, calibration = self.models[name]
        return calibration.predictions(single_score(predictor.predict(self.encode(data, name))))

    def code_names(self, name: str) -> list[str]:
        return self.needs(name)

    def remarks(self, name: str) -> dict[str, str]:
        return {"which": ", ".join(self.subsets.get(name, ()))}

    def needs(self, name: str) -> list[str]:
        return list(self.subsets[name])

    def encode(self, data: Any, name: str) -> pd.DataFrame:
        return self.schema.match(data, self.subsets[name])

    def variables(self, name: str, codes: pd.DataFrame) -> pd.DataFrame:
        return codes

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        files = {"columns.json": json.dumps({name: self.subsets[name] for name in names}).encode()}
        for number, name in enumerate(names):
            if name in self.models:
                predictor, calibration = self.models[name]
                own = predictor.pack() | {_CALIBRATION: pack_arrays(vars(calibration))}
                files |= {f"model-{number}/{file}": content for file, content in own.items()}
        return files

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        family = cls(schema, json.loads(saved.read("columns.json")), {})
        for number, (name, columns) in enumerate(family.subsets.items()):
            if (own := saved.within(f"model-{number}")).names:
                kept = Schema(tuple(schema.only(columns)))
                family.models[name] = (
                    Predictor.unpack(own, kept),
                    Calibration.from_arrays(own.arrays(_CALIBRATION)),
                )
        return family
