"""From several models' edits of the same photos to one page that does not say whose each is."""

import hashlib
import random
import secrets
from collections.abc import Sequence
from pathlib import Path

from data_prep.errors import UserError
from data_prep.files import require_writable, staged
from data_prep.geometry import resized
from data_prep.images import list_images, read_photo
from editcore.comparison import distinct_names, write_result
from editcore.pages import data_url, render

_LONGEST = 640


def write_study(folders: Sequence[Path], name: str, count: int, seed: int, out: Path) -> tuple[Path, Path]:
    """Write the judges' page, and the key that is kept from them. `seed` chooses the photos; the order is secret."""
    page, key = out / "study.html", out / "key.json"
    if key.exists():
        raise UserError(f"{key} exists, and answers cannot be scored without it: choose another --out.")
    require_writable([page], [], overwrite=False)
    edits = dict(zip(distinct_names(folders), map(_by_stem, folders), strict=True))
    stems = sorted(set.intersection(*map(set, edits.values())))
    if not stems:
        raise UserError("No photo has an edit in every one of the folders.")
    chosen = random.Random(seed).sample(stems, min(count, len(stems)))
    items = {secrets.token_hex(8): {"model": model, "photo": stem} for model in edits for stem in chosen}
    pictures = {label: _picture(edits[item["model"]][item["photo"]]) for label, item in sorted(items.items())}
    study = hashlib.sha256("".join(pictures).encode()).hexdigest()[:16]
    with staged(page) as draft:
        text = render("objrm.study", "study.html.jinja", study=study, name=name, pictures=pictures)
        draft.write_text(text, encoding="utf-8")
        write_result(key, {"study": study, "class": name, "items": items})
    return page, key


def _by_stem(folder: Path) -> dict[str, Path]:
    files = list_images(folder)
    if len(by_stem := {file.stem: file for file in files}) < len(files):
        raise UserError(f"Two photos in {folder} share a stem, so they cannot be matched with the other folders'.")
    return by_stem


def _picture(file: Path) -> str:
    """All in one format, with no name and no metadata."""
    pixels = read_photo(file).pixels
    scale = min(_LONGEST / max(pixels.shape[:2]), 1)
    return data_url(resized(pixels, *(max(round(side * scale), 1) for side in pixels.shape[:2])))
