"""Video in and out, through ffmpeg."""

import json
import os
import pty
import shutil

import numpy as np
import pytest
from vision_helpers import constant_model, ffmpeg, save_model, yolov8_table

from support import karat_command, node

GREYS = [20, 60, 100, 140, 180, 220]


def write_video(path, frames, *options):
    size = "{2}x{1}".format(*frames.shape)
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", size, "-r", 10, "-i", "-"]
    ffmpeg(*source, *options, path, input=frames.tobytes())
    return path


def read_video(path, height, width):
    pixels = ffmpeg("-i", f"file:{path}", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    return np.frombuffer(pixels, np.uint8).reshape(-1, height, width, 3).astype(int)


def grey_frames(greys=GREYS, height=64, width=96):
    return np.uint8(greys).reshape(-1, 1, 1, 1) * np.ones((height, width, 3), np.uint8)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "clip.mkv", grey_frames(), "-c:v", "ffv1")


@pytest.fixture
def brightness(tmp_path):
    """The arguments of a depth model whose map is the frame's grey, from 0 to 255."""
    nodes, constants = [node("ReduceMax", "image axes", "map")], {"axes": np.array([1])}
    model = save_model(tmp_path / "m.onnx", nodes, (1, 3, 8, 8), None, constants)
    return "depth", model, "--preprocess", "raw"


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def test_json_has_a_line_for_each_frame(tmp_path, brightness, video):
    printed = karat_command(*brightness, video, "--json").stdout
    facts = [
        (each["frame"], each["time"], each["width"], each["mean"]) for each in lines_of(printed)
    ]
    assert facts == [(i, i / 10, 96, grey) for i, grey in enumerate(GREYS)]
    karat_command(*brightness, video, "-o", tmp_path / "frames.jsonl")
    assert (tmp_path / "frames.jsonl").read_text() == printed


def test_frames_that_come_at_uneven_times_are_each_read_once(tmp_path, brightness):
    timing = ["-vf", "setpts=N*N/10/TB", "-c:v", "ffv1"]
    video = write_video(tmp_path / "uneven.mkv", grey_frames(), *timing)
    lines = lines_of(karat_command(*brightness, video, "--json").stdout)
    assert [each["mean"] for each in lines] == GREYS


@pytest.mark.parametrize(
    ("command", "name"), [("detect", "o.mp4"), ("detect", "o.webm"), ("pose", "o.avi")]
)
def test_the_video_that_is_written_has_each_frame_with_its_drawing(tmp_path, video, command, name):
    row = [48, 40, 60, 30, 0.9] + [48, 40, 1] * (17 if command == "pose" else 0)
    karat_command(
        command,
        constant_model(tmp_path / "m.onnx", yolov8_table(row)),
        video,
        "-o",
        tmp_path / name,
    )
    frames = read_video(tmp_path / name, 64, 96)
    np.testing.assert_allclose(frames[:, 62, 94].mean(1), GREYS, atol=6)
    on_the_drawing = frames[:, 40, 48 if command == "pose" else 18]
    assert np.ptp(on_the_drawing, axis=0).max() < np.ptp(GREYS) / 2  # it hides the grey
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", name]


def test_a_folder_gets_a_video_or_a_folder_of_frames_for_each_input(tmp_path, brightness, video):
    odd = write_video(tmp_path / video.name, grey_frames(GREYS[:2], 31, 45), "-c:v", "ffv1")
    karat_command(*brightness, video, odd, "-o", tmp_path / "maps")
    assert len(read_video(tmp_path / "maps/clip.mp4", 64, 96)) == len(GREYS)
    assert len(read_video(tmp_path / "maps/clip-2.mp4", 32, 46)) == 2
    karat_command(*brightness, odd, "-o", tmp_path / "maps", "--format", "npy")
    np.testing.assert_array_equal(np.load(tmp_path / "maps/clip/000001.npy"), np.full((31, 45), 60))


@pytest.mark.parametrize(
    "name", ["./-i.mkv", "concat:a.mkv|b.mkv", "pipe:0", "$(touch x); `touch x` é %d.mkv"]
)
def test_a_name_is_only_a_name(tmp_path, brightness, video, name):
    shutil.copy(video, tmp_path / name)
    done = karat_command(*brightness, name, "--json", "-o", f"{name}.mkv", cwd=tmp_path)
    assert [each["mean"] for each in lines_of(done.stdout)] == GREYS
    assert len(read_video(tmp_path / f"{name}.mkv", 64, 96)) == len(GREYS)
    assert len(os.listdir(tmp_path)) == 3


def test_a_playlist_is_not_followed(tmp_path, brightness, video):
    shutil.copy(video, tmp_path / "other.mkv")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mkv\n")
    assert not karat_command(*brightness, tmp_path / "list.mp4", status=2).stdout


@pytest.mark.parametrize("share", [0, 0.8])
def test_a_cut_video_is_an_error_and_leaves_an_earlier_output(tmp_path, brightness, video, share):
    cut, output = tmp_path / "cut.mkv", tmp_path / "o.mp4"
    cut.write_bytes(video.read_bytes()[: int(share * video.stat().st_size)])
    output.write_text("earlier")
    assert "cut.mkv" in karat_command(*brightness, cut, "-o", output, status=2).stderr
    assert output.read_text() == "earlier" and len(os.listdir(tmp_path)) == 3


def test_outputs_that_cannot_be_right_are_refused(tmp_path, brightness, video):
    assert "overwrite" in karat_command(*brightness, video, "-o", video, status=2).stderr
    assert ".mp4" in karat_command(*brightness, video, "-o", tmp_path / "o.png", status=2).stderr


def test_without_ffmpeg_the_message_names_it(tmp_path, brightness, video):
    done = karat_command(*brightness, video, env={"PATH": str(tmp_path)}, status=2)
    assert "needs ffmpeg" in done.stderr


def test_the_bar_counts_the_frames(tmp_path, brightness, video):
    screen, terminal = pty.openpty()
    output = ["-o", tmp_path / "o.jsonl"]
    karat_command(*brightness, video, *output, capture_output=False, stderr=terminal)
    assert b"3/6" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


def test_a_video_may_be_larger_than_the_memory_limit(tmp_path, brightness):
    video = write_video(tmp_path / "long.mkv", grey_frames(range(250)), "-c:v", "ffv1")  # 4.6 MB
    done = karat_command(*brightness, video, "--json", "--memory-limit", "1M")
    assert [each["mean"] for each in lines_of(done.stdout)] == list(range(250))
