"""CSV files of photos' names and labels, as a spreadsheet or Roboflow saves them."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from data_prep import images
from data_prep.readers.tree import Tree, read_text, split_named, splits_in
from data_prep.records import NO_CLASS, SPLITS, Dataset, Record
from editbase.errors import UserError, unknown

SUFFIXES = (".csv", ".tsv")

_ROBOFLOW = "_classes.csv"
_FILE_COLUMNS = {"file", "filename", "filepath", "path", "image", "imagename", "imagepath", "photo"}
_LABEL_COLUMN = re.compile(r"(labels?|class|classes|classname|category|categories|tags?)\d*")
_SPLIT_COLUMNS = ("set", "subset", "dataset", "partition")
_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "x"), True) | dict.fromkeys(("0", "0.0", "false", "no", ""), False)

Row = list[str]


class _Table:
    """A file's header, its rows by their numbers, and what each column is for."""

    def __init__(self, file: Path) -> None:
        self.file, (self.header, self.rows) = file, _parsed(file)
        keys = [_key(title) for title in self.header]
        self.photo = next(place for place, key in enumerate(keys) if key in _FILE_COLUMNS)
        free = {p: key for p, key in enumerate(keys) if p != self.photo and file.name != _ROBOFLOW}
        self.listed = [place for place, key in free.items() if _LABEL_COLUMN.fullmatch(key)]
        splits = (p for p, key in free.items() if key == "split" or (key in _SPLIT_COLUMNS and self._has_splits(p)))
        self.split = next(splits, None)
        rest = [p for p, title in enumerate(self.header) if title and p not in (self.photo, self.split, *self.listed)]
        self.flagged = [] if self.listed else [place for place in rest if self._has_flags(place)]
        self.unread = [self.header[place] for place in rest if place not in self.flagged]
        if not self.listed and not self.flagged:
            raise UserError(f"{file} has neither a `labels` column nor a column of ones and zeros for each class.")

    def entries(self, default: str) -> Iterator[tuple[str, str, list[str]]]:
        """Each row's file name, split and labels."""
        for number, row in self.rows.items():
            if not row[self.photo]:
                raise UserError(f"Row {number} of {self.file} has no file name: add one, or delete the row.")
            named = (self.split is not None and row[self.split]) or default
            if (split := split_named(named)) is None:
                raise unknown(f"split in row {number} of {self.file},", named, SPLITS)
            yield row[self.photo], split, list(filter(None, self._labels(number, row)))

    def _labels(self, number: int, row: Row) -> list[str]:
        """A list that was typed without quotes may run on past the last column."""
        beyond = row[len(self.header) :]
        if any(beyond) and len(self.header) - 1 not in self.listed:
            raise UserError(f"Row {number} of {self.file} has more cells than the header: quote any that has commas.")
        for place in self.flagged:
            if row[place].casefold() not in _FLAGS:
                raise UserError(
                    f"Row {number} of {self.file} has {row[place]!r} in the column {self.header[place]!r}: "
                    "make it 1 or 0, or delete the column if it is no class."
                )
        cells = [row[place] for place in self.listed] + beyond
        listed = [label.strip(" []'\"") for cell in cells for label in re.split(r"[,;|\n]", cell)]
        flagged = [self.header[place] for place in self.flagged if _FLAGS[row[place].casefold()]]
        return listed + [name for name in flagged if (self.file.name, name) != (_ROBOFLOW, "Unlabeled")]

    def _cells(self, place: int) -> list[str]:
        return [row[place].casefold() for row in self.rows.values() if row[place]]

    def _has_splits(self, place: int) -> bool:
        return all(map(split_named, self._cells(place)))

    def _has_flags(self, place: int) -> bool:
        """Whether it is meant as ones and zeros, even if some of its cells are neither."""
        odd = [cell for cell in self._cells(place) if cell not in _FLAGS]
        flags = len(self._cells(place)) - len(odd)
        is_index = _key(self.header[place]) in ("id", "index", "no")
        return not odd or (flags > 0 and not is_index and (flags >= len(odd) or len(set(odd)) == 1))


def label_tables(tree: Tree) -> dict[Path, str]:
    """The CSV files of labels, each with its split: one at the top, or one for each split. None in another layout."""
    files = tree.ending(*SUFFIXES)
    top = [file for file in files if not tree.folders(file) and _has_labels(file)]
    if len(top) == 1:
        return {top[0]: "train"}
    if top:
        tables = {file: next(iter(splits_in(file.stem)), "") for file in top}
    else:
        tables = {f: split for f in files if (split := split_named("/".join(tree.folders(f)))) and _has_labels(f)}
    if len(set(tables.values()) - {""}) < len(tables):
        raise UserError(f"{tree.root} holds {len(tables)} CSV files of labels: give --data the one to use.")
    return tables


def read_csv(root: Path, tables: Mapping[Path, str]) -> Dataset:
    """A photo may have several rows. Labels that differ only in letter case are one class, under its first spelling."""
    spellings: dict[str, str] = {}
    labels: dict[Path, set[str]] = defaultdict(set)
    listed: dict[tuple[Path, str], None] = {}
    unread, flagged = [], []
    for file, default in tables.items():
        table = _Table(file)
        unread += table.unread
        flagged += [table.header[place] for place in table.flagged]
        folders = [file.parent / name for name in ("", "images", file.stem, f"images/{file.stem}")]
        for name, split, named in table.entries(default):
            places = [folder / name.replace("\\", "/") for folder in folders]
            path = next(filter(Path.exists, places), places[0])
            labels[path] |= {spellings.setdefault(n.casefold(), n) for n in named if n.casefold() != NO_CLASS}
            listed[path, split] = None
    unused = (name for name in flagged if name.casefold() not in (*spellings, NO_CLASS))
    return (
        Dataset.of(root, "csv", [Record(path, split, frozenset(labels[path])) for path, split in listed])
        .noting(f"Columns of {root} that are not read", unread)
        .noting(f"Columns of {root} that give no photo a class", unused)
    )


def _has_labels(file: Path) -> bool:
    try:
        return bool(_Table(file).rows)
    except UserError:
        return False


def _parsed(file: Path) -> tuple[Row, dict[int, Row]]:
    """The header, and the rows under it, each at least as long. Titles above it and empty rows are passed over."""
    lines = io.StringIO(read_text(file)).readlines()
    for delimiter in ",;\t":
        rows, broken = _rows(lines, delimiter)
        if not (heading := _heading(rows)):
            continue
        if broken:
            raise UserError(f"Row {broken} of {file} opens a quote that runs on over later rows: close or delete it.")
        first, header = heading
        return header, {n: row + [""] * (len(header) - len(row)) for n, row in rows.items() if n > first}
    raise UserError(
        f"{file} has no header with a `file` column and a `labels` column: name them so, or move it out of the data."
    )


def _heading(rows: dict[int, Row]) -> tuple[int, Row] | None:
    """The header's number and its titles. A table that is all photos needs none."""
    if rows and all(_is_photo(row[0]) for row in rows.values()):
        return 0, ["file", "labels"]
    for number, row in rows.items():
        if any(map(_is_photo, row[1:])) or (len(row) > 1 and _is_photo(row[0])):
            break
        if sum(map(bool, row)) > 1 and _FILE_COLUMNS.intersection(map(_key, row)):
            return number, row
    return None


def _rows(lines: list[str], delimiter: str) -> tuple[dict[int, Row], int]:
    """The rows that are not empty, up to the first whose quote swallows others; and that one's number, or 0."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: dict[int, Row] = {}
    number, start = 1, 0
    try:
        for cells in reader:
            if more := lines[start + 1 : reader.line_num]:
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
                if any(delimiter in line and any(map(_is_photo, line.strip().split(delimiter))) for line in more):
                    return rows, number
            if any(row := [cell.strip() for cell in cells]):
                rows[number] = row
            number, start = number + 1, reader.line_num
    except csv.Error:
        return rows, number
    return rows, 0


def _is_photo(cell: str) -> bool:
    return cell.lower().endswith(images.SUFFIXES)


def _key(title: str) -> str:
    return re.sub(r"[\W_]", "", title.casefold())
