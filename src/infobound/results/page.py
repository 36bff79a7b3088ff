"""One offline HTML page: a guarantee, its assumptions, and sections of text, tables and figures."""

import base64
import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_TABLE_ROWS = 200


class Percent(float):
    """A share that a table shows as a percentage."""


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    """Plain text; a blank line starts a new paragraph."""
    table: Sequence[Mapping[str, Any]] = ()
    figure: "Callable[[], Figure] | None" = None
    """Called only if a page is made, so that printing never waits for Matplotlib."""
    code: str = ""
    file: str = ""
    """The name under which a saved folder keeps the figure."""
    leads: bool = False
    """Whether a page shows it before the assumptions, as part of what was found."""

    @cached_property
    def image(self) -> bytes:
        assert self.figure is not None
        buffer = io.BytesIO()
        self.figure().savefig(buffer, format="png", dpi=150, metadata={"Software": None})
        return buffer.getvalue()


def cell_text(value: Any) -> str:
    """A table cell as people read it, in a page or a terminal."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Percent):
        return f"{100 * value:.2g}%" if 0 < abs(value) < 0.001 else f"{value:.1%}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value)


def is_numeric(table: Sequence[Mapping[str, Any]], column: str) -> bool:
    return any(isinstance(row.get(column), Real) and not isinstance(row[column], bool) for row in table)


def _is_wordy(table: Sequence[Mapping[str, Any]], column: str) -> bool:
    return any(len(cell_text(row.get(column))) > 30 for row in table)


def render(
    title: str,
    statement: str,
    sections: Sequence[Section],
    assumptions: Sequence[str] = (),
    fragment: bool = False,
    opening: str = "",
) -> str:
    """The page, with all text escaped. A fragment has no ``<html>`` wrapper and suits a notebook."""
    from jinja2 import Environment, PackageLoader

    environment = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True)
    environment.filters["cell"] = cell_text
    environment.filters["base64"] = lambda image: base64.b64encode(image).decode()
    return environment.get_template("page.html").render(
        title=title,
        statement=statement,
        sections=sections,
        assumptions=assumptions,
        fragment=fragment,
        opening=opening,
        is_numeric=is_numeric,
        is_wordy=_is_wordy,
        max_rows=MAX_TABLE_ROWS,
    )
