"""Which files and folders are scenes. One that cannot be read counts, so that opening it reports why."""

import os
import re
from pathlib import Path, PurePosixPath

from geoinfer.errors import SceneError
from geoinfer.scenes.meaning.labels import is_companion
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.readers import safe
from geoinfer.scenes.readers.band_folder import band_files, holds_bands
from geoinfer.scenes.readers.forms import deliver
from geoinfer.scenes.readers.package import Package
from geoinfer.scenes.readers.sidecars import find_beside
from geoinfer.scenes.readers.suffixes import ITEM_SUFFIXES, RASTER_SUFFIXES, SCENE_SUFFIXES

_OWN_OUTPUT = re.compile(r"\.(map|confidence)\.\w+$")
_QUALITY_FOLDERS = ("QI_DATA", "AUX_DATA", "qi", "auxiliary", "MASKS")


def is_scene(path: Path) -> bool:
    """Whether a file or folder looks like one scene. A folder of scenes, and a map of ours, do not."""
    try:
        return _is_scene_folder(path) if path.is_dir() else _is_scene_file(path)
    except OSError:
        return True


def find_scenes(folder: Path) -> list[Path]:
    """The scenes in a folder and below it, sorted. Links are followed, and each folder is searched once."""
    scenes: list[Path] = []
    failures: list[OSError] = []
    seen: set[Path] = set()
    root, tops = folder.resolve(), [folder]
    # Links wait their turn, so that a folder that is also here under its own name keeps that name.
    for top in tops:
        for name, subfolders, files in os.walk(top, onerror=failures.append):
            parent = Path(name)
            # A link that leads back up would draw in the neighbours of the folder that was named.
            if (real := parent.resolve()) in seen or real in root.parents:
                subfolders.clear()
                continue
            seen.add(real)
            found, below = _search(parent, _visible(parent, files), _visible(parent, subfolders))
            scenes += found
            subfolders[:] = [path.name for path in below if not os.path.islink(path)]  # noqa: PTH114 (never raises)
            tops.extend(path for path in below if path.name not in subfolders)
    return sorted(scenes + [Path(failure.filename) for failure in failures])


def _search(folder: Path, files: list[Path], subfolders: list[Path]) -> tuple[list[Path], list[Path]]:
    """The scenes at one level, and the folders in which there may be more."""
    if not is_scene(folder):
        return list(filter(is_scene, files)), subfolders
    try:
        package = Package.of_folder(folder)
    except OSError:
        return [folder], []
    if _is_product(package):
        return [folder], []
    bands = [path for _, path in band_files(package.paths)]
    own = {PurePosixPath(path).parts[0] for path in (*bands, *(p for p in package.paths if "/" in p))}
    others = [
        path for path in files if path.name not in own and is_scene(path) and not _goes_with_bands(path)
    ]
    return [folder, *others], [path for path in subfolders if path.name not in (*own, *_QUALITY_FOLDERS)]


def _goes_with_bands(path: Path) -> bool:
    """Band files come with their STAC item, pictures, masks, indices and coarser copies."""
    if path.suffix.lower() in ITEM_SUFFIXES or is_companion(path.stem):
        return True
    try:
        return path.suffix.lower() in RASTER_SUFFIXES and len(deliver(path, ReadOptions()).layers) == 1
    except SceneError:
        return False


def _visible(parent: Path, names: list[str]) -> list[Path]:
    return [parent / name for name in sorted(names) if not name.startswith((".", "__MACOSX"))]


def _is_scene_folder(folder: Path) -> bool:
    os.scandir(folder).close()  # a glob takes a locked folder for an empty one
    package = Package.of_folder(folder)
    return _is_product(package) or holds_bands(package)


def _is_product(package: Package) -> bool:
    return package.root.suffix.upper() == ".SAFE" or safe.is_product(package)


def _is_scene_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in ITEM_SUFFIXES:
        from geoinfer.scenes.readers.stac import is_item

        return is_item(path)
    if suffix == ".img" and (find_beside(path, ".hdr") or find_beside(path.with_suffix(""), ".hdr")):
        return False  # ENVI, which is found by its header
    is_link_to_lost_folder = not suffix and path.is_symlink() and not path.exists()
    return is_link_to_lost_folder or (suffix in SCENE_SUFFIXES and not _OWN_OUTPUT.search(path.name))
