"""infobound demo"""

from infobound.cli.app import app
from infobound.cli.jobs import Ending, Guarantee
from infobound.cli.options import Floor, bundled, parse_floor
from infobound.cli.output import note, progress_bar


@app.command()
@bundled
def demo(ending: Ending, guarantee: Guarantee, floor: Floor = "90%") -> None:
    """Try it out on images of handwritten digits.

    Sorts the images into as few segments as provably keep what they say about the digit. Needs no file.
    """
    from sklearn.datasets import load_digits

    from infobound.compression.compress import compress

    X, y = load_digits(return_X_y=True, as_frame=True)
    note(f"Compressing {len(X):,} images of {X.shape[1]} pixels, to keep what they say about the digit.")
    with progress_bar() as progress:
        result = compress(
            X, y.rename("digit"), floor=parse_floor(floor), progress=progress, **guarantee.arguments
        )
    ending.finish(result, certified=bool(result.certified))
