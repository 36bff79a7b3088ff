"""Scorecards as a family of `compress`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Proposal, Study, counted
from infobound.compression.families.borders import sizes_up_to
from infobound.compression.families.conditions import ComparedRows
from infobound.compression.families.model import TableModel, UsersModel
from infobound.compression.families.partitions import Partitions
from infobound.compression.families.scorecard.candidates import CardMaker
from infobound.compression.families.scorecard.card import Card
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.files.folder import SavedFolder
from infobound.files.sql import SqlWriter
from infobound.results.page import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FILE = "scorecards.json"
_MOST_CUTS = 60
_SHOWN_TOTALS = 15


@dataclass(frozen=True)
class Scorecard(Partitions):
    kind = "scorecard"
    options = ("monotone", "tiers", "min_share")
    has_sql = True
    ratings_are_numbers = True
    schema: Schema
    cards: dict[str, Card]
    outcomes: dict[str, Array]

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        if len(study.classes) > 2:
            raise InputError(
                f"A scorecard needs a label of two classes or a number, but {study.labels.name} has "
                f"{len(study.classes):,} classes: use segments or rules, or set one class against the rest."
            )
        model = TableModel.fit(study)
        baseline = UsersModel.of(study) or model
        maker, ranking = CardMaker(model, baseline), baseline.ranking(model.holdout, "cuts")
        family, largest = cls(maker.grid.schema, {}, {}), study.max_size or _MOST_CUTS
        # Each line of a menu widens the bounds of all, so it skips some sizes.
        sizes = [0, 1, *sizes_up_to(largest)] if study.terms.is_menu else range(largest + 1)
        for steps in maker.path():
            study.progress("Choosing cuts", steps.cuts, largest)
            if steps.cuts in sizes:
                name = counted(steps.cuts, "cut")
                family.cards[name], candidate = maker.candidate(steps)
                contender = ranking.add(name, candidate, steps.cuts)
                if steps.cuts >= largest or (steps.cuts and ranking.suffices(contender)):
                    break
        if len(ranking.contenders) > 1:  # a card without cuts says nothing
            del ranking.contenders[0]
        return Proposal(family, ranking, baseline)

    def needs(self, name: str) -> list[str]:
        return [column.name for column in self.schema.only(self.cards[name].columns)]

    def code_names(self, name: str) -> list[str]:
        return ["points" if self.cards[name].tier_ends is None else "tier"]

    def encode(self, data: Any, name: str) -> Array:
        return self.cards[name].codes(self.points(data, name))

    def points(self, data: Any, name: str) -> Array:
        return self.cards[name].totals(ComparedRows(self.schema.match(data, self.needs(name))))

    def variables(self, name: str, codes: Array) -> pd.DataFrame:
        if self.cards[name].tier_ends is None:
            return pd.DataFrame({"code": codes})
        return super().variables(name, codes)

    def card(self, name: str) -> list[dict[str, Any]]:
        return self.cards[name].rows()

    def sections(self, name: str) -> list[Section]:
        card, outcomes = self.cards[name], self.outcomes[name]

        def plot() -> "Figure":
            from infobound.results.plots.tiers import card_bars

            return card_bars(card.rows())

        text = f"Add up the points of one bin of each column. {card.meaning}"
        sections = [Section("The scorecard", text, card.rows(), plot, file="card.png")]
        if card.tier_ends is None and outcomes.ndim == 1:
            totals = np.unique(np.linspace(0, card.most, _SHOWN_TOTALS).round().astype(int)).tolist()
            table = [{"total": total, "predicted median": float(outcomes[total])} for total in totals]
            sections.append(Section("What a total predicts", table=table))
        return sections

    def sql(self, name: str, writer: SqlWriter) -> str:
        return self.cards[name].sql(writer)

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        plain = {name: self.cards[name].to_dict() for name in names}
        return {_FILE: json.dumps(plain).encode(), **super().pack(names)}

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        columns = {column.name: column for column in schema.columns}
        cards = {name: Card.from_dict(card, columns) for name, card in json.loads(saved.read(_FILE)).items()}
        return cls(schema, cards, cls.saved_outcomes(saved))
