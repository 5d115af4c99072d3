"""A CSV of file names and labels, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from data_prep.images import SUFFIXES
from data_prep.records import NO_CLASS, SPLITS, Dataset, Record
from editbase.errors import UserError, unknown

_FILE_COLUMNS = {"file", "filename", "filepath", "path", "image", "imagename", "imagepath", "photo"}
_LABEL_COLUMN = re.compile(r"(labels?|class|classes|classname|category|categories|tags?)\d*")
_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "x"), True) | dict.fromkeys(("0", "0.0", "false", "no", ""), False)

Row = list[str]


def csv_files(path: Path) -> list[Path]:
    """The CSV files that `path` stands for; none if it is not in this layout."""
    files = [path] if path.is_file() else sorted(path.iterdir())
    return [file for file in files if file.suffix.lower() == ".csv" and not file.name.startswith(".")]


def has_labels(file: Path) -> bool:
    """Whether it starts like a table of photos and their labels."""
    try:
        return next(_entries(file), None) is not None
    except UserError:
        return False


def read_csv(file: Path) -> Dataset:
    """A photo may have several rows. Labels that differ only in letter case are one class, under its first spelling."""
    spellings: dict[str, str] = {}
    records: dict[Path, Record] = {}
    for name, split, labels in _entries(file):
        path = _photo(file.parent, name.replace("\\", "/"))
        named = {spellings.setdefault(label.casefold(), label) for label in labels if label.casefold() != NO_CLASS}
        earlier = records.get(path, Record(path, split, frozenset()))
        if earlier.split != split:
            raise UserError(f"{file} puts {name} in both {earlier.split} and {split}.")
        records[path] = Record(path, split, earlier.labels | named)
    return Dataset.of(file, "csv", list(records.values()))


def _entries(file: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Each row's file name, split and labels. Without a label column, each column of ones and zeros is a class."""
    header, rows = _table(file)
    keys = [_key(title) for title in header]
    photo = next(place for place, key in enumerate(keys) if key in _FILE_COLUMNS)
    listed = [place for place, key in enumerate(keys) if _LABEL_COLUMN.fullmatch(key)]
    flagged = [p for p, title in enumerate(header) if title and all(row[p].casefold() in _FLAGS for row in rows)]
    if not listed and not flagged:
        raise UserError(f"{file} has neither a `labels` column nor a column of ones and zeros for each class.")
    for row in rows:
        if not row[photo]:
            raise UserError(f"{file} has a row with no file name: {', '.join(row)}.")
        split = (row[keys.index("split")].casefold() if "split" in keys else "") or "train"
        if split not in SPLITS:
            raise unknown(f"split in {file},", split, SPLITS)
        if listed:  # a list that was typed without quotes runs on past the last column
            cells = [row[place] for place in listed] + (row[len(header) :] if listed[-1] == len(header) - 1 else [])
            labels = [label.strip(" []'\"") for cell in cells for label in re.split(r"[,;|\n]", cell)]
        else:
            labels = [header[place] for place in flagged if _FLAGS[row[place].casefold()]]
        yield row[photo], SPLITS[split], list(filter(None, labels))


def _table(file: Path) -> tuple[Row, list[Row]]:
    """The header, and the rows under it, each at least as long. Titles above it and empty rows are passed over."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not UTF-8 text: save it as CSV UTF-8.") from error
    for delimiter in ",;\t":
        lines = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [row for line in lines if any(row := [cell.strip() for cell in line])]
        for place, row in enumerate(rows):
            if sum(map(bool, row)) > 1 and _FILE_COLUMNS.intersection(map(_key, row)):
                return row, [cells + [""] * (len(row) - len(cells)) for cells in rows[place + 1 :]]
        if rows and all(Path(row[0]).suffix.lower() in SUFFIXES for row in rows):
            return ["file", "labels"], [[*row, ""] for row in rows]
    raise UserError(f"{file} has no header with a `file` column and a `labels` column.")


def _key(title: str) -> str:
    return re.sub(r"[\W_]", "", title.casefold())


def _photo(folder: Path, name: str) -> Path:
    nested = folder / "images" / name
    return nested if not (folder / name).exists() and nested.exists() else folder / name
