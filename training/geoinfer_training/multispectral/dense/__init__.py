"""The dense network, and how it is trained: as the shipped `sentinel2` model, and on users' data."""
