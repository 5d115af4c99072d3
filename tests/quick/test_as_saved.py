"""Datasets as labelling tools and people save them: each gives what a clean one gives, or says why it cannot."""

import io
import json
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as rle

from data_prep.__main__ import main as data_prep
from data_prep.check import faults
from data_prep.geometry import bounding_box
from data_prep.images import apply_orientation, photo_size, read_photo
from data_prep.readers import read_dataset
from editbase.errors import UserError

MASK = np.pad(np.ones((8, 10), np.uint8), [(2, 10), (4, 26)])
BOX, POLYGON = (4, 2, 14, 10), [4, 2, 14, 2, 14, 10, 4, 10]


def save(path, pixels=255 * MASK, orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(path, exif=exif)


def coco(file, image=(), note=(), categories=({"id": 0, "name": "cat"},)):
    document = {
        "categories": list(categories),
        "images": [{"id": 0, "file_name": "a.png", "width": 40, "height": 20} | dict(image)],
        "annotations": [
            {"image_id": 0, "category_id": 0, "bbox": [4, 2, 10, 8], "segmentation": [POLYGON]} | dict(note)
        ],
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(document))


def cat_in(record):
    (instance,) = record.instances
    assert not faults([record])
    return instance.box, bounding_box(record.mask(instance.name, *photo_size(record.path)))


@pytest.mark.parametrize(
    ("image", "note"),
    [
        ({"file_name": "images\\a.png"}, {}),
        ({"file_name": "/data/upload/7/a.png"}, {}),
        ({"id": "0", "width": 0, "height": None}, {"bbox": ["4", "2", "10", "8"]}),
        ({}, {"bbox": [], "segmentation": POLYGON}),
        ({}, {"segmentation": [[], [1, 1, 2, 2], [0, 0, 0, 5, 0, 9], POLYGON]}),
        (
            {},
            {
                "bbox": None,
                "segmentation": {"size": [20, 40], "counts": rle.encode(np.asfortranarray(MASK))["counts"].decode()},
            },
        ),
        ({}, {"segmentation": {"size": [20, 40], "counts": [82, *[8, 12] * 9, 8, 530]}}),
        ({"width": 120, "height": 60}, {"bbox": [12, 6, 30, 24], "segmentation": [[3 * x for x in POLYGON]]}),
    ],
)
def test_a_coco_export_means_the_same_however_it_was_saved(tmp_path, image, note):
    save(tmp_path / "images" / "a.png")
    coco(tmp_path / "result.json", image, note)
    (tmp_path / "notes.json").write_text("[]")
    box, mask_box = cat_in(*read_dataset(tmp_path).records)
    assert box == pytest.approx(BOX) and mask_box == BOX


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn", ["as stored", "as shown"])
def test_annotations_turn_with_their_photo(tmp_path, orientation, drawn):
    save(tmp_path / "a.png", orientation=orientation)
    shown = x0, y0, x1, y1 = bounding_box(read_photo(tmp_path / "a.png").pixels[..., 0])
    note = {"bbox": [x0, y0, x1 - x0, y1 - y0], "segmentation": [[x0, y0, x1, y0, x1, y1, x0, y1]]}
    coco(tmp_path / "a.json", *(({"width": 20, "height": 40}, note) if drawn == "as shown" else ()))
    box, mask_box = cat_in(*read_dataset(tmp_path).records)
    assert box == pytest.approx(shown) and mask_box == shown


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_the_header_and_upright_agree_with_pillow_in_every_orientation(tmp_path, suffix):
    for orientation in range(1, 9):
        save(file := tmp_path / f"{orientation}{suffix}", orientation=orientation)
        shown = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file.read_bytes()))).convert("L")) > 127
        assert photo_size(file) == shown.shape == read_photo(file).pixels.shape[:2]
        np.testing.assert_array_equal(apply_orientation(MASK, orientation), shown)


@pytest.mark.parametrize(
    ("image", "note", "cause"),
    [
        ({"width": 30, "height": 30}, {}, "is 40×20, but was annotated as 30×30"),
        ({}, {"segmentation": {"size": [20, 40], "counts": [5, 5]}}, "do not add up"),
        ({}, {"segmentation": {"size": [2, 5], "counts": [5, 5]}}, "different sizes"),
    ],
)
def test_annotations_that_do_not_fit_their_photo_are_named(tmp_path, image, note, cause):
    save(tmp_path / "a.png")
    coco(tmp_path / "a.json", image, note)
    (fault,) = faults(read_dataset(tmp_path).records)
    assert "a.png" in fault and cause in fault


def test_boxes_end_at_the_photos_edge(tmp_path):
    save(tmp_path / "a.png")
    for box, expected in (([-5, 10, 100, 100], [(0, 10, 40, 20)]), ([50, 0, 5, 5], [])):
        coco(tmp_path / "a.json", note={"bbox": box})
        assert [instance.box for instance in read_dataset(tmp_path).records[0].instances] == expected


def test_roboflows_folders_and_headings_and_labelmes_background(tmp_path):
    categories = [
        {"id": 5, "name": "pets"},
        {"id": 6, "name": "_background_"},
        {"id": 0, "name": "cat", "supercategory": "pets"},
    ]
    for number, folder in enumerate(("train", "valid", "test")):
        save(tmp_path / folder / "a.png", number * MASK)
        coco(tmp_path / folder / "_annotations.coco.json", categories=categories)
    dataset = read_dataset(tmp_path)
    assert dataset.classes == ("cat",)
    assert {r.split: r.path.parent.name for r in dataset.records} == {"train": "train", "val": "valid", "test": "test"}


def test_data_without_val_gives_up_the_same_tenth_of_each_class(tmp_path):
    for name, count in (("cat", 40), ("dog", 12), ("emu", 4)):
        for number in range(count):
            save(tmp_path / name / f"{name}{number}.png")
    (tmp_path / "about.json").write_text("{}")
    (tmp_path / "prices.csv").write_text("a,b\n1,2\n")
    dataset = read_dataset(tmp_path)
    assert [len(dataset.select("val", name)) for name in dataset.classes] == [4, 2, 0]
    assert dataset == read_dataset(tmp_path)


def test_instagans_masks_give_objects_and_their_boxes(tmp_path):
    other = MASK[::-1, ::-1]
    for name in ("1", "1_0", "2", "3"):
        save(tmp_path / "trainA" / f"{name}.png")
    for name, mask in (("2_0", MASK), ("2_1", other), ("2_2", 0 * MASK), ("1_0", MASK | other)):
        save(tmp_path / "trainA_seg" / f"{name}.png", 255 * mask)
    records = {record.path.stem: record for record in read_dataset(tmp_path).records}
    for name in ("1_0", "2"):
        assert [instance.box for instance in records[name].instances] == [BOX, bounding_box(other)]
        np.testing.assert_array_equal(records[name].instances[1].segmentation.draw(20, 40), other)
    assert not records["1"].instances and records["3"].labels == {"A"}


def test_a_file_past_the_limit_is_refused_by_its_header(tmp_path):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    def claiming(side):
        header = chunk(b"IHDR", struct.pack(">II5B", side, side, 8, 2, 0, 0, 0))
        (file := tmp_path / f"{side}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
        return file

    assert photo_size(claiming(15_000)) == (15_000, 15_000)
    for side in (16_000, 100_000):
        with pytest.raises(UserError, match="over 250,000,000 pixels"):
            read_photo(claiming(side))


def test_check_counts_names_every_bad_file_and_draws(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    names = ["a|b/ok.JPG", "a|b/cut.jpg", "café/é t.webp", "café/cut.png", os.fsdecode(b"none/\xe9.png")]
    for number, name in enumerate(names):
        save(file := tmp_path / "data" / name, noise + number)
        if "cut" in name:
            file.write_bytes(file.read_bytes()[:-900])
    (tmp_path / "data/café/text.jpg").write_text("no photo")
    (tmp_path / "data/café/Thumbs.db").write_text("")
    status, out, err = command(data_prep, "check", "data")
    assert status == 1 and "3 bad files" in out
    assert [name in err for name in ("cut.jpg", "cut.png", "text.jpg", "Thumbs")] == [True, True, True, False]
    assert [line.replace(" ", "") for line in out.splitlines()[3:6]] == [
        "|a\\|b|2|0|0|",
        "|café|3|0|0|",
        "|none|1|0|0|",
    ]
    assert photo_size(tmp_path / "runs/previews/data.png")[0] > 3 * 128


def test_real_exports(photos):
    labelme, studio = (read_dataset(photos / "as-saved" / name) for name in ("labelme", "label-studio"))
    assert not faults(labelme.records) and "_background_" not in labelme.classes
    assert sum(len(record.instances) for record in labelme.records) == 12
    assert [fault.endswith("is missing.") for fault in faults(studio.records)] == [True] * 133
