"""Files that may hold labels, but that no reader took."""

import re
from collections.abc import Iterable
from pathlib import Path

from data_prep.readers import coco, csv_labels
from data_prep.readers.tree import Tree, split_named
from data_prep.records import Dataset
from editbase.errors import UserError

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_BINARY = (*_SPREADSHEETS, ".parquet", ".mat", ".tfrecord")
_TABLES = (*csv_labels.SUFFIXES, ".json", ".jsonl", ".ndjson", ".xml")
_PROSE = re.compile(r"(readme|licen[cs]e|credits|attribution|sources).*\.txt|~\$", re.IGNORECASE)
_HEAD = 1 << 16  # bytes


def require_none(tree: Tree, files: Iterable[Path]) -> None:
    """Refuse a file that is named for labels or for a photo, that mentions a photo, or that we cannot look into."""
    stems = {photo.stem for photo in tree.photos}
    names = {word for photo in tree.photos for word in _words(photo.name.encode(errors="replace"))[-1:]}
    words = names | {stem.encode(errors="replace") for stem in stems}
    for file in _candidates(files, ".txt", ".yaml", ".yml"):
        is_table = file.suffix.lower() in _TABLES or split_named(file.stem)
        with file.open("rb") as stream:
            mentions = (words if is_table else names).intersection(_words(stream.read(_HEAD)))
        named = is_table and (not stems or re.search("label|annot|class", file.stem, re.IGNORECASE))
        is_legend = re.fullmatch("label_?(map|colou?rs)", file.stem, re.IGNORECASE)
        if mentions or named or is_legend or file.stem in stems or file.suffix.lower() in _BINARY:
            if file.suffix.lower() in csv_labels.SUFFIXES:  # reading it says what is wrong with it
                csv_labels.read_csv(file, {file: "train"})
            elif file.suffix.lower() == ".json" and file.stem not in stems:
                coco.read_coco(file)
            raise refusal(file)


def noted(dataset: Dataset, tree: Tree, read: Iterable[Path]) -> Dataset:
    texts = (file for file in tree.ending(".txt") if tree.key(file) in tree.by_key or split_named(file.stem))
    has_masks = any(instance.segmentation for record in dataset.records for instance in record.instances)
    unread = {*_candidates(tree.files), *texts, *([] if has_masks else tree.masks)}.difference(read)
    return dataset.noting(f"Files that are not read, as the layout is {dataset.layout}", sorted(unread))


def refusal(file: Path) -> UserError:
    if file.suffix.lower() in _SPREADSHEETS:
        return UserError(
            f"{file} is a spreadsheet, which is not read: save it as CSV UTF-8, or move it out of the data."
        )
    return UserError(
        f"{file} is no label file of a known layout here: give the folder of the data set that it belongs to, "
        "export the labels as COCO, VOC, YOLO or CSV, or move it out of the data."
    )


def _candidates(files: Iterable[Path], *more: str) -> list[Path]:
    return [f for f in files if f.suffix.lower() in (*_BINARY, *_TABLES, *more) and not _PROSE.match(f.name)]


def _words(text: bytes) -> list[bytes]:
    """UTF-16's zeros aside."""
    return re.findall(rb"""[^\s,;:|"'<>/\\\[\]{}]+""", text.replace(b"\0", b""))
