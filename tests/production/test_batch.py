"""`geoinfer batch`: what it finds, what it writes, and what a second run does."""

import json
import os
import shutil
import signal
import sys

import numpy as np
import pystac
import pytest
import rasterio
from pystac.extensions.classification import ClassificationExtension

import geoinfer as library
from interruptions import (
    PUBLISHING,
    STORING_A_TILE,
    TIDYING_UP,
    contents,
    finish,
    patchwork,
    start,
    wait_until_paused,
)
from toys import RGB, UTM, dense_model, painted, read_map, write_scene


@pytest.fixture
def scenes(tmp_path):
    for seed, name in enumerate("abc"):
        patchwork(tmp_path / "scenes" / f"{name}.tif", seed, (64, 96))
    return tmp_path / "scenes"


@pytest.fixture
def batch(geoinfer, toy, tmp_path):
    """Run a batch into `maps`, and give each scene's outcome by its name."""

    def run(*arguments, status=0):
        result = geoinfer("batch", "-o", tmp_path / "maps", *toy, "--json", *arguments, status=status)
        run.errors, run.json = result.stderr, result.json
        return result.json and {scene["name"]: scene["outcome"] for scene in result.json["scenes"]}

    return run


def records(folder):
    return {
        entry["name"]: entry for entry in map(json.loads, (folder / "batch.jsonl").read_text().splitlines())
    }


def rasters(folder):
    return {name: content for name, content in contents(folder).items() if name.endswith(".tif")}


def test_real_scenes_get_the_maps_of_classify_and_a_bad_one_is_named(geoinfer, sample, tmp_path):
    (scenes := tmp_path / "scenes").mkdir()
    shutil.copy(sample, scenes / "first.tif")
    (scenes / "second.tif").write_bytes(sample.read_bytes()[:400_000])
    shutil.copy(sample, scenes / "third.tif")
    result = geoinfer("batch", scenes, "-o", tmp_path / "maps", status=1)
    alone = geoinfer("classify", scenes / "first.tif", "-o", tmp_path / "first.map.tif", "--json").json

    assert f"{scenes / 'second.tif'}" in result.stderr and "truncated" in result.stderr
    assert "2 mapped, 1 failed" in result.stdout
    endings = ("tif", "tif.aux.xml", "png", "json")
    expected = {f"{name}.map.{ending}" for name in ("first", "third") for ending in endings}
    assert set(contents(tmp_path / "maps")) == expected | {"batch.jsonl"}
    assert (tmp_path / "maps" / "first.map.tif").read_bytes() == (tmp_path / "first.map.tif").read_bytes()
    record = records(tmp_path / "maps")
    assert [entry["outcome"] for entry in record.values()] == ["mapped", "failed", "mapped"]
    assert (record["first"]["model"], record["first"]["classes"]) == (alone["model"], alone["classes"])
    assert record["first"]["seconds"] > 0


def test_a_second_run_redoes_only_what_failed_or_changed(batch, scenes, tmp_path):
    whole = (scenes / "b.tif").read_bytes()
    (scenes / "b.tif").write_bytes(whole[:500])
    assert batch(scenes, status=1) == {"a": "mapped", "b": "failed", "c": "mapped"}
    (scenes / "b.tif").write_bytes(whole)
    assert batch(scenes) == {"a": "unchanged", "b": "mapped", "c": "unchanged"}

    before = contents(tmp_path / "maps")
    assert set(batch(scenes, "--overwrite", "--workers", 1).values()) == {"unchanged"}
    assert contents(tmp_path / "maps") == before

    write_scene(scenes / "a.tif", painted(np.full((64, 96), 3)))
    (tmp_path / "maps" / "c.map.png").unlink()
    assert batch(scenes) == {"a": "mapped", "b": "unchanged", "c": "mapped"}
    assert (read_map(tmp_path / "maps" / "a.map.tif") == 3).all()
    assert set(batch(scenes, "--confidence").values()) == {"mapped"}
    assert set(batch(scenes, "--model", dense_model(tmp_path / "other.onnx", gain=10.0)).values()) == {
        "mapped"
    }
    assert not list((tmp_path / "maps").glob("*.confidence.tif"))


def test_a_project_that_has_moved_is_recognised(geoinfer, toy, tmp_path):
    def outcomes(project, maps="maps"):
        named = (project / "scenes", project / "search.json")
        options = ("-o", project / maps, "--mosaic", project / maps / "all.tif", *toy, "--json")
        result = geoinfer("batch", *named, *options).json
        return {entry["name"]: entry["outcome"] for entry in [*result["scenes"], result["mosaic"]]}

    old, new = tmp_path / "old", tmp_path / "elsewhere"
    for seed, place in enumerate(("scenes/2023/tile.tif", "scenes/2024/tile.tif", "assets/one.tif")):
        patchwork(old / place, seed, (64, 96))
    search = {"type": "FeatureCollection", "features": [stac_item("one", "assets/one.tif")]}
    (old / "search.json").write_text(json.dumps(search))
    names, maps = list(outcomes(old)), rasters(old / "maps")

    old.rename(new)
    assert outcomes(new) == dict.fromkeys(names, "unchanged")
    assert rasters(new / "maps") == maps
    assert len((new / "maps" / "batch.jsonl").read_text().splitlines()) == len(names)
    (new / "deeper").mkdir()
    (new / "maps").rename(new / "deeper" / "maps")
    assert outcomes(new, "deeper/maps") == dict.fromkeys(names, "unchanged")


def test_a_mistyped_option_costs_no_redoing(batch, scenes, tmp_path):
    batch(scenes)
    before = contents(tmp_path / "maps")
    for _ in range(2):
        assert set(batch(scenes, "--bands", "B04", status=1).values()) == {"failed"}
    assert set(batch(scenes).values()) == {"unchanged"}
    assert contents(tmp_path / "maps") == before


def test_a_mosaic_stays_up_to_date_when_the_folder_is_a_link(batch, scenes, tmp_path):
    (target := tmp_path / "disk" / "deep").mkdir(parents=True)
    (tmp_path / "maps").symlink_to(target)
    for outcome in ("mapped", "unchanged"):
        batch(scenes / "a.tif", "--mosaic", tmp_path / "all.tif")
        assert batch.json["mosaic"]["outcome"] == outcome
        assert (tmp_path / "all.tif").samefile(batch.json["mosaic"]["files"]["map"])


def test_the_mosaic_never_replaces_an_input(batch, scenes, tmp_path):
    search = tmp_path / "search.json"
    search.write_text(json.dumps({"type": "FeatureCollection", "features": [stac_item("a", "scenes/a.tif")]}))
    before = contents(scenes), search.read_text()
    for source, mosaic in ((scenes, scenes / "a.tif"), (search, tmp_path / "search.tif")):
        batch(source, "--mosaic", mosaic, "--overwrite", status=1)
        assert "is one of the inputs" in batch.errors
    assert (contents(scenes), search.read_text()) == before


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every name is valid text")
def test_a_name_that_is_not_text_stops_no_other_scene(batch, scenes):
    (scenes / "a.tif").rename(scenes / os.fsdecode(b"M\xfcritz.tif"))
    (scenes / os.fsdecode(b"empty\xfc.tif")).touch()
    assert batch(scenes, status=1).items() > {"b": "mapped", "c": "mapped"}.items()
    assert batch(scenes, status=1)["b"] == "unchanged"


def test_only_maps_in_its_own_record_are_replaced(batch, scenes, tmp_path):
    (maps := tmp_path / "maps").mkdir()
    (maps / "a.map.tif").write_text("not the batch's")
    assert batch(scenes, status=1) == {"a": "failed", "b": "mapped", "c": "mapped"}
    (maps / "b.map.tif").write_text("edited by hand")
    (maps / "c.fields.gpkg").write_text("not the batch's")

    for _ in range(2):
        assert set(batch(scenes, "--vector", "fields.gpkg", status=1).values()) == {"failed"}
    assert "b.map.tif has changed since the batch wrote it" in batch.errors
    assert (maps / "a.map.tif").read_text() == (maps / "c.fields.gpkg").read_text() == "not the batch's"
    assert (maps / "b.map.tif").read_text() == "edited by hand"
    assert set(batch(scenes, "--vector", "fields.gpkg", "--overwrite").values()) == {"mapped"}
    assert (maps / "c.fields.gpkg").read_bytes().startswith(b"SQLite")


def test_namesakes_keep_apart_and_keep_their_names(batch, tmp_path):
    def scene(place, code):
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        return write_scene(tmp_path / place, painted(np.full((16, 16), code)))

    def codes():
        return {scene["source"]: read_map(scene["files"]["map"]).max() for scene in batch.json["scenes"]}

    early = scene("2022/tile.tif", 1)
    assert batch(early) == {"tile": "mapped"}
    later = [scene("2023/tile.tif", 2), scene("2024/TILE.tif", 3), scene("old/2024/tile.tif", 1)]
    outcomes = batch(*later, early, tmp_path / "2022")
    assert outcomes["tile"] == "unchanged" and outcomes["2023_tile"] == "mapped"
    assert len({name.lower() for name in outcomes}) == 4
    assert codes() == dict(zip(map(str, [*later, early]), (2, 3, 1, 1), strict=True))
    assert batch(later[0]) == {"2023_tile": "unchanged"}


def test_a_folder_of_bands_is_one_scene_and_maps_are_not_scenes(geoinfer, toy, scenes):
    (bands := scenes / "deeper" / "delivery").mkdir(parents=True)
    for plane, band in zip(painted(np.full((32, 32), 2)), RGB, strict=True):
        write_scene(bands / f"{band}.tif", plane[None], bands=(band,))
    (scenes / "notes.txt").write_text("not a list, since nobody named it")
    command = ("batch", scenes, "-o", scenes, *toy, "--json")

    first = geoinfer(*command, "--mosaic", scenes / "all.tif").json
    assert [scene["name"] for scene in first["scenes"]] == ["a", "b", "c", "delivery"]
    assert (read_map(scenes / "delivery.map.tif") == 2).all()
    second = geoinfer(*command, "--confidence").json
    assert (second["unchanged"], len(second["scenes"])) == (4, 4)
    as_a_shell_expands = geoinfer(
        "batch", *scenes.glob("*.tif"), *command[2:], "--mosaic", scenes / "all.tif"
    )
    assert len(as_a_shell_expands.json["scenes"]) == 3


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
def test_a_list_as_people_save_it(batch, scenes, tmp_path, monkeypatch, encoding, newline):
    monkeypatch.chdir(tmp_path)
    (scenes / "c.tif").rename(scenes / "Müritz see.tif")
    lines = [
        "a.tif",
        "",
        "# from ls",
        "  scenes/b.tif\t",
        f'"{scenes / "Müritz see.tif"}"',
        "a.tif",
        "lost.tif",
    ]
    (scenes / "list.txt").write_text("\n".join(lines), encoding, newline=newline)
    expected = {"a": "mapped", "b": "mapped", "Müritz see": "mapped", "lost": "failed"}
    assert batch("scenes/list.txt", status=1) == expected


def test_an_ambiguous_line_of_a_list_is_refused(batch, scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patchwork(tmp_path / "a.tif")
    (scenes / "list.txt").write_text("a.tif")
    batch(scenes / "list.txt", status=1)
    assert "exists both here and in" in batch.errors


def stac_item(name, href):
    properties = {"datetime": "2023-08-15T10:20:30+02:00"}
    assets = {"image": {"href": href, "type": "image/tiff"}}
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": name,
        "geometry": None,
        "properties": properties,
        "links": [],
        "assets": assets,
    }


def test_an_item_collection_with_a_damaged_item(batch, toy, scenes, tmp_path):
    features = [stac_item("one", "scenes/a.tif"), {"id": "broken"}, stac_item("../two", "scenes/b.tif"), 7]
    search = tmp_path / "search.json"
    search.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    outcomes = batch(search, status=1)
    assert list(outcomes.values()) == ["mapped", "failed", "mapped", "failed"]
    assert set(rasters(tmp_path / "maps")) == {"one.map.tif", "_two.map.tif"}
    assert "unexpected" not in batch.errors
    item = pystac.Item.from_file(tmp_path / "maps" / "one.map.json")
    assert item.properties["datetime"] == "2023-08-15T08:20:30Z"

    # Python finds the same scene in the record, from another search.
    found = pystac.ItemCollection([pystac.Item.from_dict(stac_item("one", str(scenes / "a.tif")))])
    again = library.batch(found, tmp_path / "maps", toy[1], scale=0.0001, offset=0.0)
    assert again["ok"] and again["unchanged"] == 1


def test_the_stac_item_describes_the_map(batch, tmp_path):
    classes = np.repeat([[1] * 8 + [3] * 24], 16, axis=0)
    scene = write_scene(tmp_path / "S2B_20240229T154709_20240301T000000.tif", painted(classes))
    batch(scene, "--model", dense_model(tmp_path / "m.onnx", classes=["Bare soil", "b", "Water"]))
    item = pystac.Item.from_file(tmp_path / "maps" / f"{scene.stem}.map.json")

    assert item.properties["datetime"] == "2024-02-29T15:47:09Z"
    assert (item.properties["proj:code"], item.properties["proj:transform"]) == ("EPSG:32618", list(UTM[:6]))
    # Easting 500 km is the central meridian, 75 W, and 320 m there is 0.00356 degrees.
    assert item.bbox == pytest.approx([-75, 36.14327, -74.99644, 36.14472], abs=2e-5)
    x, y = np.array(item.geometry["coordinates"][0]).T
    assert (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() > 0
    legend = ClassificationExtension.ext(item.assets["map"]).classes
    assert [(entry.value, entry.name, entry.count) for entry in legend] == [
        (0, "nodata", None),
        (1, "Bare_soil", 128),
        (2, "b", 0),
        (3, "Water", 384),
    ]
    with rasterio.open(item.assets["map"].get_absolute_href()) as raster:
        assert bytes(raster.colormap(1)[3][:3]).hex().upper() == legend[3].color_hint


def test_scenes_outside_the_area_are_passed_over(batch, scenes):
    patchwork(scenes / "c.tif", transform=UTM @ UTM.translation(5000, 0))
    area = ("--bounds", 500_100, 3_999_700, 500_400, 3_999_900)
    assert batch(scenes, *area) == {"a": "mapped", "b": "mapped", "c": "outside"}
    assert batch(scenes / "c.tif", *area, status=1) == {"c": "outside"}


def test_what_cannot_start_is_one_clear_error(batch, scenes, tmp_path):
    (tmp_path / "empty.txt").touch()
    (tmp_path / "empty").mkdir()
    for arguments, words in [
        ((tmp_path / "empty.txt",), "no scenes"),
        ((tmp_path / "empty",), "holds no scenes"),
        ((tmp_path / "lost.txt",), "No such file"),
        ((scenes, "--model", "lost.onnx"), "Cannot read the model"),
        ((scenes, "--aoi", "lost.gpkg"), "does not exist"),
        ((scenes, "--mosaic", tmp_path / "all.tif", "--vector", "all.kml"), "Cannot write polygons"),
        ((scenes, "--mosaic", "all.png"), "end its name in .tif"),
        ((scenes, "--mosaic", tmp_path / "maps" / "a.map.tif"), "a scene's own map"),
        ((scenes, "-o", scenes / "a.tif"), "is a file"),
    ]:
        batch(*arguments, status=1)
        assert words in batch.errors and len(batch.errors.splitlines()) == 1


def test_a_record_that_is_torn_newer_or_foreign(batch, scenes, tmp_path):
    batch(scenes / "a.tif")
    record = tmp_path / "maps" / "batch.jsonl"
    whole = record.read_text()
    record.write_text(whole + whole[:100])
    assert batch(scenes) == {"a": "unchanged", "b": "mapped", "c": "mapped"}
    for text, words in [('{"version":2}\n', "Upgrade"), ('{"prompt": "hello"}\n', "not from the record")]:
        record.write_text(text)
        batch(scenes, "--overwrite", status=1)
        assert words in batch.errors and record.read_text() == text


@pytest.mark.parametrize(
    ("stop", "moment", "count", "finished"),
    [
        (signal.SIGKILL, STORING_A_TILE, 24 + 15, 24 + 14),
        (signal.SIGTERM, STORING_A_TILE, 24 + 5, 24 + 5),
        (signal.SIGKILL, PUBLISHING, 5 + 3, 2 * 24),
        (signal.SIGKILL, TIDYING_UP, 4, 2 * 24),
        (signal.SIGKILL, STORING_A_TILE, 3 * 24 + 1, 3 * 24),
    ],
)
def test_a_stopped_batch_goes_on(geoinfer, toy, scenes, tmp_path, stop, moment, count, finished):
    def command(folder):
        options = ("--tile-size", 16, "--workers", 1, "--json")
        return ("batch", scenes, "-o", folder, "--mosaic", folder / "all.tif", *toy, *options)

    geoinfer(*command(tmp_path / "clean"))
    status, _, _ = finish(start(*command(tmp_path / "maps"), signal=stop, at=moment, count=count))
    assert status == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert rasters(tmp_path / "maps").items() < rasters(tmp_path / "clean").items()

    result = geoinfer(*command(tmp_path / "maps")).json
    spared = [
        scene["tiles" if scene["outcome"] == "unchanged" else "tiles_resumed"] for scene in result["scenes"]
    ]
    assert sum(spared) >= finished
    assert rasters(tmp_path / "maps") == rasters(tmp_path / "clean")
    assert set(contents(tmp_path / "maps")) == set(contents(tmp_path / "clean"))


def test_two_batches_cannot_share_a_folder(batch, toy, scenes, tmp_path):
    process = start("batch", scenes, "-o", tmp_path / "maps", *toy, signal=signal.SIGSTOP, at=STORING_A_TILE)
    try:
        wait_until_paused(process)
        batch(scenes, status=1)
    finally:
        process.send_signal(signal.SIGCONT)
    assert "Another geoinfer is writing" in batch.errors
    assert finish(process)[0] == 0
