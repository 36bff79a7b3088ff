"""Run the examples of a page, and write what they print and draw into it.

A ``python`` block owns the ``text`` block that follows it. A ``console`` block holds ``$ infobound`` lines,
each followed by its output. An image line directly after either shows the last figure that it made. A page's
blocks share one namespace and one scratch folder. ``python skip`` and ``console skip`` are not run.
"""

import io
import os
import re
import shlex
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from doctools.comparison import difference, is_table_line
from infobound.cli.main import BAD_INPUT, main

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_LINES = r"(?:(?!```).*\n)*"
_EXAMPLE = re.compile(
    rf"^(?:```python\n(?P<code>{_LINES})```\n(?:\n*```text\n(?P<output>{_LINES})```\n)?"
    rf"|```console\n(?P<session>{_LINES})```\n)"
    r"(?P<image_line>\n*!\[.*\]\((?P<image>.+\.png)\))?",
    re.MULTILINE,
)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
_SENTENCE_WIDTH, _TABLE_WIDTH = 88, 120
_DOTS_PER_INCH, _COLOURS = 130, 256


@dataclass(frozen=True)
class Example:
    """An example of a page, after it has run."""

    found: re.Match[str]
    output: str
    """What it printed. For a console block, the commands too."""
    figure: Figure | None

    @property
    def line(self) -> int:
        return _line(self.found)

    @property
    def source(self) -> str:
        return self.found["code"] or "\n".join(_COMMAND.findall(self.found["session"]))

    @property
    def shown(self) -> str:
        """The output that the page has now."""
        return self.found["session"] or self.found["output"] or ""

    @property
    def markdown(self) -> str:
        if self.found["session"]:
            blocks = f"```console\n{self.output}```\n"
        else:
            blocks = f"```python\n{self.source}```\n" + f"\n```text\n{self.output}```\n" * bool(self.output)
        return blocks + (self.found["image_line"] or "")


def _line(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1


def has_examples(page: Path) -> bool:
    return bool(_EXAMPLE.search(page.read_text(encoding="utf-8")))


def _folded(printed: str) -> str:
    """Long sentences are folded, as a terminal would fold them. Tables keep their lines."""
    folder = textwrap.TextWrapper(_SENTENCE_WIDTH, break_long_words=False, break_on_hyphens=False)
    lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
    return "".join(f"{line if is_table_line(line) else folder.fill(line)}\n" for line in lines)


def _run_python(found: re.Match[str], page: Path, namespace: dict[str, Any]) -> str:
    at_its_line = "\n" * _line(found) + found["code"]  # so that a traceback points into the page
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(at_its_line, page, "exec"), namespace)
    return _folded(printed.getvalue())


def _run_command(command: str) -> str:
    program, *arguments = shlex.split(command.replace("\\\n", " "), comments=True)
    if program != "infobound":
        raise ValueError(f"A console block runs only infobound, not {command!r}. Use an sh block for others.")
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as notes:
        try:
            main(arguments)
        except SystemExit as ended:
            if ended.code == BAD_INPUT:
                raise ValueError(f"{command!r} was refused: {notes.getvalue()}") from None
    return f"$ {command}\n{_folded(printed.getvalue())}"


@contextmanager
def _scratch_folder() -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, XDG_CACHE_HOME=str(Path(folder, ".cache"))),
    ):
        yield


def run(page: Path) -> list[Example]:
    page, examples, namespace = page.resolve(), [], {"__name__": "example"}
    wide = pd.option_context(
        "display.width", _TABLE_WIDTH, "display.max_columns", None, "display.max_colwidth", _TABLE_WIDTH
    )
    with _scratch_folder(), wide:
        for found in _EXAMPLE.finditer(page.read_text(encoding="utf-8")):
            with patch.object(Figure, "__init__", autospec=True, side_effect=Figure.__init__) as made:
                if found["session"]:
                    output = "".join(map(_run_command, _COMMAND.findall(found["session"])))
                else:
                    output = _run_python(found, page, namespace)
            if found["image"] and not made.called:
                raise ValueError(f"{page}:{_line(found)}: a picture follows, but the example draws none.")
            examples.append(Example(found, output, made.call_args.args[0] if found["image"] else None))
    return examples


def _save_picture(figure: Figure, path: Path) -> None:
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=_DOTS_PER_INCH)
    picture = Image.open(drawn).convert("RGB")
    picture.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def update(page: Path) -> None:
    """Write the outputs into the page, and its pictures beside it."""
    examples = run(page)
    for example in examples:
        if example.figure is not None:
            _save_picture(example.figure, page.parent / example.found["image"])
    if examples:
        fresh = (example.markdown for example in examples)
        page.write_text(_EXAMPLE.sub(lambda _: next(fresh), examples[0].found.string), encoding="utf-8")


def stale(page: Path) -> list[str]:
    """A line for each example that prints something else than the page shows."""
    return [
        f"{page.name}:{example.line}: {found}"
        for example in run(page)
        if (found := difference(example.shown, example.output, example.source))
    ]
