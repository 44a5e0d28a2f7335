"""The README's commands work as they are written, and the docs' links lead somewhere."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_the_readmes_commands(geoinfer, tmp_path, monkeypatch):
    (tmp_path / "sample_scenes").symlink_to(ROOT / "sample_scenes")
    monkeypatch.chdir(tmp_path)
    for line in re.findall(
        r"^geoinfer (?:[a-z]+ sample_scenes|train|export).*", (ROOT / "README.md").read_text(), re.M
    ):
        arguments = shlex.split(line, comments=True)[1:]
        geoinfer(*arguments, *(["--set", "loop.epochs=3"] if arguments[0] == "train" else []))
    made = ["sentinel2.map.tif", "aerial.map.tif", "maps/aerial.map.tif", "indian_pines.map.tif"]
    assert [name for name in (*made, "robustness.html", "pines.onnx") if not Path(name).is_file()] == []


def test_links_between_pages():
    broken = [
        f"{page.name}: {target}"
        for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert broken == []
