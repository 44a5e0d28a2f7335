"""Which reference labels and which map classes mean the same thing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geoinfer.errors import LabelError
from geoinfer.labels.legend import MAX_CLASSES, class_name, loose_name
from geoinfer.models.card import MapClass
from geoinfer.tables import read_table

LEFT_OUT = -1
UNMAPPED_COLOUR = "#ffffff"

Legend = str | Path | Mapping[str | int, str | int | Sequence[str | int] | None]


@dataclass(frozen=True)
class SharedClass:
    """Map classes and reference labels that are judged as one."""

    entries: tuple[MapClass, ...]
    labels: tuple[str, ...]

    @property
    def name(self) -> str:
        has_one_label = len({match_key(label) for label in self.labels}) == 1
        if not self.entries or (len(self.entries) > 1 and has_one_label and not self.labels[0].isdigit()):
            return self.labels[0]
        return self.map_name

    @property
    def map_name(self) -> str:
        return " + ".join(entry.name for entry in self.entries)

    @property
    def colour(self) -> str:
        return self.entries[0].colour if self.entries else UNMAPPED_COLOUR


@dataclass(frozen=True)
class Matching:
    classes: list[SharedClass]

    def of_codes(self, codes: np.ndarray) -> np.ndarray:
        """An index into `classes` for each map code, or LEFT_OUT."""
        table = np.full(256, LEFT_OUT, np.int16)
        for index, shared in enumerate(self.classes):
            table[[entry.code for entry in shared.entries]] = index
        return table[codes]

    def of_labels(self, labels: Iterable[str]) -> np.ndarray:
        table = {label: index for index, shared in enumerate(self.classes) for label in shared.labels}
        return np.array([table.get(label, LEFT_OUT) for label in labels], np.int16)


def match_key(label: str) -> str:
    """Words may differ in case and spacing, but -1 is not 1."""
    return loose_name(label) if any(map(str.isalpha, label)) else label


def match_classes(
    entries: Sequence[MapClass], labels: Iterable[str], legend: Legend | None, source: Path
) -> Matching:
    """A label goes by `legend`, else by name. Without a legend, a number may be a code of the map."""
    labels = sorted(set(labels) - {""})
    if len(labels) > MAX_CLASSES:
        raise LabelError(f"{source} has over {MAX_CLASSES} different labels. Give another --label-field.")
    names = ", ".join(entry.name for entry in entries)
    by_name = {match_key(entry.name): entry for entry in entries} | {entry.name: entry for entry in entries}
    # Where the classes are themselves named by numbers, a number is a name.
    is_numbered = all(entry.name.lstrip("-").isdigit() for entry in entries)
    by_code = {} if is_numbered else {str(entry.code): entry for entry in entries}

    def find(text: str, codes: bool) -> MapClass | None:
        return by_name.get(text) or by_name.get(match_key(text)) or (by_code.get(text) if codes else None)

    # None stands for a label that is left out, and an empty list for one that the map has no class for.
    meanings: dict[str, list[MapClass] | None] = {}
    for label, target in _pairs(legend):
        key, entry = match_key(label), find(target, codes=True)
        if target and not entry and match_key(target) != key:
            raise LabelError(
                f"The legend gives {label} as {target}, which the map lacks. Its classes are: {names}."
            )
        if key in meanings and (meanings[key] is None) != (not target):
            raise LabelError(f"The legend both leaves out {label} and gives it a class. Keep one of the two.")
        meanings[key] = [*(meanings.get(key) or []), *([entry] if entry else [])] if target else None

    own = {label: find(label, codes=legend is None) for label in labels if match_key(label) not in meanings}
    if unknown := [label for label, entry in own.items() if entry is None]:
        raise LabelError(
            f"{source} has labels that are not classes of the map: {', '.join(map(repr, unknown[:12]))}. "
            "Correct them, or say what they mean with --legend, a CSV file with the columns reference "
            f"and map. The map's classes are: {names}."
        )
    links = [SharedClass((entry,), (label,)) for label, entry in own.items() if entry]
    for key, found in meanings.items():
        if found is not None:
            links.append(
                SharedClass(tuple(found), tuple(label for label in labels if match_key(label) == key))
            )
    return Matching(_joined([*(SharedClass((entry,), ()) for entry in entries), *links]))


def _joined(links: Sequence[SharedClass]) -> list[SharedClass]:
    """Links that share a map class become one class, in the place of the first."""
    classes: list[SharedClass] = []
    for link in links:
        touching = [shared for shared in classes if set(shared.entries) & set(link.entries)]
        place = classes.index(touching[0]) if touching else len(classes)
        entries = dict.fromkeys(entry for shared in (*touching, link) for entry in shared.entries)
        labels = tuple(label for shared in (*touching, link) for label in shared.labels)
        classes = [shared for shared in classes if shared not in touching]
        if entries or labels:
            classes.insert(place, SharedClass(tuple(entries), labels))
    return classes


def _pairs(legend: Legend | None) -> list[tuple[str, str]]:
    """Each label with a map class, or with "" if it is left out."""
    if legend is None:
        return []
    if isinstance(legend, Mapping):
        return [
            (class_name(label), "" if target is None else class_name(target))
            for label, targets in legend.items()
            for target in (targets if isinstance(targets, list | tuple) else [targets])
        ]
    wanted = ("reference", "map")
    table = read_table(
        Path(legend),
        lambda columns: set(wanted) <= set(map(str.casefold, columns)),
        "the columns reference and map",
    )
    label, target = ([name.casefold() for name in table.columns].index(name) for name in wanted)
    return [
        (class_name(cells[label]), class_name(cells[target])) for cells in table.rows.values() if cells[label]
    ]
