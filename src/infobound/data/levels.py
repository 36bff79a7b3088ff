"""Which level of a category a value stands for, however a file, a data frame or a database spells it."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from infobound.data.checks import Array

GAP = -1
"""The position of a missing value."""

GAP_WORDS = (
    *("NA", "N/A", "n/a", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan", "<NA>"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
"""What `pandas.read_csv` takes as missing. Unless it is a level, such a word is missing here too."""

PLAIN_NUMBER = r"^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"
ISO_DATE = "^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}[-+:.0-9Z]*)?$"

_SINGLE_PRECISION = 1e-7
_BOOLEANS = {"true": 1, "false": 0}


def as_text(value: Any) -> str:
    """A category's name. 1 and 1.0 are the same category, as pandas turns one into the other."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def one_spelling(text: str) -> str:
    """Text with its accents composed, and with plain spaces for no-break ones."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")


def level_name(value: Any) -> str:
    """A value as a level: without padding, in one Unicode spelling. A blank gives "", which is no level."""
    return one_spelling(as_text(value)).strip()


def skeleton(text: str) -> str:
    """What is left of a value without its case, its spaces and the marks that join or end words."""
    return re.sub(r"[\s_]|(?<=[^\W\d])[-.](?=\w)|\.$", "", text.casefold())


def _number(text: str) -> float | None:
    number = float(text) if re.match(PLAIN_NUMBER, text) else math.inf
    return number if abs(number) < 2**53 else None


def _moment(text: str) -> str | None:
    """An ISO date or time in one spelling: in UTC, to the second."""
    if re.match(ISO_DATE, text):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment
            return moment.replace(tzinfo=None).isoformat(" ", "seconds")
    return None


def _span(number: float) -> tuple[float, float]:
    """The numbers that stand for a level. Storage in single precision moves a fraction a little."""
    slack = 0.0 if number.is_integer() else abs(number) * _SINGLE_PRECISION
    return number - slack, number + slack


@dataclass(frozen=True)
class Levels:
    """A value is looked up among `spellings`, and then, as a number or a time, in `spans` or `moments`.

    The SQL for a category is written from the same three tables.
    """

    names: tuple[str, ...]
    had_gaps: bool = True
    """Whether a value was missing at fitting."""

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def _values(self) -> dict[str, int]:
        """The levels other than words for a gap."""
        return {name: at for name, at in self._exact.items() if name and name not in GAP_WORDS}

    @cached_property
    def gap(self) -> int:
        """Where a missing value goes. If the fitted rows wrote their gaps as one word, that is its level."""
        words = [self._exact[word] for word in GAP_WORDS if word in self._exact]
        return words[0] if len(words) == 1 and not self.had_gaps else GAP

    @cached_property
    def spans(self) -> dict[int, tuple[float, float]]:
        """The numbers that each level stands for, in rising order, if the levels are distinct numbers."""
        spans = {}
        for name, at in self._values.items():
            if (number := _number(name)) is None:
                return {}
            spans[at] = _span(number)
        spans = dict(sorted(spans.items(), key=lambda item: item[1]))
        return spans if all(below[1] < above[0] for below, above in pairwise(spans.values())) else {}

    @cached_property
    def moments(self) -> dict[str, int]:
        """The time that each level stands for, if the levels are distinct times."""
        moments = {}
        for name, at in self._values.items():
            if (moment := _moment(name)) is None or moment in moments:
                return {}
            moments[moment] = at
        return moments

    @cached_property
    def spellings(self) -> dict[str, int]:
        """Each text that stands for a level, or for a gap. A level's own name comes before any variant."""
        flags = all(name.lower() in _BOOLEANS or _number(name) in (0, 1) for name in self._values)
        found = dict.fromkeys(("", *GAP_WORDS), self.gap)
        for name, at in reversed(self._values.items()):
            name = level_name(name)
            variants, number = [name], _number(name)
            if name.lower() in _BOOLEANS:
                variants += [name.lower(), name.title(), name.upper()]
                number = float(_BOOLEANS[name.lower()]) if flags else None
            elif flags:
                word = str(bool(number))
                variants += [word, word.lower(), word.upper()]
            if number is not None:
                variants += [as_text(number), repr(number)]
            found |= dict.fromkeys(variants, at)
        return found | self._exact

    def position(self, value: Any) -> int:
        """The value's level, `GAP`, or the number of levels if it is none of them."""
        text, other = as_text(value), len(self.names)
        if text in self._exact:
            return self._exact[text]
        text = level_name(text)
        if text in self.spellings:
            return self.spellings[text]
        if self.spans and (number := _number(text)) is not None:
            levels, lows, highs = self._sorted_spans
            at = int(np.searchsorted(lows, number, side="right")) - 1
            return levels[at] if at >= 0 and number <= highs[at] else other
        return self.moments.get(_moment(text) or "", other) if self.moments else other

    @cached_property
    def _sorted_spans(self) -> tuple[list[int], Array, Array]:
        lows, highs = np.array(list(self.spans.values())).T
        return list(self.spans), lows.copy(), highs.copy()
