"""How often DETR sees the target class in val photos that a translator edits with no annotation.

python -m benchmarks.translations --data giraffe-sheep --classes giraffe sheep [--run RUN] [--out DIR]
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import isolated
from data_prep.readers import read_dataset
from editbase.cli import Parser, run_command
from editbase.tables import table

_SCORES = (0.9, 0.99)


def recognised(photos: dict[str, list[Path]], run: str | None, out: Path) -> str:
    """`photos` are those of the two classes. The edits are written under `out`."""
    rows = []
    for source, target in (photos, reversed(photos)):
        edits = isolated("ours.translations.translate", photos[source], target, run, out / target)
        for name, files in (("translated", edits), ("real", photos[target])):
            found = isolated("peers.detr.detect", files)
            best = np.array([max((s for label, s, _ in one if label == target), default=0) for one in found])
            rows.append([target, name, len(files), *(f"{np.mean(best > score):.0%}" for score in _SCORES)])
    return table(["class", "", "photos", *(f"score over {score}" for score in _SCORES)], rows)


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
