"""From what the user names to the scenes of a batch."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from geoinfer.batches.item_collections import FoundItem, read_collection
from geoinfer.errors import SceneError
from geoinfer.maps.fingerprint import url_identity
from geoinfer.paths import expand_home
from geoinfer.scenes import ReadOptions, Scene, find_scenes, is_scene, open_scene
from geoinfer.scenes.limits import read_metadata
from geoinfer.scenes.pixels.location import is_url, without_query
from geoinfer.scenes.readers.suffixes import ITEM_SUFFIXES, SCENE_SUFFIXES
from geoinfer.text import decode_text

LIST_SUFFIXES = (".txt", ".lst", ".list")
_SCHEME = re.compile(r"\w{2,}://")
_SUFFIX = re.compile(rf"(\.SAFE)?(\.SAFE|{'|'.join(map(re.escape, SCENE_SUFFIXES + ITEM_SUFFIXES))})$", re.I)


@dataclass(frozen=True)
class Source:
    """`key` is what the record knows the scene by. `name` and `parent` are what its files are named after.

    `path` is the local file or folder that `key` ends in, if any.
    """

    key: str
    name: str
    parent: str
    scene: str | Path | FoundItem
    path: str = ""

    def key_from(self, folder: Path) -> str:
        """The key that stays the same when the scene and `folder` move together."""
        try:
            return self.key.removesuffix(self.path) + os.path.relpath(self.path, _as_text(folder))
        except ValueError:  # no path, or one on another drive
            return self.key

    def open(self, options: ReadOptions) -> Scene:
        if isinstance(self.scene, Path) and self.scene.is_dir() and not is_scene(self.scene):
            raise SceneError(f"{self.scene} holds no scenes. Check the path, or the download.")
        return open_scene(self.scene.parse() if isinstance(self.scene, FoundItem) else self.scene, options)


def find_sources(named: Iterable[Any]) -> list[Source]:
    """Each scene once, in the order given.

    A scene that does not exist is kept, to fail on its own like any other bad one.
    """
    found: dict[str, Source] = {}
    for entry in named:
        try:
            for source in _expand(entry):
                same = os.path.realpath(source.scene) if isinstance(source.scene, Path) else source.key
                found.setdefault(same, source)
        except OSError as error:
            raise SceneError(
                f"Cannot read {error.filename or entry}: {error.strerror}. Check the path and permissions."
            ) from error
    return list(found.values())


def _expand(entry: Any, in_list: bool = False) -> Iterator[Source]:
    if not isinstance(entry, str | os.PathLike):
        yield _of_item(FoundItem.of(entry))
        return
    text = os.fspath(entry)
    path = expand_home(text)
    if not text:
        raise SceneError("The name of a scene is empty. Give a file, a folder or a URL.")
    # A list of URLs is not fetched line by line only to learn that each is one scene.
    if (
        not (in_list and is_url(text))
        and (items := read_collection(text if is_url(text) else path)) is not None
    ):
        yield from map(_of_item, items)
    elif is_url(text):
        place = PurePosixPath(unquote(urlsplit(text).path))
        yield Source(url_identity(text), _SUFFIX.sub("", place.name), place.parent.name, text)
    elif path.suffix.lower() in LIST_SUFFIXES and not in_list:
        for listed in _read_list(path):
            yield from _expand(listed, in_list=True)
    elif path.is_dir():
        # One with no scene in it may be a download that failed, so it is reported like a bad scene.
        yield from map(_of_path, find_scenes(path) or [path])
    else:
        # Path would turn the s3:// of a bucket into a folder, and the scene reader has advice on buckets.
        yield _of_path(text if _SCHEME.match(text) else path)


def _of_path(path: Path | str) -> Source:
    shown = without_query(path) if isinstance(path, str) else path
    absolute = Path(os.path.abspath(shown))  # noqa: PTH100 (a link keeps its own name)
    key = _as_text(absolute)
    return Source(key, _SUFFIX.sub("", absolute.name), absolute.parent.name, path, key)


def _as_text(path: Path) -> str:
    """A name need not be valid text, and the record must be."""
    return os.fsencode(path.absolute()).decode(errors="backslashreplace")


def _of_item(item: FoundItem) -> Source:
    """Its key is the same in every search that finds it. Ids alone repeat between providers."""
    folder = item.asset_folder
    return Source(f"{item.id} in {folder}", item.id, item.collection, item, "" if is_url(folder) else folder)


def _read_list(path: Path) -> Iterator[str | Path]:
    """One scene a line. Blank lines and those that start with # are passed over."""
    text = decode_text(read_metadata(path))
    if "\0" in text:
        raise SceneError(f"{path} is not text. Save the list as UTF-8, with one scene on each line.")
    for line in text.splitlines():
        listed = line.strip()
        if listed.startswith("#") or not listed:
            continue
        listed = re.sub(r"""^(["'])(.*)\1$""", r"\2", listed)
        yield listed if _SCHEME.match(listed) or not listed else _locate(expand_home(listed), path)


def _locate(listed: Path, list_path: Path) -> Path:
    """People write paths from the list's folder, and `ls` or `find` write them from the current one."""
    beside = list_path.parent / listed
    if listed.exists() and beside.exists() and not listed.samefile(beside):
        raise SceneError(
            f"{list_path} names {listed}, which exists both here and in {list_path.parent}. "
            "Write absolute paths in the list."
        )
    return listed if listed.exists() else beside
