"""A text file's encoding, separator and quoting, and its rows as Python's csv module reads them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import IO

from infobound.data.errors import InputError
from infobound.files.filler import ROW_COUNT
from infobound.files.layout import SAMPLE_ROWS
from infobound.files.names import quoted
from infobound.files.options import ReadOptions
from infobound.files.packing import compression_of, open_unpacked, unpacking
from infobound.files.source import WrongGuess

MAX_ROW_BYTES = 1 << 22
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ONE_COLUMN = "\x1f"
"""The separator of a file that has none."""
_R_HEADER = re.compile('"[^"]*"( "[^"]*")+')
"""As R's write.table leaves it."""


@dataclass(frozen=True)
class TextFile:
    """A text file and its dialect."""

    path: Path
    compression: str | None
    guessed: bool
    """Whether the file is taken to go on as it starts."""
    encoding: str = "utf_8"
    separator: str = _ONE_COLUMN
    quotes: bool = True
    footer: int = 0
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            with unpacking(self.path.name, self.compression):
                yield
        except UnicodeError as error:
            if self.guessed:
                raise WrongGuess from error
            raise InputError(
                f"{self.path.name} is not {self.encoding} text throughout: name its encoding with --encoding."
            ) from error

    @contextmanager
    def lines(self) -> Iterator[IO[str]]:
        with self.errors(), io.TextIOWrapper(open_unpacked(self.path), self.encoding, newline="") as stream:
            yield stream

    def rows(self, strict: bool = False, padded: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Each row, after the number of the line that it starts on."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
        with self.lines() as stream:
            reader = csv.reader(
                (line if number else line.removeprefix("\ufeff") for number, line in enumerate(stream)),
                delimiter=self.separator,
                quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
                skipinitialspace=padded,
                strict=strict,
            )
            line = 1
            try:
                for row in reader:
                    yield line, row
                    line = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"Line {line:,} of {self.path.name} has a quotation mark that is not closed at the end "
                    'of its cell: write a mark within a cell as "".'
                ) from error

    def sample(self, skip: int, **dialect: bool) -> list[tuple[int, list[str]]]:
        """The first `rows`."""
        rows, cells = [], 0
        for line, row in islice(self.rows(**dialect), skip + SAMPLE_ROWS):
            rows.append((line, row))
            cells += len(row)
            if cells > 100_000 and len(rows) > skip + 20:
                break
        return rows

    def has_quotes(self, first_line: int, last_line: int) -> bool:
        with self.lines() as stream:
            return self.quotes and any('"' in line for line in islice(stream, first_line - 1, last_line))

    def is_filler(self, line: str) -> bool:
        """Whether a line of the wrong width is blank, or a database's count of the rows above it."""
        line = line.strip().strip(self.separator)
        if ROW_COUNT.fullmatch(line) and (note := f"Left out the line {quoted(line)}.") not in self.notes:
            self.notes.append(note)
        return bool(ROW_COUNT.fullmatch(line)) or not line.replace(self.separator, "").strip()

    def ragged(self, line: int, row: list[str], width: int) -> InputError:
        return InputError(
            f"Line {line:,} of {self.path.name}, {quoted(self.separator.join(row))}, has {len(row)} cell(s) "
            f"but the table has {width}: correct or delete it, or pass --separator, or --skip-footer "
            "for lines below the table."
        )


def _find_encoding(text: TextFile) -> str:
    """Judged on the first stretch of the file that is not plain ASCII."""
    with text.errors(), open_unpacked(text.path) as stream:
        while (block := stream.read(1 << 16)) and block.isascii() and b"\0" not in block:
            if text.guessed:
                return "utf_8"
        while block[-1:] >= b"\x80" and len(block) < 1 << 17 and (more := stream.read(2)):
            block += more  # End on a whole character.
    if not block:
        return "utf_8"
    from charset_normalizer import from_bytes

    # Tables look like noise to a detector tuned on prose, so ask only which encodings are possible.
    matches = from_bytes(block, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    found = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if found is None or str(found).count("\0") > len(block) / 4:
        raise InputError(
            f"{text.path.name} is not a table in a known format or encoding: "
            "if it is text, name its encoding with --encoding."
        )
    return found.encoding


def _find_separator(text: TextFile, skip: int) -> str:
    with text.lines() as stream:
        lines = [line.rstrip("\r\n") for line in islice(stream, skip, skip + 50)]
    if lines and (told := re.fullmatch('\ufeff?"?sep=(.)"?', lines[0])):
        return told[1]
    if lines and _R_HEADER.fullmatch(lines[0]):
        return " "
    sample = "\n".join(line for line in lines if line.strip()).removeprefix("\ufeff").replace("\0", "")
    # The detector would try ', ` and ~ as quotation marks, and count the commas within a vector.
    sample = re.sub(r"\[[-+.,\d\seE]*\]", "v", re.sub("['`~]", "", sample))
    return _evident_separator(sample.split("\n")) or _likeliest_separator(sample)


def _evident_separator(lines: list[str]) -> str | None:
    """The only one in the first line, if it splits every line into the same three or more cells."""
    present = [separator for separator in _SEPARATORS if separator in lines[0]]
    if len(present) != 1:
        return None
    counts = {re.sub('"[^"]*"', "", line).count(present[0]) for line in lines}
    return present[0] if len(counts) == 1 and min(counts) > 1 else None


def _likeliest_separator(sample: str) -> str:
    from clevercsv import Detector  # The import takes longer than reading most files.

    dialect = Detector().detect(sample[:4000] or "x", delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or _ONE_COLUMN


def find_dialect(path: Path, options: ReadOptions, guess: bool) -> TextFile:
    skip = options.skip_rows or 0
    text = TextFile(path, compression_of(path), guess, footer=options.skip_footer)
    text = replace(text, encoding=options.encoding or _find_encoding(text))
    text = replace(text, separator=options.separator or _find_separator(text, skip))
    if text.separator in ("\t", _ONE_COLUMN):
        try:
            text.sample(skip, strict=True)
        except InputError:  # Many programs write tab-separated text with no quoting at all.
            return replace(text, quotes=False)
    return text
