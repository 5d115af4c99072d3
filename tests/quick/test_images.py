import io

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from data_prep.images import Photo, apply_orientation, photo_size, read_photo, write_photo
from editbase.errors import UserError
from editbase.files import atomic_path

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
DEEP = np.random.default_rng(0).integers(0, 65536, (6, 8, 4), np.uint16)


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


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_come_back_as_they_were(tmp_path, suffix, channels):
    cv2.imwrite(source := tmp_path / f"in{suffix}", samples := DEEP[..., :channels])
    write_photo(file := tmp_path / f"out{suffix}", read_photo(source))
    np.testing.assert_array_equal(np.atleast_3d(cv2.imread(file, cv2.IMREAD_UNCHANGED)), samples)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_tiff_is_turned_once(tmp_path, orientation):
    tifffile.imwrite(file := tmp_path / "a.tif", DEEP[..., :3], extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(read_photo(file).samples, apply_orientation(DEEP[..., :3], orientation))
    assert photo_size(file) == read_photo(file).pixels.shape[:2]


def test_twelve_bits_stored_in_sixteen_are_not_black(tmp_path):
    cv2.imwrite(file := tmp_path / "a.png", np.rint(PIXELS[..., ::-1] * (4095 / 255)).astype(np.uint16))
    np.testing.assert_array_equal(read_photo(file).pixels, PIXELS)


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_heif_and_avif_keep_their_depth(tmp_path, bits):
    samples = np.tile(DEEP[..., :3], (11, 8, 1)) >> (16 - bits) << (16 - bits)
    lossless = {"quality": -1, "chroma": 444, "matrix_coefficients": 0}
    pillow_heif.encode("RGB;16", (64, 66), samples.tobytes(), tmp_path / "a.heic", bit_depth=bits, **lossless)
    options = cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_QUALITY, 100
    cv2.imwrite(tmp_path / "a.avif", samples[..., ::-1] >> (16 - bits), options)
    for name in ("a.heic", "a.avif"):
        np.testing.assert_array_equal(read_photo(tmp_path / name).samples, samples)
    write_photo(tmp_path / "b.heic", read_photo(tmp_path / "a.heic"))
    assert pillow_heif.open_heif(tmp_path / "b.heic").info["bit_depth"] == bits


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".bmp", ".heic"])
def test_dpi_is_kept_and_never_made_up(tmp_path, suffix):
    write_photo(file := tmp_path / f"a{suffix}", Photo(PIXELS, dpi=(300, 150)))
    assert read_photo(file).dpi == pytest.approx((300, 150), abs=0.02)
    write_photo(file, Photo(PIXELS))
    assert read_photo(file).dpi is None or suffix == ".bmp"


def test_gamma_is_kept_in_png_and_becomes_a_profile_elsewhere(tmp_path):
    (info := PngImagePlugin.PngInfo()).add(b"gAMA", (100_000).to_bytes(4))
    Image.new("RGB", (8, 8), (55, 55, 55)).save(source := tmp_path / "linear.png", pnginfo=info)
    for name in ("a.png", "a.jpg"):
        write_photo(tmp_path / name, read_photo(source))
    with Image.open(tmp_path / "a.png") as png, Image.open(tmp_path / "a.jpg") as jpeg:
        shown = ImageCms.profileToProfile(jpeg, io.BytesIO(jpeg.info["icc_profile"]), ImageCms.createProfile("sRGB"))
        assert png.info["gamma"] == 1 and shown.getpixel((0, 0)) == pytest.approx((128,) * 3, abs=2)


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        (b"eXIf", b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06" + bytes(6)),
        (b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0<x tiff:Orientation="6"/>'),
    ],
)
def test_an_orientation_behind_the_pixels_counts_for_the_size_too(tmp_path, kind, content):
    Image.fromarray(np.rot90(PIXELS)).save(file := tmp_path / "a.png")
    PngImagePlugin.putchunk(chunk := io.BytesIO(), kind, content)
    file.write_bytes(file.read_bytes()[:-12] + chunk.getvalue() + file.read_bytes()[-12:])
    assert photo_size(file) == PIXELS.shape[:2]
    np.testing.assert_array_equal(read_photo(file).pixels, PIXELS)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp", ".tif", ".avif", ".heic"])
def test_a_file_of_several_pictures_is_refused(tmp_path, suffix):
    Image.fromarray(PIXELS).save(
        file := tmp_path / f"a{suffix}", save_all=True, append_images=[Image.fromarray(~PIXELS)]
    )
    with pytest.raises(UserError, match=f"a{suffix}: it is an animation or has several pages"):
        read_photo(file)


def test_a_tiffs_preview_is_no_page(tmp_path):
    tifffile.imwrite(file := tmp_path / "a.tif", PIXELS)
    tifffile.imwrite(file, PIXELS[::2, ::2], append=True, subfiletype=1)
    np.testing.assert_array_equal(read_photo(file).pixels, PIXELS)
