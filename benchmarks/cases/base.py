"""A case: what it times, at what size, and how its inputs are made."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Call:
    name: str
    """The public call, as it follows `infobound.`."""
    detail: str
    size: int | None
    """In rows, unless the detail says what N counts. None for work that has no size."""
    prepare: Callable[[Any], Callable[[], Any]]
    """Makes inputs of a given size, untimed, and returns what to time."""
    also: str = field(default="", kw_only=True)
    """Other public calls that the time includes, apart by spaces."""

    @property
    def title(self):
        return ", ".join(filter(None, [f"`{self.name}`", self.detail]))

    @property
    def calls(self):
        return [self.name, *self.also.split()]


@dataclass(frozen=True)
class Command:
    line: str
    """What follows `infobound`. The files that it names are made beforehand, and {size} is filled in."""
    size: int | None
    hidden: str = field(default="", kw_only=True)
    """Further flags, which the title leaves out."""

    @property
    def title(self):
        return f"`infobound {self.line.format(size='N')}`"

    def arguments(self, size):
        return f"{self.line} {self.hidden}".format(size=size).split()
