"""Pictures go through a model whose output is its input. Pillow is the reference."""

import io
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.conformance.graph import Graph, Tensor

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 30, 3), "uint8")
PICTURE = Image.fromarray(PIXELS)


def encode(picture, format="PNG", **options):
    stream = io.BytesIO()
    picture.save(stream, format, **options)
    return stream.getvalue()


def load(cli, file, *flags, type="uint8", shape=(1, 20, 30, 3), **fields):
    cli.model(Graph(Tensor(type, shape, **fields)))
    return cli.outputs("--input", cli.write("picture", file), *flags)[0]


@pytest.mark.parametrize(
    ("type", "fields", "expected"),
    [
        ("uint8", {"scale": 1 / 128, "zero_point": 128}, PIXELS),
        ("int8", {"scale": 1 / 255, "zero_point": -128}, PIXELS.astype(int) - 128),
        ("int16", {"scale": 1 / 32767}, np.round(PIXELS / 255 * 32767)),
        ("int32", {}, PIXELS),
        ("float32", {}, PIXELS / 255),
    ],
)
def test_default_normalisation_follows_the_type(cli, type, fields, expected):
    np.testing.assert_allclose(load(cli, encode(PICTURE), type=type, **fields)[0], expected, 1e-6)


def test_mean_and_deviation_by_channel(cli):
    flags = ["--image-mean", "1,-2,3.5", "--image-std", "4"]
    result = load(cli, encode(PICTURE), *flags, type="float32")
    np.testing.assert_array_equal(result[0], (PIXELS - [1, -2, 3.5]) / 4)


def test_normalised_values_are_quantised_and_saturate(cli):
    flags = ["--image-mean", "100", "--image-std", "2"]
    result = load(cli, encode(PICTURE), *flags, type="int8", scale=0.25, zero_point=5)
    np.testing.assert_array_equal(result[0], np.clip((PIXELS - 100.0) * 2 + 5, -128, 127))


@pytest.mark.parametrize("size", [(7, 5), (64, 45), (1, 1), (31, 9)])
def test_resizing_is_bilinear_with_antialiasing(cli, size):
    grey = PICTURE.convert("L")
    result = load(cli, encode(grey), type="float32", shape=(1, size[1], size[0], 1))
    expected = np.asarray(grey.convert("F").resize(size, Image.Resampling.BILINEAR))
    np.testing.assert_allclose(result[0, :, :, 0] * 255, expected, atol=1e-3)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA"])
def test_png_modes_become_rgb(cli, mode):
    picture = PICTURE.convert(mode)
    np.testing.assert_array_equal(load(cli, encode(picture))[0], picture.convert("RGB"))


def test_colour_becomes_grey(cli):
    result = load(cli, encode(PICTURE), shape=(1, 20, 30))
    # The decoder's 8-bit weights and truncation stay within two levels of exact luma.
    np.testing.assert_allclose(result[0], PIXELS @ [0.299, 0.587, 0.114], atol=2)


def test_channels_first(cli):
    result = load(cli, encode(PICTURE), shape=(1, 3, 20, 30))
    np.testing.assert_array_equal(result[0], PIXELS.transpose(2, 0, 1))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_jpeg_is_turned_upright(cli, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    exif.endian = "<>"[orientation % 2]
    file = encode(PICTURE.convert("L"), "JPEG", exif=exif, progressive=orientation > 4)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))), int)
    # JPEG allows decoders to differ by one level.
    np.testing.assert_allclose(load(cli, file, shape=expected.shape), expected, atol=1)


def test_colour_jpeg(cli):
    file = encode(Image.new("RGB", (40, 40), (200, 100, 30)), "JPEG")
    expected = np.asarray(Image.open(io.BytesIO(file)), int)[:20, :30]
    np.testing.assert_allclose(load(cli, file)[0], expected, atol=1)


def test_cmyk_jpeg(cli):
    file = encode(PICTURE.convert("CMYK"), "JPEG")
    expected = np.asarray(Image.open(io.BytesIO(file)).convert("RGB"), int)
    np.testing.assert_allclose(load(cli, file)[0], expected, atol=1)


def test_stray_bytes_between_a_jpegs_segments_do_no_harm(cli):
    file = encode(PICTURE, "JPEG")
    stray = file.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    np.testing.assert_array_equal(load(cli, stray), load(cli, file))


def test_png_of_16_bits_keeps_the_upper_8(cli):
    picture = Image.fromarray(PIXELS[..., 0].astype("uint16") * 256 + 200)
    np.testing.assert_array_equal(load(cli, encode(picture), shape=(20, 30)), PIXELS[..., 0])


def with_size(png, side):
    header = b"IHDR" + side.to_bytes(4) * 2 + png[24:29]
    return png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:]


PNG = encode(PICTURE)
DAMAGE = {
    "PNG file is cut short": PNG[:-40],
    "IHDR: CRC error": PNG[:19] + bytes([PNG[19] ^ 1]) + PNG[20:],
    "incorrect data check": PNG[:500] + bytes([PNG[500] ^ 1]) + PNG[501:],
    "JPEG file is cut short": encode(PICTURE, "JPEG")[:-40],
    "premature end of data": encode(PICTURE, "JPEG")[:-80] + b"\xff\xd9",
    "20000 by 20000 is over the limit": with_size(PNG, 20000),
    "cannot decode": with_size(PNG, 100),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_bad_picture_is_named_with_its_cause(cli, cause):
    cli.model(Graph(Tensor("uint8", (1, 20, 30, 3))))
    message = cli.error("--input", cli.write("bad.img", DAMAGE[cause]))
    assert "bad.img" in message
    assert cause in message


def test_input_that_is_no_picture(cli):
    cli.model(Graph(Tensor("float32", (1, 640))))
    assert "does not fit float32 [1, 640]" in cli.error("--input", cli.write("x.png", PNG))


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [("--image-mean", "1,2", "3 channels, not 2"), ("--image-std", "0", "zero")],
)
def test_bad_normalisation(cli, flag, value, cause):
    cli.model(Graph(Tensor("float32", (1, 2, 2, 3))))
    assert cause in cli.error("--input", cli.write("x.png", PNG), flag, value)
