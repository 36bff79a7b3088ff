"""The face that every certified encoder shows, whichever job made it."""

from abc import abstractmethod
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from infobound.data.errors import InputError
from infobound.results.base import Result
from infobound.results.page import Section
from infobound.selection.result import Selection

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class HasSelection:
    """Shows the outcome of the `Selection` that an encoder or an estimator holds."""

    selection: Selection

    @property
    def chosen(self) -> Hashable | None:
        """The winner's name; None for a menu, or if nothing was certified."""
        return self.selection.chosen

    @property
    def certified(self) -> list[Hashable]:
        """The names of all certified candidates, cheapest first."""
        return self.selection.certified

    @property
    def table(self) -> pd.DataFrame:
        """Each candidate's estimate, cost and test."""
        return self.selection.table

    def plot(self) -> "Figure":
        """What each candidate keeps, against its cost."""
        return self.selection.plot()


@dataclass(frozen=True, repr=False, eq=False)
class CertifiedEncoder(HasSelection, Result):
    """A certificate, with the encoders that it is about."""

    selection: Selection

    @abstractmethod
    def transform(self, X: Any) -> Any:
        """The winner's code for each row: exactly what was certified."""

    def _kept(self) -> Collection[Hashable]:
        """The certified candidates whose encoders are at hand."""
        return self.selection.available

    def choose(self, name: Hashable) -> Self:
        """The same result with another certified candidate as its encoder."""
        selection = self.selection.choose(name)
        if selection.chosen not in self._kept():
            raise InputError(f"{name!r} was not saved: the folder holds only the winner, {self.chosen!r}.")
        return replace(self, selection=selection)

    @property
    def floor(self) -> Any:
        return self.selection.floor

    @property
    def statement(self) -> str:
        return self.selection.statement

    def assumptions(self) -> list[str]:
        return self.selection.assumptions()

    def sections(self) -> list[Section]:
        return self.selection.sections()

    def record(self) -> dict[str, Any]:
        return {**self.selection.record(), "assumptions": self.assumptions()}
