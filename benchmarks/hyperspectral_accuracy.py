"""Indian Pines over five seeds: three shares of the labels, the three ablations, and the disjoint split.

python benchmarks/hyperspectral_accuracy.py [WORD...]
"""

import sys
import tempfile
from pathlib import Path

from geoinfer_training import train

SAMPLES = Path(__file__).resolve().parents[1] / "sample_scenes"
STUDIES = {
    "Random, 1%": ("hyperspectral-random",),
    "Random, 5%": ("hyperspectral-random", "protocol.share=0.05"),
    "Random, 10%": ("hyperspectral-random", "protocol.share=0.1"),
    "Disjoint, 5%": ("hyperspectral-disjoint",),
    "Random, 1%, no reliability control": ("hyperspectral-random", "reliability.mix=0"),
    "Random, 1%, no cross-branch contrast": ("hyperspectral-random", "contrast.weight=0"),
    "Random, 1%, fixed fusion": ("hyperspectral-random", "fusion.max_offset=0"),
}

if __name__ == "__main__":
    cube, labels = SAMPLES / "indian_pines.tif", SAMPLES / "indian_pines_labels.tif"
    print("| Split and share | OA | AA | Kappa |\n| --- | --- | --- | --- |")
    for name, (recipe, *changes) in STUDIES.items():
        if not any(word in name for word in sys.argv[1:] or [""]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            report = train("hyperspectral", cube, folder, labels=labels, recipe=recipe, changes=changes)
        if report["onnx_agreement"] < 0.999:
            sys.exit(f"{name}: ONNX and PyTorch agree on only {report['onnx_agreement']:.2%} of the pixels.")
        figures = (f"{mean:.4f} ± {report['deviation'][key]:.4f}" for key, mean in report["mean"].items())
        print(f"| {name} | {' | '.join(figures)} |", flush=True)
