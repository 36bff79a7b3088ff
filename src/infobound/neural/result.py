"""What `variational_ib` returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.files.folder import write_folder
from infobound.neural.inputs import InputEncoding
from infobound.neural.network import Network, batches
from infobound.neural.storage import pack
from infobound.results.page import Section, render
from infobound.selection.result import Selection

_TITLE = "Certified neural encoder"


def _only(networks: Sequence[Network], names: Sequence[Hashable]) -> tuple[Network, ...]:
    return tuple(network.only(names) for network in networks if set(network.names) & set(names))


@dataclass(frozen=True, repr=False, eq=False)
class VariationalEncoder:
    """A selection among trained candidates, with the networks of those that were certified."""

    selection: Selection
    inputs: InputEncoding | None
    networks: tuple[Network, ...]
    training: dict[str, Any]
    """The settings of the run, and the number of training rows."""

    @classmethod
    def of(
        cls,
        selection: Selection,
        inputs: InputEncoding,
        networks: Sequence[Network],
        training: dict[str, Any],
    ) -> Self:
        return cls(selection, inputs, _only(networks, selection.certified), training)

    @property
    def chosen(self) -> Hashable | None:
        return self.selection.chosen

    def choose(self, name: str) -> Self:
        """Take any certified candidate, as from a menu."""
        selection = self.selection.choose(name)
        if not any(selection.chosen in network.names for network in self.networks):
            raise InputError(f"{name!r} was not saved: the folder holds only the winner, {self.chosen!r}.")
        return replace(self, selection=selection)

    @cached_property
    def _winner(self) -> Network:
        return _only(self.networks, [self.selection.winner()])[0]

    def transform(self, X: Any) -> Array:
        """The code T of each row: a float32 vector if Gaussian, a symbol's number if categorical.

        The noise is part of what was certified. It is drawn anew for every row and call, from the system's
        entropy: a seed would repeat it after each load, and rows would no longer be encoded independently.
        """
        network = self._winner
        assert self.inputs is not None
        rows, noise = self.inputs.rows(X), np.random.default_rng()
        laws = (network.law(self.inputs, rows, part) for part in batches(np.arange(len(rows))))
        return np.concatenate([network.heads.sample(law, noise)[0].cpu().numpy().T for law in laws])

    def __str__(self) -> str:
        return str(self.selection)

    __repr__ = __str__

    def assumptions(self) -> list[str]:
        listed = self.selection.assumptions()
        if self.training["own_trunk"]:
            listed.insert(1, "The trunk had not been trained or tuned on any of these rows beforehand.")
        return [*listed, "The guarantee is about the code with its noise, as transform returns it."]

    def to_dict(self) -> dict[str, Any]:
        return {**self.selection.to_dict(), "assumptions": self.assumptions(), "training": self.training}

    def _sections(self) -> list[Section]:
        run = self.training
        text = (
            f"{len(self.selection.candidates):,} candidates with {run['code']} codes were trained on "
            f"{run['rows']:,} rows, with {'one shared trunk' if run['shared'] else 'a trunk each'}."
        )
        if run["levels"]:
            text += f" The label was cut into {run['levels']} levels, which can only lower the information."
        return [*self.selection.sections(), Section("Training", text)]

    def _repr_html_(self) -> str:
        return render(_TITLE, str(self), self._sections(), self.assumptions(), fragment=True)

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write the certificate, the report and the winner alone; from a menu, every candidate on offer."""
        networks = self.networks if self.chosen is None else [self._winner]
        encoder, files = pack(self.inputs, networks)
        files["report.html"] = render(_TITLE, str(self), self._sections(), self.assumptions()).encode()
        write_folder(
            folder, {"kind": "variational", **self.to_dict(), "encoder": encoder}, files, force=force
        )
