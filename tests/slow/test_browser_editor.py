"""The browser editor in a real browser, on the shipped models."""

import base64
import os
import re
import signal
import subprocess
import sys
import urllib.request

import numpy as np
import pytest
from playwright.sync_api import expect

from data_prep.images import Photo, read_photo, write_photo

pytestmark = [pytest.mark.xdist_group("removal_run"), pytest.mark.usefixtures("loaded")]
MAIN, OTHER, SKY = (90, 300), (560, 380), (700, 30)
NAME = "<img src=x onerror=fail()>"
expect.set_options(timeout=120_000)


class Tab:
    def __init__(self, open_tab, web, **options):
        self.page, self.web = open_tab(web.site, **options), web
        self.page.set_default_timeout(120_000)
        self.page.goto(web.address)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=isinstance(name, str))

    def place(self, x, y):
        """On the page, of a point of the fitted 768 × 512 photo."""
        box = self.page.locator("canvas").bounding_box()
        room = box["width"], box["height"] - 68
        scale = min(room[0] / 768, room[1] / 512)
        return box["x"] + room[0] / 2 + (x - 384) * scale, box["y"] + room[1] / 2 + (y - 256) * scale

    def drag(self, start, end):
        self.page.mouse.move(*self.place(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.place(*end), steps=4)
        self.page.mouse.up()

    def shows(self, element, text):
        expect(self.page.locator(element)).to_contain_text(text)

    def saved(self, stem=NAME):
        self.shows("#facts", "not saved")
        self.page.keyboard.press("Control+s")
        self.shows("#facts", "· saved")
        return read_photo(self.web.out / f"{stem}.png").pixels


@pytest.fixture
def tab(open_tab, web, two_people):
    write_photo(web.folder / f"{NAME}.png", Photo(two_people))
    (tab := Tab(open_tab, web)).shows("#classes", "person")
    return tab


def test_pointing_removes_what_python_would_and_survives_a_reload(tab, shipped, two_people):
    tab.shows("#name", NAME)
    tab.page.mouse.click(*tab.place(*SKY))
    tab.shows("#error", "draw a box")
    tab.page.mouse.click(*tab.place(*OTHER))
    tab.shows("#summary", "Chosen")
    tab.page.reload()
    tab.shows("#summary", "Chosen")
    tab.button("Remove").click()
    tab.shows("#facts", "not saved")
    tab.page.reload()
    tab.button("Undo").click()
    expect(tab.page.locator("#facts")).to_have_text("768 × 512")
    tab.button("Redo").click()
    np.testing.assert_array_equal(tab.saved(), shipped.remove(two_people, at=[OTHER]).image)


def test_edits_build_on_each_other_and_the_eraser_spares(tab, two_people):
    tab.button("Everyone but the subject").click()
    tab.shows("#summary", "Chosen")
    tab.page.keyboard.press("Enter")
    tab.shows("#facts", "not saved")
    tab.button("Brush").click()
    tab.drag((420, 40), (700, 40))
    tab.button("Eraser").click()
    tab.drag((560, 10), (560, 80))
    tab.button("Remove").click()
    tab.shows("#summary", "Nothing")
    changed = (tab.saved() != two_people).any(axis=2)
    assert changed[OTHER[::-1]] and changed[30:50, 430:520].mean() > 0.2
    assert not changed[:, :380].any() and not changed[:80, 552:568].any()

    def brightness():
        x, y = tab.place(*OTHER)
        return tab.page.evaluate(
            "([x, y]) => canvas.getContext('2d').getImageData(x, y - canvas.getBoundingClientRect().y, 1, 1).data[1]",
            [x, y],
        )

    tab.button("Compare with the original").click()
    expect(tab.button("Compare with the original")).to_have_attribute("aria-pressed", "true")
    levels = []
    for x in (760, 10):
        tab.drag((384, 256), (x, 256))
        tab.page.evaluate("new Promise(requestAnimationFrame)")
        levels.append(brightness())
    assert levels[0] < 60 < levels[1]


def test_a_box_turns_into_a_shipped_class_by_keyboard(tab, two_people):
    tab.page.locator("canvas").focus()
    for key in ["2", *["ArrowRight"] * 7, "Space", *["ArrowRight", "ArrowDown"] * 15, *["ArrowDown"] * 3, "Space"]:
        tab.page.keyboard.press(key)
    tab.shows("#summary", "Chosen")
    tab.page.get_by_label("The class to make").select_option("zebra")
    tab.button("Turn into").press("Enter")
    changed = (tab.saved() != two_people).any(axis=2)
    assert changed[OTHER[::-1]] and not changed[:, :380].any()


def test_a_whole_folder_is_edited_past_a_bad_photo(tab, web, two_people):
    write_photo(web.folder / "sub/empty.png", Photo(two_people[:40]))
    (web.folder / "bad.jpg").write_text("no photo")
    tab.page.reload()
    tab.page.locator("#classes").get_by_text("person").click()
    tab.button(re.compile("every photo")).click()
    tab.page.get_by_label("Keep the largest").check()
    tab.button("Start").click()
    tab.shows("#job", "Done: 3 of 3. 1 edited, 1 nothing found, 1 failed.")
    changed = (read_photo(web.out / f"{NAME}.png").pixels != two_people).any(axis=2)
    assert changed[OTHER[::-1]] and not changed[MAIN[::-1]] and (web.out / "sub/empty.png").is_file()
    expect(tab.button("Compare with the original")).to_be_enabled()
    tab.button("bad.jpg: failed").click()
    tab.shows("#error", "save it as PNG or JPEG")


def test_a_pasted_photo_is_edited_by_touch_at_a_phones_width(open_tab, web, two_people, tmp_path):
    write_photo(file := tmp_path / "pasted.png", Photo(two_people))
    tab = Tab(open_tab, web, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    expect(tab.page.locator("#welcome")).to_be_visible()
    tab.page.evaluate(
        """(text) => {
          const clipboardData = new DataTransfer();
          clipboardData.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], "pasted.png"));
          dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        base64.b64encode(file.read_bytes()).decode(),
    )
    tab.shows("#classes", "person")
    tab.page.touchscreen.tap(*tab.place(*OTHER))
    tab.button("Remove").tap()
    assert tab.saved("pasted")[OTHER[::-1]].min() > 80
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360

    touch = tab.page.context.new_cdp_session(tab.page)
    for kind, spread in (("touchStart", 10), ("touchMove", 60), ("touchMove", 160), ("touchEnd", 0)):
        points = [{"x": 180 + side * spread, "y": 250, "id": side + 1} for side in (-1, 1) if spread]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    tab.shows("#zoom-level", "750 %")


@pytest.mark.skipif(os.name == "nt", reason="it sends a signal")
def test_the_command_prints_its_address_and_leaves_nothing_behind(tmp_path):
    line = [sys.executable, "-m", "editweb", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, text=True) as process:
        with urllib.request.urlopen(process.stdout.readline().split()[-1]) as reply:
            assert b"<canvas" in reply.read() and "default-src 'self'" in reply.headers["content-security-policy"]
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 0 and not list(tmp_path.glob("sceneedit-*"))
