"""The aerial model on UC Merced's validation chips, as they are and as other cameras might show them.

python benchmarks/aerial_accuracy.py UCMERCED/val [--model FILE]
"""

import argparse
import tempfile
from pathlib import Path

from PIL import Image, ImageEnhance, ImageFilter

import geoinfer
from geoinfer.models.model import load_model
from geoinfer.scenes import ReadOptions

CHIP_PIXEL_SIZE = 0.3
# name: (pixel size in metres, change, JPEG quality or None for PNG)
VARIANTS = {
    "Reduced to 0.6 m, lossless": (0.6, None, None),
    "Reduced to 0.6 m, JPEG quality 50": (0.6, None, 50),
    "Reduced to 1 m, lossless": (1.0, None, None),
    "Blurred, sigma 0.6 m": (0.3, lambda chip: chip.filter(ImageFilter.GaussianBlur(2)), None),
    "30% darker": (0.3, lambda chip: ImageEnhance.Brightness(chip).enhance(0.7), None),
    "40% less contrast": (0.3, lambda chip: ImageEnhance.Contrast(chip).enhance(0.6), None),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chips", type=Path)
    parser.add_argument("--model", default="aerial")
    arguments = parser.parse_args()
    model = load_model(arguments.model)
    print("| Chips | Accuracy |\n| --- | --- |")
    print(f"| As they are: 0.3 m, JPEG | {geoinfer.evaluate(model, arguments.chips)['accuracy']:.3f} |")
    for name, (pixel_size, change, quality) in VARIANTS.items():
        with tempfile.TemporaryDirectory() as folder:
            for path in arguments.chips.glob("*/*"):
                chip = Image.open(path)
                size = [round(side * CHIP_PIXEL_SIZE / pixel_size) for side in chip.size]
                chip = (change(chip) if change else chip).resize(size, Image.Resampling.BOX)
                target = Path(folder, path.parent.name, path.stem + (".jpg" if quality else ".png"))
                target.parent.mkdir(exist_ok=True)
                chip.save(target, quality=quality, compress_level=1)
            scores = geoinfer.evaluate(model, folder, reading=ReadOptions(pixel_size=pixel_size))
        print(f"| {name} | {scores['accuracy']:.3f} |", flush=True)


if __name__ == "__main__":
    main()
