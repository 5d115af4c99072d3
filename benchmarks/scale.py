"""How start-up and memory grow with the data, and with the length of a run."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, isolated

PHOTOS, ANNOTATIONS = 118_000, 860_000


def full_coco(inputs: Inputs) -> Iterator[Row]:
    """Up to the first step. The photos are links to a few hundred, whose features are computed beforehand."""
    start_up = "ours.scale.start_up"
    isolated(start_up, coco_of_size(inputs, 500))
    tenth, whole = (isolated(start_up, coco_of_size(inputs, count)) for count in (PHOTOS // 10, PHOTOS))
    for what, unit, small, large in zip(("start-up", "memory"), ("s", "GB"), tenth, whole, strict=True):
        yield Row.cost(f"{what} on 118,000 photos, against 10 x that on a tenth", large, 10 * small, unit)


def long_run(inputs: Inputs) -> Iterator[Row]:
    early, late = isolated("ours.scale.memory", coco_of_size(inputs, 500), inputs.work / "long-run")
    yield Row.cost("memory at step 1,000, against step 250", late, early, "GB", 0.95)


def coco_of_size(inputs: Inputs, count: int) -> Path:
    """A train set with full COCO's annotations to a photo, from the masked train photos over and over."""
    root, folder = inputs.masked.root, inputs.work / f"coco-{count}"
    if folder.exists():
        return folder
    (file,) = root.glob("annotations/instances_train*.json")
    source, notes = json.loads(file.read_bytes()), defaultdict(list)
    for note in source["annotations"]:
        if note["segmentation"]:
            notes[note["image_id"]].append(note)
    paths = {record.path.name: record.path.resolve() for record in inputs.masked.records}

    (folder / "train").mkdir(parents=True)
    images, annotations = [], list[dict[str, object]]()
    for number, image in enumerate(islice(cycle(one for one in source["images"] if one["id"] in notes), count)):
        (folder / "train" / (name := f"{number}-{image['file_name']}")).symlink_to(paths[image["file_name"]])
        images.append(image | {"id": number, "file_name": name})
        due = (number + 1) * ANNOTATIONS // PHOTOS - len(annotations)
        annotations += [note | {"image_id": number} for note in islice(cycle(notes[image["id"]]), due)]
    with (folder / "instances_train.json").open("w") as out:
        json.dump({"images": images, "annotations": annotations, "categories": source["categories"]}, out)
    return folder
