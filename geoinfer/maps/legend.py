"""Class names where QGIS and gdalinfo look for them."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from geoinfer.models.card import MapClass


def write_category_names(path: Path, legend: Sequence[MapClass]) -> None:
    """Write the `.aux.xml` at `path`, keeping what GDAL put there, such as a CRS that TIFF cannot hold."""
    dataset = ElementTree.parse(path).getroot() if path.exists() else ElementTree.Element("PAMDataset")
    categories = ElementTree.SubElement(
        ElementTree.SubElement(dataset, "PAMRasterBand", band="1"), "CategoryNames"
    )
    names = {entry.code: entry.name for entry in legend}
    for code in range(max(names) + 1):
        ElementTree.SubElement(categories, "Category").text = names.get(code, "")
    ElementTree.indent(dataset)
    ElementTree.ElementTree(dataset).write(path, encoding="utf-8")
