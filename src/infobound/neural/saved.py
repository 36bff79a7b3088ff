"""Open a folder that `VariationalEncoder.save` wrote."""

from torch import nn

from infobound.data.errors import InputError
from infobound.files.folder import SavedFolder
from infobound.neural.result import VariationalEncoder
from infobound.neural.storage import unpack
from infobound.selection.result import Selection


def load(saved: SavedFolder, trunk: nn.Module | None = None) -> VariationalEncoder:
    """``trunk`` is a network built like the one given in training. A copy of it gets the saved weights."""
    selection, training = Selection.from_dict(saved.certificate), saved.certificate["training"]
    if saved.certificate["encoder"] is None:
        return VariationalEncoder(selection, None, (), training)
    if training["own_trunk"] and not isinstance(trunk, nn.Module):
        raise InputError(f"{saved.path} was trained with your own trunk: pass one like it, as trunk=.")
    if not training["own_trunk"] and trunk is not None:
        raise InputError(f"{saved.path} holds the default network: load it without trunk=.")
    return VariationalEncoder(selection, *unpack(saved, trunk), training)
