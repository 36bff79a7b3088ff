"""Results go to standard output, and notes and progress to standard error. Users' text is only ever text."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from infobound.data.parallel import Progress
from infobound.results.console import for_console
from infobound.results.page import Section, cell_text, is_numeric

MAX_ROWS = 60
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text with the characters that would steer a terminal, or that it lacks, spelled out."""
    return for_console(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text))


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(printable(text), file=sys.stderr)


def print_text(text: object) -> None:
    """Print a statement, or a result's ``str()``."""
    print(printable(str(text)))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Aligned columns, one line a row, so that no number is cut or folded."""
    from rich.cells import cell_len

    shown = rows[:MAX_ROWS]
    columns = []
    for name in dict.fromkeys(name for row in shown for name in row):
        cells = [name, *(cell_text(row.get(name)) for row in shown)]
        cells = [printable(cell).replace("\n", " ") for cell in cells]
        width = max(map(cell_len, cells))
        cells.insert(1, "-" * min(width, 60))
        align = str.rjust if is_numeric(shown, name) else str.ljust
        columns.append([align(cell, width + len(cell) - cell_len(cell)) for cell in cells])
    for line in zip(*columns, strict=True):
        print_text("  ".join(line).rstrip())
    if len(rows) > len(shown):
        print_text(f"... and {len(rows) - len(shown):,} more rows (--json prints all).")


def print_sections(sections: Iterable[Section]) -> None:
    """The text and tables of report sections. Figures and code are left to the report."""
    for section in sections:
        if section.table or (section.text and section.figure is None):
            print_text(f"\n{section.title}")
            if section.text:
                print_text(section.text)
            print_table(section.table)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A progress callback: a bar on a terminal, and one line a stage anywhere else."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    tasks: dict[str, bars.TaskID] = {}

    def update(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = display.add_task(printable(stage))
            if not console.is_terminal:
                note(f"{stage}...")
        display.update(tasks[stage], completed=done, total=total or None)

    with display:
        yield update
