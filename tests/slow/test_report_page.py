"""The reports of trained runs, in a real browser."""


def check_report(page, run, metric, rows):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(run.report_file.as_uri())
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    summary = page.locator("#summary").inner_text()
    assert "has finished" in summary and f"held-out {metric} is" in summary
    assert page.locator(".rows span").all_inner_texts() == rows
    assert page.locator(f".sheet img[alt^='Step {run.step('best'):,} '][alt*=best]").count() == 1
    logged = {name for row in run.metrics() for name in row} - {"step", "score", "seconds"}
    assert page.locator(".curve").count() == len(logged)

    looks = set()
    for split, masks in (("0", False), ("100", False), ("100", True)):
        for divider in page.locator(".compare input").all():
            divider.fill(split)
        page.locator("#masks").set_checked(masks)
        page.locator("#masks").focus()
        looks.add(page.locator(".edits").screenshot())
    assert len(looks) == 3


def test_a_translators_report_shows_both_directions(page, trained):
    rows = [label for name in ("puffball", "longneck") for label in ("Photo", f"To {name}", "New mask")]
    check_report(page, trained, "mean KID ×100", rows)


def test_a_removers_report_shows_its_edits_and_its_verdict(page, removal_run):
    check_report(page, removal_run, "mAP", ["Photo", "Mask", "Removed"])
    assert "expect at least" in page.locator("#verdict").inner_text()
