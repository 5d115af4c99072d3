"""The browser editor's guards, files and history. No network runs here."""

import io
import os
import sys

import numpy as np
import pytest
from PIL import Image

from data_prep.images import read_photo
from editcore.serving.batch import Edited

NOISE = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)


def png(pixels=NOISE):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


def only_photo(web, name="a.png"):
    (web.folder / name).write_bytes(png())
    (photo,) = web.call("GET", "photos")
    shown(web, path := f"photos/{photo['id']}")
    return path, web.workspace.documents[photo["id"]]


def blacken(document, rows):
    changed = np.zeros(NOISE.shape[:2], bool)
    changed[rows] = True
    document.add(Edited(0 * NOISE, changed, {}), "Blacken")


def shown(web, path):
    return np.asarray(Image.open(io.BytesIO(web.call("GET", f"{path}/picture?box=0,0,40,30"))))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer é"}, 401),
        ({"Host": "rebound.test"}, 403),
        ({"Host": "127.0.0.1.rebound.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_page_with_the_token_is_answered(web, headers, status):
    assert [web.send("GET", path, **headers)[0] for path in ("/", "/api/photos")] == [status] * 2


def test_the_address_that_opens_the_browser_works_once(web):
    launch = f"/?launch={web.guard.launch}"
    assert [web.send("GET", launch, Authorization="")[0] for _ in range(2)] == [307, 401]


def test_a_body_past_the_limit_is_refused_unread(web):
    assert web.send("POST", "/api/photos?name=a.png", b"", **{"Content-Length": "300000000"})[0] == 413
    assert web.send("POST", "/api/job", b"", **{"Content-Length": "3000000"})[0] == 413
    assert web.send("POST", "/api/photos?name=a.png", iter([b"x"]))[0] == 411


def test_no_file_outside_the_folder_is_reached(web, tmp_path):
    (secret := tmp_path / "secret.png").write_bytes(png())
    (web.folder / "link.png").symlink_to(secret)
    path, _ = only_photo(web)
    (web.folder / "a.png").unlink()
    (web.folder / "a.png").symlink_to(secret)
    assert "link" in web.send("POST", f"/api/{path}/save")[1]["error"]
    assert web.send("GET", "/static/../api.py")[0] == 404
    upload = web.call("POST", "photos?name=../../up.png", png())
    assert web.call("POST", f"photos/{upload['id']}/save")["output"] == str(web.out / "_._.._up.png")


def test_a_bad_upload_is_named_and_not_kept(web):
    for name, cause in (("a.txt", "not a photo"), ("a.png", "Cannot read a.png")):
        status, reply = web.send("POST", f"/api/photos?name={name}", b"text")
        assert status == 422 and cause in reply["error"]
    assert not web.call("GET", "photos") and not list(web.workspace.scratch.iterdir())


def test_history_goes_back_and_forth_and_a_new_edit_ends_what_was_undone(web):
    path, document = only_photo(web)
    blacken(document, np.s_[:10])
    blacken(document, np.s_[20:])
    assert shown(web, path).any(axis=(1, 2)).sum() == 10
    undone = document.version
    assert web.call("POST", f"{path}/undo")["undone"] == ["Blacken"] and shown(web, path)[10:].any(axis=(1, 2)).all()
    blacken(document, np.s_[10:15])
    assert "nothing to redo" in web.send("POST", f"/api/{path}/redo")[1]["error"]
    assert web.send("GET", f"/api/{path}/picture?version={undone}")[0] == 409


def test_saving_replaces_nothing_but_its_own_file(web):
    path, document = only_photo(web)
    web.out.mkdir()
    (web.out / "a.png").write_text("another's")
    for rows in (np.s_[:10], np.s_[20:]):
        blacken(document, rows)
        state = web.call("POST", f"{path}/save")
        assert (state["output"], state["unsaved"]) == (str(web.out / "a-2.png"), False)
    np.testing.assert_array_equal(read_photo(web.out / "a-2.png").pixels, shown(web, path))
    assert (web.out / "a.png").read_text() == "another's" and (web.folder / "a.png").read_bytes() == png()
    assert web.call("POST", f"{path}/undo")["unsaved"] and len(web.call("GET", "photos")) == 1


def test_edits_are_not_laid_over_a_photo_that_was_replaced(web):
    path, document = only_photo(web)
    blacken(document, np.s_[:10])
    (web.folder / "a.png").write_bytes(png(NOISE // 2))
    assert "has changed" in web.send("POST", f"/api/{path}/save")[1]["error"]


def test_few_pictures_stay_in_memory(web):
    for number in range(9):
        (web.folder / f"{number}.png").write_bytes(png())
    for photo in web.call("GET", "photos"):
        shown(web, f"photos/{photo['id']}")
    assert len(web.workspace._pictures) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_no_text_is_listed(web):
    (web.folder / os.fsdecode(b"caf\xe9.png")).write_bytes(png())
    assert [photo["name"] for photo in web.call("GET", "photos")] == ["caf\ufffd.png"]
