"""The families of outcomes. Each is the `FAMILY` of the module with its name."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:  # NumPy loads late, as the command's help lists these names.
    from infobound.bayes.regression.families.base import OutcomeFamily

FamilyName = Literal["logistic", "multinomial", "poisson", "negative-binomial", "linear"]
FAMILY_NAMES: tuple[str, ...] = get_args(FamilyName)


def family_named(name: str) -> "type[OutcomeFamily]":
    return import_module(f"{__name__}.{name.replace('-', '_')}").FAMILY
