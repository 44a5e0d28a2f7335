"""The endings of the names of files that hold a scene."""

WINDOWED_SUFFIXES = (".tif", ".tiff", ".jp2")
RASTER_SUFFIXES = (*WINDOWED_SUFFIXES, ".vrt", ".png", ".jpg", ".jpeg", ".webp", ".bmp", ".img", ".hdr")
SCENE_SUFFIXES = (*RASTER_SUFFIXES, ".npy", ".mat", ".zip")
ITEM_SUFFIXES = (".json", ".geojson")
