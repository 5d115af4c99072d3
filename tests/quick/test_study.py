"""The human study, in a real browser."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from objrm.__main__ import main as objrm


@pytest.fixture
def study(command, tmp_path):
    """Of a model that leaves its three photos white, and one that turns two of them black."""
    for model, levels in (("secret-idle", (255, 255, 255, 255)), ("secret-good", (0, 0, 255))):
        (tmp_path / model).mkdir()
        for number, level in enumerate(levels):
            Image.new("L", (30, 20), level).save(tmp_path / model / f"private{number}.png")
    line = ["study", tmp_path / "secret-idle", tmp_path / "secret-good", "--class", "<i>cat", "--out", tmp_path]
    assert command(objrm, *line)[0] == 0
    assert "cannot be scored without it" in command(objrm, *line)[2]
    return tmp_path


def test_judges_answer_blind_and_an_object_is_removed_when_all_agree(page, study, command):
    assert not any(word in (study / "study.html").read_text() for word in ("secret", "private", "<i>"))
    files = []
    for judge, mistakes in (("Ann", 0), ("Bö/b", 1)):
        for place in range(6):
            if place in (0, 3):  # they take a break
                page.goto((study / "study.html").as_uri())
                page.get_by_label("Your name").fill(judge)
                page.get_by_text("Start").click()
            assert "<i>cat" in page.locator("#question").inner_text()
            with Image.open(io.BytesIO(page.locator("#picture").screenshot())) as seen:
                white = np.asarray(seen.convert("L"))[seen.height // 2, seen.width // 2] > 127
            page.keyboard.press("y" if white or mistakes else "n")
            mistakes = max(mistakes - (not white), 0)
        with page.expect_download() as download:
            page.get_by_text("Save my answers").click()
        files.append(study / download.value.suggested_filename)
        download.value.save_as(files[-1])

    assert command(objrm, "score", *files, "--key", study / "key.json", "--json", study / "score.json")[0] == 0
    assert json.loads((study / "score.json").read_text())["models"] == {
        "secret-idle": {"photos": 3, "removed": 0, "unanimous": 1},
        "secret-good": {"photos": 3, "removed": 1 / 3, "unanimous": 2 / 3},
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"judge": "ann "}, "second set of answers"),
        ({"study": "other"}, "another study"),
        ({"seen": {}}, "leaves 6 of the 6"),
        ({"seen": 3}, "not a judge's answers"),
    ],
)
def test_answers_that_would_skew_the_score_are_refused(study, command, change, cause):
    key = json.loads((study / "key.json").read_text())
    answers = {"study": key["study"], "judge": "Ann", "seen": dict.fromkeys(key["items"], False)}
    for name, content in (("a", answers), ("b", answers | {"judge": "Bob"} | change)):
        (study / name).write_text(json.dumps(content))
    assert cause in command(objrm, "score", study / "a", study / "b", "--key", study / "key.json")[2]
