"""What `variational_ib` returns, and its networks as JSON, arrays and safetensors."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.files.fitted import fitted_rows
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.neural.heads import CODES
from infobound.neural.inputs import InputEncoding
from infobound.neural.network import Network, batches, features, new_trunk, only_heads
from infobound.neural.runtime import choose_device, full_precision, pack_tensors, seeded
from infobound.results.page import Section
from infobound.selection.encoder import CertifiedEncoder
from infobound.selection.result import Selection

_ARRAYS, _WEIGHTS = "inputs.npz", "weights.safetensors"
_PROBE_ROWS = 4


@dataclass(frozen=True, repr=False, eq=False)
class VariationalEncoder(CertifiedEncoder):
    """A certified noisy neural encoder, as `variational_ib` returns it.

    The guarantee is about the code with its noise, exactly as `transform` returns it. Candidates are named
    like "weight=0.129". `save` keeps the winner alone or, from a menu, every candidate on offer.

    Attributes
    ----------
    inputs
        How rows are scaled and encoded for the network. Its ``shape`` is that of one encoded row.
    training
        The settings of the run, and the number of training rows.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> import infobound as ib
    >>> X, y = make_blobs(1000, 4, centers=2, random_state=0)
    >>> encoder = ib.neural.variational_ib(X, y, floor=0.3, size=2, rate_weights=[0.01], epochs=10)
    >>> encoder.transform(X[:5]).shape
    (5, 2)
    """

    inputs: InputEncoding | None
    _networks: tuple[Network, ...]
    training: dict[str, Any]

    title = "Certified neural encoder"
    kind = "variational"

    def _kept(self) -> list[Hashable]:
        return [name for network in self._networks for name in network.names]

    @cached_property
    def _winner(self) -> Network:
        return only_heads(self._networks, [self.selection.winner()])[0]

    def transform(self, X: Any, *, allow_changes: bool = False) -> Array:
        """Encode rows with the winner, noise included.

        The noise is drawn anew for every row and call, and takes no seed: a seed would repeat it after each
        load, and rows would no longer be encoded independently, as they were in the test.

        Parameters
        ----------
        X
            Rows like those of the fit: a table, an array or a ``Dataset``.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.

        Returns
        -------
        ndarray
            For each row, a float32 vector if the code is Gaussian, or a symbol's number if it is categorical.
        """
        network = self._winner
        assert self.inputs is not None
        if (schema := self.inputs.schema) and not isinstance(X, Dataset):
            X = fitted_rows(X, schema.columns, schema.names, allow_changes=allow_changes)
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
        if self.inputs is None or not self._networks:
            return {"encoder": None}, {}
        inputs, networks = self.inputs, self._networks if self.chosen is None else [self._winner]
        heads = networks[0].heads
        # A trunk's code is not saved. Its answers to made-up rows show later whether it is the same function.
        lowest = 0 if inputs.style == "integers" else -2
        probe = np.random.default_rng(0).uniform(lowest, 2, (_PROBE_ROWS, *inputs.shape)).astype(np.float32)
        response = _response(networks, inputs.batch(probe, np.arange(_PROBE_ROWS), networks[0].device))
        encoder = {
            "style": inputs.style,
            "shape": list(inputs.shape),
            "schema": inputs.schema and inputs.schema.to_dict(),
            "heads": {"width": heads.width, "size": heads.size, "classes": heads.classes},
            "names": [network.names for network in networks],
        }
        arrays = {"centre": inputs.centre, "spread": inputs.spread, "gaps": inputs.gaps}
        return {"encoder": encoder}, {
            _ARRAYS: pack_arrays({**arrays, "probe": probe, "response": response}),
            _WEIGHTS: pack_tensors(nn.ModuleList(networks).state_dict()),
        }

    @classmethod
    def restore(cls, saved: SavedFolder, trunk: nn.Module | None = None) -> Self:
        """Open what `save` wrote. Users call `infobound.load`.

        Parameters
        ----------
        saved
            The folder, already checked.
        trunk
            A module built like the one given in training. A copy of it gets the saved weights.

        Returns
        -------
        VariationalEncoder
            The result as it was saved.
        """
        selection, training = Selection.from_dict(saved.certificate), saved.certificate["training"]
        if saved.certificate["encoder"] is None:
            return cls(selection, None, (), training)
        if training["own_trunk"] and not isinstance(trunk, nn.Module):
            raise InputError(f"{saved.path} was trained with your own trunk: pass one like it, as trunk=.")
        if not training["own_trunk"] and trunk is not None:
            raise InputError(f"{saved.path} holds the default network: load it without trunk=.")
        return cls(selection, *_unpack(saved, trunk), training)


def _response(networks: Sequence[Network], batch: Tensor) -> Array:
    with full_precision(batch.device):
        return torch.stack([features(each.trunk.eval(), batch.clone()) for each in networks]).cpu().numpy()


def _unpack(saved: SavedFolder, trunk: nn.Module | None) -> tuple[InputEncoding, tuple[Network, ...]]:
    encoder, arrays, device = saved.certificate["encoder"], saved.arrays(_ARRAYS), choose_device()
    schema = encoder["schema"] and Schema.from_dict(encoder["schema"])
    inputs = InputEncoding(
        encoder["style"], tuple(encoder["shape"]), schema, arrays["centre"], arrays["spread"], arrays["gaps"]
    )
    batch = inputs.batch(arrays["probe"], np.arange(len(arrays["probe"])), device)
    kind = CODES[saved.certificate["training"]["code"]]
    with seeded(np.random.default_rng(0), device):
        networks = [
            Network(new_trunk(trunk, batch), kind(len(names), **encoder["heads"]), names)
            for names in encoder["names"]
        ]
    together, expected = nn.ModuleList(networks), arrays["response"]
    mismatch = f"trunk is not the network that {saved.path} was trained with"
    try:
        together.load_state_dict(safetensors.torch.load(saved.read(_WEIGHTS)))
        together.to(device)
        response = _response(networks, batch)
    except RuntimeError as error:
        raise InputError(f"{mismatch}: its layers differ.") from error
    slack = 1e-4 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    if response.shape != expected.shape or not np.allclose(response, expected, 1e-3, slack, equal_nan=True):
        raise InputError(f"{mismatch}: with the saved weights it gives other features.")
    return inputs, tuple(networks)
