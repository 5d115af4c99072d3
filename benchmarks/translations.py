"""How often DETR sees the target class in val photos that a translator edits with no annotation.

python -m benchmarks.translations --data giraffe-sheep --classes giraffe sheep [--run RUN] [--out DIR]
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import isolated
from data_prep.images import read_photo
from data_prep.readers import read_dataset
from editbase.cli import Parser, run_command
from editbase.tables import table

_SCORES = (0.9, 0.99)


def recognised(photos: dict[str, list[Path]], run: str | None, out: Path) -> str:
    """`photos` are those of the two classes. The edits are written under `out`."""
    rows = []
    for source, target in (photos, reversed(photos)):
        edits = isolated("ours.translations.translate", photos[source], target, run, out / target)
        edited, real = (_best_scores(files, target) for files in (edits, photos[target]))
        changed = [not _alike(*pair) for pair in zip(photos[source], edits, strict=True)]
        for name, best in (("translated", edited), ("less those left as they were", edited[changed]), ("real", real)):
            rows.append([target, name, len(best), *(f"{np.mean(best > score):.0%}" for score in _SCORES)])
    return table(["class", "", "photos", *(f"score over {score}" for score in _SCORES)], rows)


def _best_scores(photos: list[Path], name: str) -> np.ndarray:
    found = isolated("peers.detr.detect", photos)
    return np.array([max((score for label, score, _ in one if label == name), default=0) for one in found])


def _alike(first: Path, second: Path) -> bool:
    return np.array_equal(read_photo(first).pixels, read_photo(second).pixels)


def main() -> None:
    parser = Parser(prog="benchmarks.translations", description=__doc__)
    parser.add_argument("--data", required=True, metavar="DIR")
    parser.add_argument("--classes", nargs=2, required=True, metavar="C", help="as COCO names them")
    parser.add_argument("--run", help="default: the shipped translator")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the edits here")
    flags = parser.parse_args()

    def work() -> None:
        dataset = read_dataset(flags.data)
        photos = {name: [one.path for one in dataset.select(dataset.measured_split, name)] for name in flags.classes}
        with tempfile.TemporaryDirectory() as scratch:
            print(recognised(photos, flags.run, flags.out or Path(scratch)))

    run_command(work)


if __name__ == "__main__":
    main()
