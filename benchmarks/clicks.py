"""Compares the click model with the polygons that the annotators of ATLANTIS drew.

    python benchmarks/clicks.py ATLANTIS [--factors 1 2.7] [--frames 300]

ATLANTIS is a copy of https://github.com/smhassanerfani/atlantis, with its `adk` directory. An
image's real cost is its polygons' vertices, plus one click for each polygon's class. The model sees
only the image's mask, with all its classes, at the size of the region task. The factor was
chosen on the `train` images. The exit status is 1 if it misses another part's median by over 30%.
"""

import argparse
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from scipy.stats import spearmanr

from alenv.datasets.splits import subsample_evenly
from alenv.tasks import clicks

SIZE = (512, 384)
MAX_RELATIVE_ERROR = 0.3


def read_polygon_clicks(directory: Path) -> dict[str, int]:
    """Return the vertices plus the polygons of each annotated image, by file stem."""
    click_counts = {}
    for path in sorted(directory.glob("**/adk/dataset/**/annotation*.xml")):
        for image in ElementTree.parse(path).iter("image"):
            polygons = [polygon.attrib["points"].split(";") for polygon in image.iter("polygon")]
            if polygons:
                stem = Path(image.attrib["name"]).stem
                click_counts[stem] = sum(map(len, polygons)) + len(polygons)
    return click_counts


def read_mask(path: Path) -> np.ndarray:
    """Return the labels of a mask at `SIZE`. The value 0 is unlabelled, and becomes `IGNORE`."""
    with Image.open(path) as mask:
        return np.asarray(mask.resize(SIZE, Image.Resampling.NEAREST)).astype(np.int8) - 1


def main() -> int:
    """Print one row for each part and vertex factor, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path, metavar="ATLANTIS")
    parser.add_argument("--factors", type=float, nargs="+", default=[clicks.VERTEX_FACTOR])
    parser.add_argument("--parts", nargs="+", default=["train", "val", "test"])
    parser.add_argument("--frames", type=int, default=300, help="the most images of each part")
    arguments = parser.parse_args()
    real_clicks = read_polygon_clicks(arguments.directory)
    print(
        "| Part | Images | Vertex factor | Annotators' median | Model's median "
        "| Error of the median | Median error of an image | Spearman |"
    )
    print("|---" * 8 + "|")
    is_calibrated = True
    for part in arguments.parts:
        paths = sorted(arguments.directory.glob(f"**/masks/{part}/*/*.png"))
        paths = [path for path in paths if path.stem in real_clicks]
        if not paths:
            parser.error(f"{arguments.directory} has no masks/{part} with polygons in adk/dataset.")
        paths = subsample_evenly(np.array(paths), arguments.frames)
        counts = [clicks.count_clicks_by_kind(read_mask(path)) for path in paths]
        real = np.array([real_clicks[path.stem] for path in paths])
        for factor in arguments.factors:
            model = np.array([count.compute_total(factor) for count in counts])
            error = np.median(model) / np.median(real) - 1
            is_calibrated &= factor != clicks.VERTEX_FACTOR or abs(error) <= MAX_RELATIVE_ERROR
            print(
                f"| {part} | {len(paths)} | {factor} | {np.median(real):.0f} "
                f"| {np.median(model):.0f} | {error:+.0%} "
                f"| {np.median(abs(model / real - 1)):.0%} | {spearmanr(real, model)[0]:.2f} |"
            )
    return 0 if is_calibrated else 1


if __name__ == "__main__":
    sys.exit(main())
