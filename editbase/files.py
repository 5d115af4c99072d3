"""Where files may be written, and writing them so that they appear whole or not at all."""

import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from editbase.errors import UserError

RUNS = Path("runs")
_PARTIAL = ".partial-"


def cache_folder() -> Path:
    """Holds only what can be computed again: masks, filled backgrounds, features and the demo set."""
    return Path(os.environ.get("SCENEEDIT_CACHE") or platformdirs.user_cache_dir("sceneedit"))


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A place to write a file or a folder, which replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=_PARTIAL) as stage:
        draft = Path(stage, path.name)
        yield draft
        if draft.is_dir() and path.is_dir():
            shutil.move(path, Path(stage, f"{path.name}.old"))
        draft.replace(path)


def remove_partials(folder: Path) -> None:
    """What `atomic_path` left there when its process was killed. No other process may be writing there."""
    for stage in folder.glob(f"{_PARTIAL}*"):
        shutil.rmtree(stage)


def folder_name(name: str) -> str:
    """A class's name as one path component."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", name) or "_"


def require_writable(outputs: Sequence[Path], inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse, before anything is written, to replace an input, or any other file unless told to."""
    protected, places = {path.resolve() for path in inputs}, Counter(path.resolve() for path in outputs)
    for path in outputs:
        if path.resolve() in protected:
            raise UserError(f"{path} is an input, and would be replaced: choose another output folder.")
        if places[path.resolve()] > 1:
            raise UserError(f"Two outputs would both be {path}: give them different folders.")
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists: choose another output folder, or give --overwrite.")
