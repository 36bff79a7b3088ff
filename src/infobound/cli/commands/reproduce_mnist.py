"""`infobound reproduce mnist` and `mnist-deterministic`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from infobound.cli.app import reproduce
from infobound.cli.jobs import finish, reserve
from infobound.cli.options import Force, Json, Out, Seed
from infobound.cli.output import progress_bar
from infobound.data.errors import needs_extra


@reproduce.command("mnist-deterministic", help="IB-MHT section 4.3: categorical codes on a (γ, β) grid.")
@reproduce.command("mnist", help="IB-MHT section 4.2: certify one of 100 Gaussian encoders of MNIST.")
def mnist(
    context: Context,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="A folder with MNIST's four idx files; else they are downloaded."),
    ] = None,
    out: Out = None,
    floor: Annotated[
        list[float] | None,
        Option(help="In nats, repeatable. By default 2.1, 2.2, 2.25 and the paper's 2.28."),
    ] = None,
    trials: Annotated[int, Option(min=1, help="How many samples each rule chooses from.")] = 50,
    epochs: Annotated[
        int | None, Option(min=1, help="Passes over the images: by default 50, or 25 if deterministic.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Save training here after each epoch, and resume from it.")
    ] = None,
    device: Annotated[
        str | None, Option(metavar="NAME", help="Such as cpu or cuda; chosen if left out.")
    ] = None,
    seed: Seed = 0,
    json: Json = False,
    force: Force = False,
) -> None:
    reserve(out, force)
    with needs_extra("neural"):
        from infobound.experiments.mnist import FLOORS, reproduce_mnist
        from infobound.experiments.mnist_data import load_mnist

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
    finish(result, [result.parts["summary"]], out, force, json)
