"""What a user may say about a file. Whatever is left as None is worked out from the file."""

from dataclasses import dataclass

from infobound.data.errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    header: bool | None = None
    """Whether the first row of the table names the columns."""
    separator: str | None = None
    decimal: str | None = None
    """The decimal mark, a point or a comma."""
    encoding: str | None = None
    sheet: str | None = None
    day_first: bool | None = None
    """Whether 01/02/2024 is in February."""
    skip_rows: int | None = None
    """The number of lines above the table."""
    text: tuple[str, ...] = ()
    """Columns to keep as text, whatever they hold."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value, for every column."""

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise InputError(f"--separator must be one character, or 'tab', not {self.separator!r}.")
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(f"--skip-rows must be 0 or more, not {self.skip_rows}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise InputError(f"--encoding {self.encoding!r} is not a known text encoding.") from None
