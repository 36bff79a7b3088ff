"""What a selection found, and the guarantee that comes with it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from infobound.data.errors import InputError, NotCertifiedError
from infobound.data.sampling import Sampling
from infobound.measures.units import rounded_down, rounded_up
from infobound.metrics.catalogue import METRICS
from infobound.metrics.requirement import Requirement
from infobound.results.page import Section
from infobound.results.sampled import Sampled

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Outcome:
    """One candidate. Estimates carry no guarantee."""

    name: Hashable
    estimate: float
    cost: float
    front: bool = False
    tested: bool = False
    passed: bool = False
    lower: float | None = None
    """In a menu only: after a test against a floor, a bound of the winner's own would not hold at δ."""
    others: dict[str, float] = field(default_factory=dict)
    """Further estimates, by their heading."""
    other_bounds: Sequence[float] = ()
    """In a menu: the bounds for the requirements after the first."""
    lead: str | None = None
    """How a certificate for it begins, if not with its quoted name."""


@dataclass(frozen=True)
class Fallback:
    """The lower level that the first candidate did show, under the same δ, when it missed the one asked."""

    name: Hashable
    requirements: tuple[Requirement, ...]


def _plain(name: Hashable) -> Any:
    name = name.item() if isinstance(name, np.generic) else name
    return name if name is None or isinstance(name, str | int | float) else str(name)


@dataclass(frozen=True, repr=False)
class Selection(Sampled):
    """Which candidates were certified: what `select` returns, and the ``selection`` of every encoder.

    The chance that any candidate in `certified` misses a requirement, or in a menu that any bound is wrong,
    is at most ``delta``. Estimates and costs describe the sample, and are not certified.

    Attributes
    ----------
    chosen
        The winner's name: the cheapest certified candidate, or the one given to `choose`. None for a menu, or
        if nothing was certified.
    candidates
        Each one's outcome, cheapest first. `table` shows them.
    requirements
        What was asked for. ``str`` of one that has a level gives its words in the certificate.
    delta
        The largest chance that the guarantee is false.
    unit
        Of every amount of information.
    cost_name
        What the costs measure.
    method
        The kind of test, such as "betting".
    procedure
        How the tests shared ``delta``, or "menu".
    ranking_rows
        How many rows ranked the candidates.
    test_rows
        How many others were there to test them.
    own_split
        Whether infobound itself kept the encoders' training rows apart from the test rows.
    seed
        The seed that was used, also if it was drawn at random.
    data_hash
        A hash of the data. With the seed, it fixes the split.
    reason
        Why nothing was certified, or None.
    supported_floor
        When nothing is certified: a useful floor, share or margin that as many rows would probably pass, if
        there is one. Once the test rows have been read, try it on new rows only.
    rows_needed
        When nothing is certified: about how many rows in all the level needs, if any number will do.
    fallback
        When the test fails: the lower level that the likeliest candidate did show, under the same ``delta``.
        ``choose(fallback.name)`` takes it as certified.
    baseline_caveat
        What must be true of the baseline, for the report's assumptions.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> y = np.random.default_rng(0).integers(0, 8, 3000)
    >>> menu = ib.select({"small": y % 2, "medium": y % 4}, y, unit="bits")
    >>> menu.table[["name", "lower"]].round(0)
         name  lower
    0   small    1.0
    1  medium    2.0
    >>> menu.choose("small").chosen
    'small'
    """

    chosen: Hashable | None
    candidates: tuple[Outcome, ...]
    requirements: tuple[Requirement, ...]
    delta: float
    unit: str
    cost_name: str
    method: str
    procedure: str
    ranking_rows: int
    test_rows: int
    sampling: Sampling
    own_split: bool
    seed: int
    data_hash: str
    reason: str | None = None
    supported_floor: float | str | None = None
    rows_needed: int | None = None

    fallback: Fallback | None = None
    baseline_caveat: str = ""

    title = "Certified selection"
    kind = "selection"

    @property
    def certified(self) -> list[Hashable]:
        """The names of all certified candidates, cheapest first."""
        return [outcome.name for outcome in self.candidates if outcome.passed]

    @property
    def available(self) -> list[Hashable]:
        """The names that `choose` takes: those certified, or else that of the ``fallback``."""
        return self.certified or ([self.fallback.name] if self.fallback else [])

    @property
    def floor(self) -> Any:
        """The first requirement's floor: a number, a dict for several labels, or None if it has none.

        For a share it is only an estimate of the amount of information that the share comes to.
        """
        floors = {each.label: each.floor for each in self.requirements if each.label is not None}
        return floors if len(floors) > 1 else self.requirements[0].floor

    @property
    def table(self) -> pd.DataFrame:
        """A row for each candidate, cheapest first.

        "estimate" and "cost" are not certified. "front" marks the candidates that no cheaper or equal one
        matches; only those can be "tested" and have "passed". A menu adds the certified bounds, the first as
        "lower". Further requirements add their own columns.
        """
        return pd.DataFrame(self._rows())

    def _other_bounds(self, outcome: Outcome, rounded: bool = False) -> dict[str, float | None]:
        """They are ``rounded`` so as to claim no more than was shown."""

        def shown(requirement: Requirement, bound: float | None) -> float | None:
            outward = rounded_up if requirement.ceiling else rounded_down
            return float(outward(bound)) if rounded and bound is not None else bound

        bounded = self.requirements[1:] if self.procedure == "menu" else ()
        return {
            f"{each.column}, {'upper' if each.ceiling else 'lower'} bound": shown(each, bound)
            for each, bound in zip_longest(bounded, outcome.other_bounds)
        }

    def _rows(self) -> list[dict[str, Any]]:
        shown = ["name", "estimate", "cost", "front", "tested", "passed"] + ["lower"] * (
            self.procedure == "menu"
        )
        return [
            {key: getattr(outcome, key) for key in shown} | outcome.others | self._other_bounds(outcome)
            for outcome in self.candidates
        ]

    def _outcome(self, name: Hashable) -> Outcome | None:
        return next((outcome for outcome in self.candidates if str(outcome.name) == str(name)), None)

    def choose(self, name: Hashable) -> Self:
        """Take another certified candidate as the winner. The guarantee holds whichever you take.

        Parameters
        ----------
        name
            One of `available`.

        Returns
        -------
        Selection
            A copy with that winner. From a menu or as a fallback, the level that it showed becomes the floor.

        Raises
        ------
        NotCertifiedError
            If that candidate is not certified.
        """
        found = self._outcome(name)
        offered = ", ".join(repr(str(name)) for name in self.available[:20]) or "none"
        if found is None:
            raise InputError(f"There is no candidate {name!r}; the certified ones are: {offered}.")
        if found.name not in self.available:
            raise NotCertifiedError(f"{name!r} is not certified; the certified ones are: {offered}.")
        if self.fallback:
            candidates = tuple(replace(each, passed=each is found) for each in self.candidates)
            explanation: dict[str, Any] = dict.fromkeys(
                ("reason", "supported_floor", "rows_needed", "fallback")
            )
            shown = self.fallback.requirements
            return replace(self, chosen=found.name, candidates=candidates, requirements=shown, **explanation)
        requirements = self.requirements
        if self.procedure == "menu":
            bounds = [found.lower, *(bound or None for bound in found.other_bounds)]
            requirements = tuple(each.at(bound) for each, bound in zip_longest(requirements, bounds))
        return replace(self, chosen=found.name, requirements=requirements)

    def winner(self) -> Hashable:
        """Insist on a winner.

        Returns
        -------
        Hashable
            The same name as ``chosen``.

        Raises
        ------
        NotCertifiedError
            If there is none. The message says why.
        """
        if self.chosen is None and self.certified:
            raise NotCertifiedError(
                "No floor was given, so this is a menu: pick a candidate with choose(name), or --choose "
                f"on the command line, such as {str(self.certified[-1])!r}."
            )
        if self.chosen is None:
            raise NotCertifiedError(self.statement)
        return self.chosen

    def _claim(self, name: Hashable, requirements: Sequence[Requirement]) -> str:
        outcome = self._outcome(name)
        lead = (outcome and outcome.lead) or f"{str(name)!r} keeps"
        kept = " and ".join(str(each) for each in requirements if each.binding)
        return f"{lead} {kept}{self._unseen}, wrong {self._risk}"

    @property
    def _unseen(self) -> str:
        return "" if self.own_split else " on rows unseen in training"

    @property
    def _risk(self) -> str:
        return f"with probability at most {self.delta:g}, {self.sampling.ending}."

    def _failure(self) -> str:
        text = f"Nothing certified{' at that level' if self.fallback else ''}: {self.reason}"
        if self.rows_needed:
            units = self.sampling.units
            text += f" The level asked for needs about {float(f'{self.rows_needed:.2g}'):,.0f} {units}."
        if self.fallback:
            name = str(self.fallback.name)
            text += f" The test did show that {self._claim(name, self.fallback.requirements)}"
            text += f" To take that, use choose({name!r})"
            text += ", or --choose with apply, check or monitor." if self.own_split else "."
        return text

    @property
    def statement(self) -> str:
        if not self.certified:
            return self._failure()
        first = self.requirements[0]
        if self.chosen is None:
            bounded = " and on its ".join(each.column for each in self.requirements if not each.ceiling)
            bounded += "".join(
                f", and at most its upper bound on the {each.column}{each.after}"
                for each in self.requirements
                if each.ceiling
            )
            return (
                f"Menu: each of {len(self.certified)} candidates keeps at least its lower bound on "
                f"{bounded if first.unit else f'its {bounded}'}{self._unseen}, and any of these "
                f"bounds is wrong {self._risk}"
            )
        text = f"Certified: {self._claim(self.chosen, self.requirements)}"
        if first.is_share and first.binding:
            text += f" That is an estimated {first.floor:.3g} of {first.reference:.3g} {self.unit}."
        return text

    def assumptions(self) -> list[str]:
        listed = super().assumptions()[0 if self.requirements[0].unit else 1 :]  # the first explains I(T;Y)
        if not self.own_split:
            listed.insert(1, "No candidate was trained or tuned on any of these rows.")
        return [
            *listed,
            *filter(None, [self.baseline_caveat]),
            *dict.fromkeys(each.caveat for each in self.requirements if each.caveat),
            "Only what is stated is certified. Estimates, costs and other figures describe the sample.",
        ]

    def record(self) -> dict[str, Any]:
        fallback = self.fallback and {**asdict(self.fallback), "name": _plain(self.fallback.name)}
        return {
            **asdict(replace(self, candidates=(), fallback=None)),
            "grouped": self.grouped,
            "chosen": _plain(self.chosen),
            "certified": [_plain(name) for name in self.certified],
            "floor": self.floor,
            "floor_is_estimate": self.requirements[0].is_share,
            "requirements": [asdict(each) for each in self.requirements],
            "candidates": [
                {**vars(each), "name": _plain(each.name), "other_bounds": list(each.other_bounds)}
                for each in self.candidates
            ],
            "fallback": fallback and fallback | {"requirements": list(fallback["requirements"])},
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        def requirements(holder: Mapping[str, Any]) -> tuple[Requirement, ...]:
            return tuple(Requirement(**each) for each in holder["requirements"])

        fallback = record.get("fallback")
        rebuilt = {
            "candidates": tuple(Outcome(**outcome) for outcome in record["candidates"]),
            "requirements": requirements(record),
            "fallback": fallback and Fallback(fallback["name"], requirements(fallback)),
        }
        return super().from_dict({**record, **rebuilt})

    @property
    def _in_unit(self) -> str:
        return f" ({self.unit})" if self.requirements[0].unit else ""

    def plot(self) -> "Figure":
        """Draw what each candidate keeps against its cost, with the floor, the tests and the winner.

        Returns
        -------
        Figure
            A Matplotlib figure. With several requirements, it shows the first that has a floor.
        """
        from infobound.results.plots.information import information_plane

        first, rows = self.requirements[0], self._rows()
        drawn = next((each for each in self.requirements if each.binding and not each.ceiling), first)
        if drawn.name != first.name:
            rows = [row | {"estimate": row[drawn.name], "lower": None} for row in rows]
        floor = drawn.floor
        if drawn.relative and floor is not None and drawn.reference is not None:
            is_loss = getattr(METRICS[drawn.metric], "is_loss", False)
            floor = drawn.reference + (-floor if is_loss else floor)
        label = f"estimated {drawn.name}" + (f" ({self.unit})" if drawn.unit else "")
        return information_plane(rows, self.chosen, floor, self.cost_name, label)

    def candidate_section(self, front_only: bool = False) -> Section:
        """For reports and commands: the table of candidates, as they print it.

        Parameters
        ----------
        front_only
            Leave out the candidates that a cheaper or equal one matches.

        Returns
        -------
        Section
            The table, under its heading.
        """

        def result(outcome: Outcome) -> str:
            if self.chosen is not None and str(outcome.name) == str(self.chosen):
                return "chosen"
            if outcome.tested:
                return "passed" if outcome.passed else "failed"
            return "not reached" if outcome.front else "off the front"

        def row(outcome: Outcome) -> dict[str, Any]:
            lower = None if outcome.lower is None else float(rounded_down(outcome.lower))
            ending: dict[str, Any] = (
                {"lower bound": lower, **self._other_bounds(outcome, rounded=True)}
                if self.procedure == "menu"
                else {"test": result(outcome)}
            )
            estimates = {f"estimate{self._in_unit}": outcome.estimate, **outcome.others}
            return {"candidate": str(outcome.name), self.cost_name: outcome.cost, **estimates, **ending}

        shown = [outcome for outcome in self.candidates if outcome.front or not front_only]
        text = f"Ranked on {self.ranking_rows:,} rows and tested on {self.test_rows:,} others."
        if len(shown) < len(self.candidates):
            text += (
                f" Left out: {len(self.candidates) - len(shown)} that a cheaper or equal candidate matches."
            )
        return Section("Candidates", text, [row(outcome) for outcome in shown])

    def plane_section(self) -> Section:
        """For reports: the figure of `plot`.

        Returns
        -------
        Section
            The figure, under its heading.
        """
        return Section("What each candidate keeps", figure=self.plot, file="plane.png")

    def sections(self) -> list[Section]:
        return [self.plane_section(), self.candidate_section(len(self.candidates) > 60)]
