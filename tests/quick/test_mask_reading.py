"""Masks as people draw and save them: each is read as it was meant, or refused."""

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image

from data_prep.masks import checked_mask, mask_union, read_mask, require_part
from data_prep.thresholds import foreground, has_instance_ids
from editbase.errors import UserError

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
SHAPE = np.pad(np.ones((2, 4), np.uint8), 2)
PHOTO = cv2.resize(skimage.data.chelsea(), (160, 120))
A, B = np.zeros((2, 120, 160), bool)
A[16:48, 16:64] = B[64:96, 80:128] = True
BLACK, WHITE, CLEAR = (0, 0, 0, 255), (255, 255, 255, 255), (0, 0, 0, 0)
OPAQUE = np.dstack([PHOTO, np.full(A.shape, 255, np.uint8)])


def drawn(backdrop, a, b=None):
    canvas = np.broadcast_to(np.uint8(backdrop), (*A.shape, len(a))).copy()
    canvas[A], canvas[B] = a, canvas[B] if b is None else b
    return canvas


def saved(folder, pixels, suffix=".png"):
    Image.fromarray(pixels.squeeze()).save(file := folder / f"mask{suffix}")
    return file


def palette(colours):
    image = Image.fromarray(SHAPE)
    image.putpalette(colours)
    return image


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(SHAPE),
        Image.fromarray(SHAPE * 255),
        Image.fromarray(SHAPE.astype(bool)),
        Image.fromarray(SHAPE.astype(np.uint16) * 65535),
        Image.fromarray(np.dstack([0 * SHAPE, 0 * SHAPE, 200 * SHAPE])),
        Image.fromarray(np.dstack([PIXELS, SHAPE * 255])),
        palette([0, 0, 0, 128, 0, 0]),
    ],
    ids=["0/1", "0/255", "1-bit", "16-bit", "colour", "alpha", "palette"],
)
def test_masks_are_read_in_every_form(tmp_path, image):
    image.save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.png") > 0, SHAPE)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_dark_colour_mask_with_a_soft_edge_is_one_object(tmp_path, suffix):
    colours = np.zeros((32, 32, 3), np.uint8)
    colours[7:25, 7:25, 0], colours[8:24, 8:24, 0] = 20, 100
    Image.fromarray(colours).save(file := tmp_path / f"mask{suffix}", subsampling=0)
    np.testing.assert_array_equal(read_mask(file), np.pad(np.full((16, 16), 255), 8))


@pytest.mark.parametrize(
    ("pixels", "suffix", "expected"),
    [
        (drawn(BLACK, WHITE, CLEAR), ".png", A),
        (drawn(CLEAR, (255, 0, 0, 60), (255, 0, 0, 200)), ".png", A | B),
        (drawn(CLEAR, BLACK, (255, 0, 0, 255)), ".png", A | B),
        (drawn(0, (255, 0, 0), (0, 0, 60)), ".png", A | B),
        (drawn(0, (255,), (90,)), ".png", A | B),
        (drawn(0, (255,), (90,)), ".jpg", A | B),
        (drawn(0, (255,), (3,)), ".png", A),
        (drawn(16, (110,)), ".png", A),
        (drawn(1, (1, 1, 1)), ".png", A & B),
        (drawn(16, (16,)), ".jpg", A & B),
        (drawn(CLEAR, (255, 255, 255, 0)), ".png", A & B),
    ],
)
def test_what_was_drawn_is_what_is_marked(tmp_path, pixels, suffix, expected):
    np.testing.assert_array_equal(read_mask(saved(tmp_path, pixels, suffix)) > 0, expected)


@pytest.mark.parametrize(
    "pixels",
    [
        drawn(255, (0,)),
        drawn(255, (255, 0, 0)),
        drawn((68, 1, 84), (253, 231, 37)),
        drawn(WHITE, BLACK, CLEAR),
        drawn(BLACK, CLEAR),
        drawn(OPAQUE, CLEAR),
    ],
    ids=["black on white", "red on white", "viridis", "corrected", "erased canvas", "erased photo"],
)
def test_a_mask_the_wrong_way_round_is_refused_until_it_is_inverted(tmp_path, pixels):
    with pytest.raises(UserError, match="--invert-mask"):
        require_part(read_mask(saved(tmp_path, pixels)))
    np.testing.assert_array_equal(read_mask(saved(tmp_path, pixels), invert=True) > 0, A)


@pytest.mark.parametrize("name", ["chelsea", "rocket", "astronaut", "camera", "hubble_deep_field"])
def test_strokes_on_a_photo_are_refused(tmp_path, name):
    photo = getattr(skimage.data, name)().copy()
    photo[50:90, 50:200] = 255
    with pytest.raises(UserError, match=r"mask\.png: The mask looks like a photo"):
        read_mask(saved(tmp_path, photo))


@pytest.mark.parametrize("peak", [100, 255])
def test_a_soft_mask_is_not_numbered(peak):
    levels = checked_mask(cv2.GaussianBlur(A * np.uint8(peak), (0, 0), 3), PHOTO)
    assert set(np.unique(levels)) == {0, 255} and levels[20:44, 20:60].all() and not levels[B].any()


@pytest.mark.parametrize("count", [2, 130, 255, 300])
def test_every_numbered_object_counts(count):
    numbers = np.arange(1, 301).reshape(15, 20)
    mask = np.kron(numbers * (numbers <= count), np.pad(np.ones((4, 4), int), 2))
    levels = checked_mask(mask, PHOTO, ids=True)
    assert has_instance_ids(levels) and np.array_equal(levels, mask)
    np.testing.assert_array_equal(foreground(checked_mask(mask, PHOTO)), mask > 0)


def test_floats_that_mark_nothing_or_are_not_numbers():
    assert not checked_mask(np.random.default_rng(0).random(A.shape) / 1000, PHOTO).any()
    with pytest.raises(UserError, match="NaN"):
        checked_mask(np.where(B, np.nan, A), PHOTO)


@pytest.mark.parametrize("mask", [~A, np.ones(A.shape), np.ones(A.shape, np.uint8)])
def test_nearly_the_whole_photo_takes_insisting(mask):
    with pytest.raises(UserError, match="allow_whole=True"):
        checked_mask(mask, PHOTO)
    np.testing.assert_array_equal(checked_mask(mask, PHOTO, allow_whole=True) > 0, mask)


def test_a_mask_of_the_photos_shape_is_scaled():
    np.testing.assert_array_equal(checked_mask(A[::2, ::2], PHOTO) > 0, A)
    (wire := np.zeros((480, 640), bool))[101] = True
    assert checked_mask(wire, PHOTO)[25].all()
    with pytest.raises(UserError, match="mask's shape"):
        checked_mask(A.T, PHOTO)


def test_a_union_keeps_numbered_objects_apart():
    numbered = A * np.uint8(1 + (np.arange(160) > 40))
    assert len(np.unique(checked_mask(mask_union([numbered, B * np.uint8(255)]), PHOTO))) == 4
