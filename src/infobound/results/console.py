"""Text for a console that lacks some of its characters, as a redirected one on Windows does."""

import codecs
import sys
import unicodedata

SPELL_OUT = "infobound.spell-out"
"""The name of an error handler for `str.encode` and text streams."""

_SIGNS = {
    "≥": ">=",
    "≤": "<=",
    "−": "-",
    "×": "x",
    "±": "+/-",
    "‖": "||",
    "∞": "inf",
    "²": "^2",
    "₀": "0",
    "…": "...",
}


def _spelled(character: str) -> str:
    if "α" <= character <= "ω":
        return unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
    return _SIGNS.get(character) or ascii(character)[1:-1]


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    missing = error.object[error.start : error.end]
    is_word = len(missing) > 1 and missing.isalpha()  # of a user's own text, and no symbol of ours
    return ascii(missing)[1:-1] if is_word else "".join(map(_spelled, missing)), error.end


codecs.register_error(SPELL_OUT, _spell_out)


def for_console(text: str) -> str:
    """``text`` as standard output can print it: where it must, ≥ becomes >= and δ becomes delta."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, SPELL_OUT).decode(encoding)
