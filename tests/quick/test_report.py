"""A run's report, in a real browser, from made-up metrics."""

import json
import math

import numpy as np
import pytest
from PIL import Image

from editbase.sheets import contact_sheet
from editcore.run import Run
from editcore.training.report import write_report
from editcore.training.task import Evaluation, ExampleEdit
from objrm.config import RemoveConfig

BLACK, WHITE = (np.full((40, 60, 3), level, np.uint8) for level in (0, 255))
SHEET = contact_sheet([[BLACK] * 6] * 3, 32)
LONG = "<i>" + "long" * 30


def report(folder, maps, best_step=100, *, sheets=True):
    """Of a remover with a schedule of 1,000 steps, evaluated every 100, which take a minute."""
    run, rows = Run(folder), []
    with run.claimed(RemoveConfig(schedule_steps=1000, classes=(LONG, "cat")), {LONG: 3}):
        run.samples.mkdir()
    for count, value in enumerate(maps, start=1):
        losses = {"labels": 1 / count, "gan": 2.0, "masker_gradient": 1e7 * count, "seconds": 60 * count}
        metrics = {"held_out/map": value, f"held_out/kid_x100_to_{LONG}": 3.0, "score": 1 - value}
        rows += [{"step": 100 * count} | row for row in (losses, metrics)]
        if sheets:
            Image.fromarray(SHEET).save(run.samples / f"{100 * count:07d}.jpg")
    run.metrics_file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    edits = [ExampleEdit(LONG, BLACK, WHITE, WHITE[..., 0])]
    write_report(run, best_step, Evaluation({}, 0.0, SHEET, edits, LONG, ["Photo", "Mask", LONG], ["map"]))
    return run.report_file


@pytest.mark.parametrize(
    ("maps", "progress", "trend"),
    [
        ([0.5], "step 100 of 1,000 after 1 minute, with about 9 minutes to go", "one evaluation cannot show"),
        ([0.5, 0.6], "step 200 of 1,000", "still getting better: held-out mAP is 0.600, against 0.500 at step 100."),
        (np.linspace(0.5, 0.53, 10), "finished its 1,000 steps in 10 minutes", "still getting better"),
        ([0.5, *[0.8] * 10, 0.801], "finished its 1,000 steps and 200 more", "has levelled off"),
        ([*[0.5] * 7, 0.9, 0.7], "step 900", "was better at step 800: held-out mAP is 0.700, against 0.900 then."),
        ([math.nan], "step 100", "no held-out figure says"),
    ],
)
def test_one_sentence_says_how_far_the_run_is_and_whether_it_is_getting_better(tmp_path, maps, progress, trend):
    (sentence,) = (line for line in report(tmp_path, maps).read_text().splitlines() if 'id="summary"' in line)
    assert progress in sentence and trend in sentence


def test_curves_say_which_way_is_good_and_all_is_readable_on_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(report(tmp_path / "run", [0.5, math.nan, 0.7]).as_uri())
    page.get_by_text("Config", exact=True).click()
    titles, readings = (page.locator(f".curve {tag}").all_inner_texts() for tag in ("strong", "small"))
    assert dict(zip(titles, readings, strict=True)) == {
        "mAP": "Higher is better",
        f"KID ×100 to {LONG}": "Lower is better",
        "labels": "Lower is better",
        "gan": "Adversarial: steady is good",
        "masker_gradient": "Steady is good, and spikes are not",
    }
    assert page.locator("polyline").first.get_attribute("points").split() == ["33.3,100.0", "100.0,0.0"]
    assert page.get_by_text("optimizer.rate", exact=True).is_visible() and page.get_by_text(f"{LONG}, cat").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360 and not page.locator("i").count()
    sizes = "nodes => nodes.map(node => parseFloat(getComputedStyle(node).fontSize))"
    assert min(page.locator(".curve span, small, dt, dd, .rows span").evaluate_all(sizes)) >= 12
    assert page.locator(".sheet").bounding_box()["height"] > 3 * 100

    page.goto(report(tmp_path / "without samples", [0.5], sheets=False).as_uri())
    assert page.locator("#summary").is_visible()


def test_one_control_steps_through_labelled_samples_with_the_first_and_the_best(page, tmp_path):
    page.goto(report(tmp_path, [0.5] * 50, best_step=1300).as_uri())
    assert page.locator(".rows span").all_inner_texts() == ["Photo", "Mask", LONG]
    page.get_by_label("Step of the samples").press("Home")
    shown = []
    for _ in range(12):
        shown.append(page.locator("#shown").inner_text())
        assert page.locator(".sheet img:visible").get_attribute("alt") == shown[-1]
        page.keyboard.press("ArrowRight")
    assert len(set(shown)) == 12 and "Step 1,300 (best)" in shown
    assert (shown[0], shown[-1]) == ("Step 100 (first)", "Step 5,000 (latest)")


def test_the_divider_follows_the_mouse_the_keys_and_a_finger(page, tmp_path):
    page.goto(report(tmp_path / "run", [0.5]).as_uri())
    frame = page.locator(".compare")
    frame.scroll_into_view_if_needed()
    box = frame.bounding_box()

    def at(share):
        return {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}

    def share_before():
        frame.screenshot(path=tmp_path / "frame.png")
        with Image.open(tmp_path / "frame.png") as picture:
            return pytest.approx((np.asarray(picture.convert("L"))[-30] < 128).mean(), abs=0.03)

    page.mouse.move(**at(0.5))
    page.mouse.down()
    page.mouse.move(**at(0.2))
    assert share_before() == 0.2
    page.mouse.up()
    page.mouse.move(**at(0.9))
    page.keyboard.press("PageUp")
    assert share_before() == 0.3

    screen = page.context.new_cdp_session(page)
    for kind, shares in (("touchStart", [0.3]), ("touchMove", [0.5]), ("touchMove", [0.8]), ("touchEnd", [])):
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [*map(at, shares)]})
    assert share_before() == 0.8
