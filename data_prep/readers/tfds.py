"""`tfds:NAME`: TensorFlow Datasets' `cycle_gan`, `coco` and `voc`, unpacked once into the cache as plain files."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from data_prep.images import read_header
from data_prep.records import SPLITS
from editbase.environment import load_tensorflow
from editbase.errors import Unannotated, UserError
from editbase.files import atomic_path, cache_folder

PREFIX = "tfds:"
_MASKS = {
    "coco": "They are in annotations_trainval2017.zip at cocodataset.org",
    "voc": "They are in the VOCtrainval archive of the Pascal VOC challenge, under SegmentationObject",
}


def unpacked(data: str, *, masks: bool) -> Path:
    """The folder of a data set, which TFDS downloads first if it must. `masks` says that they are needed."""
    name = data.removeprefix(PREFIX)
    family = name.split("/")[0].split(":")[0]
    if family not in ("cycle_gan", *_MASKS) or "panoptic" in name:
        raise UserError(f"Of TensorFlow Datasets, cycle_gan/NAME, coco and voc can be read, but not {name!r}.")
    if masks and family in _MASKS:
        raise Unannotated(f"{data} has boxes but no masks. {_MASKS[family]}: unpack that, and give its folder instead.")
    builder = _prepared(name)
    key = hashlib.sha256(str(builder.data_dir).encode()).hexdigest()[:16]
    folder = cache_folder() / "tfds" / key / builder.builder_config.name
    if not folder.exists():
        with atomic_path(folder) as draft:
            (_write_domains if family == "cycle_gan" else _write_boxes)(builder, draft)
    return folder


def _prepared(name: str) -> Any:
    load_tensorflow()
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(name)
        builder.download_and_prepare()
    except Exception as error:  # TFDS, its downloader and TensorFlow share no narrower class
        reason = str(error).strip().splitlines()[0]
        raise UserError(f"TensorFlow Datasets cannot give {name} ({type(error).__name__}: {reason}).") from error
    return builder


def _examples(builder: Any, split: str) -> Iterator[dict[str, Any]]:
    """With each image as its file's own bytes."""
    import tensorflow_datasets as tfds

    return builder.as_dataset(split, decoders={"image": tfds.decode.SkipDecoding()}).as_numpy_iterator()


def _write_domains(builder: Any, folder: Path) -> None:
    for split in builder.info.splits:
        (folder / split).mkdir(parents=True)
        for number, example in enumerate(_examples(builder, split)):
            suffix = ".png" if example["image"].startswith(b"\x89PNG") else ".jpg"
            (folder / split / f"{split}-{number:06d}{suffix}").write_bytes(example["image"])


def _write_boxes(builder: Any, folder: Path) -> None:
    """In COCO's layout. A split whose annotations are secret is left out."""
    categories = [{"id": n, "name": name} for n, name in enumerate(builder.info.features["objects"]["label"].names)]
    (folder / "annotations").mkdir(parents=True)
    for split in filter(SPLITS.__contains__, builder.info.splits):
        if not any(len(example["objects"]["label"]) for example in _examples(builder, split)):
            continue
        (folder / SPLITS[split]).mkdir()
        images, annotations = [], []
        for number, example in enumerate(_examples(builder, split)):
            photo = folder / SPLITS[split] / Path(example["image/filename"].decode()).name
            photo.write_bytes(example["image"])
            (height, width), objects = read_header(photo).stored_size, example["objects"]
            images.append({"id": number, "file_name": photo.name, "height": height, "width": width})
            for place, (y0, x0, y1, x1) in enumerate((objects["bbox"] * [height, width, height, width]).tolist()):
                crowd = int(objects["is_crowd"][place]) if "is_crowd" in objects else 0
                annotation = {"image_id": number, "category_id": int(objects["label"][place]), "iscrowd": crowd}
                annotations.append(annotation | {"bbox": [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)]})
        document = {"categories": categories, "images": images, "annotations": annotations}
        (folder / "annotations" / f"instances_{SPLITS[split]}.json").write_text(json.dumps(document))
