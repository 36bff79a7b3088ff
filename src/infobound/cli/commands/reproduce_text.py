"""`infobound reproduce sts` and `msmarco`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from infobound.cli.app import reproduce
from infobound.cli.jobs import finish, reserve
from infobound.cli.options import (
    CacheFolder,
    DeviceName,
    Epochs,
    Force,
    Json,
    Layers,
    Mode,
    Out,
    Seed,
    TeacherPooling,
)
from infobound.cli.output import progress_bar


@reproduce.command("msmarco", help="IB-MHT section 5: certify one of 100 distilled students on MS MARCO.")
@reproduce.command("sts", help="IB-MHT section 5: certify one of 100 distilled students on STS-B.")
def text(
    context: Context,
    data: Annotated[Path, Option(metavar="DIR", help="The folder of data; see docs/text-experiments.md.")],
    out: Out = None,
    teacher: Annotated[
        str | None,
        Option(metavar="NAME", help="By default the paper's: SimCSE for sts, coCondenser for msmarco."),
    ] = None,
    student: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Repeatable; by default the paper's TinyBERT and MiniLM."),
    ] = None,
    layers: Layers = None,
    width: Annotated[int, Option(min=1, help="The length of a student's vector.")] = 32,
    floor: Annotated[
        list[float] | None, Option(help="In nats, repeatable. By default set on texts that no trial draws.")
    ] = None,
    trials: Annotated[int, Option(min=1, help="How many samples to choose from.")] = 50,
    mode: Mode = "fast",
    teacher_pooling: TeacherPooling = None,
    epochs: Epochs = 3,
    cache: CacheFolder = None,
    device: DeviceName = None,
    seed: Seed = 0,
    json: Json = False,
    force: Force = False,
) -> None:
    from infobound.experiments.text_tasks import MsMarco, StsBenchmark

    reserve(out, force)
    task = StsBenchmark.load(data) if context.info_name == "sts" else MsMarco.load(data)

    from infobound.experiments.text import STUDENTS, reproduce_text

    with progress_bar() as progress:
        result = reproduce_text(
            task,
            teacher=teacher,
            teacher_pooling=teacher_pooling,
            students=student or STUDENTS,
            layers=layers or None,
            width=width,
            floors=floor or (),
            trials=trials,
            mode=mode,
            epochs=epochs,
            cache=cache,
            device=device,
            rng=seed,
            progress=progress,
        )
    finish(result, result.sections(), out, force, json)
