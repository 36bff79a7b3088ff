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
        """Each candidate's estimate, cost and test, as in `Selection.table`."""
        return self.selection.table

    def plot(self) -> "Figure":
        """Draw what each candidate keeps against its cost, with the floor, the tests and the winner.

        Returns
        -------
        Figure
            A Matplotlib figure.
        """
        return self.selection.plot()


@dataclass(frozen=True, repr=False, eq=False)
class CertifiedEncoder(HasSelection, Result):
    """A certificate with the encoders that it is about.

    It is the base of `Compression`, `VariationalEncoder` and `Distillation`, so code that uses only these
    members serves all three.

    Attributes
    ----------
    selection
        The certificate, with every candidate's outcome and, if nothing was certified, the reason.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> X = np.random.default_rng(0).integers(0, 3, (2000, 2))
    >>> encoder = ib.compress(X, X[:, 0] == 0, floor="80%")
    >>> isinstance(encoder, ib.CertifiedEncoder)
    True
    >>> encoder.chosen, encoder.transform(X).shape
    ('2 segments', (2000,))
    """

    selection: Selection

    @abstractmethod
    def transform(self, X: Any) -> Any:
        """Encode rows with the winner.

        Parameters
        ----------
        X
            Rows like those of the fit.

        Returns
        -------
        array
            A code for each row: exactly what was certified.
        """

    def _kept(self) -> Collection[Hashable]:
        """The certified candidates whose encoders are at hand."""
        return self.selection.available

    def choose(self, name: Hashable) -> Self:
        """Take another certified candidate as the encoder. The guarantee holds whichever you take.

        Parameters
        ----------
        name
            One of `certified` or, after a missed level, the candidate that the printed result offers.

        Returns
        -------
        CertifiedEncoder
            A copy with that winner. From a menu or after a miss, the level that it showed becomes the floor.

        Raises
        ------
        NotCertifiedError
            If that candidate is not certified.
        """
        selection = self.selection.choose(name)
        if selection.chosen not in self._kept():
            raise InputError(f"{name!r} was not saved: the folder holds only the winner, {self.chosen!r}.")
        return replace(self, selection=selection)

    @property
    def floor(self) -> Any:
        """The floor on information, or None if there is none.

        For a share it is only an estimate of the amount that the share comes to, and is not certified.
        """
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
