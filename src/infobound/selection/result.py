"""What a selection found, and the guarantee that comes with it."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from infobound.data.errors import InputError, NotCertifiedError
from infobound.data.sampling import Sampling
from infobound.measures.units import rounded_down
from infobound.metrics.requirement import Requirement
from infobound.results.page import Section
from infobound.results.sampled import Sampled

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Outcome:
    """One candidate. Estimates come from the ranking rows and carry no guarantee."""

    name: Hashable
    estimate: float
    cost: float
    front: bool = False
    tested: bool = False
    passed: bool = False
    lower: float | None = None
    """In a menu only: after a test against a floor, a bound of the winner's own would not hold at δ."""
    others: dict[str, float] = field(default_factory=dict)
    """Estimates for the requirements after the first."""


def _plain(name: Hashable) -> Any:
    name = name.item() if isinstance(name, np.generic) else name
    return name if name is None or isinstance(name, str | int | float) else str(name)


@dataclass(frozen=True, repr=False)
class Selection(Sampled):
    """P(some candidate in ``certified`` falls short of its floor) ≤ δ."""

    chosen: Hashable | None
    candidates: tuple[Outcome, ...]
    """Cheapest first."""
    requirements: tuple[Requirement, ...]
    delta: float
    unit: str
    cost_name: str
    method: str
    procedure: str
    """One of the testing procedures, or "menu"."""
    ranking_rows: int
    test_rows: int
    sampling: Sampling
    own_split: bool
    """Whether infobound itself kept the encoders' training rows apart from the test rows."""
    seed: int
    data_hash: str
    reason: str | None = None
    supported_floor: float | None = None
    """When nothing is certified: a floor that as many new rows would probably pass."""
    rows_needed: int | None = None
    """When nothing is certified: about how many rows in all the floor needs, if any number will do."""

    title = "Certified selection"
    kind = "selection"

    @property
    def certified(self) -> list[Hashable]:
        return [outcome.name for outcome in self.candidates if outcome.passed]

    @property
    def floor(self) -> Any:
        """A number in ``unit``; a dict if there are several labels; None for a menu."""
        floors = {each.label: each.floor for each in self.requirements if each.unit}
        return floors if len(floors) > 1 else self.requirements[0].floor

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows())

    def _rows(self) -> list[dict[str, Any]]:
        hidden = {"others"} if self.procedure == "menu" else {"others", "lower"}
        return [
            {**{key: value for key, value in vars(outcome).items() if key not in hidden}, **outcome.others}
            for outcome in self.candidates
        ]

    def choose(self, name: Hashable) -> Self:
        """Take any certified candidate. From a menu, its bound becomes the floor."""
        found = [outcome for outcome in self.candidates if str(outcome.name) == str(name)]
        offered = ", ".join(repr(str(name)) for name in self.certified[:20]) or "none"
        if not found:
            raise InputError(f"There is no candidate {name!r}; the certified ones are: {offered}.")
        if not found[0].passed:
            raise NotCertifiedError(f"{name!r} is not certified; the certified ones are: {offered}.")
        requirements = self.requirements
        if self.procedure == "menu":
            requirements = (replace(requirements[0], floor=found[0].lower), *requirements[1:])
        return replace(self, chosen=found[0].name, requirements=requirements)

    def winner(self) -> Hashable:
        """The chosen name, or an error that says why there is none."""
        if self.chosen is None and self.certified:
            raise NotCertifiedError(
                "No floor was given, so this is a menu: pick a candidate with choose(name), or --choose "
                f"on the command line, such as {str(self.certified[-1])!r}."
            )
        if self.chosen is None:
            raise NotCertifiedError(str(self))
        return self.chosen

    @property
    def statement(self) -> str:
        if not self.certified:
            units = self.sampling.units
            advice = f" The floor asked for needs about {float(f'{self.rows_needed or 0:.2g}'):,.0f} {units}."
            return f"Nothing certified: {self.reason}{advice if self.rows_needed else ''}"
        unseen = "" if self.own_split else " on rows unseen in training"
        risk = f"with probability at most {self.delta:g}, {self.sampling.ending}."
        if self.chosen is None:
            return (
                f"Menu: each of {len(self.certified)} candidates keeps at least its lower bound on "
                f"I(T;Y){unseen}, and any of these bounds is wrong {risk}"
            )
        kept = " and ".join(str(each) for each in self.requirements if each.floor is not None)
        return f"Certified: {str(self.chosen)!r} keeps {kept}{unseen}, wrong {risk}"

    def assumptions(self) -> list[str]:
        listed = super().assumptions()
        if not self.own_split:
            listed.insert(1, "No candidate was trained or tuned on any of these rows.")
        if any(each.share for each in self.requirements):
            listed.append(
                "The percentage only set the floor: what is certified is the number, not the share."
            )
        return [
            *listed,
            "Only the floor is certified. Estimates, costs and other figures describe the sample.",
        ]

    def record(self) -> dict[str, Any]:
        return {
            **asdict(replace(self, candidates=())),
            "grouped": self.grouped,
            "chosen": _plain(self.chosen),
            "certified": [_plain(name) for name in self.certified],
            "floor": self.floor,
            "requirements": [asdict(each) for each in self.requirements],
            "candidates": [{**vars(outcome), "name": _plain(outcome.name)} for outcome in self.candidates],
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        candidates = tuple(Outcome(**outcome) for outcome in record["candidates"])
        requirements = tuple(Requirement(**each) for each in record["requirements"])
        return super().from_dict({**record, "candidates": candidates, "requirements": requirements})

    def plot(self) -> "Figure":
        """The information plane: the front, the floor, passed and failed tests, and the winner."""
        from infobound.results.plots.information import information_plane

        first = self.requirements[0]
        label = f"estimated {first.name} ({self.unit})"
        return information_plane(self._rows(), self.chosen, first.floor, self.cost_name, label)

    def candidate_section(self, front_only: bool = False) -> Section:
        def result(outcome: Outcome) -> str:
            if self.chosen is not None and str(outcome.name) == str(self.chosen):
                return "chosen"
            if outcome.tested:
                return "passed" if outcome.passed else "failed"
            return "not reached" if outcome.front else "off the front"

        def row(outcome: Outcome) -> dict[str, Any]:
            lower = None if outcome.lower is None else float(rounded_down(outcome.lower))
            ending = {"lower bound": lower} if self.procedure == "menu" else {"test": result(outcome)}
            estimates = {f"estimate ({self.unit})": outcome.estimate, **outcome.others}
            return {"candidate": str(outcome.name), self.cost_name: outcome.cost, **estimates, **ending}

        shown = [outcome for outcome in self.candidates if outcome.front or not front_only]
        text = f"Ranked on {self.ranking_rows:,} rows and tested on {self.test_rows:,} others."
        if len(shown) < len(self.candidates):
            text += (
                f" Left out: {len(self.candidates) - len(shown)} that a cheaper or equal candidate matches."
            )
        return Section("Candidates", text, [row(outcome) for outcome in shown])

    def plane_section(self) -> Section:
        return Section("Information plane", figure=self.plot, file="plane.png")

    def sections(self) -> list[Section]:
        return [self.plane_section(), self.candidate_section(len(self.candidates) > 60)]
