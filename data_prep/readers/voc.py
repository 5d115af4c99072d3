"""Pascal VOC's XML files: in its own layout, or beside their photos as labelImg and Roboflow save them."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from data_prep.images import photo_size
from data_prep.readers.align import align_record
from data_prep.readers.palette import PaletteEntry
from data_prep.readers.tree import Tree, read_lines, split_named
from data_prep.records import Dataset, Instance, Record
from editbase.errors import UserError

_CLASS_LIST = re.compile(r".+_(train|val|trainval|test)")


def is_voc(path: Path) -> bool:
    return (path / "Annotations").is_dir() and (path / "JPEGImages").is_dir()


def read_voc(tree: Tree) -> Dataset:
    """Where `ImageSets/Main` lists the training photos, files in no list are left out. Otherwise they are train."""
    files = [file for file in tree.ending(".xml") if tree.folders(file)[:1] == ("Annotations",)]
    stems = {file.stem for file in files}
    lists: dict[tuple[str, str], list[str]] = defaultdict(list)
    for file in tree.ending(".txt"):
        if tree.folders(file)[:1] == ("ImageSets",) and not _CLASS_LIST.fullmatch(file.stem):
            lists[file.parent.name, split_named(file.stem) or file.stem.casefold()] += _listed(file, stems)
    groups = ("Segmentation", "Main")
    listed = {stem: None for (group, _), names in lists.items() if group in groups for stem in names}
    held = {stem: split for group in groups for split in ("val", "test") for stem in lists[group, split]}
    train, is_closed = (
        set(lists["Main", "train"] or lists["Segmentation", "train"]),
        any(lists["Main", name] for name in ("train", "trainval")),
    )
    records, unlisted = [], []
    for file in files:
        if is_closed and file.stem not in listed:
            unlisted.append(file)
            continue
        records.append(record := _record(tree, file, held.get(file.stem) or tree.split(file)))
        records += [replace(record, split="train")] * (file.stem in train and record.split != "train")
    return (
        Dataset.of(tree.root, "voc", records)
        .noting("Annotations that no list under ImageSets names, and that are left out", unlisted)
        .noting("Names under ImageSets that have no annotation", (stem for stem in listed if stem not in stems))
    )


def paired_files(tree: Tree) -> list[Path]:
    """The VOC files outside its own layout, if any has a photo of its name."""
    files = [
        file
        for file in tree.ending(".xml")
        if b"<annotation" in (text := file.read_bytes()) and b"<annotations" not in text
    ]
    return files if any(tree.key(file) in tree.by_key for file in files) else []


def read_labelimg(tree: Tree, files: list[Path]) -> Dataset:
    return Dataset.of(tree.root, "labelimg", [_record(tree, file, tree.split(file)) for file in files])


def _listed(file: Path, stems: set[str]) -> list[str]:
    """A line is a stem, which may have spaces, or else starts with a stem or a path."""
    return [
        next((name for name in (line, Path(line).stem, line.split()[0]) if name in stems), Path(line.split()[0]).stem)
        for line in read_lines(file)
    ]


def _record(tree: Tree, file: Path, split: str) -> Record:
    places = (tree.root / "SegmentationObject" / f"{file.stem}{suffix}" for suffix in (".png", ".PNG"))
    masks, instances = next(filter(Path.is_file, places), None), []
    try:
        annotation = ElementTree.parse(file).getroot()
        for number, node in enumerate(annotation.findall("object"), start=1):
            x0, y0, x1, y1 = (float(node.findtext(f"bndbox/{tag}", "")) for tag in ("xmin", "ymin", "xmax", "ymax"))
            box = (max(x0 - 1, 0), max(y0 - 1, 0), x1, y1)  # VOC counts pixels from 1, both ends included
            if not (name := node.findtext("name", "").strip()):
                raise ValueError(f"its object {number} has no name")
            instances.append(Instance(name, box, PaletteEntry(masks, number) if masks else None))
        height, width = (round(float(annotation.findtext(f"size/{side}") or 0)) for side in ("height", "width"))
    except (ElementTree.ParseError, ValueError) as error:
        raise UserError(f"{file} is not a VOC annotation: {error}. Correct it, or delete it.") from error
    stated = annotation.findtext("filename", "").strip() or f"{file.stem}.jpg"
    photo = tree.photo_of(file, stated) or (tree.root / "JPEGImages" if is_voc(tree.root) else file.parent) / stated
    record = align_record(Record(photo, split, frozenset(i.name for i in instances), tuple(instances)), (height, width))
    return replace(record, fault=record.fault or _mask_fault(record, masks))


def _mask_fault(record: Record, masks: Path | None) -> str:
    drawn = (i.segmentation.draw(*photo_size(record.path)) for i in record.instances if i.segmentation)
    try:
        if masks and record.instances and record.path.is_file() and not any((mask == 1).any() for mask in drawn):
            return f"{masks} shows none of its objects: number them from 1, in the order of their XML file."
    except UserError as error:
        return str(error)
    return ""
