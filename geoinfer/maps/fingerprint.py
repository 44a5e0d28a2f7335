"""What makes two runs the same job."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from geoinfer.engine.job import MapJob
from geoinfer.scenes.pixels.location import is_url, without_query
from geoinfer.version import __version__

TIMEOUT_SECONDS = 20
CONNECTIONS = 8
# The parameters with which Azure, Amazon and Google sign a URL.
_SIGNING = re.compile(
    r"(s[eiprtv]|sig|spr|sk[a-z]+|x-amz-.*|x-goog-.*|signature|expires|policy|token|.*key.*id)=", re.I
)


def fingerprint(job: MapJob) -> str | None:
    """Changes with anything that could change a tile. None if a change of the pixels could go unnoticed."""
    scene, outline = job.scene, job.area.outline
    # An array remembers the file it was opened from, however it has been changed since.
    if any(hasattr(layer.store, "variable") for layer in scene.delivery.layers):
        return None
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        stamps = list(pool.map(_url_stamp, scene.urls))
    stamps += [file_stamp(Path(file)) for file in scene.files if not is_url(file)]
    if not stamps or None in stamps:
        return None
    return digest(
        __version__,
        stamps,
        (scene.grid.shape, scene.grid.transform[:6], scene.grid.crs and scene.grid.crs.to_wkt()),
        [(band.name, band.scale, band.offset) for band in scene.bands],
        [(decision.subject, decision.value) for decision in scene.decisions],
        scene.pixel_size,
        job.model.sha256,
        replace(job.options, aoi=None, bounds=None, device=job.device),
        None if outline is None else outline.wkb,
    )


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def file_stamp(path: Path) -> tuple[object, ...] | None:
    """The time of the last change of status moves even when a tool restores the time of modification.

    The folder is left out, so that a project may be moved or mounted elsewhere.
    """
    try:
        status = path.stat()
    except OSError:
        return None
    return path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def url_identity(url: str) -> str:
    """The same however the URL is signed, and free of secrets."""
    rest = [part for part in urlsplit(url).query.split("&") if part and not _SIGNING.match(part)]
    return without_query(url) + (f"#{digest(rest)[:12]}" if rest else "")


def _url_stamp(url: str) -> tuple[object, ...] | None:
    from http.client import HTTPException
    from urllib.request import urlopen

    from geoinfer.scenes.readers.stac import web_request

    try:
        request = web_request(url)
        request.add_header("Range", "bytes=0-0")  # a URL signed for GET refuses HEAD
        with urlopen(request, timeout=TIMEOUT_SECONDS) as answer:
            validators = answer.headers["ETag"], answer.headers["Last-Modified"]
            return (
                (url_identity(url), *validators, answer.headers["Content-Range"]) if any(validators) else None
            )
    except (OSError, HTTPException, ValueError):
        return None
