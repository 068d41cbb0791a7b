import json

import naive
import numpy as np
import pytest
from PIL import Image, ImageCms

from kentroid.workflow.palette import palette

NOISE = np.random.default_rng(0).integers(256, size=(40, 60, 4), dtype=np.uint8)


def read(path):
    with Image.open(path) as image:
        assert (image.format, image.mode) == ("PNG", "P")
        return np.asarray(image.convert("RGBA"))


def reduce(tmp_path, image, k, name="photo.png", **options):
    image.save(tmp_path / name, **options)
    return palette(tmp_path / name, k, out=tmp_path / "small.png"), read(tmp_path / "small.png")


def test_prints_the_colours_and_their_shares(command):
    pixels = np.repeat([[200, 0, 0], [202, 0, 0], [0, 0, 90]], [3, 3, 2], axis=0).reshape(2, 4, 3)
    Image.fromarray(pixels.astype(np.uint8)).save("[bold]a.png")
    status, out, _ = command("palette", "[bold]a.png", "-k", 2, "--out", "small.png")
    assert not status
    assert out.splitlines()[:3] == [
        "2 colours of [bold]a.png (4 x 2 pixels)",
        "  #c90000  rgb(201,   0,   0)   75.0%",
        "  #00005a  rgb(  0,   0,  90)   25.0%",
    ]
    assert read("small.png")[1].tolist() == [[201, 0, 0, 255]] * 2 + [[0, 0, 90, 255]] * 2
    summary = json.loads(command("palette", "[bold]a.png", "--json")[1])
    assert (summary["colors"], summary["shares"]) == (["#c80000", "#ca0000", "#00005a"], [0.375, 0.375, 0.25])


@pytest.mark.parametrize("k", [1, 16, 256])
def test_each_pixel_gets_its_nearest_colour(tmp_path, k):
    found, written = reduce(tmp_path, Image.fromarray(NOISE[..., :3]), k)
    labels = naive.squared_distances(written[..., :3].reshape(-1, 3).astype(float), found.colours).argmin(axis=1)
    naive.assert_nearest(NOISE[..., :3].reshape(-1, 3).astype(float), found.colours.astype(float), labels)
    assert len(found.colours) == k
    np.testing.assert_allclose(found.shares, np.bincount(labels) / len(labels))


def test_hidden_pixels_take_no_colour_and_soft_ones_count_in_part(tmp_path):
    pixels = np.array([[[9, 9, 9, 255], [250, 0, 0, 85], [0, 250, 0, 0], [0, 0, 250, 0]]], np.uint8)
    found, written = reduce(tmp_path, Image.fromarray(pixels), 2)
    assert (found.hex_codes, found.shares.tolist()) == (["#090909", "#fa0000"], [0.75, 0.25])
    assert written[0, :2].tolist() == pixels[0, :2].tolist()
    assert written[0, 2:, 3].tolist() == [0, 0]


@pytest.mark.parametrize(("k", "error"), [(1, 0), (16, 9), (255, 127)])
def test_opacity_is_kept_as_finely_as_the_palette_allows(tmp_path, k, error):
    _, written = reduce(tmp_path, Image.fromarray(NOISE), k)
    assert np.abs(written[..., 3].astype(int) - NOISE[..., 3]).max() <= error


def test_the_photo_is_turned_upright_and_keeps_its_profile_but_no_exif(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "An owner"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    white_on_the_left = Image.fromarray(np.tile(np.repeat(np.uint8([255, 0]), 16), (16, 1))).convert("RGB")
    found, written = reduce(tmp_path, white_on_the_left, 2, "photo.jpg", exif=exif, icc_profile=profile)
    assert found.size == (16, 32)
    assert written[:16, :, :3].min() > 250
    assert written[16:, :, :3].max() < 5
    with Image.open(tmp_path / "small.png") as small:
        assert (dict(small.getexif()), small.info["icc_profile"]) == ({}, profile)


@pytest.mark.parametrize(
    ("image", "name", "code"),
    [
        (Image.new("L", (3, 3), 128), "a.bmp", "#808080"),
        (Image.new("I;16", (3, 3), 0x8080), "a.png", "#808080"),
        (Image.new("1", (3, 3), 1), "a.png", "#ffffff"),
        (Image.new("CMYK", (3, 3), (255, 0, 0, 0)), "a.tif", "#00ffff"),
        (Image.new("RGB", (3, 3), "#336699"), "a.gif", "#336699"),
    ],
)
def test_other_kinds_of_pixel(tmp_path, image, name, code):
    assert reduce(tmp_path, image, 4, name)[0].hex_codes == [code]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.png", "No such file"),
        ("text.png", "not a JPEG"),
        ("cut.png", "cannot read"),
        ("clear.png", "wholly transparent"),
        ("a.png -k 0", "from 1 to 256"),
        ("a.png -k 257", "from 1 to 256"),
        ("a.png -k 256 --out b.png", "255 or less"),
        ("a.png --out a.png", "never overwritten"),
        ("a.png --out b.jpg", ".png"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(command, tmp_path, arguments, message):
    Image.fromarray(np.dstack([NOISE[..., :3], np.uint8(255) * (NOISE[..., 3] > 9)])).save("a.png")
    Image.new("RGBA", (2, 2)).save("clear.png")
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:2000])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, errors = command("palette", *arguments.split())
    assert (status, errors.count("\n")) == (1, 1)
    assert message in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
