"""Students as files: with one chosen, the folder is a sentence-transformers model."""

import tempfile
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from infobound.data.checks import Array
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.neural.runtime import choose_device
from infobound.neural.text.models import load_backbone, save_model
from infobound.neural.text.students import Student, StudentShape

_HEADS = "heads.npz"


def pack_students(students: Mapping[str, Student], chosen: str | None) -> tuple[list[Any], dict[str, bytes]]:
    """A list of the students kept, and their files. A menu keeps all of them."""
    kept = dict(students) if chosen is None else {chosen: students[chosen]}
    backbones = list(dict.fromkeys(student.backbone for student in kept.values()))
    places = [f"backbone-{number}" for number in range(len(backbones))] if chosen is None else ["."]
    with tempfile.TemporaryDirectory() as scratch:
        for place, backbone in zip(places, backbones, strict=True):
            save_model(backbone() if chosen is None else kept[chosen].build(), Path(scratch, place))
        written = (path for path in sorted(Path(scratch).rglob("*")) if path.is_file())
        files = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in written}
    listed = []
    heads: dict[str, Array] = {}
    for number, (name, student) in enumerate(kept.items()):
        place = places[backbones.index(student.backbone)]
        listed.append({"name": name, "backbone": place, "shape": asdict(student.shape)})
        heads |= {f"weight_{number}": student.weight, f"bias_{number}": student.bias}
    return listed, files | {_HEADS: pack_arrays(heads)}


def unpack_students(saved: SavedFolder) -> dict[str, Student]:
    listed, heads, device = saved.certificate["saved"], saved.arrays(_HEADS), str(choose_device())
    backbones = {
        place: partial(deepcopy, load_backbone(saved.path.resolve() / place, device=device))
        for place in {entry["backbone"] for entry in listed}
    }
    return {
        entry["name"]: Student(
            StudentShape(**entry["shape"]),
            backbones[entry["backbone"]],
            heads[f"weight_{at}"],
            heads[f"bias_{at}"],
        )
        for at, entry in enumerate(listed)
    }
