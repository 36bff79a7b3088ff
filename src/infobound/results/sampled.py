"""`Sampled`: a result about information whose claim rests on how its rows were drawn."""

from collections.abc import Mapping
from typing import Any, Self

from infobound.data.sampling import Sampling
from infobound.results.base import Result


class Sampled(Result):
    """A result whose claim rests on how its rows were drawn.

    Attributes
    ----------
    sampling
        What the certificate says about the rows. Its ``withheld`` is the reason why nothing could be
        certified from them, or None, and its ``vouched`` says whether the check for dependence was skipped.
    """

    sampling: Sampling

    @property
    def grouped(self) -> bool:
        """Whether ``groups`` were given, so that the claim is about a random row of a random group."""
        return self.sampling.grouped

    def assumptions(self) -> list[str]:
        return [
            "I(T;Y) is mutual information: how much knowing T lowers the uncertainty about Y. Zero means no "
            "link, and one bit (0.693 nats) is worth one answer to an even yes-or-no question.",
            *self.sampling.assumptions(),
            "This was the only attempt. Trying seeds or floors until one passes voids the guarantee.",
        ]

    def record(self) -> dict[str, Any]:
        return {**super().record(), "grouped": self.grouped}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        return super().from_dict({**record, "sampling": Sampling.of_record(record)})
