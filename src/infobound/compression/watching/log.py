"""A monitor's log: a line of JSON that names the code, and then a line for each batch.

A line counts once its line break is written. So a kill loses at most the batch in hand, which can be given
again, and the next writer removes what is left of its line.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from infobound.data.errors import InputError
from infobound.files.writing import exclusive

_START = b'{"infobound_monitor": '
_FORMAT = 1


@dataclass(frozen=True)
class Log:
    path: Path

    def _whole_lines(self) -> bytes:
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"{self.path} is not an ordinary file: name a file for the log.")
        if not self.path.exists():
            return b""
        with self.path.open("rb") as stream:
            if not _START.startswith(start := stream.read(len(_START))):
                raise InputError(f"{self.path} is not a monitor's log: name a new file, or an earlier log.")
            content = start + stream.read()
        return content[: content.rfind(b"\n") + 1]

    def read(self) -> list[dict[str, Any]]:
        """The heading and then the batches; nothing if the log has not been started."""
        entries = []
        for number, line in enumerate(self._whole_lines().splitlines(), 1):
            try:
                entries.append(dict(json.loads(line)))
            except (ValueError, TypeError):
                raise InputError(f"{self.path} is damaged: line {number} is not as it was written.") from None
        if entries and entries[0].pop("infobound_monitor") != _FORMAT:
            raise InputError(f"{self.path} was written by a newer infobound: upgrade it.")
        return entries

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Another process that has the same log waits its turn."""
        self._whole_lines()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        with exclusive(self.path):
            yield

    def append(self, heading: dict[str, Any], entry: dict[str, Any]) -> None:
        """Call it while the log is `locked`. The entry is on the disk when this returns."""
        kept = len(self._whole_lines())
        entries = [entry] if kept else [{"infobound_monitor": _FORMAT, **heading}, entry]
        with self.path.open("r+b") as stream:
            stream.truncate(kept)
            stream.seek(kept)
            stream.write("".join(json.dumps(each, allow_nan=False) + "\n" for each in entries).encode())
            stream.flush()
            os.fsync(stream.fileno())
