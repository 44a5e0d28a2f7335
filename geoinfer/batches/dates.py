"""When a scene was taken. A STAC item must say, and a raster seldom does."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from geoinfer.batches.item_collections import FoundItem
from geoinfer.batches.sources import Source
from geoinfer.scenes.limits import read_metadata

# In the name of a Sentinel-2 product, the first date is the sensing and the second the processing.
_IN_NAME = re.compile(r"(?<!\d)(?:19[789]|20\d)\d(-?)\d\d\1\d\d(?:T\d{6})?(?!\d)")


def acquisition_time(source: Source) -> str | None:
    """From the scene's own STAC item, or else from its name or its folder's. Call it once the scene opens."""
    item = source.scene.content if isinstance(source.scene, FoundItem) else {}
    if isinstance(source.scene, Path) and source.scene.suffix.lower() in (".json", ".geojson"):
        item = json.loads(read_metadata(source.scene))
    stated = [str(item.get("properties", {}).get(field)) for field in ("datetime", "start_datetime")]
    for text in stated + [match[0] for match in _IN_NAME.finditer(f"{source.name} {source.parent}")]:
        with suppress(ValueError):
            time = datetime.fromisoformat(text)
            return stac_time(time if time.tzinfo else time.replace(tzinfo=UTC))
    return None


def stac_time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
