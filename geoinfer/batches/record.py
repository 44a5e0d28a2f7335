"""The record of a batch: a line of JSON for each scene, of which the last counts."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from geoinfer.errors import OutputError
from geoinfer.maps.store import sole_writer
from geoinfer.outputs import writing

logger = logging.getLogger(__name__)

RECORD_NAME = "batch.jsonl"
RECORD_VERSION = 1
_LINE_START = b'{"version":'


class Claim(BaseModel):
    """What the batch put under a name. It is noted before the files move, so the older map counts too."""

    sha256: str
    replaced_sha256: str | None = None
    vector: str | None = None


class Entry(BaseModel):
    """Further fields describe the map, as `classify --json` does.

    `files` are relative to the record, and `relative_source` is `source` as seen from there.
    """

    model_config = ConfigDict(extra="allow")

    version: int = RECORD_VERSION
    kind: Literal["scene", "mosaic"] = "scene"
    source: str
    relative_source: str
    name: str = Field(pattern=r"^[^/\\\x00]+$")
    outcome: Literal["mapped", "outside", "failed"]
    error: str | None = None
    finished: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    seconds: float
    files: dict[str, str] = {}
    fingerprint: str | None = None
    claim: Claim | None = None
    # After a failure: the entry of the map that is still on disk. A mistyped option then costs no redoing.
    kept: Entry | None = None

    @property
    def written(self) -> Entry | None:
        """The entry that describes the files on disk, if the batch ever wrote any."""
        return self if self.outcome == "mapped" else self.kept

    def moved(self, source: str, relative_source: str) -> Entry:
        kept = self.kept and self.kept.moved(source, relative_source)
        return self.model_copy(update={"source": source, "relative_source": relative_source, "kept": kept})


class _Versioned(BaseModel):
    version: int


class Record:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries = {entry.source: entry for entry in _read(path)}
        self._adding = threading.Lock()

    def add(self, entry: Entry) -> None:
        """Appending costs the same however long the batch is, and a kill can tear only the last line."""
        with self._adding, writing(self.path), self.path.open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read() != b"\n":
                    file.write(b"\n")
            file.write(_line(entry))
            file.flush()
            self.entries[entry.source] = entry

    def follow(self, sources: Mapping[str, str]) -> None:
        """Recognise scenes that moved along with the record. `sources` gives each one's relative form."""
        unclaimed = {entry.relative_source: key for key, entry in self.entries.items() if key not in sources}
        before = dict(self.entries)
        for source, relative in sources.items():
            if entry := self.entries.pop(source if source in before else unclaimed.get(relative, ""), None):
                self.entries[source] = entry.moved(source, relative)
        if self.entries != before:
            self.compact()  # or a kill would leave lines for both places

    def files(self) -> set[Path]:
        """All that the batch has written, resolved."""
        written = filter(None, (entry.written for entry in self.entries.values()))
        files = [self.path, *(self.path.parent / file for entry in written for file in entry.files.values())]
        return {file.resolve() for file in files}

    def compact(self) -> None:
        """Keep only the line that counts for each scene."""
        partial = self.path.with_name(f".{self.path.name}.partial")
        with writing(self.path):
            with partial.open("wb") as file:
                file.writelines(map(_line, sorted(self.entries.values(), key=lambda entry: entry.name)))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)


@contextmanager
def open_record(folder: Path) -> Iterator[Record]:
    """For one batch at a time."""
    if folder.is_file():
        raise OutputError(f"{folder} is a file. Give the folder that is to hold the maps.")
    with sole_writer(folder / RECORD_NAME):
        record = Record(folder / RECORD_NAME)
        yield record
        record.compact()


def _line(entry: Entry) -> bytes:
    return entry.model_dump_json().encode() + b"\n"


def _read(path: Path) -> Iterator[Entry]:
    with writing(path), suppress(FileNotFoundError), path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            try:
                version = _Versioned.model_validate_json(line).version
                if version > RECORD_VERSION:
                    raise OutputError(
                        f"{path} is a record of version {version}; this geoinfer reads up to "
                        f"{RECORD_VERSION}. Upgrade geoinfer."
                    )
                yield Entry.model_validate_json(line)
            except ValidationError as error:
                # A power cut can leave zeros in place of the last bytes.
                start = line.strip(b"\0\r\n")[: len(_LINE_START)]
                if error.errors()[0]["type"] != "json_invalid" or not _LINE_START.startswith(start):
                    raise OutputError(
                        f"Line {number} of {path} is not from the record of a batch. "
                        "Move that file away, or choose another folder for the maps."
                    ) from error
                logger.debug("Line %d of %s was cut short, and is ignored.", number, path)
