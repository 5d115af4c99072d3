"""The object stage beside two peers, and `--like`, on the val photos that removal is measured on.

python -m benchmarks.objects detector --data coco --json detr.json    # for eval_tf.py --removal --masks
python -m benchmarks.objects clicks --data coco [--sam-photos N]
python -m benchmarks.objects like --data coco --examples DIR          # with a folder of photos for each class
"""

import json
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from pycocotools import mask as rle

from benchmarks.measure import isolated
from data_prep.images import photo_size
from data_prep.readers import read_dataset
from data_prep.readers.coco import annotation_files
from data_prep.records import Dataset, Record, in_hash_order
from editbase.cli import Parser, count, run_command
from editbase.files import atomic_path
from editbase.tables import table
from objrm.evaluation.protocol import listed_photos, object_masks
from objrm.evaluation.summary import describe_removal

_SMALLEST = 0.01  # of a photo, for an object to be clicked


class Clicked(NamedTuple):
    """A photo, with a click on each of its objects and their boolean masks."""

    photo: Path
    points: list[tuple[int, int]]
    truths: list[np.ndarray]


def detector(dataset: Dataset, records: list[Record], file: Path) -> None:
    """DETR's boxes, made masks by Deep GrabCut, as COCO results."""
    val = next(json.loads(f.read_bytes()) for f, split in annotation_files(dataset.root).items() if split == "val")
    images = {Path(image["file_name"]).name: image["id"] for image in val["images"]}
    categories = {category["name"]: category["id"] for category in val["categories"]}
    photos = [record.path for record in records]
    found = isolated("peers.detr.detect", photos)
    results = []
    for photo, objects, masks in zip(photos, found, isolated("ours.objects.cut", photos, found), strict=True):
        for (name, score, (x0, y0, x1, y1)), mask in zip(objects, masks, strict=True):
            if name in categories and mask.any():
                drawn = rle.encode(np.asfortranarray(mask, np.uint8))
                shape = {
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "segmentation": drawn | {"counts": drawn["counts"].decode()},
                }
                results.append(
                    {"image_id": images[photo.name], "category_id": categories[name], "score": score} | shape
                )
    with atomic_path(file) as draft:
        draft.write_text(json.dumps(results))


def clicks(records: list[Record], sam_photos: int) -> None:
    """One click at the point of each object that is deepest inside it."""
    photos = [one for one in map(_clicked, records) if one.points]
    ours, sam = isolated("ours.objects.clicks", photos), isolated("peers.sam.clicks", photos[:sam_photos])
    rows = []
    for name, results in (("ours", ours), ("ours, on SAM's", ours[:sam_photos]), ("SAM", sam)):
        ious, first, later = (np.concatenate(part) for part in zip(*results, strict=True))
        rows.append(
            [name, len(results), len(ious), f"{ious.mean():.3f}", *(f"{np.median(s):.2f}" for s in (first, later))]
        )
    print(table(["", "photos", "clicks", "mean IoU", "first click, s", "later ones, s"], rows))


def like(records: list[Record], examples: Path) -> None:
    """Each class's masks, from its folder of `examples`."""
    print(describe_removal(isolated("ours.objects.like", records, sorted(filter(Path.is_dir, examples.iterdir())))))


def _clicked(record: Record) -> Clicked:
    size = photo_size(record.path)
    truths = [m for name in sorted(record.labels) for m in object_masks(record, name, *size) if m.mean() > _SMALLEST]
    return Clicked(record.path, list(map(deepest_point, truths)), truths)


def deepest_point(mask: np.ndarray) -> tuple[int, int]:
    """x and y."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return divmod(int(depth.argmax()), mask.shape[1])[::-1]


def main() -> None:
    parser = Parser(prog="benchmarks.objects", description=__doc__)
    parser.add_argument("what", choices=("detector", "clicks", "like"))
    parser.add_argument("--data", required=True, metavar="DIR", help="in COCO's layout, with masks in val")
    parser.add_argument("--limit", type=count, metavar="N", help="photos (default: all)")
    parser.add_argument("--json", type=Path, default=Path("detr.json"), metavar="FILE")
    parser.add_argument("--sam-photos", type=count, default=20, metavar="N", help="it takes seconds for each")
    parser.add_argument("--examples", type=Path, default=Path("examples"), metavar="DIR")
    flags = parser.parse_args()

    def work() -> None:
        records = in_hash_order(listed_photos(dataset := read_dataset(flags.data), "val"))[: flags.limit]
        if flags.what == "detector":
            return detector(dataset, records, flags.json)
        return clicks(records, flags.sam_photos) if flags.what == "clicks" else like(records, flags.examples)

    run_command(work)


if __name__ == "__main__":
    main()
