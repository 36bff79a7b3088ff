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
    header_rows: int | None = None
    """The number of rows that the header takes. The first names the columns, and the others are left out."""
    skip_footer: int = 0
    """The number of filled lines below the table."""
    row_names: bool = False
    """Whether each row starts with a label that the header does not name, as R writes them."""
    last_year: int | None = None
    """The latest year that one of two digits, as in 03/25/68, may stand for."""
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
        for name, least in (("skip_rows", 0), ("skip_footer", 0), ("header_rows", 1)):
            if (count := getattr(self, name)) is not None and count < least:
                raise InputError(f"--{name.replace('_', '-')} must be {least} or more, not {count}.")
        if self.header_rows is not None:
            if self.header is False:
                raise InputError("--header-rows and --no-header contradict each other.")
            object.__setattr__(self, "header", True)
        if self.last_year is not None and not 1800 <= self.last_year <= 2200:
            raise InputError(f"--last-year must be a year from 1800 to 2200, not {self.last_year}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise InputError(f"--encoding {self.encoding!r} is not a known text encoding.") from None
