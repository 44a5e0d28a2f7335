"""What makes two runs the same job."""

import hashlib
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from geoinfer.engine.job import MapJob
from geoinfer.version import __version__


def fingerprint(job: MapJob) -> str:
    """Changes with anything that could change a tile. Pixels that are not in local files never match."""
    scene, outline = job.scene, job.area.outline
    files = [Path(file) for file in scene.files]
    if not files or not all(file.exists() for file in files):
        return uuid4().hex
    stamps = [
        (str(file.resolve()), (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for file in files
    ]
    facts = (
        __version__,
        stamps,
        [(band.name, band.scale, band.offset) for band in scene.bands],
        scene.decisions,
        scene.pixel_size,
        job.model.sha256,
        replace(job.options, aoi=None, device=job.device),
        None if outline is None else outline.wkb,
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
