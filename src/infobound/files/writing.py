"""Write a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from infobound.data.errors import InputError

PARTIAL = ".infobound-partial-"


def partial_path(folder: Path) -> Path:
    """A fresh hidden name in ``folder`` for work in progress."""
    return folder / f"{PARTIAL}{secrets.token_hex(8)}"


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """One process or thread at a time, where folders can be locked. The lock ends with its process."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def check_file_free(path: str | Path, force: bool = False) -> None:
    """Fail now if `atomic_file` would refuse ``path``."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file: name a file to write.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists: choose another name, or replace it with --force.")


@contextmanager
def synced_file(path: Path) -> Iterator[BinaryIO]:
    """A new file whose bytes are on the disk when the block ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as stream:
        yield stream
    with path.open("ab") as stream:  # Some writers close the stream that they are given.
        os.fsync(stream.fileno())


@contextmanager
def atomic_file(path: str | Path, force: bool = False) -> Iterator[BinaryIO]:
    """A binary stream that becomes ``path`` when the block ends without an error."""
    check_file_free(path, force)
    target = Path(path).resolve()
    partial = partial_path(target.parent)
    try:
        with synced_file(partial) as stream:
            if target.exists():
                partial.chmod(target.stat().st_mode | 0o200)  # A private file stays private.
            yield stream
        with exclusive(target.parent):
            check_file_free(path, force)
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
