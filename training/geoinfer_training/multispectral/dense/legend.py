"""The bands and classes of the shipped `sentinel2` model."""

from geoinfer.models.card import MapClass

BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
VISIBLE = BANDS[:3]

CLASSES = tuple(
    MapClass(name=name, code=code, colour=colour)
    for name, code, colour in (
        ("AnnualCrop", 1, "#f0cf65"),
        ("Forest", 2, "#1e6b34"),
        ("HerbaceousVegetation", 3, "#9aa555"),
        ("Highway", 4, "#4d4d4d"),
        ("Industrial", 5, "#8e4fa8"),
        ("Pasture", 6, "#9fdc6e"),
        ("PermanentCrop", 7, "#d98a2b"),
        ("Residential", 8, "#d7302b"),
        ("River", 9, "#5ab8e8"),
        ("SeaLake", 10, "#1f5fb4"),
        ("Other", 11, "#d9d2c5"),
        ("Cloud", 0, "#ffffff"),
        ("Shadow", 0, "#000000"),
    )
)
NAMES = tuple(entry.name for entry in CLASSES)
