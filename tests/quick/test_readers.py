import json

import numpy as np
import pytest
from PIL import Image

from data_prep.demo import write_demo
from data_prep.geometry import bounding_box
from data_prep.readers import read_dataset
from data_prep.records import VOID, hold_out
from editbase.errors import UserError


def write_coco(folder, annotations):
    (folder / "annotations").mkdir()
    (folder / "val2017").mkdir()
    document = {
        "categories": [{"id": 0, "name": "bear"}, {"id": 7, "name": "teddy bear"}],
        "images": [{"id": 0, "file_name": "a.jpg"}, {"id": 1, "file_name": "b.jpg"}],
        "annotations": [{"image_id": 0, "category_id": 0, "bbox": [1, 2, 3, 4]} | note for note in annotations],
    }
    (folder / "annotations" / "instances_val2017.json").write_text(json.dumps(document), encoding="utf-8-sig")
    return read_dataset(folder)


def test_coco_gives_corners_splits_and_paths(tmp_path):
    (record,) = write_coco(tmp_path, [{"iscrowd": 1}]).select("val", "bear")
    assert record.path == tmp_path / "val2017" / "a.jpg"
    assert [(instance.box, instance.crowd) for instance in record.instances] == [((1, 2, 4, 6), True)]


def test_a_class_name_matches_whole_or_not_at_all(tmp_path):
    dataset = write_coco(tmp_path, [{}, {"image_id": 1, "category_id": 7}])
    assert [record.path.name for record in dataset.select(name="teddy bear")] == ["b.jpg"]
    with pytest.raises(UserError, match="Did you mean 'bear'"):
        dataset.select(name="baer")


def test_polygons_and_run_lengths_draw_the_same_square(tmp_path):
    forms = [[[1, 1, 3, 1, 3, 3, 1, 3]], {"size": [4, 4], "counts": [5, 2, 2, 2, 5]}]
    record = write_coco(tmp_path, [{"segmentation": form} for form in forms]).records[0]
    for instance in record.instances:
        np.testing.assert_array_equal(instance.segmentation.draw(4, 4), np.pad(np.ones((2, 2)), 1))


def test_degenerate_polygons_are_no_masks(tmp_path):
    record = write_coco(tmp_path, [{"segmentation": []}, {"segmentation": [[1, 1, 2, 2]]}]).records[0]
    assert [instance.segmentation for instance in record.instances] == [None, None]


def test_json_that_is_not_coco_is_named(tmp_path):
    (tmp_path / "notes.json").write_text("{}")
    with pytest.raises(UserError, match=r"notes\.json is not a COCO"):
        read_dataset(tmp_path)


def test_voc_numbers_objects_in_file_order_and_keeps_void(tmp_path):
    for folder in ("Annotations", "JPEGImages", "SegmentationObject", "ImageSets/Main"):
        (tmp_path / folder).mkdir(parents=True)
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>3</xmax><ymax>1</ymax></bndbox>"
    part = f"<part><name>head</name>{box.replace('3', '2')}</part>"
    objects = f"<object>{part}<name>person</name>{box}</object><object><name>dog</name>{box}</object>"
    (tmp_path / "Annotations/x.xml").write_text(f"<annotation>{objects}</annotation>")
    (tmp_path / "ImageSets/Main/val.txt").write_text("x\r\n")
    Image.fromarray(np.array([[1, VOID, 2]], np.uint8)).save(tmp_path / "SegmentationObject/x.png")

    (record,) = read_dataset(tmp_path).select("val")
    assert [(instance.name, instance.box) for instance in record.instances] == [
        ("person", (0, 0, 3, 1)),
        ("dog", (0, 0, 3, 1)),
    ]
    assert record.objects("dog")[0].segmentation.draw(1, 3).tolist() == [[0, VOID, 1]]


def test_the_held_out_slice_ignores_file_order(demo):
    records = demo.select("train")
    kept, held = hold_out(records, 0.25)
    assert len(held) == 4
    assert sorted(record.path for record in kept + held) == sorted(record.path for record in records)
    assert hold_out(records[::-1], 0.25) == (kept, held)


def test_the_demo_set_is_seeded_and_says_what_it_is(tmp_path):
    def files(name, seed):
        write_demo(tmp_path / name, train=1, val=1, seed=seed)
        return [file.read_bytes() for file in sorted((tmp_path / name).rglob("*.*"))]

    first = files("a", 0)
    assert first == files("b", 0) != files("c", 1)
    assert b"demo set" in first[0]


def test_demo_boxes_fit_their_masks_and_the_creatures_differ_in_shape(demo):
    fill = {name: [] for name in demo.classes}
    for record in demo.records:
        (instance,) = record.instances
        x0, y0, x1, y1 = map(int, instance.box)
        mask = instance.segmentation.draw(128, 128)
        assert bounding_box(mask) == instance.box
        fill[instance.name].append(mask[y0:y1, x0:x1].mean())
    assert max(fill["longneck"]) < min(fill["puffball"])


def test_real_datasets_have_their_published_counts(photos):
    animals, voc = read_dataset(photos / "giraffe-sheep"), read_dataset(photos / "VOC2007")
    assert [len(animals.select(split, name)) for split in ("train", "val") for name in ("giraffe", "sheep")] == [
        137,
        223,
        37,
        67,
    ]
    assert (len(voc.records), len(voc.classes)) == (422, 20)
