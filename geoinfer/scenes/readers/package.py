"""The files of a folder or a zip, behind one interface."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from geoinfer.errors import SceneError
from geoinfer.scenes import limits
from geoinfer.scenes.pixels.location import ZIP_ERRORS, Location
from geoinfer.scenes.readers.sidecars import locate_file

# Beside the folder itself: the layouts of ESA's products and of their tiles on AWS.
_PLACES = (
    "*",
    "R[126]0m/*",
    "IMG_DATA/*",
    "IMG_DATA/R[126]0m/*",
    "GRANULE/*/IMG_DATA/*",
    "GRANULE/*/IMG_DATA/*/*",
)


@dataclass(frozen=True)
class Package:
    """`paths` are sorted and relative to `root`. `members` is None for a folder."""

    root: Path
    paths: tuple[str, ...]
    members: dict[str, zipfile.ZipInfo] | None = None

    @classmethod
    def of_folder(cls, root: Path) -> Self:
        paths = (path.relative_to(root).as_posix() for place in _PLACES for path in root.glob(place))
        return cls(root, tuple(sorted(filter(_is_visible, paths))))

    @classmethod
    def of_zip(cls, root: Path) -> Self:
        try:
            with zipfile.ZipFile(root) as archive:
                members = {info.filename: info for info in archive.infolist() if not info.is_dir()}
        except ZIP_ERRORS as error:
            raise SceneError(f"{root} is truncated or is not a zip ({error}). Download it again.") from error
        return cls(root, tuple(sorted(filter(_is_visible, members))), members)

    @property
    def source(self) -> str:
        return str(self.root)

    @property
    def name(self) -> str:
        return re.sub(r"(\.SAFE)?(\.zip)?$", "", self.root.resolve().name, flags=re.IGNORECASE)

    def locate(self, path: str) -> Location:
        if self.members is None:
            return locate_file(self.root / path)
        member = self.members[path]
        limits.check_bytes(self.source, path, member.file_size, limits.MAX_UNPACKED_BYTES, "Unzip it first.")
        return Location.of_member(self.root, member)

    def read_metadata(self, path: str) -> bytes:
        if self.members is None:
            return limits.read_metadata(self.root / path)
        try:
            with zipfile.ZipFile(self.root) as archive, archive.open(path) as member:
                return limits.read_bounded(member, f"{self.source}/{path}")
        except ZIP_ERRORS as error:
            raise SceneError(
                f"Cannot unpack {path} from {self.source}: {error}. Download it again."
            ) from error


def _is_visible(path: str) -> bool:
    """macOS leaves a `._` twin of every file."""
    return not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(path).parts)
