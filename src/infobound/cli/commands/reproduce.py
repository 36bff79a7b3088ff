"""`infobound reproduce`: the papers' experiments."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from infobound.cli.app import reproduce
from infobound.cli.jobs import Ending
from infobound.cli.options import Delta, DeviceName, Seed, StudentFlags, bundled
from infobound.cli.output import note, progress_bar
from infobound.data.errors import needs_extra


@reproduce.command("mnist-deterministic", help="Certify a categorical code of MNIST (IB-MHT, 4.3).")
@reproduce.command("mnist", help="Certify a Gaussian encoder of MNIST (IB-MHT, 4.2).")
@bundled
def mnist(
    context: Context,
    ending: Ending,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="A folder with MNIST's four idx files; else they are downloaded."),
    ] = None,
    floor: Annotated[
        list[float] | None,
        Option(help="In nats, repeatable. By default 2.1, 2.2, 2.25 and the paper's 2.28."),
    ] = None,
    trials: Annotated[int, Option(metavar="N", min=1, help="How many samples each rule chooses from.")] = 50,
    epochs: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Passes over the images: by default 50, or 25 if deterministic."),
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Save training here after each epoch, and resume from it.")
    ] = None,
    device: DeviceName = None,
    seed: Seed = 0,
) -> None:
    with needs_extra("neural"):
        from infobound.experiments.datasets import load_mnist
        from infobound.experiments.mnist import FLOORS, reproduce_mnist

    with progress_bar() as progress:
        result = reproduce_mnist(
            load_mnist(data, progress),
            deterministic=context.info_name == "mnist-deterministic",
            floors=floor or FLOORS,
            trials=trials,
            epochs=epochs,
            checkpoint=checkpoint,
            device=device,
            rng=seed,
            progress=progress,
        )
    ending.finish(result, [result.parts["summary"]])


@reproduce.command("msmarco", help="Certify a text encoder on MS MARCO (IB-MHT, 5).")
@reproduce.command("sts", help="Certify a text encoder on STS-B (IB-MHT, 5).")
@bundled
def text(
    context: Context,
    data: Annotated[Path, Option(metavar="DIR", help="The folder of data; see docs/text-experiments.md.")],
    ending: Ending,
    training: StudentFlags,
    teacher: Annotated[
        str | None,
        Option(metavar="NAME", help="By default the paper's: SimCSE for sts, coCondenser for msmarco."),
    ] = None,
    student: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Repeatable; by default the paper's TinyBERT and MiniLM."),
    ] = None,
    width: Annotated[int, Option(metavar="N", min=1, help="The length of a student's vector.")] = 32,
    floor: Annotated[
        list[float] | None, Option(help="In nats, repeatable. By default set on texts that no trial draws.")
    ] = None,
    trials: Annotated[int, Option(metavar="N", min=1, help="How many samples to choose from.")] = 50,
    seed: Seed = 0,
) -> None:
    from infobound.experiments.datasets import MsMarco, StsBenchmark

    task = StsBenchmark.load(data) if context.info_name == "sts" else MsMarco.load(data)

    from infobound.experiments.text import STUDENTS, reproduce_text

    with progress_bar() as progress:
        result = reproduce_text(
            task,
            teacher=teacher,
            students=student or STUDENTS,
            width=width,
            floors=floor or (),
            trials=trials,
            rng=seed,
            progress=progress,
            **vars(training),
        )
    ending.finish(result)


@reproduce.command()
@bundled
def rates(
    ending: Ending,
    parameters: Annotated[int, Option(help="The number of parameters, k.")] = 10,
    runs: Annotated[int, Option(help="Samples at each size.")] = 10,
    delta: Delta = 0.05,
    seed: Seed = 0,
) -> None:
    """Show posteriors' bounds as the sample grows.

    After Khribch and Alquier: the true error, their information bounds, and the certificates.
    """
    from infobound.experiments.rates import reproduce_rates

    with progress_bar() as progress:
        result = reproduce_rates(parameters, runs, delta=delta, rng=seed, progress=progress)
    if ending.out is None:
        note("Pass --out DIR to save the plot.")
    ending.finish(result)
