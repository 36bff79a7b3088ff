"""Flags that `distill` and the text experiments share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Layers = Annotated[
    list[int] | None, Option(metavar="N", help="Cut each student to its first N layers (repeatable).")
]
Mode = Annotated[
    Literal["fast", "full"], Option(help="Train heads on the frozen student, or fine-tune it for each λ.")
]
TeacherPooling = Annotated[Literal["cls", "mean"] | None, Option(help="In place of the teacher's own.")]
Epochs = Annotated[int, Option(min=1, help="Passes over the data in each stage.")]
CacheFolder = Annotated[
    Path | None,
    Option(metavar="DIR", help="For vectors and checkpoints; by default ~/.cache/infobound/text."),
]
DeviceName = Annotated[str | None, Option(metavar="NAME", help="Such as cpu or cuda; chosen if left out.")]
