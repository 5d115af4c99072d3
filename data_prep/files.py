"""Writing files so that they appear whole or not at all, and where caches live."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Holds only what can be computed again: masks, filled backgrounds, features and the demo set."""
    return Path(os.environ.get("SCENEEDIT_CACHE") or platformdirs.user_cache_dir("sceneedit"))


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to write a file or a folder, which replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as stage:
        draft = Path(stage, path.name)
        yield draft
        if draft.is_dir() and path.is_dir():
            shutil.move(path, Path(stage, f"{path.name}.old"))
        draft.replace(path)
