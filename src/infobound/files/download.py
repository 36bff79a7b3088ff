"""Fetch a public gzip file once, check it, and keep it."""

import gzip
import hashlib
import http.client
import io
import os
import urllib.error
import urllib.request
import zlib
from pathlib import Path

from infobound.data.errors import InputError
from infobound.files.writing import atomic_file

MAX_BYTES = 200_000_000
_TIMEOUT_SECONDS = 60


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "infobound"


def gunzip(packed: bytes, origin: object) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{origin} is cut short or is not a gzip file.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{origin} unpacks to more than the limit of {MAX_BYTES:,} bytes.")
    return content


def _checked(packed: bytes, sha256: str, origin: object) -> bytes:
    content = gunzip(packed, origin)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(f"{origin} does not have the expected checksum.")
    return content


def fetch(url: str, sha256: str, path: Path) -> bytes:
    """The unpacked content of ``url``, kept at ``path``. A damaged copy there is fetched again.

    ``sha256`` is of the unpacked content, because mirrors compress the same file differently.
    """
    if path.exists():
        try:
            return _checked(path.read_bytes(), sha256, path)
        except InputError:
            pass
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            packed = response.read(MAX_BYTES)
    except (OSError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError):
            error.close()  # It holds the open response.
        raise InputError(
            f"Could not download {url} ({error}): get the files another way and pass --data FOLDER."
        ) from error
    content = _checked(packed, sha256, url)
    with atomic_file(path, force=True) as stream:
        stream.write(packed)
    return content
