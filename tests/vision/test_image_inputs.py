"""From a file to a tensor, seen through `karat run` on a model that returns its input."""

import struct
import subprocess
import sys
import zlib
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageOps
from vision_helpers import IMAGENET_MEAN, IMAGENET_STD, noise, resize, save_image, save_model

from support import BUILD, karat_command, node, random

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


@pytest.mark.parametrize("size", [(300, 451), (20, 30), (64, 640)])
def test_the_presets_of_transformers_resize_as_pillow_does(run, tmp_path, size):
    photo = save_image(tmp_path / "p.png", noise(*size))
    expected = Image.open(photo).resize((96, 64), Image.Resampling.BILINEAR)
    errors = run(photo, "--preprocess", "rtdetr", "--size", "64x96")[0].astype(int) - expected
    assert np.abs(errors).max() <= 1
    assert np.count_nonzero(errors) < errors.size / 100  # ties, which its fixed point rounds down


@pytest.mark.parametrize(
    ("preset", "size", "expected"),
    [
        ("detr", (48, 64), (800, 1066)),
        ("detr", (100, 30), (1333, 400)),
        ("torchvision", (48, 64), (48, 64)),
        ("torchvision", (100, 2666), (50, 1333)),
    ],
)
def test_some_presets_keep_the_proportions_of_an_open_input(run, tmp_path, preset, size, expected):
    photo = save_image(tmp_path / "p.png", noise(*size))
    assert run(photo, "--preprocess", preset).shape == (1, *expected, 3)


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


@pytest.mark.parametrize(
    ("name", "orientation"),
    [*product(["p.jpg", "p.png"], range(10)), *product(["p.webp", "p.tif"], [3, 6])],
)
def test_exif_turns_the_photo_upright(run, tmp_path, name, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    photo = save_image(tmp_path / name, noise(16, 24), exif=exif, subsampling=0, lossless=True)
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


@pytest.mark.parametrize(
    ("colours", "options"),
    [
        *((colours, {"format": "BMP"}) for colours in ("1", "P", "RGB")),
        *((colours, {"format": "TIFF"}) for colours in ("1", "L", "P", "RGBA")),
        *(
            ("RGB", {"format": "TIFF", "compression": c})
            for c in ("tiff_lzw", "tiff_adobe_deflate")
        ),
        ("RGBA", {"format": "WEBP", "lossless": True}),
    ],
)
def test_bmp_tiff_and_webp_whatever_their_names(run, tmp_path, colours, options):
    photo = tmp_path / "-i %d; l'été.png"
    Image.fromarray(noise(15, 23)).convert(colours).save(photo, **options)
    np.testing.assert_array_equal(run(photo)[0], Image.open(photo).convert("RGB"))


@pytest.mark.parametrize(
    ("colours", "options", "message"),
    [
        ("RGB", {"compression": "jpeg"}, "JPEG compression"),
        ("YCbCr", {}, "YCbCr"),
        ("F", {}, "floating-point"),
        ("I", {}, "signed"),
        ("RGB", {"big_tiff": True}, "BigTIFF"),
    ],
)
def test_a_tiff_that_ffmpeg_would_get_wrong_is_refused(run, tmp_path, colours, options, message):
    Image.fromarray(noise(16, 16)).convert(colours).save(tmp_path / "p.tif", **options)
    assert message in run(tmp_path / "p.tif", status=2)


def test_a_tiled_tiff_is_refused(run, tmp_path):
    photo = save_image(tmp_path / "p.tif", np.zeros((16, 16), np.uint8))
    rows_per_strip, tile_width = struct.pack("<H", 278), struct.pack("<H", 322)
    photo.write_bytes(photo.read_bytes().replace(rows_per_strip, tile_width))
    assert "tiles" in run(photo, status=2)


def test_a_lossy_webp_is_near_to_what_libwebp_gives(run, tmp_path):
    photo = save_image(tmp_path / "p.webp", noise(90, 120))
    assert np.abs(run(photo)[0].astype(int) - Image.open(photo)).max() <= 2


def test_without_ffmpeg_the_message_names_it(tmp_path):
    model = save_model(tmp_path / "m.onnx", [node("Identity", "image", "out")], ANY_SIZE)
    for name, status in (("p.png", 0), ("p.webp", 2)):
        photo = save_image(tmp_path / name, noise(8, 8))
        done = karat_command("run", model, "-i", photo, env={"PATH": str(tmp_path)}, status=status)
        assert ("needs ffmpeg" in done.stderr) == bool(status)


@pytest.mark.parametrize("name", ["p.png", "p.tif"])
def test_sixteen_bits_of_grey_reach_the_model(run, tmp_path, name):
    greys = random(16, 24, dtype=np.uint16)
    photo, shape = save_image(tmp_path / name, greys), (1, 1, 16, 24)
    np.testing.assert_allclose(run(photo, shape=shape, dtype=np.float32)[0, 0], greys / 65535, 1e-7)
    np.testing.assert_array_equal(run(photo, shape=shape, dtype=np.uint16)[0, 0], greys)
    raw = run(photo, "--preprocess", "raw16", shape=shape, dtype=np.float32)
    np.testing.assert_array_equal(raw[0, 0], greys)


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


def test_sixteen_bits_of_colour_are_resized_and_padded_at_that_depth(run, tmp_path):
    pixels, photo = random(16, 24, 3, dtype=np.uint16), tmp_path / "p.png"
    photo.write_bytes(png_file(24, 16, 16, pixels.astype(">u2")))
    tensor = run(photo, "--preprocess", "yolov5", "--size", 48, dtype=np.float32)[0]
    expected = np.full((48, 48, 3), 114 * 257.0)
    expected[8:40] = resize(pixels, 32, 48)
    np.testing.assert_allclose(tensor * 65535.0, expected, atol=0.51)


PEAK_MEMORY = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


@pytest.mark.parametrize("name", ["p.png", "p.jpg", "p.bmp", "p.tif"])
def test_the_memory_limit_stops_a_photo_before_it_is_decoded(tmp_path, plain_build, name):
    compression = {"compression": "packbits"} if name == "p.tif" else {}
    Image.new("1", (10000, 10000)).save(tmp_path / name, **compression)
    model = save_model(tmp_path / "m.onnx", [node("Identity", "image", "out")], (1, 1, 8, 8))
    command = [BUILD / "karat", "depth", model, tmp_path / name, "--memory-limit", "100M"]
    done = subprocess.run([sys.executable, "-c", PEAK_MEMORY, *command], capture_output=True)
    status, megabytes = map(int, done.stdout.split())
    assert status == 2 and megabytes < 100 and b"memory limit" in done.stderr


def test_the_memory_limit_counts_the_scans_of_a_progressive_jpeg(run, tmp_path):
    photo, flags = tmp_path / "p.jpg", ["--memory-limit", "4M", "--size", 8]
    Image.new("RGB", (1000, 1000)).save(photo)
    assert not run(photo, *flags).any()
    Image.new("RGB", (1000, 1000)).save(photo, progressive=True)
    assert "memory limit" in run(photo, *flags, status=2)


def test_an_image_past_the_pixel_limit_is_refused_from_its_header(run, tmp_path):
    (tmp_path / "p.png").write_bytes(png_file(20000, 20000, 8, []))
    assert "150 megapixels" in run(tmp_path / "p.png", status=2)

    jpeg = bytearray(save_image(tmp_path / "p.jpg", noise(8, 8)).read_bytes())
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 60000, 60000)
    (tmp_path / "p.jpg").write_bytes(jpeg)
    assert "150 megapixels" in run(tmp_path / "p.jpg", status=2)


@pytest.mark.parametrize("name", ["p.jpg", "p.png", "p.webp", "p.bmp", "p.tif"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_cut_image_is_refused_by_name(run, tmp_path, name, share):
    photo = save_image(tmp_path / name, noise(64, 64))
    photo.write_bytes(photo.read_bytes()[: int(share * photo.stat().st_size)])
    assert name in run(photo, status=2)
