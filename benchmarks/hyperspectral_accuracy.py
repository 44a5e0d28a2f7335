"""Indian Pines over five seeds: three shares of the labels, the three ablations, and the disjoint split.

python benchmarks/hyperspectral_accuracy.py [NAME...]
"""

import sys
import tempfile
from pathlib import Path

from geoinfer_training import train

SAMPLES = Path(__file__).resolve().parents[1] / "sample_scenes"
STUDIES = {
    "10%": ("hyperspectral-random", "protocol.share=0.1"),
    "5%": ("hyperspectral-random", "protocol.share=0.05"),
    "1%": ("hyperspectral-random",),
    "disjoint": ("hyperspectral-disjoint",),
    "no-reliability": ("hyperspectral-random", "reliability.mix=0"),
    "no-contrast": ("hyperspectral-random", "contrast.weight=0"),
    "fixed-fusion": ("hyperspectral-random", "fusion.max_offset=0"),
}

if __name__ == "__main__":
    cube, labels = SAMPLES / "indian_pines.tif", SAMPLES / "indian_pines_labels.tif"
    for name in sys.argv[1:] or STUDIES:
        recipe, *changes = STUDIES[name]
        with tempfile.TemporaryDirectory() as folder:
            report = train("hyperspectral", cube, folder, labels=labels, recipe=recipe, changes=changes)
        figures = (
            f"{key} {mean:.4f} ± {report['deviation'][key]:.4f}" for key, mean in report["mean"].items()
        )
        print(f"{name:<15}", *figures, f"ONNX agreement {report['onnx_agreement']:.5f}", sep="  ", flush=True)
