"""The saved folder of a distillation: a sentence-transformers model with its certificate beside it."""

import tempfile
from copy import deepcopy
from dataclasses import asdict
from functools import partial
from pathlib import Path

from infobound.data.checks import Array
from infobound.files.folder import SavedFolder, check_free, pack_arrays, write_folder
from infobound.neural.runtime import choose_device
from infobound.neural.text.models import load_backbone, save_model
from infobound.neural.text.result import Distillation, Record
from infobound.neural.text.students import Shape, Student
from infobound.selection.result import Selection

_HEADS = "heads.npz"


def save(result: Distillation, folder: str | Path, force: bool) -> None:
    check_free(folder, force)
    kept = dict(result.students) if result.chosen is None else {result.chosen: result.students[result.chosen]}
    backbones = list(dict.fromkeys(student.backbone for student in kept.values()))
    with tempfile.TemporaryDirectory() as scratch:
        if result.chosen is None:
            places = [f"backbone-{number}" for number in range(len(backbones))]
            for place, backbone in zip(places, backbones, strict=True):
                save_model(backbone(), Path(scratch, place))
        else:
            places = ["."]
            save_model(result.model(), Path(scratch))
        listed = []
        heads: dict[str, Array] = {}
        for number, (name, student) in enumerate(kept.items()):
            place = places[backbones.index(student.backbone)]
            listed.append({"name": name, "backbone": place, "shape": asdict(student.shape)})
            heads |= {f"weight_{number}": student.weight, f"bias_{number}": student.bias}
        files: dict[str, bytes | Path] = {path.name: path for path in Path(scratch).iterdir()}
        files |= {_HEADS: pack_arrays(heads), "report.html": result.page().encode()}
        write_folder(folder, {"kind": "student", **result.to_dict(), "saved": listed}, files, force=force)


def load(saved: SavedFolder) -> Distillation:
    certificate, heads = saved.certificate, saved.arrays(_HEADS)
    device = str(choose_device())
    backbones = {
        place: partial(deepcopy, load_backbone(saved.path.resolve() / place, device=device))
        for place in {entry["backbone"] for entry in certificate["saved"]}
    }
    students = {
        entry["name"]: Student(
            Shape(**entry["shape"]), backbones[entry["backbone"]], heads[f"weight_{at}"], heads[f"bias_{at}"]
        )
        for at, entry in enumerate(certificate["saved"])
    }
    return Distillation(Selection.from_dict(certificate), Record(**certificate["distillation"]), students)
