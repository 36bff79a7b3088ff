"""The MNIST digits of LeCun, Cortes and Burges (CC BY-SA 3.0), in black and white."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.parallel import Progress, silent
from infobound.files.download import cache_folder, fetch, gunzip

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
CHECKSUMS = {
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "t10k-images-idx3-ubyte": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels-idx1-ubyte": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}
_WHITE_FROM = 128


@dataclass(frozen=True)
class Digits:
    name: str
    training_images: Array
    training_labels: Array
    test_images: Array
    test_labels: Array


def load_mnist(folder: Path | None = None, progress: Progress = silent) -> Digits:
    """From the four idx files in ``folder``, gzipped or not, or else from a cached download."""
    contents = {}
    for done, (name, checksum) in enumerate(CHECKSUMS.items()):
        progress("Getting MNIST", done, len(CHECKSUMS))
        if folder is None:
            contents[name] = fetch(f"{MIRROR}{name}.gz", checksum, cache_folder() / "mnist" / f"{name}.gz")
        else:
            contents[name] = _read(folder / name)
    progress("Getting MNIST", len(CHECKSUMS), len(CHECKSUMS))
    images, labels, test_images, test_labels = (_parse(name, content) for name, content in contents.items())
    if (len(images), len(test_images), images.shape[1:]) != (
        len(labels),
        len(test_labels),
        test_images.shape[1:],
    ):
        raise InputError(f"The images and labels in {folder} do not match in number or size.")
    original = all(hashlib.sha256(contents[name]).hexdigest() == CHECKSUMS[name] for name in CHECKSUMS)
    title = "binarised MNIST" if original else "binarised images that are not the original MNIST"
    return Digits(title, images >= _WHITE_FROM, labels, test_images >= _WHITE_FROM, test_labels)


def _read(path: Path) -> bytes:
    packed = path.with_suffix(".gz")
    if path.is_file():
        return path.read_bytes()
    if not packed.is_file():
        raise InputError(
            f"{path.parent} holds no {packed.name}: name the folder with MNIST's four idx files."
        )
    return gunzip(packed.read_bytes(), packed)


def _parse(name: str, content: bytes) -> Array:
    """An idx file of bytes: a magic number, the big-endian length of each axis, then the values."""
    axes = 3 if "idx3" in name else 1
    start = 4 + 4 * axes
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    if content[:4] != bytes([0, 0, 8, axes]) or not 0 < math.prod(shape) == len(content) - start:
        raise InputError(f"{name} is empty, cut short or not an idx file of bytes.")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
