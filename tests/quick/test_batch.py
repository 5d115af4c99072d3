"""Editing a batch of files, with plain functions in an editor's place."""

import argparse
import json
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from data_prep.images import read_photo
from editbase.errors import UserError
from editbase.files import folder_name
from editcore.serving.batch import Edited, run_batch
from editcore.serving.flags import add_choosing_flags, add_editing_flags
from editcore.serving.paths import output_names
from editcore.serving.plan import BatchOptions, plan_batch

CAT = skimage.data.chelsea()[100:164, 100:196]
A, B = np.zeros((2, 64, 96), bool)
A[8:24, 8:40] = B[40:56, 48:80] = True


def invert(request):
    chosen = np.ones(request.pixels.shape[:2], bool) if request.mask is None else request.mask > 0
    return Edited(np.where(chosen[..., None], ~request.pixels, request.pixels), chosen, {"dilated": request.dilated})


def nothing(request):
    return Edited(request.pixels, np.zeros(request.pixels.shape[:2], bool), {})


def save(name, pixels=CAT, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name, **options)


def changed(name):
    return (read_photo(Path(name)).pixels != CAT).any(axis=-1)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("[!.]*.*"))


@pytest.fixture
def batch(tmp_path, monkeypatch, capsys):
    """Runs a command line in a new folder. Gives its JSON lines and its stderr."""
    monkeypatch.chdir(tmp_path)
    (model := tmp_path / "weights").write_text("first")
    add_editing_flags(parser := argparse.ArgumentParser())
    add_choosing_flags(parser)
    parser.add_argument("--out", type=Path, default=Path("out"))
    parser.add_argument("--overwrite", action="store_true")

    def run(line, edit=invert):
        status = run_batch(plan_batch(BatchOptions.of(vars(parser.parse_args(line.split()))), [model]), lambda: edit)
        out, err = capsys.readouterr()
        assert status == ("error: " in err)
        return [json.loads(line) for line in out.splitlines()], err

    return run


def test_outputs_have_distinct_names_inside_their_folder():
    assert output_names([Path(name) for name in ("a.jpg", "a.png", "b.jpg", "x/A.jpg")]) == [
        "a.jpg",
        "a.png",
        "b",
        "A.jpg-2",
    ]
    assert [folder_name(name) for name in ("fire hydrant", "../x", "..")] == ["fire hydrant", "_._x", "_."]


@pytest.mark.parametrize(("file_format", "kind", "error"), [("png", "PNG", 0), ("webp", "WEBP", 0), ("jpg", "JPEG", 3)])
def test_each_format_holds_the_edit(batch, file_format, kind, error):
    save("cat.png")
    (report,), _ = batch(f"cat.png --format {file_format}")
    with Image.open(report["output"]) as edited:
        assert edited.format == kind and np.abs(np.asarray(edited, int) - ~CAT).mean() <= error


@pytest.mark.parametrize("name", ["a.JPG", "a.png", "a.webp", "a.tiff", "a.bmp", "a.HEIC", "a.gif", "a.avif"])
def test_an_unchanged_photo_keeps_its_pixels(batch, name):
    (exif := Image.Exif())[Tag.Orientation] = 6
    save(name, exif=exif.tobytes(), progressive=True)
    (report,), err = batch(f"{name} --format same", nothing)
    assert (
        Path(report["output"]).name == ("a.png" if name in ("a.gif", "a.avif") else name) and "1 nothing found" in err
    )
    np.testing.assert_array_equal(read_photo(Path(report["output"])).pixels, read_photo(Path(name)).pixels)


@pytest.mark.parametrize("edit", [invert, nothing])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic"])
def test_metadata_is_kept_when_asked_but_never_a_makers_note(batch, suffix, edit):
    exif = Image.Exif()
    exif[Tag.Model], exif[IFD.GPSInfo] = "Brownie", {1: "N", 2: (1.0, 2.0, 3.0)}
    exif[IFD.Exif] = {Tag.DateTimeOriginal: "2020:01:02 03:04:05", Tag.MakerNote: b"secret"}
    save(name := f"a{suffix}", exif=exif.tobytes())
    batch(f"{name} --format same --out bare", edit)
    batch(f"{name} --format same --keep-metadata", edit)
    assert b"Brownie" not in Path("bare", name).read_bytes() and b"secret" not in Path("out", name).read_bytes()
    with Image.open(Path("out", name)) as image:
        kept = image.getexif()
        assert kept[Tag.Model] == "Brownie" and kept.get_ifd(IFD.GPSInfo)[2] == (1, 2, 3)
        assert kept.get_ifd(IFD.Exif) == {Tag.DateTimeOriginal: "2020:01:02 03:04:05"}


@pytest.mark.parametrize("edit", [invert, nothing])
def test_a_jpegs_extra_pictures_are_dropped(batch, edit):
    save("a.jpg", format="MPO", save_all=True, append_images=[Image.fromarray(CAT[::2, ::2])])
    batch("a.jpg --format same", edit)
    assert Path("out/a.jpg").read_bytes().count(b"\xff\xd8\xff") == 1


@pytest.mark.parametrize("peak", [4095, 65535])
def test_deep_samples_stay_outside_the_mask_and_keep_their_scale_inside(batch, peak):
    cv2.imwrite("a.tif", samples := np.random.default_rng(0).integers(0, peak + 1, CAT.shape, np.uint16))
    save("mask.png", A)
    batch("a.tif --mask mask.png")
    edited = cv2.imread("out/a.png", cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(edited[~A], samples[~A])
    np.testing.assert_allclose(edited[A], peak - samples[A], atol=peak / 255)


def test_what_is_transparent_shows_neither_in_a_jpeg_nor_in_a_fill(batch):
    save("a.png", layers := np.dstack([CAT, ~A * np.uint8(255)]))
    batch("a.png --format jpg", nothing)
    assert read_photo(Path("out/a.jpg")).pixels[A].min() > 220
    batch("a.png", lambda request: Edited(np.roll(request.pixels, (32, 40), (0, 1)), B, {}))
    edited = np.asarray(Image.open("out/a.png"))
    assert (edited[B] == 255).all() and np.array_equal(edited[~B], layers[~B])


def test_a_mask_drawn_on_a_photo_as_it_is_stored_turns_with_it(batch):
    stored, exif = np.pad(np.full((2, 3), 255, np.uint8), [(0, 2), (0, 5)]), Image.Exif()
    exif[Tag.Orientation] = 6
    save("photo.png", stored, exif=exif)
    for drawn in (stored, read_photo(Path("photo.png")).pixels[..., 0]):
        save("mask.png", drawn)
        batch("photo.png --mask mask.png --overwrite")
        assert not read_photo(Path("out/photo.png")).pixels.any()


def test_masks_are_joined_and_a_saved_one_is_known_again(batch):
    for name, pixels in (("in/sub/a.png", CAT), ("a.png", A), ("b.png", B[::2, ::2])):
        save(name, pixels)
    (first,), _ = batch("in --mask a.png --mask b.png --save-masks saved")
    (again,), _ = batch("in --mask saved --out again")
    assert (first["dilated"], again["dilated"]) == (False, True)
    assert np.array_equal(changed("out/sub/a.png"), A | B) and np.array_equal(changed("again/sub/a.png"), A | B)


def test_a_mask_of_nearly_everything_is_refused_unless_inverted_or_allowed(batch):
    save("a.png")
    save("mask.png", ~A)
    _, err = batch("a.png --mask mask.png")
    assert "mask.png" in err and "--invert-mask" in err and not Path("out").exists()
    for flag, expected in (("--invert-mask", A), ("--allow-whole-mask", ~A)):
        batch(f"a.png --mask mask.png --overwrite {flag}")
        np.testing.assert_array_equal(changed("out/a.png"), expected)


def test_a_lama_folder_holds_photos_and_their_masks(batch):
    for name, pixels in (("a", CAT), ("a_mask001", A), ("a_mask002", B), ("alone", CAT)):
        save(f"in/{name}.png", pixels)
    _, err = batch("in --mask in")
    assert files("out") == ["a.png"] and np.array_equal(changed("out/a.png"), A | B) and "named alone.png" in err


def test_subfolders_are_mirrored_and_the_rest_is_named(batch):
    for name in ("in/a.png", "in/x/a.jpg", "in/x/y/b.heif", "c.png"):
        save(name)
    Path("in/film.mov").touch()
    Path("in/x/loop").symlink_to("..")
    assert batch("in")[1].endswith("film.mov\n3 edited, 0 nothing found, 1 skipped, 0 failed.\n")
    batch("in/x/y c.png c.png --out several")
    assert (files("out"), files("several")) == (["a.png", "x/a.png", "x/y/b.png"], ["c.png", "y/b.png"])


@pytest.mark.parametrize("out", ["in/out", "in"])
def test_output_is_never_read_as_input(batch, out):
    save("in/a.jpg")
    for _ in range(2):
        (report,), _ = batch(f"in --out {out} --save-masks in/masks --overwrite")
        assert report["photo"] == str(Path("in/a.jpg"))


def test_a_photo_that_fails_in_any_way_does_not_stop_the_rest(batch):
    save("in/a-huge.png")
    save("in/fine.png", CAT[:4])

    def edit(request):
        if len(request.pixels) > 4:
            raise MemoryError("no room\nand a long trace")
        return invert(request)

    (report,), err = batch("in", edit)
    assert report["changed_share"] == 1
    assert err.endswith("a-huge.png: MemoryError: no room\n1 edited, 0 nothing found, 0 skipped, 1 failed.\n")


@pytest.mark.parametrize("flag", ["", "--overwrite"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_counts_and_then_goes_on(batch, capsys, number, flag):
    for name in "abc":
        save(f"in/{name}.png")
    with pytest.raises(KeyboardInterrupt, match="2 left"):
        batch(f"in {flag}", lambda request: signal.raise_signal(number) or invert(request))
    assert capsys.readouterr().err == "1 edited, 0 nothing found, 0 skipped, 0 failed.\n"
    assert batch(f"in {flag}")[1].endswith("a.png\n2 edited, 0 nothing found, 1 skipped, 0 failed.\n")


@pytest.mark.parametrize("other", ["a.png", "mask.png", "weights", "out/a.png", "--keep-metadata"])
def test_another_edits_output_is_not_taken_for_this_ones(batch, other):
    save("a.png")
    save("mask.png", A)
    batch(line := "a.png --mask mask.png")
    assert "done already" in batch(line)[1]
    if other.startswith("--"):
        line += f" {other}"
    else:
        save(other, B, format="PNG")
    with pytest.raises(UserError, match="--overwrite"):
        batch(line)


def test_a_batch_needs_no_command_line(tmp_path):
    save(tmp_path / "in/cat.png")
    assert run_batch(plan_batch(BatchOptions([tmp_path / "in"], tmp_path / "out")), lambda: invert) == 0
    assert changed(tmp_path / "out/cat.png").all()
