"""Which chips there are, with their labels: class folders, or a CSV manifest."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from geoinfer.errors import LabelError
from geoinfer.labels.legend import class_name
from geoinfer.tables import TABLE_SUFFIXES, read_table

CHIP_SUFFIXES = {".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png"}
SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True)
class LabelledChip:
    """`split` is train, val or test, or None in a set that is not split."""

    path: Path
    label: str
    split: str | None = None


def list_chips(source: Path) -> list[LabelledChip]:
    """From a folder of class folders, a folder of train, val and test folders of those, or a manifest."""
    try:
        if source.is_dir():
            return _list_folder(source)
        if source.suffix.lower() in TABLE_SUFFIXES:
            return _list_manifest(source)
    except OSError as error:
        raise LabelError(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from error
    raise LabelError(
        f"{source} is neither a folder with a sub-folder of chips for each class nor a .csv manifest. "
        "Check the path. To train on a scene, give its labels with --labels."
    )


def _list_folder(source: Path) -> list[LabelledChip]:
    folder = source
    # Archives wrap their class folders in one or more folders of their own.
    while len(inner := _folders(folder)) == 1 and not _chips(inner[0]) and not inner[0].is_symlink():
        folder = inner[0]
    is_split = all(child.name.casefold() in SPLITS for child in inner)
    parts = [(child, SPLITS[child.name.casefold()]) for child in inner] if is_split else [(folder, None)]
    chips = [
        LabelledChip(path, class_name(class_folder.name), split)
        for part, split in parts
        for class_folder in _folders(part)
        for path in _chips(class_folder, pattern="**/*")
    ]
    if not chips:
        raise LabelError(
            f"{source} has no class folders with chips ({', '.join(sorted(CHIP_SUFFIXES))}). Put each "
            "class in a sub-folder of its name. To train on a scene, give its labels with --labels."
        )
    return chips


def _is_shown(path: Path) -> bool:
    return not any(part.startswith((".", "__MACOSX")) for part in path.parts)


def _folders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and _is_shown(path.relative_to(folder)))


def _chips(folder: Path, pattern: str = "*") -> list[Path]:
    files = (path for path in folder.glob(pattern) if path.suffix.lower() in CHIP_SUFFIXES)
    return sorted(path for path in files if _is_shown(path.relative_to(folder)))


def _list_manifest(source: Path) -> list[LabelledChip]:
    """Columns path and label, and optionally split. Paths count from the manifest's folder."""
    table = read_table(source, _is_header, "the columns path and label")
    header = [name.casefold() for name in table.columns]
    if not table.rows:
        raise LabelError(f"{source} lists no chips. Add a row for each.")
    chips: dict[Path, LabelledChip] = {}
    for line, cells in table.rows.items():
        place, row = f"{source}, line {line}", dict(zip(header, cells, strict=True))
        if not (row["path"] and row["label"]):
            raise LabelError(f"{place} lacks a path or a label. Fill it in, or remove the line.")
        if "split" in row and row["split"].casefold() not in SPLITS:
            raise LabelError(f"{place} has the split {row['split']!r}. Write train, val or test.")
        path = source.parent / row["path"].replace("\\", "/")
        if not path.is_file():
            raise LabelError(f"{place}: there is no file {path}. Paths count from the manifest's folder.")
        chip = LabelledChip(
            path.resolve(), class_name(row["label"]), SPLITS.get(row.get("split", "").casefold())
        )
        if chips.setdefault(chip.path, chip) != chip:
            raise LabelError(
                f"{place} lists {path} again with another label or split. Keep one of the lines."
            )
    return list(chips.values())


def _is_header(columns: list[str]) -> bool:
    return {"path", "label"} <= {name.casefold() for name in columns}
