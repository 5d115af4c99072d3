"""The human study of Shetty's section 4: a blinded page for judges, and the scoring of their answers."""

import hashlib
import math
import random
import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, StrictBool, ValidationError

from data_prep.geometry import resize_area, scaled_size
from data_prep.images import list_images, read_photo
from editbase.errors import UserError
from editbase.files import atomic_path, require_writable
from editbase.pages import data_url, render
from editbase.tables import table
from editcore.metrics.results import Result, distinct_names, read_result, write_result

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
    items: dict[str, dict[str, str]] = {}
    photos = []
    for stem in chosen:
        labels = [secrets.token_hex(8) for _ in edits]
        items |= {label: {"model": model, "photo": stem} for label, model in zip(labels, edits, strict=True)}
        pictures = _pictures([files[stem] for files in edits.values()])
        photos.append(dict(sorted(zip(labels, pictures, strict=True))))
    study = hashlib.sha256("".join(sorted(items)).encode()).hexdigest()[:16]
    with atomic_path(page) as draft:
        text = render("objrm.evaluation", "study.html.jinja", study=study, name=name, photos=photos)
        draft.write_text(text, encoding="utf-8")
        write_result(key, {"study": study, "class": name, "items": items})
    return page, key


def _by_stem(folder: Path) -> dict[str, Path]:
    files = list_images(folder)
    if len(by_stem := {file.stem: file for file in files}) < len(files):
        raise UserError(f"Two photos in {folder} share a stem, so they cannot be matched with the other folders'.")
    return by_stem


def _pictures(files: Sequence[Path]) -> list[str]:
    """One photo's versions, with nothing to tell them apart by: one format, no metadata, and one size.

    They take the shape of the largest, and the resolution of the smallest.
    """
    versions = [read_photo(file).pixels for file in files]
    largest = max(versions, key=lambda pixels: pixels.size)
    scale = math.sqrt(min(pixels.size for pixels in versions) / largest.size)
    size = scaled_size(largest, min(scale, _LONGEST / max(largest.shape[:2])))
    return [data_url(resize_area(pixels, *size)) for pixels in versions]


class Answers(BaseModel):
    """What the page saves. `seen` says of each picture whether the judge saw the class in it."""

    study: str
    judge: str
    seen: dict[str, StrictBool]


def score_study(key_file: Path, files: Sequence[Path]) -> Result:
    """An object counts as removed when no judge sees it."""
    if "items" not in (key := read_result(key_file)):
        raise UserError(f"{key_file} is not the key of a study.")
    judges: dict[str, Answers] = {}
    for file in files:
        answers = _read(file, key)
        if judges.setdefault(answers.judge.strip().casefold(), answers) is not answers:
            raise UserError(f"{file} is a second set of answers from {answers.judge!r}.")
    votes = defaultdict(list)
    for label, item in key["items"].items():
        votes[item["model"]].append([answers.seen[label] for answers in judges.values()])
    models = {
        model: {
            "photos": len(photos),
            "removed": sum(not any(seen) for seen in photos) / len(photos),
            "unanimous": sum(len(set(seen)) == 1 for seen in photos) / len(photos),
        }
        for model, photos in votes.items()
    }
    return {"class": key["class"], "judges": len(judges), "models": models}


def require_score_file(file: Path) -> None:
    """A score may replace only an earlier score. Answers, damaged ones too, and keys cannot be made again."""
    if not file.exists() or not file.stat().st_size:
        return
    with suppress(UserError):
        if read_result(file).keys() == {"class", "judges", "models"}:
            return
    raise UserError(f"{file} is not an earlier score, and would be replaced: give --json another file.")


def describe_study(result: Result) -> str:
    rows = [
        [model, row["photos"], f"{100 * row['removed']:.1f}", f"{100 * row['unanimous']:.1f}"]
        for model, row in result["models"].items()
    ]
    headers = ["model", "photos", "removed %", "unanimous %"]
    return f"{table(headers, rows)}\nRemoved: none of the {result['judges']} judges saw a {result['class']}."


def _read(file: Path, key: Result) -> Answers:
    try:
        answers = Answers.model_validate(read_result(file))
    except ValidationError as error:
        raise UserError(f"{file} is not a judge's answers.") from error
    if answers.study != key["study"]:
        raise UserError(f"{file} answers another study than this key's.")
    if missing := key["items"].keys() - answers.seen.keys():
        raise UserError(f"{file} leaves {len(missing)} of the {len(key['items'])} pictures unanswered.")
    return answers
