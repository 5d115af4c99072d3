"""Editing a batch of files, with plain functions in an editor's place."""

import json
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

from data_prep.images import read_photo
from editbase.files import folder_name
from editcore.serving.batch import Edited, edit_files, output_names, plan_jobs, print_outcomes


def test_outputs_have_distinct_names_inside_their_folder():
    assert output_names([Path(name) for name in ("a.jpg", "a.png", "b.jpg", "x/A.jpg")]) == [
        "a.jpg",
        "a.png",
        "b",
        "A.jpg-2",
    ]
    assert [folder_name(name) for name in ("fire hydrant", "../x", "..")] == ["fire hydrant", "_._x", "_."]


def invert(pixels, mask):
    chosen = np.ones(pixels.shape[:2], bool) if mask is None else mask > 0
    return Edited(np.where(chosen[..., None], 255 - pixels, pixels), chosen, {})


@pytest.mark.parametrize(("file_format", "kind", "error"), [("png", "PNG", 0), ("webp", "WEBP", 0), ("jpg", "JPEG", 3)])
def test_each_format_holds_the_edit(tmp_path, file_format, kind, error):
    Image.fromarray(pixels := skimage.data.chelsea()).save(photo := tmp_path / "cat.png")
    (outcome,) = edit_files(plan_jobs(photo, tmp_path / "out", file_format=file_format), invert)
    with Image.open(outcome.report["output"]) as edited:
        assert edited.format == kind and np.abs(np.asarray(edited, int) - (255 - pixels)).mean() <= error


def test_a_mask_drawn_on_a_photo_as_it_is_stored_turns_with_it(tmp_path):
    stored, exif = np.pad(np.full((2, 3), 255, np.uint8), [(0, 2), (0, 5)]), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stored).save(photo := tmp_path / "photo.png", exif=exif)
    for drawn in (stored, read_photo(photo).pixels[..., 0]):
        Image.fromarray(drawn).save(mask := tmp_path / "mask.png")
        (outcome,) = edit_files(plan_jobs(photo, tmp_path / "out", masks=mask, overwrite=True), invert)
        assert not read_photo(Path(outcome.report["output"])).pixels.any()


def test_a_photo_that_fails_in_any_way_does_not_stop_the_rest(capsys, tmp_path):
    for name, side in (("a-huge", 9), ("fine", 4)):
        Image.new("RGB", (side, side)).save(tmp_path / f"{name}.png")

    def edit(pixels, mask):
        if len(pixels) > 4:
            raise MemoryError("no room\nand a long trace")
        return invert(pixels, mask)

    assert print_outcomes(edit_files(plan_jobs(tmp_path, tmp_path / "out"), edit)) == 1
    out, err = capsys.readouterr()
    assert json.loads(out)["changed_share"] == 1 and err.endswith("a-huge.png: MemoryError: no room\n")
