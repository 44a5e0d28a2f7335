"""Bringing one map of a batch up to date, and replacing only what the record vouches for."""

import hashlib
import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from geoinfer.batches.record import Claim, Entry, Record
from geoinfer.batches.stac_items import write_item
from geoinfer.errors import OutputError
from geoinfer.maps.fingerprint import digest
from geoinfer.maps.header import MapPaths
from geoinfer.maps.store import discard_store
from geoinfer.maps.writer import MapSource, WriteOptions, write_tiles
from geoinfer.outputs import check_target, writing


@dataclass
class Upkeep:
    """The place of one map in a batch. The time it records runs from its own making."""

    record: Record
    kind: Literal["scene", "mosaic"]
    key: str
    relative_key: str
    name: str
    path: Path
    started: float = field(default_factory=time.perf_counter)

    def refresh(self, source: MapSource, options: WriteOptions, facts: dict[str, Any]) -> dict[str, Any]:
        """Write the map, unless the one on disk came from the same inputs, model and options."""
        earlier = self._written()
        claim = earlier.claim if earlier else None
        vector = self._relative(options.vector) if options.vector else None
        fingerprint = source.fingerprint and digest(source.fingerprint, vector, options.min_area)
        found = _sha256(self.path) if claim and self.path.is_file() else None
        if earlier and claim and found == claim.sha256 and self._is_current(earlier, fingerprint):
            discard_store(self.path)
            if self.record.entries[self.key] is not earlier:
                self.record.add(earlier)
            return self._report(earlier) | {"outcome": "unchanged"}

        is_own = claim is not None and found in (None, claim.sha256, claim.replaced_sha256)
        if claim and not (is_own or options.overwrite):
            raise OutputError(
                f"{self.path} has changed since the batch wrote it. Move it away, or pass --overwrite."
            )
        if options.vector and not (claim and claim.vector == vector):
            check_target(options.vector, options.overwrite)
        item = self.path.with_suffix(".json")
        check_target(item, is_own or options.overwrite, source.inputs)

        def finish(ready: MapPaths, summary: dict[str, Any]) -> None:
            write_item(ready.classes.with_name(item.name), source.header, facts | summary)
            files = {role: self._relative(file) for role, file in (summary["files"] | {"item": item}).items()}
            new_claim = Claim(sha256=_sha256(ready.classes), replaced_sha256=found, vector=vector)
            self._add(
                "mapped", **facts | summary | {"files": files}, fingerprint=fingerprint, claim=new_claim
            )

        write_tiles(
            source, self.path, replace(options, overwrite=is_own or options.overwrite, finishing=finish)
        )
        return self._report(self.record.entries[self.key])

    def give_up(self, outcome: Literal["outside", "failed"], error: str) -> dict[str, Any]:
        """An earlier map stays on disk, and stays the batch's to replace."""
        # A message may hold a file name that is not valid text.
        self._add(outcome, error=error.encode(errors="backslashreplace").decode(), kept=self._written())
        return self._report(self.record.entries[self.key])

    def _written(self) -> Entry | None:
        latest = self.record.entries.get(self.key)
        return latest.written if latest else None

    def _is_current(self, entry: Entry, fingerprint: str | None) -> bool:
        is_whole = all((self.record.path.parent / file).is_file() for file in entry.files.values())
        return fingerprint is not None and entry.fingerprint == fingerprint and is_whole

    def _add(self, outcome: Literal["mapped", "outside", "failed"], **fields: Any) -> None:
        seconds = round(time.perf_counter() - self.started, 3)
        fields |= {"kind": self.kind, "source": self.key, "relative_source": self.relative_key}
        self.record.add(Entry(name=self.name, outcome=outcome, seconds=seconds, **fields))

    def _report(self, entry: Entry) -> dict[str, Any]:
        files = {role: self._located(file) for role, file in entry.files.items()}
        internal = {"version", "kind", "relative_source", "fingerprint", "claim", "kept"}
        return entry.model_dump(mode="json", exclude=internal) | {"files": files}

    def _relative(self, file: str | Path) -> str:
        """Between real folders: `..` leads out of a link's target, not back along the link."""
        return os.path.relpath(
            Path(file).parent.resolve() / Path(file).name, self.record.path.parent.resolve()
        )

    def _located(self, file: str) -> str:
        path = self.record.path.parent / file
        return str(path.parent.resolve() / path.name if ".." in Path(file).parts else path)


def _sha256(path: Path) -> str:
    with writing(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
