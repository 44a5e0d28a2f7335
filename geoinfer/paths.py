"""Paths as users type them."""

import os
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    """`Path.expanduser` raises on a name such as ~old.tif."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
