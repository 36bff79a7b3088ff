"""infobound demo"""

from infobound.cli.app import app
from infobound.cli.jobs import finish, reserve
from infobound.cli.options import Delta, Floor, Force, Json, Out, Seed, Unit, parse_floor
from infobound.cli.output import note, progress_bar


@app.command()
def demo(
    floor: Floor = "80%",
    delta: Delta = 0.05,
    unit: Unit = "nats",
    seed: Seed = 0,
    out: Out = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Compress handwritten digits into certified segments."""
    from sklearn.datasets import load_digits

    from infobound.compression.compress import compress

    reserve(out, force)
    X, y = load_digits(return_X_y=True, as_frame=True)
    note(f"Compressing {len(X):,} images of {X.shape[1]} pixels, to keep what they say about the digit.")
    with progress_bar() as progress:
        result = compress(
            X,
            y.rename("digit"),
            floor=parse_floor(floor),
            delta=delta,
            unit=unit,
            rng=seed,
            progress=progress,
        )
    finish(result, result.sections(), out, force, json, bool(result.selection.certified))
