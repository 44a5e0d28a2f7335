"""The forms that a reference and its legend come in."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.features import rasterize

import geoinfer as api
from toys import read_map
from trust_files import AWKWARD, EQUAL_AREA, Page, write_classes, write_rows

NAMES = ["Forêt", "Sea Lake", "Crop"]
CLEAN = """longitude,latitude,class
10.005,49.995,Forêt
10.015,49.995,Forêt
10.015,49.985,Sea Lake
10.025,49.995,Crop
"""
MATRIX = [[1, 0, 0], [1, 1, 0], [0, 0, 1]]
SAVED = {
    "byte order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "European Excel": CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "separator hint": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "title and empty rows": ("Field visit, May\n,,\n" + CLEAN.replace("\n", ",,\n") + ",,\n\n").encode(),
    "invisible characters": CLEAN.replace("Sea Lake", "Sea\N{NO-BREAK SPACE}Lake").encode(),
    "other headings": CLEAN.replace("longitude,latitude,class", " Lon (deg), LAT ,Class ").encode(),
    "degrees as x and y": CLEAN.replace("longitude,latitude", "X,Y").encode(),
    "labels as typed": CLEAN.replace("Sea Lake", " sealake ").replace("Crop", '"CROP"').encode(),
    "codes": CLEAN.replace("Forêt", "1").replace("Sea Lake", "2.0").replace("Crop", "03").encode(),
}


@pytest.fixture
def stripes(tmp_path):
    place = {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 10, 0, -0.01, 50)}
    return write_classes(tmp_path / "map.tif", [[1, 2, 3, 0]] * 2, NAMES, **place)


@pytest.fixture
def assess(geoinfer, stripes, tmp_path):
    def run(content, *options, status=0):
        (tmp_path / "points.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return geoinfer(
            "assess", stripes, "--reference", tmp_path / "points.csv", "--json", *options, status=status
        )

    return run


@pytest.mark.parametrize("form", SAVED)
def test_a_csv_file_as_it_is_really_saved(assess, form):
    assert assess(SAVED[form]).json["error_matrix"] == MATRIX


def test_a_map_whose_names_have_accents_as_separate_characters(assess, stripes):
    with rasterio.open(stripes, "r+") as raster:
        raster.update_tags(CLASS_NAMES=raster.tags()["CLASS_NAMES"].replace("\\u00ea", "e\\u0302"))
    result = assess(CLEAN).json
    assert result["classes"][0]["name"] != "Forêt" and result["error_matrix"] == MATRIX


def test_an_empty_file_gets_one_message(assess):
    [message] = assess(b"", status=1).stderr.splitlines()
    assert "needs a header line" in message


def test_projected_coordinates_with_grouped_digits(tmp_path):
    path = write_classes(tmp_path / "map.tif", [[1, 2, 3]], NAMES)
    rows = [
        ("4,321,015.0", "3,209,985", "Forêt"),
        ("4.321.045,5", "3 209 985", "Forêt"),
        ("4'321'075", "3209985", "Crop"),
    ]
    points = write_rows(tmp_path / "points.csv", [("Easting", "Northing", "label"), *rows])
    assert api.assess(path, points)["error_matrix"] == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("10.025", "10°1'30\"E"), "line 5: longitude"),
        (CLEAN.replace("10.025", "10,025"), "line 5, has more cells"),
        (CLEAN.replace("49.985", "5540000"), "not in degrees"),
        (CLEAN.replace("longitude,latitude", "latitude,longitude"), "swapped"),
        (CLEAN.replace("longitude", "place"), "needs a header"),
        (CLEAN.replace("Crop", "Corp"), "'Corp'"),
        (CLEAN.replace("class", "a,b"), "--label-field"),
        (CLEAN.replace("Crop", '"Crop'), "quotation marks"),
        ('x,y,class\n"10,005",50,Crop', "decimal mark"),
        ("longitude,latitude,class\n", "no points"),
        ("longitude,latitude,class\n10.035,49.995,Crop", "cloud or nodata"),
        ("x,y," + ",".join(map(str, range(5000))) + "\n1,1" * 5000, "20,000,000 cells"),
        (CLEAN.replace("class", "class,class"), "more than one column"),
        (b"", "needs a header"),
        (bytes(range(256)), "points.csv"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_an_unclear_csv_file_is_refused_with_its_cause(assess, content, cause):
    assert cause in assess(content, status=1).stderr


def test_points_that_cannot_count_are_reported(assess):
    result = assess(CLEAN + "11,49.995,Desert\n10.035,49.995,Crop\n10.005,49.985,\n").json
    assert result["left_out"] == {"off the map": 1, "on cloud or nodata": 1, "without a label": 1}
    assert result["error_matrix"] == MATRIX


def test_a_legend_renames_merges_leaves_out_and_adds(assess, tmp_path):
    rows = [
        ("Reference", "Map"),
        ("land", "forêt"),
        ("land", "3"),
        ("wet", "Sea Lake"),
        ("unsure", ""),
        ("Bog", "Bog"),
    ]
    points = "lon,lat,class\n" + "".join(
        f"{longitude},49.995,{label}\n"
        for longitude, label in [
            (10.005, "Land"),
            (10.025, "land"),
            (10.025, "wet"),
            (10.015, "unsure"),
            (10.015, "Bog"),
        ]
    )
    result = assess(points, "--legend", write_rows(tmp_path / "legend.csv", rows)).json
    assert [row["name"] for row in result["classes"]] == ["Land", "Sea Lake", "Bog"]
    assert result["error_matrix"] == [[2, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert result["left_out"] == {"left out by the legend": 1}
    typo = write_rows(tmp_path / "legend.csv", [*rows, ("wet", "Sealkae")])
    assert "Sealkae" in assess(points, "--legend", typo, status=1).stderr


@pytest.mark.parametrize("label", ["-1", "2"])
def test_classes_named_by_numbers_match_only_those_numbers(tmp_path, label):
    path = write_classes(tmp_path / "map.tif", [[1, 2]], ["1", "311"])
    points = write_rows(tmp_path / "points.csv", [("x", "y", "class"), (4_321_015, 3_209_985, label)])
    with pytest.raises(api.GeoinferError, match=f"not classes of the map: '{label}'"):
        api.assess(path, points)


def test_a_raster_on_a_finer_grid(geoinfer, tmp_path):
    mapped = np.random.default_rng(0).integers(0, 4, (530, 40))
    true = np.roll(mapped, 1)
    path = write_classes(tmp_path / "map.tif", mapped, NAMES)
    finer = EQUAL_AREA["transform"] @ Affine.scale(1 / 3)
    reference = write_classes(tmp_path / "true.tif", true.repeat(3, 0).repeat(3, 1), transform=finer)
    result = geoinfer("assess", path, "--reference", reference, "--json").json
    assert result["error_matrix"] == [
        [((mapped == row) & (true == column)).sum() for column in (1, 2, 3)] for row in (1, 2, 3)
    ]
    assert result["matched"] == {"1": "Forêt", "2": "Sea Lake", "3": "Crop"}
    assert "not a random sample" in result["why_no_estimates"]
    assert (
        "not a set of points"
        in geoinfer("assess", path, "--reference", reference, "--design", "simple", status=1).stderr
    )


def test_awkward_names_stay_text_in_the_report(geoinfer, tmp_path):
    path = write_classes(tmp_path / "map.tif", [[1, 2, 3]] * 2, AWKWARD)
    boxes = [
        shapely.box(4_321_000 + 30 * index, 3_209_940, 4_321_030 + 30 * index, 3_210_000)
        for index in range(3)
    ]
    polygons = geopandas.GeoDataFrame({"cover": AWKWARD[::-1]}, geometry=boxes, crs=3035).to_crs(4326)
    polygons.to_file(tmp_path / "fields.gpkg")
    result = geoinfer(
        "assess", path, "--reference", tmp_path / "fields.gpkg", "-o", tmp_path / "r.html", "--json"
    )
    assert result.json["error_matrix"] == [[0, 0, 2], [0, 2, 0], [2, 0, 0]]
    page = Page(tmp_path / "r.html")
    assert page.is_inert and all(name in page.text for name in AWKWARD)


def test_a_real_map_against_official_polygons(geoinfer, shared, tmp_path):
    folder, path = shared("scenes") / "slovenia", tmp_path / "map.tif"
    geoinfer("classify", folder / "2015-08-30.tif", "-o", path)
    polygons = geopandas.read_file(folder / "land_use.gpkg")
    legend = dict.fromkeys(polygons["LULC_NAME"].dropna()) | {"forest": "Forest"}
    result = api.assess(path, folder / "land_use.gpkg", label_field="LULC_NAME", legend=legend)
    with rasterio.open(path) as raster:
        forests = polygons[polygons["LULC_NAME"] == "forest"].to_crs(raster.crs).geometry
        under = read_map(path)[rasterize(forests, raster.shape, transform=raster.transform) > 0]
    assert result["overall_accuracy"] == pytest.approx((under[under > 0] == 2).mean(), abs=0.005)
