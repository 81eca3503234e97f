"""From a file to a tensor, seen through `karat run` on a model that returns its input."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from vision_helpers import IMAGENET_MEAN, IMAGENET_STD, noise, resize, save_image, save_model

from support import karat_command, node

ANY_SIZE = (1, "height", "width", 3)
ORIENTATION = 0x0112


@pytest.fixture
def run(tmp_path):
    def run_on(image, *flags, shape=ANY_SIZE, dtype=np.uint8, status=0):
        nodes = [node("Identity", "image", "out")]
        model = save_model(tmp_path / "echo.onnx", nodes, shape, dtype=dtype)
        out = tmp_path / "out.npz"
        done = karat_command("run", model, "-i", image, "-o", out, *flags, status=status)
        return done.stderr if status else np.load(out)["out"]

    return run_on


def assert_rounded(pixels, exact):
    assert pixels.shape == exact.shape
    assert np.abs(pixels - exact).max() <= 0.501


@pytest.mark.parametrize(
    ("preset", "to_pixels", "rows", "pad"),
    [
        ("yolov5", lambda x: x * 255, (10, 53), 114),  # 42.7 rows become 43, centred
        ("yolox", lambda x: x[..., ::-1], (0, 42), 114),
        ("yolox-legacy", lambda x: (x * IMAGENET_STD + IMAGENET_MEAN) * 255, (0, 42), 114),
        ("kneron", lambda x: (x + 0.5) * 256, (0, 43), 0),
        ("imagenet", lambda x: (x * IMAGENET_STD + IMAGENET_MEAN) * 255, (0, 64), 0),
        ("unit", lambda x: x * 255, (0, 64), 0),
        ("raw", lambda x: x, (0, 64), 0),
    ],
)
@pytest.mark.parametrize("size", [(100, 150), (20, 30)])
def test_presets(run, tmp_path, preset, to_pixels, rows, pad, size):
    photo = save_image(tmp_path / "p.png", noise(*size))
    tensor = run(photo, "--preprocess", preset, shape=(1, 3, 64, 64), dtype=np.float32)
    expected = np.full((64, 64, 3), float(pad))
    expected[slice(*rows)] = resize(noise(*size), rows[1] - rows[0], 64)
    assert_rounded(to_pixels(tensor[0].transpose(1, 2, 0)), expected)


def test_the_centre_crop_is_pillows(run, tmp_path):
    photo = save_image(tmp_path / "p.png", noise(300, 451))
    expected = Image.open(photo).resize((96, 64), Image.Resampling.BILINEAR).crop((20, 4, 76, 60))
    pixels = run(photo, "--crop", 0.875, "--size", 56)[0]
    assert np.abs(pixels.astype(int) - expected).max() <= 1  # Pillow rounds after each axis


@pytest.mark.parametrize(
    ("flags", "formula"),
    [
        ([], lambda x: x / 255),
        (["--mean", 0.5, "--std", 0.5], lambda x: x / 127.5 - 1),
        (["--mean", 127.5, "--std", 127.5], lambda x: x / 127.5 - 1),
        (["--mean", "104,117,123", "--channels", "bgr"], lambda x: x[..., ::-1] - [104, 117, 123]),
        (["--divisor", 256, "--mean", 0.5], lambda x: x / 256 - 0.5),
    ],
)
def test_normalisation(run, tmp_path, flags, formula):
    tensor = run(save_image(tmp_path / "p.png", noise(5, 7)), *flags, dtype=np.float32)
    np.testing.assert_allclose(tensor[0], formula(noise(5, 7).astype(float)), atol=1e-6)


def test_the_input_decides_layout_channels_and_type(run, tmp_path):
    pixels = noise(5, 7)
    photo = save_image(tmp_path / "p.png", pixels)
    planes = pixels.transpose(2, 0, 1)
    np.testing.assert_array_equal(run(photo, shape=(3, 5, 7)), planes)
    np.testing.assert_array_equal(run(photo, shape=("n", "c", "h", "w"))[0], planes)
    np.testing.assert_array_equal(run(photo, "--layout", "nhwc", shape=list("nhwc"))[0], pixels)
    np.testing.assert_array_equal(run(photo, dtype=np.int8)[0], pixels.astype(int) - 128)
    np.testing.assert_array_equal(run(photo, dtype=np.float16)[0], (pixels / 255).astype("f2"))
    assert_rounded(run(photo, shape=(1, 1, 5, 7))[0, 0], pixels @ [0.299, 0.587, 0.114])


@pytest.mark.parametrize(
    ("flags", "shape", "message"),
    [
        (["--size", 32], (1, 3, 8, 8), "fixed at 8"),
        (["--size", "3x0"], ANY_SIZE, "HEIGHTxWIDTH"),
        (["--mean", "1,2"], ANY_SIZE, "one number or three"),
        (["--std", 0], ANY_SIZE, "more than 0"),
        (["--preprocess", "yolo"], ANY_SIZE, "yolov5, yolox"),
        ([], (1, 6, 8, 8), "6 channels"),
        ([], (1, 10), "takes no image"),
    ],
)
def test_preprocessing_that_cannot_work_is_refused(run, tmp_path, flags, shape, message):
    assert message in run(
        save_image(tmp_path / "p.png", noise(5, 7)), *flags, shape=shape, status=2
    )


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("name", ["p.jpg", "p.png"])
def test_exif_turns_the_photo_upright(run, tmp_path, name, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    photo = save_image(tmp_path / name, noise(16, 24), exif=exif, subsampling=0)
    np.testing.assert_array_equal(run(photo)[0], ImageOps.exif_transpose(Image.open(photo)))


@pytest.mark.parametrize(
    ("colours", "options"),
    [
        ("RGB", {"format": "JPEG", "progressive": True}),
        ("L", {"format": "JPEG"}),
        ("CMYK", {"format": "JPEG"}),
        *((colours, {"format": "PNG"}) for colours in ("1", "L", "LA", "P", "RGBA")),
        ("P", {"format": "PNG", "transparency": 3}),
    ],
)
def test_any_kind_of_jpeg_and_png_whatever_its_name(run, tmp_path, colours, options):
    photo = tmp_path / "l'été 1.JPG"
    Image.fromarray(noise(16, 24)).convert(colours).save(photo, **options)
    expected = np.asarray(Image.open(photo).convert("RGBA"))[..., :3]
    assert np.abs(run(photo)[0].astype(int) - expected).max() <= (colours == "CMYK")


def png_file(width, height, depth, rows, interlaced=False):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


def test_sixteen_bit_and_interlaced_png(run, tmp_path):
    pixels, photo = noise(16, 24), tmp_path / "p.png"
    photo.write_bytes(png_file(24, 16, 16, (pixels * np.uint16(257)).astype(">u2")))
    np.testing.assert_array_equal(run(photo)[0], pixels)

    adam7 = zip(
        [0, 0, 4, 0, 2, 0, 1],
        [0, 4, 0, 2, 0, 1, 0],
        [8, 8, 8, 4, 4, 2, 2],
        [8, 8, 4, 4, 2, 2, 1],
        strict=True,
    )
    rows = [row for top, left, down, across in adam7 for row in pixels[top::down, left::across]]
    photo.write_bytes(png_file(24, 16, 8, rows, interlaced=True))
    np.testing.assert_array_equal(run(photo)[0], pixels)


def test_an_image_past_the_pixel_limit_is_refused_from_its_header(run, tmp_path):
    (tmp_path / "p.png").write_bytes(png_file(20000, 20000, 8, []))
    assert "150 megapixels" in run(tmp_path / "p.png", status=2)

    jpeg = bytearray(save_image(tmp_path / "p.jpg", noise(8, 8)).read_bytes())
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 60000, 60000)
    (tmp_path / "p.jpg").write_bytes(jpeg)
    assert "150 megapixels" in run(tmp_path / "p.jpg", status=2)


@pytest.mark.parametrize("name", ["p.jpg", "p.png"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_cut_image_is_refused_by_name(run, tmp_path, name, share):
    photo = save_image(tmp_path / name, noise(64, 64))
    photo.write_bytes(photo.read_bytes()[: int(share * photo.stat().st_size)])
    assert name in run(photo, status=2)
