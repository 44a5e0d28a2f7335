"""Save a stack of Sentinel-2 digital numbers in the forms in which scenes are delivered."""

import json
import zipfile

import numpy as np
import rasterio
from affine import Affine

ESA = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
L2A = tuple(band for band in ESA if band != "B10")
TEN = tuple(band for band in L2A if band not in ("B01", "B09"))
METRES = dict(zip(ESA, (60, 10, 10, 10, 20, 20, 20, 10, 20, 60, 60, 20, 20), strict=True)) | {"SCL": 20}
NANOMETRES = (442.7, 492.4, 559.8, 664.6, 704.1, 740.5, 782.8, 832.8, 864.7, 945.1, 1373.5, 1613.7, 2202.4)
EARTH_SEARCH = "coastal blue green red rededge1 rededge2 rededge3 nir nir08 nir09 cirrus swir16 swir22"
UTM = Affine(10, 0, 500_000, 0, -10, 4_000_000)
LOSSLESS = {"driver": "JP2OpenJPEG", "reversible": "yes", "quality": 100}


def save(path, pixels, names=None, *, driver="GTiff", transform=UTM, crs="EPSG:32618", tags=None, **profile):
    count, height, width = pixels.shape
    attributes = {key: profile.pop(key) for key in ("scales", "offsets", "colorinterp") if key in profile}
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", driver, width, height, count, crs, transform, pixels.dtype, **profile
    ) as raster:
        for key, value in (attributes | ({"descriptions": names} if names else {})).items():
            setattr(raster, key, value)
        raster.update_tags(**tags or {})
        raster.write(pixels)
    return path


def pick(stack, bands):
    return stack[[ESA.index(band) for band in bands]]


def save_band(path, plane, metres, **profile):
    step = metres // 10
    return save(path, plane[None, ::step, ::step], transform=UTM @ Affine.scale(step), **profile)


def band_folder(folder, stack, pattern="{}.tif", bands=ESA, **profile):
    for band, plane in zip(bands, pick(stack, bands), strict=True):
        save_band(folder / pattern.format(band), plane, METRES[band], **profile)
    return folder


def safe(folder, stack, level, *, baseline="05.00", scl=None):
    """A product with JPEG 2000 bands. From baseline 04.00 on, it adds 1000 to `stack`."""
    added = 1000 if baseline >= "04.00" else 0
    root = folder / f"S2B_MSI{level}_20230815T095559_N{baseline.replace('.', '')}_R122_T18SVG.SAFE"
    images = root / "GRANULE" / f"{level}_T18SVG_A033644" / "IMG_DATA"
    planes = dict(zip(ESA, stack + added, strict=True))
    if level == "L2A":
        del planes["B10"]
        planes["SCL"] = np.full(stack.shape[1:], 4, np.uint8) if scl is None else scl
    for band, plane in planes.items():
        if level == "L1C":
            save_band(images / f"T18SVG_20230815T095559_{band}.jp2", plane, METRES[band], **LOSSLESS)
        for metres in {METRES[band], 60} if level == "L2A" else ():
            path = images / f"R{metres}m" / f"T18SVG_20230815T095559_{band}_{metres}m.jp2"
            save_band(path, plane, metres, **LOSSLESS)
    save_band(images.with_name("QI_DATA") / "MSK_DETFOO_B02.jp2", np.ones_like(stack[0]), 10, **LOSSLESS)
    quantum, offset = ("BOA_", "BOA") if level == "L2A" else ("", "RADIO")
    offsets = "".join(f'<{offset}_ADD_OFFSET band_id="{at}">-1000</{offset}_ADD_OFFSET>' for at in range(13))
    (root / f"MTD_MSI{level}.xml").write_text(
        f'<n1:Product xmlns:n1="urn:example"><PROCESSING_BASELINE>{baseline}</PROCESSING_BASELINE>'
        f"<{quantum}QUANTIFICATION_VALUE>10000</{quantum}QUANTIFICATION_VALUE>"
        f"{offsets if added else ''}</n1:Product>"
    )
    return root


def zipped(folder, compression=zipfile.ZIP_STORED):
    path = folder.with_name(f"{folder.name}.zip")
    with zipfile.ZipFile(path, "w", compression) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent))
    return path


def stac_item(folder, stack, provider, *, added=1000, **properties):
    """An L2A item beside its bands. Whatever is `added` to the pixels, it declares the offset."""
    band_folder(folder, stack + added, bands=L2A, driver="COG")
    assets = {}
    for band, common in zip(ESA, EARTH_SEARCH.split(), strict=True):
        asset = {"href": f"./{band}.tif", "type": "image/tiff; application=geotiff"}
        if band == "B10":
            continue
        if provider == "earth-search":
            assets[common] = asset | {"raster:bands": [{"nodata": 0, "scale": 0.0001, "offset": -0.1}]}
        elif provider == "copernicus":
            assets[f"{band}_60m"] = {"href": "not-to-be-opened.jp2", "type": "image/jp2"}
            assets[f"{band}_{METRES[band]}m"] = asset | {"raster:scale": 0.0001, "raster:offset": -0.1}
        else:
            assets[band] = asset
    item = {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": "S2B_18SVG",
        "collection": "sentinel-2-l2a",
        "geometry": None,
        "properties": {"datetime": "2023-08-15T09:55:59Z", "s2:processing_baseline": "05.09"} | properties,
        "links": [],
        "assets": assets | {"thumbnail": {"href": "absent.jpg", "type": "image/jpeg"}},
    }
    (folder / "item.json").write_text(json.dumps(item))
    return folder / "item.json"


def envi(path, cube, interleave="bsq", **fields):
    """Write a binary and its header by hand, and give the header."""
    count, height, width = cube.shape
    cube.astype("<i2").transpose({"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}[interleave]).tofile(
        path
    )
    layout = {"samples": width, "lines": height, "bands": count, "data_type": 2, "interleave": interleave}
    place = {"byte_order": 0, "map_info": ["UTM", 1, 1, 500000, 4000000, 10, 10, 18, "North", "WGS-84"]}
    lines = [
        f"{key.replace('_', ' ')} = "
        + ("{" + ", ".join(map(str, value)) + "}" if np.ndim(value) else str(value))
        for key, value in (layout | place | fields).items()
    ]
    path.with_suffix(".hdr").write_text("\n".join(["ENVI", *lines, ""]))
    return path.with_suffix(".hdr")


def vrt(path, files, shape, *, band="", band_class="VRTSourcedRasterBand"):
    """One band from each file, stretched over the grid as `gdalbuildvrt -separate` does."""
    height, width = shape
    bands = "".join(
        f'<VRTRasterBand dataType="UInt16" band="{number}" subClass="{band_class}">{band}<SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{file}</SourceFilename><SourceBand>1</SourceBand>'
        f'<SrcRect xOff="0" yOff="0" xSize="{width // step}" ySize="{height // step}"/>'
        f'<DstRect xOff="0" yOff="0" xSize="{width}" ySize="{height}"/></SimpleSource></VRTRasterBand>'
        for number, (file, step) in enumerate(files.items(), 1)
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}"><SRS>EPSG:32618</SRS>'
        f"<GeoTransform>{', '.join(map(str, UTM.to_gdal()))}</GeoTransform>{bands}</VRTDataset>"
    )
    return path


def read_all(scene, bands=TEN):
    return scene.read(scene.grid.box, bands)


def decided(scene, subject):
    return next(decision for decision in scene.decisions if decision.subject == subject)
