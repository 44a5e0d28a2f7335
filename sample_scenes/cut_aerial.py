"""Make aerial.jpg from a picture in the package deepforest: python cut_aerial.py PICTURE.png"""

import sys
from pathlib import Path

from PIL import Image

REDUCTION = 3  # from 0.1 m to 0.3 m

if __name__ == "__main__":
    picture = Image.open(sys.argv[1]).convert("RGB").reduce(REDUCTION)
    picture.save(Path(__file__).with_name("aerial.jpg"), quality=92)
