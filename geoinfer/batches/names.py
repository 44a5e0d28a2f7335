"""A name for each scene's files that no other scene in the folder has."""

from collections import Counter
from collections.abc import Iterable, Sequence

from geoinfer.batches.record import Entry
from geoinfer.batches.sources import Source
from geoinfer.maps.fingerprint import digest

_UNSAFE = str.maketrans(dict.fromkeys('<>:"/\\|?*' + "".join(map(chr, range(32))), "_"))
# File systems allow 255 bytes, of which suffixes take some.
MAX_NAME_BYTES = 200


def choose_names(sources: Sequence[Source], entries: Iterable[Entry]) -> list[str]:
    """A scene keeps its recorded name. Namesakes get their folder's name in front, or else a hash.

    Case does not tell names apart, because on macOS and Windows it does not tell files apart.
    """
    recorded = {entry.source: entry.name for entry in entries if entry.kind == "scene"}
    candidates = {
        source.key: (_safe(source.name), _safe(f"{source.parent}_{source.name}")) for source in sources
    }
    wanted = Counter(name.casefold() for names in candidates.values() for name in names)
    wanted.update(name.casefold() for name in recorded.values())
    return [
        recorded.get(key)
        or next((name for name in names if wanted[name.casefold()] == 1), f"{names[0]}-{digest(key)[:8]}")
        for key, names in candidates.items()
    ]


def _safe(name: str) -> str:
    short = name.translate(_UNSAFE).lstrip(".").encode(errors="replace")[:MAX_NAME_BYTES]
    return short.decode(errors="ignore") or "scene"
