"""STAC item collections, such as the saved result of a search."""

from __future__ import annotations

import json
import logging
import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from geoinfer.errors import SceneError
from geoinfer.maps.fingerprint import digest, url_identity
from geoinfer.scenes.limits import check_bytes
from geoinfer.scenes.pixels.location import Location, is_url, without_query
from geoinfer.scenes.readers.suffixes import ITEM_SUFFIXES, WINDOWED_SUFFIXES

if TYPE_CHECKING:
    import pystac

logger = logging.getLogger(__name__)

MAX_COLLECTION_BYTES = 512 * 2**20


@dataclass(frozen=True)
class FoundItem:
    """An item that is parsed only when its turn comes, so that a damaged one fails alone."""

    content: Any
    base: str

    @classmethod
    def of(cls, item: pystac.Item) -> FoundItem:
        if not hasattr(item, "assets"):
            raise SceneError(f"A {type(item).__name__} cannot be in a batch. Give paths, URLs or STAC items.")
        return cls(item.to_dict(transform_hrefs=False), item.get_self_href() or "")

    @property
    def id(self) -> str:
        return str(_members(self.content).get("id") or f"item-{digest(self.content)[:8]}")

    @property
    def collection(self) -> str:
        return str(_members(self.content).get("collection") or "item")

    @property
    def asset_folder(self) -> str:
        assets = _members(_members(self.content).get("assets")).values()
        href = min((str(_members(asset).get("href")) for asset in assets), default="")
        if "://" not in href:
            href = posixpath.join(posixpath.dirname(self.base), href)
        place = url_identity(href) if is_url(href) else posixpath.normpath(href)
        return posixpath.dirname(place)

    def parse(self) -> pystac.Item:
        import pystac

        try:
            item = pystac.Item.from_dict(self.content | {"links": []}, migrate=False)
        except (
            pystac.STACError,
            pystac.STACTypeError,
            AttributeError,
            KeyError,
            TypeError,
            ValueError,
        ) as error:
            raise SceneError(
                f"{self.id} is not a valid STAC item ({type(error).__name__}: {str(error)[:200]}). "
                "Save the search again."
            ) from error
        item.set_self_href(self.base or None)
        return item


def read_collection(place: str | Path) -> list[FoundItem] | None:
    """The items at a URL or in a file. None for anything but a collection: the scene readers judge that."""
    shown = str(place) if isinstance(place, Path) else without_query(place)
    try:
        document = _members(json.loads(_content(place) or b"null"))
    except (ValueError, RecursionError):
        return None
    if not isinstance(document.get("features"), list):
        return None
    if _link(document, "next"):
        logger.warning("%s is one page of a longer search. Only its own items are mapped.", shown)
    base = str(place.absolute()) if isinstance(place, Path) else place
    # An item from the network must not lead to this computer's files.
    return [
        FoundItem(
            item, own if is_url(own := _link(item, "self")) or (own[:1] == "/" and not is_url(base)) else base
        )
        for item in document["features"]
    ]


def _content(place: str | Path) -> bytes | None:
    if isinstance(place, Path):
        if place.suffix.lower() not in ITEM_SUFFIXES or not place.is_file():
            return None
        check_bytes(str(place), "the collection", place.stat().st_size, MAX_COLLECTION_BYTES, "Split it up.")
        return place.read_bytes()
    if posixpath.splitext(urlsplit(place).path)[1].lower() in WINDOWED_SUFFIXES:
        return None

    from geoinfer.scenes.readers.stac import download_json

    try:
        return download_json(Location.of_url(place))
    except SceneError:
        return None  # it fails again in its turn, without stopping the other scenes


def _link(document: Any, relation: str) -> str:
    links = _members(document).get("links")
    found = (
        link
        for link in map(_members, links if isinstance(links, list) else ())
        if link.get("rel") == relation
    )
    return str(next(found, {}).get("href", ""))


def _members(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
