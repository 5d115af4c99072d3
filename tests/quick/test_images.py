import numpy as np
import pytest
from PIL import Image, ImageCms

from data_prep.images import read_photo, write_photo
from data_prep.masks import read_mask
from editbase.errors import UserError
from editbase.files import atomic_path

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
SHAPE = np.pad(np.ones((2, 4), np.uint8), 2)


def test_exif_rotation_is_applied_once_and_the_profile_is_kept(tmp_path):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / "in.png", exif=exif, icc_profile=profile)
    write_photo(tmp_path / "out.png", read_photo(tmp_path / "in.png"))
    photo = read_photo(tmp_path / "out.png")
    np.testing.assert_array_equal(photo.pixels, PIXELS)
    assert photo.profile == profile


def test_sixteen_bit_grey_is_scaled(tmp_path):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save(tmp_path / "grey.png")
    np.testing.assert_array_equal(read_photo(tmp_path / "grey.png").pixels[..., 1], PIXELS[..., 0])


def test_a_truncated_photo_is_an_error(tmp_path):
    path = tmp_path / "cut.jpg"
    Image.fromarray(np.tile(PIXELS, (20, 20, 1))).save(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(UserError, match=r"Cannot read .*cut\.jpg"):
        read_photo(path)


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


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_path(path) as draft:
        draft.write_text("half")
        raise OSError("disk full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


def test_photos_as_people_save_them_come_out_upright_rgb(photos):
    folder = photos / "as-saved" / "photos"
    read = {path.name: read_photo(path).pixels for path in folder.iterdir() if path.suffix != ".LICENSE"}
    assert all(pixels.dtype == np.uint8 and pixels.shape[2] == 3 for pixels in read.values())
    assert np.abs(read["Landscape_6.jpg"].astype(int) - read["Landscape_1.jpg"]).mean() < 5


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_dark_colour_mask_with_a_soft_edge_is_one_object(tmp_path, suffix):
    colours = np.zeros((32, 32, 3), np.uint8)
    colours[7:25, 7:25, 0], colours[8:24, 8:24, 0] = 20, 100
    Image.fromarray(colours).save(file := tmp_path / f"mask{suffix}", subsampling=0)
    np.testing.assert_array_equal(read_mask(file), np.pad(np.full((16, 16), 255), 8))
