"""Networks as JSON, arrays and safetensors, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.neural.heads import CODES
from infobound.neural.inputs import InputEncoding
from infobound.neural.network import Network
from infobound.neural.runtime import choose_device, full_precision, pack_tensors, seeded
from infobound.neural.trunks import features, new_trunk

_ARRAYS, _WEIGHTS = "inputs.npz", "weights.safetensors"
_PROBE_ROWS = 4


def _response(networks: Sequence[Network], batch: Tensor) -> Array:
    with full_precision(batch.device):
        return torch.stack([features(each.trunk.eval(), batch.clone()) for each in networks]).cpu().numpy()


def pack(
    inputs: InputEncoding | None, networks: Sequence[Network]
) -> tuple[dict[str, Any] | None, dict[str, bytes]]:
    """The certificate's entry for the encoder, and its files."""
    if inputs is None or not networks:
        return None, {}
    together, heads = nn.ModuleList(networks), networks[0].heads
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
    return encoder, {
        _ARRAYS: pack_arrays({**arrays, "probe": probe, "response": response}),
        _WEIGHTS: pack_tensors(together.state_dict()),
    }


def unpack(saved: SavedFolder, trunk: nn.Module | None) -> tuple[InputEncoding, tuple[Network, ...]]:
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
