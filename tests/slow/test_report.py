"""A run's report, in a real browser."""


def test_the_report_shows_curves_samples_and_each_edit_beside_its_photo(page, trained):
    page.goto(trained.report_file.as_uri())
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert all(page.get_by_alt_text(text).is_visible() for text in ("Held-out metrics", "Losses", "Samples at step"))

    edit, looks = page.locator(".edit").first, set()
    for split, masks in (("0", False), ("100", False), ("100", True)):
        edit.locator("input").fill(split)
        page.locator("#masks").set_checked(masks)
        looks.add(edit.locator("div").screenshot())
    assert len(looks) == 3
