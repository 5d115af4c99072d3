"""Recognise a dataset's layout, read it, and say what was left out."""

import os
import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

from data_prep.demo import DEMO, demo_folder
from data_prep.images import SUFFIXES
from data_prep.readers import coco, csv_labels, folders, labelme, logos, mask_files, strays, tfds, voc, yolo
from data_prep.readers.tree import Tree, originals, walk
from data_prep.records import Dataset
from editbase.errors import UserError

_OTHER_PICTURES = {
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2", ".dcm", ".exr", ".jp2", ".jpe", ".jxl", ".mpo"),
    *(".pgm", ".ppm", ".psd", ".svg", ".tga", ".avi", ".mov", ".mp4"),
}.difference(SUFFIXES)


def read_dataset(data: str | Path, *, masks: bool = False) -> Dataset:
    """Read the annotations under `data`, or the demo set's for `DEMO`. Its notes go to stderr, once in a process.

    `masks` says that they are needed, so that a source known to have none is not downloaded in vain.
    """
    if str(data).startswith(tfds.PREFIX):
        dataset = replace(_read(tfds.unpacked(str(data), masks=masks)), layout="tfds")
    else:
        dataset = _read(demo_folder() if data == DEMO else Path(data))
    for note in dataset.notes:
        _show(note)
    return dataset.with_val()


def absolute(data: str) -> str:
    """`data` as it reads from any working directory."""
    return data if data in ("", DEMO) or data.startswith(tfds.PREFIX) else str(Path(data).resolve())


@cache
def _show(note: str) -> None:
    print(f"note: {note}".encode(errors="backslashreplace").decode(), file=sys.stderr)


def _read(path: Path) -> Dataset:
    if not path.exists():
        raise UserError(f"The data {path} does not exist.")
    if path.is_dir():
        dataset = _read_folder(tree := Tree(path, list(walk(path))))
    else:
        dataset = _read_file(path)
        homes = {record.path.parent for record in dataset.records}  # other folders may belong to other files
        tree = Tree(Path(), sorted(file for home in homes for file in home.glob("[!.]*")))
    if not dataset.records:
        raise UserError(f"{path} is in the layout {dataset.layout}, but names no photos: export it again, with them.")
    return _without_leaks(_with_omissions(dataset, tree))


def _read_file(file: Path) -> Dataset:
    if file.suffix.lower() in csv_labels.SUFFIXES:
        return csv_labels.read_csv(file, {file: "train"})
    if file.suffix.lower() in yolo.CONFIGS:
        return yolo.read_yolo(Tree(file.parent, list(walk(file.parent))), file)
    if labelme.is_labelme(file):
        raise UserError(f"{file} is labelme's file for one photo: give its folder.")
    if file.suffix.lower() == ".json":
        return coco.read_coco(file)
    raise strays.refusal(file)


def _read_folder(tree: Tree) -> Dataset:
    root = tree.root
    if voc.is_voc(root):
        return strays.noted(voc.read_voc(tree), tree, tree.ending(".xml", ".txt"))
    if logos.is_logos(root):
        return logos.read_logos(root)
    if documents := coco.annotation_files(root):
        return strays.noted(coco.read_coco(root), tree, documents)
    if tables := csv_labels.label_tables(tree):
        depths = set(map(len, map(tree.folders, tables)))
        peers = (file for file in tree.ending(*csv_labels.SUFFIXES) if len(tree.folders(file)) in depths)
        strays.require_none(tree, (file for file in peers if file not in tables))
        return strays.noted(csv_labels.read_csv(next(iter(tables)) if len(tables) == 1 else root, tables), tree, tables)
    if files := list(filter(labelme.is_labelme, tree.files)):
        return strays.noted(labelme.read_labelme(tree, files), tree, files)
    if yolo.is_yolo(tree):
        return strays.noted(yolo.read_yolo(tree), tree, tree.ending(".txt", *yolo.CONFIGS))
    if files := voc.paired_files(tree):
        return strays.noted(voc.read_labelimg(tree, files), tree, files)
    strays.require_none(tree, tree.files)
    has_masks = tree.masks and not folders.is_cyclegan(tree)
    return strays.noted(mask_files.read_masked(tree) if has_masks else folders.read_folders(tree), tree, [])


def _with_omissions(dataset: Dataset, tree: Tree) -> Dataset:
    """With its records' notes gathered, and with those on the pictures that are in no record."""
    noted = defaultdict(list)
    for record in dataset.records:
        for note in record.notes:
            noted[note].append(record.path)
    for note, paths in noted.items():
        dataset = dataset.noting(note, paths)
    read = {Path(os.path.normpath(record.path)) for record in dataset.records}
    if unread := [photo for photo in tree.photos if Path(os.path.normpath(photo)) not in read]:
        if dataset.layout == "folders":  # copies are one record
            firsts = originals([*read, *unread])
            unread = [photo for photo in unread if firsts[photo] not in read]
        dataset = dataset.noting("Photos that the data gives no labels for, and that are left out", unread)
    dataset = dataset.noting("Pictures in a format that is not read", tree.ending(*_OTHER_PICTURES))
    return dataset.noting("Links that lead nowhere", (f for f in tree.ending("") if not f.exists()))


def _without_leaks(dataset: Dataset) -> Dataset:
    """A photo in train and in another split, or a copy of it under its name, does not train.

    A split that is all of train over again holds nothing out, and is dropped instead.
    """
    if len({record.split for record in dataset.records}) == 1:
        return dataset
    photo, photos = originals(record.path for record in dataset.records), defaultdict(set)
    for record in dataset.records:
        photos[record.split].add(photo[record.path])
    train = photos.pop("train", set())
    repeats = [split for split in photos if photos[split] == train]
    held = {path for split in photos if split not in repeats for path in photos[split]}
    leaks = dict.fromkeys(r.path for r in dataset.records if r.split == "train" and photo[r.path] in held)
    records = (r for r in dataset.records if r.split not in repeats and not (r.split == "train" and r.path in leaks))
    return (
        replace(dataset, records=tuple(records))
        .noting(f"Splits of {dataset.root} that only repeat train, and give way to photos that never train", repeats)
        .noting("Photos that are listed both for training and for val or test, and so never train", leaks)
    )
