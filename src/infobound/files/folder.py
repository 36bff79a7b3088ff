"""The saved folder: certificate.json, the files that it lists, and their checksums.

A result is written into a hidden subfolder, and one rename of that subfolder commits it. Until then the
earlier result is untouched. After it the files move into place, and whoever next opens the folder finishes
the move if it was cut short. The folder itself is never renamed, so it may be the working directory or a
mount point, and may hold other files. It is locked while a result is committed, moved or verified.
"""

import hashlib
import io
import json
import os
import platform
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from infobound import __version__
from infobound.data.errors import InputError
from infobound.files.upgrades import current_format, upgraded
from infobound.files.writing import PARTIAL, exclusive, partial_path, synced_file

if TYPE_CHECKING:  # NumPy loads late, as commands import this module before they print their help.
    from infobound.data.checks import Array

CERTIFICATE = "certificate.json"
_COMMITTED = ".infobound-committed"
_LIBRARIES = ("numpy", "scipy", "pandas", "sklearn", "numba", "torch", "sentence_transformers")


@dataclass(frozen=True)
class SavedFolder:
    """A saved result whose checksums were verified."""

    path: Path
    certificate: dict[str, Any]

    @property
    def names(self) -> list[str]:
        """The saved files other than the certificate, as relative paths with forward slashes."""
        return _listed(self.certificate)

    def within(self, subfolder: str) -> "SavedFolder":
        """The files under a subfolder, by their names there."""
        checksums, start = self.certificate["checksums"], f"{subfolder}/"
        own = {name.removeprefix(start): checksums[name] for name in self.names if name.startswith(start)}
        return SavedFolder(self.path / subfolder, {**self.certificate, "checksums": own})

    def read(self, name: str) -> bytes:
        if name not in self.names:
            raise InputError(f"{self.path} is incomplete: it holds no {name}.")
        content = (self.path / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.certificate["checksums"][name]:
            raise InputError(f"{self.path / name} has changed since the folder was opened.")
        return content

    def arrays(self, name: str) -> "dict[str, Array]":
        """The arrays of a file made by `pack_arrays`."""
        import numpy as np

        with np.load(io.BytesIO(self.read(name)), allow_pickle=False) as packed:
            return dict(packed)


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    """The bytes of an .npz file. Arrays of Python objects would need pickle, and are refused."""
    import numpy as np

    plain: dict[str, Any] = {name: np.asarray(array) for name, array in arrays.items()}
    for name, array in plain.items():
        if array.dtype.hasobject:
            raise InputError(f"Array {name!r} holds Python objects, which cannot be saved.")
    buffer = io.BytesIO()
    np.savez(buffer, **plain)
    return buffer.getvalue()


def check_free(path: str | Path, force: bool = False) -> None:
    """Fail now, before long work, if `write_folder` would refuse ``path``."""
    path = Path(path)
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, but a result is saved as a folder: choose another name.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} cannot be written to: choose another folder.")
    if nearest is path:
        with exclusive(path):
            _check_contents(path, force)


def _check_contents(path: Path, force: bool) -> None:
    _finish_move(path)
    if all(entry.name.startswith(PARTIAL) for entry in path.iterdir()):
        return
    try:
        _load_certificate(path)
    except InputError:
        raise InputError(
            f"{path} holds files that are not an infobound result that this version can replace: "
            "choose a new or empty folder."
        ) from None
    if not force:
        raise InputError(
            f"{path} already holds a result: choose another folder, "
            "or replace it with --force (force=True in Python)."
        )


def write_folder(
    path: str | Path,
    certificate: Mapping[str, Any],
    files: Mapping[str, bytes | Path],
    *,
    force: bool = False,
) -> None:
    """Save a result. A `Path` value in ``files`` is a file or a folder to copy in."""
    path = Path(path)
    check_free(path, force)
    created = not path.exists()
    partial = partial_path(path)
    try:
        checksums = {name: _store(partial / name, content) for name, content in _flatten(files)}
        _store(partial / CERTIFICATE, _seal(certificate, checksums))
        with exclusive(path):
            _check_contents(path, force)
            _check_no_clash(path, list(checksums))
            partial.rename(path / _COMMITTED)
    except BaseException:
        shutil.rmtree(partial, ignore_errors=True)
        if created:
            with suppress(OSError):
                path.rmdir()
        raise
    with exclusive(path):
        _finish_move(path)


def read_folder(path: str | Path) -> SavedFolder:
    """Open a saved result, and verify every file in it."""
    path = Path(path)
    if not path.is_dir():
        raise InputError(f"{path} is not a folder: name the folder that a result was saved in.")
    with exclusive(path):
        _finish_move(path)
        return _verified(path)


def _verified(path: Path) -> SavedFolder:
    certificate = _load_certificate(path)
    if certificate["checksums"].get(CERTIFICATE) != _certificate_checksum(certificate):
        raise InputError(f"{path} is damaged: {CERTIFICATE} has changed since it was saved.")
    for name in _listed(certificate):
        if not (path / name).is_file():
            raise InputError(f"{path} is incomplete: {name} is missing.")
        if _file_checksum(path / name) != certificate["checksums"][name]:
            raise InputError(f"{path} is damaged: {name} has changed since it was saved.")
    return SavedFolder(path, upgraded(certificate))


def _stays_inside(name: str) -> bool:
    parts = name.split("/")
    plain = all(part not in ("", ".", "..") and not part.startswith(".infobound-") for part in parts)
    return plain and not PureWindowsPath(name).drive and not set(name) & set("\\\0")


def _listed(certificate: Mapping[str, Any]) -> list[str]:
    return [name for name in certificate["checksums"] if name != CERTIFICATE]


def _flatten(files: Mapping[str, bytes | Path]) -> Iterator[tuple[str, bytes | Path]]:
    for name, content in files.items():
        if name == CERTIFICATE or not _stays_inside(name):
            raise InputError(f"{name!r} cannot be the name of a file in a saved folder.")
        if isinstance(content, Path) and content.is_dir():
            yield from _flatten({f"{name}/{entry.name}": entry for entry in sorted(content.iterdir())})
        else:
            yield name, content


def _store(path: Path, content: bytes | Path) -> str:
    source = content.open("rb") if isinstance(content, Path) else io.BytesIO(content)
    with source, synced_file(path) as stream:
        shutil.copyfileobj(source, stream)
    return _file_checksum(path)


def _file_checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _certificate_checksum(certificate: Mapping[str, Any]) -> str:
    """Of the content, so that neither layout nor key order matters. Its own entry is left out."""
    others = {name: certificate["checksums"][name] for name in _listed(certificate)}
    canonical = json.dumps({**certificate, "checksums": others}, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _seal(certificate: Mapping[str, Any], checksums: dict[str, str]) -> bytes:
    versions = {"infobound": __version__, "python": platform.python_version()}
    versions |= {name: str(sys.modules[name].__version__) for name in _LIBRARIES if sys.modules.get(name)}
    whole = {**certificate, "format_version": current_format(), "versions": versions, "checksums": checksums}
    whole = json.loads(json.dumps(whole, allow_nan=False))  # The checksum is of what a reader will see.
    whole["checksums"][CERTIFICATE] = _certificate_checksum(whole)
    return (json.dumps(whole, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def _load_certificate(folder: Path) -> dict[str, Any]:
    if not (folder / CERTIFICATE).is_file():
        raise InputError(f"{folder} is not a saved result, or is incomplete: it holds no {CERTIFICATE}.")
    try:
        certificate = json.loads((folder / CERTIFICATE).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{folder} is damaged: {CERTIFICATE} is not valid JSON.") from error
    version = certificate.get("format_version") if isinstance(certificate, dict) else None
    if isinstance(version, int) and version > current_format():
        raise InputError(
            f"{folder} was saved in format {version} by a newer infobound, and this one reads up to "
            f"format {current_format()}: upgrade infobound."
        )
    if version not in range(1, current_format() + 1) or not isinstance(certificate.get("checksums"), dict):
        raise InputError(f"{folder} is damaged, or its {CERTIFICATE} was not written by infobound.")
    for name in certificate["checksums"]:
        if not _stays_inside(name):
            raise InputError(f"{folder} is damaged: {CERTIFICATE} lists {name!r}, outside the folder.")
    return certificate


def _earlier_names(folder: Path) -> set[str]:
    return set(_listed(_load_certificate(folder))) if (folder / CERTIFICATE).exists() else set()


def _behind_link(folder: Path, name: str) -> bool:
    return any((folder / parent).is_symlink() for parent in Path(name).parents[:-1])


def _check_no_clash(folder: Path, names: list[str]) -> None:
    """Nothing but the earlier result's files may be in the way of the new ones."""
    earlier = _earlier_names(folder)
    for name in names:
        taken = (folder / name).is_dir() or ((folder / name).exists() and name not in earlier)
        blocked = any((folder / p).is_file() and p.as_posix() not in earlier for p in Path(name).parents)
        if taken or blocked or _behind_link(folder, name):
            raise InputError(
                f"Saving {folder / name} would overwrite something that is not part of the earlier result: "
                "move it, or choose another folder."
            )


def _finish_move(folder: Path) -> None:
    """Put a committed result in place. Every step can be repeated, and the certificate moves last."""
    committed = folder / _COMMITTED
    if committed.is_symlink() or not committed.is_dir():
        return
    if (committed / CERTIFICATE).exists():
        names = _listed(_load_certificate(committed))
        if any(_behind_link(place, name) for name in names for place in (folder, committed)):
            raise InputError(f"{folder} is damaged: a link leads out of the folder.")
        for name in _earlier_names(folder) - set(names):
            _remove(folder, name)
        for name in [*names, CERTIFICATE]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                (committed / name).replace(folder / name)
    shutil.rmtree(committed, ignore_errors=True)


def _remove(folder: Path, name: str) -> None:
    """Delete a file of the earlier result, and the subfolders that this leaves empty."""
    if (folder / name).is_file() and not _behind_link(folder, name):
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()
