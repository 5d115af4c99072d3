"""Give a folder for each class model-labelled boxes, from the shipped remover: python scripts/label_boxes.py DIR OUT

OUT becomes a COCO dataset of the photos in which one to six objects of their folder's class are found.
"""

import json
import shutil
import sys
from pathlib import Path

from tqdm import tqdm

import objrm
from data_prep.images import read_photo
from data_prep.readers import read_dataset

MOST = 6  # the boxes of a larger herd are poor
WIDENING = 0.03  # so that no ear or hoof is cut off

if __name__ == "__main__":
    dataset, out, remover = read_dataset(sys.argv[1]), Path(sys.argv[2]), objrm.Remover.load()
    for folder in ("train", "annotations"):
        (out / folder).mkdir(parents=True)
    images, annotations = [], []
    for record in tqdm(dataset.records, unit="photo", mininterval=1):
        photo = read_photo(record.path).pixels
        objects = [one for one in remover.look(photo).objects if one.label in record.labels]
        if not 0 < len(objects) <= MOST:
            continue
        shutil.copyfile(record.path, out / "train" / (name := f"{record.path.parent.name}-{record.path.name}"))
        images.append({"id": len(images), "file_name": name, "height": photo.shape[0], "width": photo.shape[1]})
        for one in objects:
            x0, y0, x1, y1 = one.box
            x, y = WIDENING * (x1 - x0), WIDENING * (y1 - y0)
            place = {"image_id": len(images) - 1, "bbox": [x0 - x, y0 - y, x1 - x0 + 2 * x, y1 - y0 + 2 * y]}
            annotations.append({"id": len(annotations), "category_id": dataset.classes.index(one.label), **place})
    categories = [{"id": number, "name": name} for number, name in enumerate(dataset.classes)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (out / "annotations" / "instances_train.json").write_text(json.dumps(content))
    print(f"{len(annotations)} objects in {len(images)} of {len(dataset.records)} photos.")
