"""Compressed files, archives and pipes."""

import io
import lzma
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from infobound.data.errors import InputError
from infobound.files.names import listing
from infobound.files.source import MAX_BYTES, check_size

STANDARD_INPUT = "-"

_STREAMED = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY|\x17rE)": "bz2", rb"\x28\xb5\x2f\xfd": "zstd"}
"""Text in these is unpacked as it is read."""
_XZ, _ZIP = b"\xfd7zXZ\0", b"PK\x03\x04"
_NEEDS_SEEKING = re.compile(
    rb"\x93NUMPY|PAR1\x15|PK\x03\x04|ARROW1\0|<stata_dta>|[q-s][\x01\x02]\x01|\xd0\xcf"
)
_DAMAGE = (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(16)


def compression_of(path: Path) -> str | None:
    start = _first_bytes(path)
    return next((name for signature, name in _STREAMED.items() if re.match(signature, start)), None)


def open_unpacked(path: Path) -> Any:
    """A binary stream of the file's content."""
    compression = compression_of(path)
    return io.BufferedReader(pa.input_stream(str(path), compression)) if compression else path.open("rb")


@contextmanager
def unpacking(name: str, kind: str | None) -> Iterator[None]:
    """Name the file if it cannot be unpacked inside the block. ``kind`` is None for a plain file."""
    try:
        yield
    except _DAMAGE as error:
        if kind is None or getattr(error, "errno", None):  # The fault of the disk, not of the file.
            raise
        raise InputError(f"{name} is a damaged or incomplete {kind} file.") from error


def first_unpacked_bytes(path: Path) -> bytes:
    with unpacking(path.name, compression_of(path)), open_unpacked(path) as stream:
        return bytes(stream.read(512))


def read_unpacked(path: Path, limit: int) -> bytearray:
    """The whole content, if it has no more bytes than the limit."""
    check_size(path.name, path.stat().st_size, limit, "bytes")
    content = bytearray()
    with unpacking(path.name, compression_of(path)), open_unpacked(path) as stream:
        while block := stream.read(1 << 20):
            content += block
            check_size(path.name, len(content), limit, "bytes")
    return content


def zip_format(path: Path) -> str:
    """Whether a zip file is an "npz", a "workbook" or an "archive" of other files."""
    with unpacking(path.name, "zip"), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if all(member.endswith(".npy") for member in members):
        return "npz"
    return "archive" if {"[Content_Types].xml", "content.xml"}.isdisjoint(members) else "workbook"


def _only_member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    files = [item for item in archive.infolist() if not item.is_dir()]
    files = [item for item in files if not PurePosixPath(item.filename).name.startswith(".")]
    if len(files) != 1:
        held = listing([item.filename for item in files]) or "no file"
        raise InputError(f"{name} holds {held}: unpack it, and name the table.")
    check_size(name, files[0].file_size, MAX_BYTES, "bytes")
    return files[0]


def _copied(stream: IO[bytes], name: str, stack: ExitStack) -> Path:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="infobound-")), name)
    with path.open("wb") as copy:
        while block := stream.read(1 << 20):
            copy.write(block)
            check_size(name, copy.tell(), MAX_BYTES, "bytes")
    return path


def _unpacked(path: Path, stack: ExitStack) -> Path:
    start = _first_bytes(path)
    if start.startswith(_XZ):
        with unpacking(path.name, "xz"), lzma.open(path) as stream:
            return _copied(stream, path.name, stack)
    if start.startswith(_ZIP) and zip_format(path) == "archive":
        with unpacking(path.name, "zip"), zipfile.ZipFile(path) as archive:
            member = _only_member(archive, path.name)
            try:
                content = archive.open(member)
            except RuntimeError as error:
                raise InputError(f"{path.name} has a password or a rare compression: unpack it.") from error
            with content:
                return _copied(content, path.name, stack)
    if (compression := compression_of(path)) and _NEEDS_SEEKING.match(first_unpacked_bytes(path)):
        with unpacking(path.name, compression), open_unpacked(path) as stream:
            return _copied(stream, path.name, stack)
    return path


@contextmanager
def ordinary_file(path: Path) -> Iterator[Path]:
    """A path that can be read again and again. A pipe or an archive is copied to a private temporary file."""
    with ExitStack() as stack:
        if str(path) == STANDARD_INPUT:
            path = _copied(sys.stdin.buffer, "standard input", stack)
        elif not path.exists():
            raise InputError(f"{path} does not exist.")
        elif not (path.is_file() or path.is_dir()):
            with path.open("rb") as pipe:
                path = _copied(pipe, path.name, stack)
        yield path if path.is_dir() else _unpacked(path, stack)
