"""Each layout is read whole and right, or refused; and what is left out is said."""

import base64
import io
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from data_prep.__main__ import main as data_prep
from data_prep.check import faults
from data_prep.geometry import bounding_box
from data_prep.readers import read_dataset
from editbase.errors import UserError

PHOTO = object()
MASK = np.pad(np.ones((8, 10), np.uint8), [(2, 10), (4, 26)])
WHITE = 255 * MASK
BOX, CORNERS = (4, 2, 14, 10), [[4, 2], [14, 2], [14, 10], [4, 10]]
LINE, OUTLINE = "1 0.225 0.3 0.25 0.4\n", "1 0.1 0.1 0.35 0.1 0.35 0.5 0.1 0.5\r\n"
XML = (
    "<annotation><filename>{}</filename><object><name>cat</name>"
    "<bndbox><xmin>5</xmin><ymin>3</ymin><xmax>14</xmax><ymax>10</ymax></bndbox></object></annotation>"
)


def noise(seed):
    return np.random.default_rng(zlib.crc32(seed.encode())).integers(0, 256, (20, 40, 3), np.uint8)


def read(root, files, data=""):
    for name, content in files.items():
        (file := root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            Image.fromarray(noise(name) if content is PHOTO else content).save(file)
    return read_dataset(root / data)


def photos(*names):
    return dict.fromkeys(names, PHOTO)


def labels(dataset):
    assert not faults(dataset.records)
    return sorted((r.path.stem, r.split, *sorted(r.labels)) for r in dataset.records)


def mask_box(record, name="cat"):
    return bounding_box(record.mask(name, 20, 40) == 1)


def said(dataset, *words):
    return any(all(word in note for word in words) for note in dataset.notes)


def encoded(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def labelme(*shapes, **more):
    document = {"shapes": [{"label": "cat"} | shape for shape in shapes], "imagePath": "a.png", "imageData": None}
    return json.dumps(document | more)


def yolo(photo, label):
    splits = {"a": "train", "b": "val"}
    files = {photo.format(split, stem): PHOTO for stem, split in splits.items()}
    return files | {label.format(split, stem): LINE for stem, split in splits.items()}


@pytest.mark.parametrize(
    "files",
    [
        yolo("images/{}/{}.png", "labels/{}/{}.txt")
        | {"x.yaml": "path: ../datasets/x\ntrain: images/train\nval: images/val\ntest:\nnames:\n  0: no\n  1: cat"},
        yolo("{}/images/{}.JPG", "{}/labels/{}.txt")
        | {"data.yaml": "train: ../train/images\nval: ../val/images\ntest: ../test/images\nnames: ['no', 'cat']"},
        yolo("x/images/{}/{}.png", "x/labels/{}/{}.txt")
        | {"x.yml": "path: /content/x\ntrain: [images/train]\nval: C:\\x\\images\\val\nnames: [no, cat]"},
        yolo("Images/{}/{}.png", "Labels/{}/{}.txt")
        | {"classes.txt": "\ufeffno\r\ncat\r\n", "notes.json": '{"categories": []}'},
        yolo("{}/{}.png", "{}/{}.txt") | {"train/_darknet.labels": "no\ncat", "val/_darknet.labels": "no\ncat"},
        yolo("obj/{1}.png", "obj/{1}.txt")
        | {"obj.data": "train = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names", "obj.names": "no\ncat"}
        | {"train.txt": "data/obj/a.png", "test.txt": "data/obj/b.png"},
        yolo("images/{1}.png", "labels/{1}.txt")
        | {"labels/classes.txt": "no\ncat", "train.txt": "./images/a.png\n./images/b.png", "Val.txt": "images/b.png"},
    ],
)
def test_yolo_means_the_same_however_it_is_arranged(tmp_path, files):
    dataset = read(tmp_path, files)
    assert (dataset.classes, labels(dataset)) == (("no", "cat"), [("a", "train", "cat"), ("b", "val", "cat")])
    assert [i.box for r in dataset.records for i in r.instances] == [pytest.approx(BOX)] * 2


def test_yolos_polygons_keypoints_and_photos_with_no_file(tmp_path):
    files = photos("images/a.png", "images/b.png") | {"labels/a.txt": OUTLINE, "labels/gone.txt": LINE}
    dataset = read(tmp_path, files | {"d.yaml": "names: [dog, cat]"}, "d.yaml")
    assert labels(dataset) == [("a", "train", "cat"), ("b", "train")] and mask_box(dataset.records[0]) == BOX
    assert said(dataset, "no label file", "b.png") and said(dataset, "gone.txt")
    pose = {"d.yaml": "names: [dog, cat]\nkpt_shape: [2, 2]", "labels/a.txt": LINE.strip() + " .1 .1 .2 .2"}
    (instance,) = read(tmp_path, pose).records[0].instances
    assert instance.box == pytest.approx(BOX) and not instance.segmentation


@pytest.mark.parametrize(
    ("shapes", "drawn"),
    [
        ([{"points": CORNERS}], BOX),
        ([{"points": [[14, 10], [4, 2]], "shape_type": "rectangle"}], (0, 0, 0, 0)),
        ([{"points": [[4, 2], [13, 9]], "shape_type": "mask", "mask": encoded(WHITE[2:10, 4:14])}], BOX),
        ([{"points": [[x, 2], [x + 2, 2], [x + 2, 10], [x, 10]], "group_id": 0} for x in (4, 12)], BOX),
        ([{"points": CORNERS}, {"points": [[30, 1]], "shape_type": "point"}], BOX),
        ([{"points": CORNERS}, {"points": CORNERS, "label": "__ignore__"}], BOX),
    ],
)
def test_labelmes_shapes(tmp_path, shapes, drawn):
    dataset = read(tmp_path, photos("images/a.png") | {"jsons/a.json": labelme(*shapes, imagePath="..\\old\\z.png")})
    (record,) = dataset.records
    assert labels(dataset) == [("a", "train", "cat")]
    assert [instance.box for instance in record.instances] == [BOX] and mask_box(record) == drawn


def test_labelmes_circles_lines_flags_and_embedded_photos(tmp_path):
    circle = {"points": [[10, 10], [13, 14]], "shape_type": "circle"}
    line = {"points": [[1, 1], [9, 9]], "shape_type": "line", "label": "wire"}
    text = labelme(circle, line, imageData=encoded(noise("")), flags={"night": True, "day": False})
    dataset = read(tmp_path, {"Val/a.json": text})
    assert labels(dataset) == [("a", "val", "cat", "night", "wire")] and said(dataset, "a line")
    assert dataset.records[0].mask("cat", 20, 40).sum() == pytest.approx(25 * np.pi, abs=4)


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (photos("images/cat/a.jpg") | {"masks/cat/a.png": WHITE}, "cat"),
        (photos("images/a.jpg") | {"masks/cat/a_0.png": WHITE}, "cat"),
        (photos("cat/photos/a.jpg") | {"cat/Masks/a.jpg.png": MASK}, "cat"),
        (photos("cat/a.jpg") | {"cat/a_mask.png": WHITE}, "cat"),
        (photos("train_images/a.jpg") | {"train_masks/a.png": WHITE}, "object"),
        (photos("PNGImages/a.png") | {"PedMasks/a_mask.png": MASK}, "object"),
        (photos("images/a.jpg") | {"labels/a.png": 2 * MASK, "classes.txt": "background\ndog\ncat\n"}, "cat"),
        (photos("images/a.jpg") | {"masks/a.png": WHITE, "classes.txt": "cat\n"}, "cat"),
    ],
)
def test_photos_beside_masks(tmp_path, files, name):
    dataset = read(tmp_path, files)
    assert labels(dataset) == [("a", "train", name)] and mask_box(dataset.records[0], name) == BOX
    assert said(dataset, "`object`") == (name == "object")


def coco(*names):
    images = [{"id": number, "file_name": name} for number, name in enumerate(names)]
    annotations = [{"image_id": n, "category_id": 1, "bbox": [4, 2, 10, 8]} for n in range(len(names))]
    return json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "cat"}]})


def voc(*stems):
    return {f"Annotations/{s}.xml": XML.format(s) for s in stems} | photos(*(f"JPEGImages/{s}.png" for s in stems))


@pytest.mark.parametrize(
    "files",
    [
        photos("images/TRAIN/a.png", "images/valid/b.png")
        | {"annotations/instances_Train.json": coco("a.png"), "annotations/instances_Validation.json": coco("b.png")},
        photos("a.png", "b.png") | {"pets_train.json": coco("a.png", "b.png"), "pets_val.json": coco("b.png")},
        photos("Train/data/a.png", "Val/data/b.png") | {"Train/l.json": coco("a.png"), "Val/l.json": coco("b.png")},
        voc("a", "b") | {"ImageSets/Main/train.txt": "a\nb\n", "ImageSets/Main/Val.txt": "b.png\n"},
        photos("train/a.png", "valid/b.png") | {"train/a.xml": XML.format("old.png"), "valid/b.XML": XML.format("")},
        photos("a.png", "b.png") | {"l.csv": "file,label,Split\na.png,cat,\nb.png,cat,TRAIN\nb.png,cat,Valid"},
        photos("a.png", "b.png") | {"train.csv": "a.png,cat", "val.csv": "b.png,cat"},
        photos("train/a.png", "valid/b.png")
        | {
            f"{s}/_classes.csv": f"filename, Unlabeled, cat\n{n}.png, 0, 1" for s, n in (("train", "a"), ("valid", "b"))
        },
        photos("training_set/cat/a.png")
        | {"training_set/cat/b.png": noise(""), "VAL/Cat/b.png": noise("")}
        | {"VAL/cat/x.db": ""},
        photos("cat/train/a.png", "cat/val/b.png"),
    ],
)
def test_splits_however_they_are_named_and_a_val_photo_never_trains(tmp_path, files):
    assert [tuple(map(str.lower, row)) for row in labels(read(tmp_path, files))] == [
        ("a", "train", "cat"),
        ("b", "val", "cat"),
    ]


def test_a_val_split_that_repeats_train_gives_way_to_a_seeded_one(tmp_path):
    files = photos(*(f"images/{n}.png" for n in range(10))) | {f"labels/{n}.txt": LINE for n in range(10)}
    dataset = read(tmp_path, files | {"data.yaml": "train: images\nval: images\nnames: [dog, cat]"})
    assert [len(dataset.select(split)) for split in ("train", "val")] == [8, 2] and said(dataset, "repeat train")


def test_voc_leaves_out_what_no_list_names_and_reads_masks_saved_as_rgb(tmp_path):
    lists = {"ImageSets/Main/trainval.txt": "a\ngone", "ImageSets/Segmentation/train.txt": "b"}
    dataset = read(
        tmp_path, voc("a", "b", "c") | lists | {"SegmentationObject/a.png": np.dstack([128 * MASK, *[0 * MASK] * 2])}
    )
    assert labels(dataset) == [("a", "train", "cat"), ("b", "train", "cat")] and mask_box(dataset.records[0]) == BOX
    assert said(dataset, "c.xml") and said(dataset, "gone")
    assert "none of its objects" in read(tmp_path, {"SegmentationObject/a.png": WHITE}).records[0].fault


def test_classes_may_be_called_train_or_mask_and_links_are_followed(tmp_path):
    read(tmp_path, photos("data/train/a.png", "data/train/steam/b.png", "data/mask/a.png", "far/c.png"), "data")
    (tmp_path / "data/mask/more").symlink_to(tmp_path / "far")
    (tmp_path / "data/mask/loop").symlink_to(tmp_path / "data")
    found = [(stem, name) for stem, _, name in labels(read_dataset(tmp_path / "data"))]
    assert found == [("a", "mask"), ("a", "train"), ("b", "train"), ("c", "mask")]


CLASSES = photos("cat/a.png", "dog/b.png")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (CLASSES | {"labels.xlsx": b"PK"}, "labels.xlsx .* save it as CSV"),
        (CLASSES | {"x.csv": "file,label\ncat/a.png,é".encode("utf-16")}, "x.csv is not UTF-8"),
        (CLASSES | {"x.csv": "Bild,Tier\na,Katze"}, "x.csv has no header"),
        (CLASSES | {"x.json": '[{"image": "cat/a.png"}]'}, "x.json is not a COCO"),
        (CLASSES | {"cat/a.txt": "Car 0.0 0 1.5"}, "a.txt is no label file of a known layout"),
        (CLASSES | {"val.txt": "a"}, "val.txt is no label file"),
        (CLASSES | {"train.csv": "cat/a.png,cat", "val.csv": b"dog/b.png,\xe9"}, "val.csv is not UTF-8"),
        (CLASSES | {"cat/a.txt": LINE}, "no names for their classes"),
        (CLASSES | {"cat/a.txt": LINE, "classes.txt": "cat"}, "Line 1 of .*a.txt has the class 1"),
        (CLASSES | {"cat/a.txt": "\n0 4 2 14 10", "classes.txt": "cat"}, "Line 2 of .*a.txt is not a box"),
        (CLASSES | {"cat/a.json": labelme({"points": CORNERS, "shape_type": "cuboid"})}, "a.json .*cuboid"),
        (photos("images/a.png") | {"masks/a.png": WHITE, "labelmap.txt": "cat:9,9,9::"}, "labelmap.txt is no"),
        (CLASSES | {"masks/z.png": WHITE}, "masks that fit no photo"),
        (photos("images/a.png", "depth/a.png"), "images does not seem to be a class"),
        (photos("pets/cat/a.png", "pets/dog/b.png"), "pets does not seem to be a class"),
        (photos("seg_train/cat/a.png", "my_test/cat/b.png"), "may be a split or a class"),
        (photos("cars_train/a.png", "cars_test/b.png"), "seem to be splits"),
        (photos("cells/a.png") | {"outlines/a.png": WHITE}, "outlines holds masks"),
        (photos("images/a.png") | {"masks/a.png": 255 - WHITE}, "white on black"),
    ],
)
def test_what_cannot_be_read_whole_is_refused_in_one_line(tmp_path, files, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        read(tmp_path, files)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("files", "named"),
    [
        (CLASSES | photos("loose.png"), "loose.png"),
        (CLASSES | {"emu/x.CR2": ""}, "x.CR2"),
        (CLASSES | {"emu/Thumbs.db": ""}, "emu"),
        (photos("train/cat/a.png", "test/b.png"), "b.png"),
        (photos("a.png", "b.png") | {"x.json": coco("a.png")}, "b.png"),
        (photos("a.png") | {"x.json": coco("a.png").replace('"image_id": 0', '"image_id": 7')}, "7 in x.json"),
        (photos("a.png") | {"x.json": coco("a.png").replace("[4, 2,", "[99, 2,")}, "no area"),
        (photos("a.png") | {"x.json": coco("a.png"), "val.json": '{"images": ['}, "val.json"),
        (photos("a.png") | {"x.csv": "file,cat,emu\na.png,1,0"}, "emu"),
        (photos("a.png") | {"x.csv": "file,label,breed\na.png,cat,manx"}, "breed"),
        (CLASSES | {"cat/a_mask.png": WHITE}, "keep their label alone"),
        (photos("images/a.png", "images/b.png") | {"masks/a.png": WHITE}, "b.png"),
        (photos("images/a.png") | {"masks/a.png": WHITE, "masks/z.png": WHITE}, "z.png"),
        (photos("train/cat/a.png") | {f"{s}/cat/b.png": noise("") for s in ("train", "val")}, "never train"),
    ],
)
def test_what_is_left_out_is_said(tmp_path, files, named):
    assert said(read(tmp_path, files), named)


def test_notes_go_to_stderr_once(tmp_path, capsys, command):
    assert not read(tmp_path, CLASSES | {"README.txt": "cat/a.png is mine"}).notes
    read(tmp_path, photos("loose.png"))
    assert capsys.readouterr().err.count("note: ") == 1
    status, _, err = command(data_prep, "check", tmp_path, "--sheet", tmp_path / "sheet.png")
    assert (status, err) == (0, "")


def test_namesakes_are_read_once_each(tmp_path, monkeypatch):
    opened, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: opened.append(path) or read_bytes(path))
    dataset = read(tmp_path, {f"{name}/{n}/frame.jpg": f"{name}{n}" for name in ("cat", "dog") for n in range(20)})
    assert len(dataset.records) == len(opened) == 40
