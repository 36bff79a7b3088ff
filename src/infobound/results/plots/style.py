"""What the figures share."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, RED, GREY, GOLD, INK = "#2166ac", "#b2182b", "#9aa3ad", "#f0a202", "#1c2530"


class _NotebookFigure(Figure):
    """A notebook draws a plain Figure only after pyplot has been used."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def blank(width: float, height: float) -> Figure:
    return _NotebookFigure(figsize=(width, height), layout="constrained")


def canvas(width: float, height: float) -> tuple[Figure, Axes]:
    figure = blank(width, height)
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def drawable(name: str, longest: int = 28) -> str:
    """A short label. The bundled font has little beyond Latin, Greek and Cyrillic."""
    name = "".join(
        letter if (" " <= letter < "\u0500" and letter.isprintable()) or letter in "“”≤≥≠−…" else "□"
        for letter in name
    )
    return name if len(name) <= longest else f"{name[: longest - 1]}…"
