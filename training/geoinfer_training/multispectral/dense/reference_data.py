"""Reads what the `sentinel2` model learns from. The check scenes are not among it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from scipy.ndimage import uniform_filter, zoom

from geoinfer.scenes import ReadOptions, Scene, open_chips, open_scene
from geoinfer_training.errors import TrainingError
from geoinfer_training.multispectral.dense import labelling as classes
from geoinfer_training.multispectral.dense.chip import SIZE, Chips
from geoinfer_training.multispectral.dense.examples import Examples
from geoinfer_training.multispectral.dense.labelling import UNKNOWN, Cover, allowed_classes
from geoinfer_training.multispectral.dense.legend import BANDS, NAMES
from geoinfer_training.multispectral.dense.spectra import BLUE, NIR, RED, to_surface

Sources = dict[str, Chips]

FOLDERS = ("eurosat_ms", "eurosat_rgb", "l2a_chips", "pixel_labels", "cloud_samples", "scenes")
# The reflectances of the values 0 and 255 in EuroSAT's JPEG chips.
PICTURE_RANGE = (-0.00108, 0.275)
UNMASKED = ReadOptions(cloud_mask=False)
SCL_SHADOW, SCL_VEGETATION, SCL_WATER, SCL_CLOUDS = 3, 4, 6, (8, 9)


@dataclass(frozen=True)
class ReferenceData:
    """`sources` hold surface reflectance, and the validation chips L1C. `l2a_covers` are Dynamic World's."""

    sources: Sources
    l2a_covers: np.ndarray
    validation_chips: Examples
    validation_labels: np.ndarray
    validation_pictures: Examples

    @property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for chips in self.sources.values():
            digest.update(chips.values[:, 0, ::8, ::8].tobytes() + chips.labels[:, ::8, ::8].tobytes())
        return digest.hexdigest()


def read_reference_data(folder: Path) -> ReferenceData:
    if missing := [name for name in FOLDERS if not (folder / name).is_dir()]:
        raise TrainingError(
            f"{folder} lacks {', '.join(missing)}. The sentinel2 recipe needs the folder that holds the "
            "unpacked reference data; to train on your own data, use the recipe finetune."
        )
    with np.load(folder / "pixel_labels/l2a_chips.npz") as archive:
        covers = archive["labels"]
    l2a = (np.load(folder / "l2a_chips/chips.npy") * np.float32(1e-4)).astype(np.float16)
    sources = {
        "eurosat_ms": _eurosat_ms(folder, "train")[0],
        "eurosat_rgb": _eurosat_rgb(folder / "eurosat_rgb/train"),
        "l2a_chips": Chips.labelled(l2a, covers, np.full(len(l2a), UNKNOWN)),
        "arid": _arid(folder),
        "snow": _cut(
            [(values, np.full(values.shape[1:], classes.OTHER)) for values in _levels(folder, "snow")]
        ),
        "clouds": _clouds(folder),
    }
    validation, stored = _eurosat_ms(folder, "val")
    pictures = _pictures(folder / "eurosat_rgb/val")
    return ReferenceData(sources, covers, Examples(stored, validation.classes), validation.labels, pictures)


def _read(scene: Scene) -> np.ndarray:
    return scene.read(scene.grid.box, BANDS).values


def _classes_of(paths: list[Path]) -> np.ndarray:
    return np.array([NAMES.index(path.parent.name) for path in paths])


def _eurosat_ms(folder: Path, split: str) -> tuple[Chips, np.ndarray]:
    """The chips, and their reflectance as stored."""
    paths = sorted((folder / "eurosat_ms" / split).glob("*/*.tif"))
    with np.load(folder / "pixel_labels/eurosat_ms.npz") as archive:
        covers = dict(zip(archive["names"], archive["labels"], strict=True))
    stored = np.stack([_read(scene) for scene in open_chips(paths, UNMASKED)])
    values = np.stack([to_surface(chip) for chip in stored]).astype(np.float16)
    return Chips.labelled(values, np.stack([covers[path.stem] for path in paths]), _classes_of(paths)), stored


def _pictures(folder: Path) -> Examples:
    paths = sorted(folder.glob("*/*.jpg"))
    values = np.empty((len(paths), 3, SIZE, SIZE), np.float16)
    for index, path in enumerate(paths):
        with Image.open(path) as picture:
            # EuroSAT stretched reflectances of 0 to 0.275 over the values 1 to 255.
            stretched = np.asarray(picture, np.float32).transpose(2, 0, 1)[::-1]
        values[index] = (stretched - 1) * (0.275 / 254)
    return Examples(values, _classes_of(paths))


def _eurosat_rgb(folder: Path) -> Chips:
    pictures = _pictures(folder)
    for picture in pictures.values:
        picture[:] = to_surface(picture)
    return Chips.labelled(pictures.values, np.zeros((len(pictures), SIZE, SIZE), np.uint8), pictures.labels)


def _levels(folder: Path, place: str) -> tuple[np.ndarray, np.ndarray]:
    l1c, l2a = (_read(open_scene(folder / f"scenes/levels/{place}_{level}.tif")) for level in ("L1C", "L2A"))
    return to_surface(l1c), l2a


def _arid(folder: Path) -> Chips:
    with rasterio.open(folder / "pixel_labels/arid.tif") as raster:
        cover = raster.read(1)
    levels = _levels(folder, "arid")
    labels = allowed_classes(cover, UNKNOWN, levels[1])
    labels[cover == Cover.UNSURE] = classes.ANNUAL | classes.HERBS
    labels[cover == Cover.CROPS] = classes.ANNUAL
    # Dynamic World calls the dry river bed and the eroded slopes shrub.
    pallor = uniform_filter(levels[1][RED], 5)
    labels[(pallor > 0.2) & (cover != Cover.CROPS)] |= classes.OTHER
    labels[(pallor > 0.24) & (cover != Cover.CROPS)] = classes.OTHER
    return _cut([(values, labels) for values in levels])


def _clouds(folder: Path) -> Chips:
    """Real clouds. The L1C scenes lie over dark, green land, so brightness alone labels them."""
    scenes = []
    for name in (
        "scenes/clouds/cloudy.tif",
        "scenes/ireland/2017-10-08.tif",
        "cloud_samples/l1c_overcast.tif",
    ):
        stored = _read(open_scene(folder / name, UNMASKED))[:, 4:-4, 4:-4]
        blue = stored[BLUE]
        labels = np.select([blue > 0.23, blue < 0.15], [classes.CLOUD, classes.GROUND], classes.ANYTHING)
        scenes.append((to_surface(stored), labels))
    return _cut([*scenes, _broken_cloud(folder / "cloud_samples/l2a_60m.tif")])


def _broken_cloud(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Storm cloud and its shadow at 60 m, labelled by ESA's scene classification. B8A stands in for B08."""
    with rasterio.open(path) as raster:
        *bands, scl = raster.read()
    values = np.stack([*bands[:NIR], bands[NIR], *bands[NIR:]]) * np.float32(1e-4)
    labels = np.select(
        [np.isin(scl, SCL_CLOUDS) & (values[BLUE] > 0.25), scl == SCL_WATER, scl == SCL_VEGETATION],
        [classes.CLOUD, classes.WATER, classes.FOREST | classes.OPEN_LAND],
        classes.ANYTHING,
    )
    labels[(scl == SCL_SHADOW) & (values[NIR] > 0.05)] = classes.FOREST | classes.OPEN_LAND | classes.SHADOW
    return np.stack([zoom(band, 1.5, order=1) for band in values]), zoom(labels, 1.5, order=0)


def _cut(scenes: list[tuple[np.ndarray, np.ndarray]], each: int = 64) -> Chips:
    """The same number of chips from each scene, at random places."""
    rng, values, labels = np.random.default_rng(0), [], []
    for scene_values, scene_labels in scenes:
        for top, left in rng.integers(np.array(scene_labels.shape) - SIZE + 1, size=(each, 2)):
            values.append(scene_values[:, top : top + SIZE, left : left + SIZE])
            labels.append(scene_labels[top : top + SIZE, left : left + SIZE])
    return Chips(np.array(values, np.float16), np.array(labels, np.int16), np.full(len(values), UNKNOWN))
