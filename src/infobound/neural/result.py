"""What `variational_ib` returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from torch import nn

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.files.folder import SavedFolder
from infobound.neural.inputs import InputEncoding
from infobound.neural.network import Network, batches
from infobound.neural.storage import pack, unpack
from infobound.results.page import Section
from infobound.selection.encoder import CertifiedEncoder
from infobound.selection.result import Selection


def _only(networks: Sequence[Network], names: Sequence[Hashable]) -> tuple[Network, ...]:
    return tuple(network.only(names) for network in networks if set(network.names) & set(names))


@dataclass(frozen=True, repr=False, eq=False)
class VariationalEncoder(CertifiedEncoder):
    """A selection among trained candidates, with the networks of those that were certified."""

    inputs: InputEncoding | None
    networks: tuple[Network, ...]
    training: dict[str, Any]
    """The settings of the run, and the number of training rows."""

    title = "Certified neural encoder"
    kind = "variational"

    @classmethod
    def of(
        cls,
        selection: Selection,
        inputs: InputEncoding,
        networks: Sequence[Network],
        training: dict[str, Any],
    ) -> Self:
        return cls(selection, inputs, _only(networks, selection.certified), training)

    def _kept(self) -> list[Hashable]:
        return [name for network in self.networks for name in network.names]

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

    def assumptions(self) -> list[str]:
        listed = self.selection.assumptions()
        if self.training["own_trunk"]:
            listed.insert(1, "The trunk had not been trained or tuned on any of these rows beforehand.")
        return [*listed, "The guarantee is about the code with its noise, as transform returns it."]

    def record(self) -> dict[str, Any]:
        return {**super().record(), "training": self.training}

    def sections(self) -> list[Section]:
        run = self.training
        text = (
            f"{len(self.selection.candidates):,} candidates with {run['code']} codes were trained on "
            f"{run['rows']:,} rows, with {'one shared trunk' if run['shared'] else 'a trunk each'}."
        )
        if run["levels"]:
            text += f" The label was cut into {run['levels']} levels, which can only lower the information."
        return [*self.selection.sections(), Section("Training", text)]

    def files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The winner alone; from a menu, every candidate on offer."""
        encoder, files = pack(self.inputs, self.networks if self.chosen is None else [self._winner])
        return {"encoder": encoder}, files

    @classmethod
    def restore(cls, saved: SavedFolder, trunk: nn.Module | None = None) -> Self:
        """``trunk`` is built like the one given in training. A copy of it gets the saved weights."""
        selection, training = Selection.from_dict(saved.certificate), saved.certificate["training"]
        if saved.certificate["encoder"] is None:
            return cls(selection, None, (), training)
        if training["own_trunk"] and not isinstance(trunk, nn.Module):
            raise InputError(f"{saved.path} was trained with your own trunk: pass one like it, as trunk=.")
        if not training["own_trunk"] and trunk is not None:
            raise InputError(f"{saved.path} holds the default network: load it without trunk=.")
        return cls(selection, *unpack(saved, trunk), training)
