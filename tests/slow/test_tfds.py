"""TensorFlow Datasets' own builders, with a small local folder in place of each download."""

import json

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import train_tf
from data_prep.readers import read_dataset
from editbase.errors import UserError
from editcore.training.command import plan


@pytest.fixture
def download(tmp_path, monkeypatch):
    folder, builder = tmp_path / "download", tfds.builder
    monkeypatch.setattr(tfds, "builder", lambda name: builder(name, data_dir=tmp_path / "tfds"))

    def extracted(_, urls):
        return dict.fromkeys(urls, folder) if isinstance(urls, dict) else folder

    monkeypatch.setattr(tfds.download.DownloadManager, "download_and_extract", extracted)
    return folder


def photo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(len(str(path))).integers(0, 256, (20, 40, 3), np.uint8)).save(path)
    return path.read_bytes()


def test_cycle_gan_keeps_its_classes_splits_and_bytes(download):
    files = {part: photo(download / "horse2zebra" / part / "1.jpg") for part in ("trainA", "trainB", "testA", "testB")}
    dataset = read_dataset("tfds:cycle_gan/horse2zebra")
    assert (dataset.classes, dataset.measured_split) == (("horse", "zebra"), "test")
    assert [record.path.read_bytes() for record in dataset.select("test", "zebra")] == [files["testB"]]
    assert read_dataset("tfds:cycle_gan/horse2zebra") == dataset


def test_coco_gives_boxes_in_pixels_and_no_secret_test_split(download):
    categories = [{"id": 2 * number + 1, "name": f"class {number}"} for number in range(80)]
    note = {"id": 1, "image_id": 5, "category_id": 3, "bbox": [4, 2, 10, 8], "area": 80, "iscrowd": 1}
    (download / "annotations").mkdir(parents=True)
    for part, name in (("train2017", "instances"), ("val2017", "instances"), ("test2017", "image_info")):
        photo(download / part / f"{part}.jpg")
        images = [{"id": 5, "file_name": f"{part}.jpg", "height": 20, "width": 40}]
        document = {"categories": categories, "images": images, "annotations": [note]}
        (download / "annotations" / f"{name}_{part}.json").write_text(json.dumps(document))
    dataset = read_dataset("tfds:coco/2017")
    assert {record.split for record in dataset.records} == {"train", "val"}
    ((instance,),) = (record.instances for record in dataset.select("val"))
    assert (instance.name, instance.box, instance.crowd, instance.segmentation) == (
        "class 1",
        (4, 2, 14, 10),
        True,
        None,
    )


def test_voc(download):
    root = download / "VOCdevkit" / "VOC2007"
    box = "<bndbox><xmin>4</xmin><ymin>2</ymin><xmax>14</xmax><ymax>10</ymax></bndbox>"
    dog = f"<object><name>dog</name><pose>Left</pose><truncated>0</truncated><difficult>0</difficult>{box}</object>"
    for split in ("train", "val", "test"):
        photo(root / "JPEGImages" / f"{split}.jpg")
        annotation = f"<annotation><size><width>40</width><height>20</height></size>{dog}</annotation>"
        for name, text in ((f"Annotations/{split}.xml", annotation), (f"ImageSets/Main/{split}.txt", split)):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
    dataset = read_dataset("tfds:voc")
    assert (len(dataset.classes), len(dataset.records)) == (20, 3)
    assert dataset.select("test", "dog")[0].instances[0].box == (4, 2, 14, 10)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--task translate --supervision full --data tfds:coco/2017", "no masks.*cocodataset.org"),
        ("--task grabcut --data tfds:voc", "no masks.*SegmentationObject"),
        ("--task remove --data tfds:mnist", "but not 'mnist'"),
        ("--task remove --data tfds:cycle_gan/cat2dog", "cannot give cycle_gan/cat2dog"),
    ],
)
def test_what_a_source_lacks_is_said_before_any_download(flags, cause, download):
    with pytest.raises(UserError, match=cause):
        plan(train_tf.parse_flags(flags.split()))
