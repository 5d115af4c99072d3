"""From the judges' answers to each model's share of removals."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, StrictBool, ValidationError

from data_prep.errors import UserError
from data_prep.tables import table
from editcore.comparison import Result, read_result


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
