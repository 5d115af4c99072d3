"""The human study, in a real browser."""

import base64
import io
import json
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from objrm.__main__ import main as objrm


@pytest.fixture
def study(command, tmp_path):
    """Of a model that leaves its three photos white, and one that turns two of them black, at another size."""
    for model, levels, size in (("secret-idle", (255,) * 4, (90, 40)), ("secret-good", (0, 0, 255), (30, 30))):
        (tmp_path / model).mkdir()
        for number, level in enumerate(levels):
            Image.new("L", size, level).save(tmp_path / model / f"private{number}.png")
    line = ["study", tmp_path / "secret-idle", tmp_path / "secret-good", "--class", "<i>cat", "--out", tmp_path]
    assert command(objrm, *line)[0] == 0
    assert "cannot be scored without it" in command(objrm, *line)[2]
    return tmp_path


@pytest.fixture
def page(page):
    """Its clock moves only when a test says so."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    return page


def start(page, study, judge="Ann"):
    page.goto((study / "study.html").as_uri())
    page.get_by_label("Your name").fill(judge)
    page.keyboard.press("Enter")


def look(page):
    page.locator("#picture").wait_for()
    page.clock.run_for(1000)


def answer(page, keys):
    for key in keys:
        look(page)
        page.keyboard.press(key)


def progress(page):
    """Of the only judge."""
    (entry,) = page.evaluate("Object.values(localStorage)")
    return json.loads(entry)


def test_judges_answer_blind_and_an_object_is_removed_when_all_agree(page, study, command):
    assert not any(word in (study / "study.html").read_text() for word in ("secret", "private", "<i>"))
    files = []
    for judge, mistakes in (("Ann", 0), ("Bö/b", 1)):
        for place in range(6):
            if place in (0, 3):  # they take a break
                start(page, study, judge.swapcase() if place else judge)
            look(page)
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


def test_only_a_deliberate_press_on_a_picture_that_was_seen_answers(page, study):
    start(page, study)
    page.keyboard.press("y")
    look(page)
    page.locator("#no").dblclick()
    assert progress(page)["seen"] == [False]

    look(page)
    for keys in ("Control+y", "Alt+y", "Meta+y", "Control+Enter", "Alt+Enter", "Control+Space"):
        page.keyboard.press(keys)
    page.locator("#yes").click(modifiers=["Alt"])
    assert progress(page)["seen"] == [False]

    for count, key in enumerate(("Enter", "y"), start=2):  # held down
        for _ in range(3):
            page.keyboard.down(key)
            look(page)
        page.keyboard.up(key)
        assert len(progress(page)["seen"]) == count

    page.keyboard.press("n")
    for device, key in ((page.keyboard, ["Space"]), (page.mouse, [])):  # pressed before the picture, released after it
        page.keyboard.press("ArrowLeft")
        page.keyboard.press("ArrowRight")
        device.down(*key)
        look(page)
        device.up(*key)
    assert len(progress(page)["seen"]) == 4


def test_a_hidden_tab_and_a_picture_that_cannot_be_shown_take_no_answer(page, study):
    hide = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    start(page, study)
    look(page)
    for hidden in (True, False):
        page.clock.run_for(1000)
        page.evaluate(hide, hidden)
        page.keyboard.press("y")
    assert progress(page)["seen"] == []
    answer(page, "n")

    file = study / "study.html"
    file.write_text(file.read_text().replace("base64,/9j/", "base64,AAAA"))
    start(page, study)
    page.get_by_text("cannot be shown").wait_for()
    page.clock.run_for(1000)
    page.keyboard.press("y")
    assert progress(page)["seen"] == [False]


def test_on_a_phone_a_double_tap_answers_once_and_going_back_loses_nothing(page, study):
    page.set_viewport_size({"width": 360, "height": 640})
    start(page, study, "<b>Ann")
    look(page)
    assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [360, 640]
    screen, button = page.context.new_cdp_session(page), page.locator("#yes").bounding_box()
    for _ in range(2):
        finger = {"x": button["x"] + 20, "y": button["y"] + 20}
        screen.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.get_by_text("Picture 2 of 6").wait_for()
    answer(page, "nn")

    page.locator("#back").click(click_count=3)
    assert page.get_by_role("button", pressed=True).get_attribute("id") == "yes"
    page.locator("#next").click()
    answer(page, "y")
    for leave in (page.go_back, page.reload):
        leave()
        page.get_by_text("Go on as <b>Ann (3 of 6").click()
        assert page.get_by_text("Picture 4 of 6").is_visible()
    assert progress(page)["seen"] == [True, True, False]


@pytest.mark.parametrize("told", [True, False])
def test_an_older_tab_catches_up_with_a_newer_one(page, study, told):
    start(page, study)
    look(page)
    if not told:  # as a tab that the browser has frozen
        page.evaluate("window.onstorage = null")
    with page.expect_popup() as popup:
        page.evaluate("void open(location.href)")
    start(popup.value, study, "ANN")
    answer(popup.value, "nn")
    if not told:
        page.wait_for_function("JSON.parse(Object.values(localStorage)[0]).seen.length === 2")
        page.keyboard.press("y")
    page.get_by_text("Picture 3 of 6").wait_for()
    assert progress(page)["seen"] == [False, False]


def test_progress_as_0_1_0_stored_it_goes_on_and_a_browser_that_stores_nothing_says_so(page, study):
    key = json.loads((study / "key.json").read_text())
    page.goto((study / "study.html").as_uri())
    for judge, seen in (("straße", [True]), ("Straße", [True, False, True, True, False])):
        entry = [f"{key['study']} {judge}", json.dumps({"order": list(key["items"]), "seen": seen})]
        page.evaluate("entry => localStorage.setItem(...entry)", entry)
    start(page, study, " STRASSE")
    answer(page, "n")
    with page.expect_download() as download:
        page.get_by_text("Save my answers").click()
    saved = json.loads(download.value.path().read_text())
    assert saved["judge"] == "Straße" and saved["seen"] == dict(zip(key["items"], [*seen, False], strict=True))

    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error('denied'); } })")
    start(page, study)
    answer(page, "yyyyyy")
    assert page.get_by_text("cannot keep your progress").is_visible() and page.get_by_text("Thank you").is_visible()


def test_a_photos_versions_have_one_size_and_never_follow_each_other(page, study):
    items = json.loads((study / "key.json").read_text())["items"]
    page.goto((study / "study.html").as_uri())
    files = [base64.b64decode(url.partition(",")[2]) for url in page.evaluate("Object.values(pictures)")]
    assert {Image.open(io.BytesIO(file)).size for file in files} == {(45, 20)}
    orders = page.evaluate("Array.from({ length: 200 }, newOrder)")
    assert {order[0] for order in orders} == items.keys()
    for order in orders:
        assert sorted(order) == sorted(items)
        assert all(items[one]["photo"] != items[other]["photo"] for one, other in pairwise(order))


def test_a_score_replaces_only_an_earlier_score(study, command):
    key = json.loads((study / "key.json").read_text())
    answers = json.dumps({"study": key["study"], "judge": "Ann", "seen": dict.fromkeys(key["items"], False)})
    for name, text in (("answers", answers), ("damaged", answers[:-9])):
        (study / name).write_text(text)
    for name in ("answers", "damaged", "key.json", "study.html"):
        status, _, err = command(objrm, "score", study / "other", "--key", study / "other", "--json", study / name)
        assert status == 1 and "not an earlier score" in err
    for _ in range(2):
        assert (
            command(objrm, "score", study / "answers", "--key", study / "key.json", "--json", study / "score")[0] == 0
        )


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
