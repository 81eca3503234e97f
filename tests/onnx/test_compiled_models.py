"""karat compile and karat verify. The reader here follows docs/compiled-models.md."""

import hashlib
import os
import resource
import shutil
import struct

import numpy as np
import pytest

import karat
from support import (
    CASES,
    ROOT,
    SYNTHETIC,
    assert_near_peak,
    assert_same_bits,
    data_sets,
    karat_command,
    make_model,
    node,
    random,
    run,
)

GRAPH, WEIGHTS, LOCATION, EXTERNAL, PACKED = range(1, 6)
IMAGE_MODEL = ROOT / "tests/data/api/image.onnx"
IMAGE = {"x": random(1, 3, 16, 16)}


def checksum(data):
    whole = len(data) // 8
    total = len(data)
    for value in (*struct.unpack_from(f"<{whole}Q", data), *data[whole * 8 :]):
        total = (total ^ value) * 0x9E3779B97F4A7C15 % 2**64
        total ^= total >> 32
    return total


def table_end(data):
    return 64 + 40 * struct.unpack_from("<I", data, 20)[0]


def sections(data, *kinds):
    """(offset, size, checksum) of each section of these kinds."""
    return [s[1:4] for s in struct.iter_unpack("<5Q", data[64 : table_end(data)]) if s[0] in kinds]


def with_header(data, offset, replacement):
    data = bytearray(data)
    data[offset : offset + len(replacement)] = replacement
    struct.pack_into("<Q", data, 8, checksum(data[16 : table_end(data)]))
    return bytes(data)


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]


def without_packed_contents(data):
    data = bytearray(data)
    for offset, size, _ in sections(data, PACKED):
        data[offset : offset + size] = bytes(size)
    return bytes(data)


def source_hash():
    paths = [path for folder in ("core", "onnx", "ops") for path in (ROOT / folder).rglob("*")]
    sources = sorted((path for path in paths if path.suffix in (".c", ".h", ".def")), key=str)
    text = b"".join(path.read_bytes() for path in (*sources, ROOT / "api/karat.h"))
    return hashlib.sha256(text).hexdigest()[:12]


def compile_model(model, folder, *options, **process):
    karat_command("compile", model, "-o", folder / "model.karat", *options, **process)
    return (folder / "model.karat").read_bytes()


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return compile_model(IMAGE_MODEL, tmp_path_factory.mktemp("compiled"), "--shape=1x3x16x16")


@pytest.mark.parametrize("name", ["yolox_s", "vitpose_s", "depthnet_qdq", "dcnv2_block"])
def test_a_compiled_model_gives_the_bits_of_the_original(tmp_path, name, isa):
    compile_model(SYNTHETIC / name / "model.onnx", tmp_path)
    for feeds, _ in data_sets(SYNTHETIC / name):
        expected = run(SYNTHETIC / name / "model.onnx", feeds, isa=isa)
        assert_same_bits(run(tmp_path / "model.karat", feeds, isa=isa), expected)


def test_external_data_goes_into_the_file(tmp_path, mode):
    case = shutil.copytree(CASES / "external_data_offsets", tmp_path / "case")
    ((feeds, expected),) = data_sets(case)
    compile_model(case / "model.onnx", tmp_path)
    shutil.rmtree(case)
    assert_near_peak(run(tmp_path / "model.karat", feeds, mode=mode), expected)


def test_the_file_is_laid_out_as_documented(compiled):
    assert compiled[:8] == b"\x89KARAT\r\n"
    assert with_header(compiled, 16, struct.pack("<I", 1)) == compiled
    assert compiled[32:64].rstrip(b"\0").decode() == f"{karat.__version__}+{source_hash()}"
    parts = [compiled[at : at + size] for at, size, _ in sections(compiled, GRAPH, WEIGHTS)]
    assert b"".join(parts) == IMAGE_MODEL.read_bytes()
    for offset, size, stored in sections(compiled, GRAPH, WEIGHTS, PACKED):
        assert checksum(compiled[offset : offset + size]) == stored


def test_packed_weights_are_used_by_this_build_and_by_no_other(compiled):
    expected = run(IMAGE_MODEL, IMAGE)
    hollow = without_packed_contents(compiled)
    assert not np.array_equal(run(hollow, IMAGE), expected)
    for other in ("0.0.1", f"{karat.__version__}+000000000000"):
        assert_same_bits(run(with_header(hollow, 32, other.encode() + b"\0"), IMAGE), expected)


@pytest.mark.parametrize("name", ["yolox_s", "vitpose_s", "mobilenet_v2", "depthnet_qdq"])
def test_opening_packs_nothing_more_and_no_stale_memory_is_stored(tmp_path, name, isa):
    """Compiling stores all that its run packed, so the second file would be the longer."""
    first, second = (
        compile_model(model, tmp_path, "--isa", isa, env=os.environ | {"MALLOC_PERTURB_": fill})
        for model, fill in [(SYNTHETIC / name / "model.onnx", "1"), (tmp_path / "model.karat", "2")]
    )
    assert second == first == compile_model(SYNTHETIC / name / "model.onnx", tmp_path, "--isa", isa)


def test_open_sizes_are_guessed_with_a_notice(tmp_path):
    done = karat_command("compile", IMAGE_MODEL, "-o", tmp_path / "model.karat")
    assert "assuming --shape x=1x3x224x224" in done.stderr
    assert_same_bits(run(tmp_path / "model.karat", IMAGE), run(IMAGE_MODEL, IMAGE))


def test_a_write_that_fails_leaves_the_earlier_file(tmp_path):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    output = tmp_path / "model.karat"
    output.write_bytes(b"earlier")
    done = karat_command("compile", IMAGE_MODEL, "-o", output, status=2, preexec_fn=fill_disk)
    assert "cannot write" in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_opening_finds_any_change_to_the_header_or_the_graph(compiled):
    graph = [range(at, at + size, 7) for at, size, _ in sections(compiled, GRAPH)]
    for offset in (*range(table_end(compiled)), *(at for part in graph for at in part)):
        with pytest.raises((karat.InvalidModelError, karat.UnsupportedError)):
            karat.Model(flipped(compiled, offset))


def test_opening_says_what_is_wrong(compiled):
    for data, message in [
        (compiled[:20], "cut short"),
        (compiled[:-1], "cut short"),
        (compiled + b"\0", "has grown"),
        (compiled.replace(b"\r\n", b"\n"), "copied as text"),
        (with_header(compiled, 16, b"\2"), "format version 2"),
        (with_header(compiled, 64 + 16, b"\xff" * 8), "section 0 is out of place"),
    ]:
        with pytest.raises(karat.KaratError, match=message):
            karat.Model(data)


@pytest.mark.parametrize("kind", [GRAPH, WEIGHTS, PACKED])
def test_verify_finds_damage(compiled, tmp_path, kind):
    path = tmp_path / "model.karat"
    path.write_bytes(compiled)
    karat_command("verify", path)
    offset, size, _ = sections(compiled, kind)[-1]
    path.write_bytes(flipped(compiled, offset + size - 1))
    done = karat_command("verify", path, status=2 if kind == GRAPH else 1)
    assert "damaged" in done.stdout + done.stderr
    karat_command("compile", path, "-o", tmp_path / "laundered.karat", status=2)


def test_a_model_that_cannot_run_is_not_compiled(tmp_path):
    model = make_model([node("MatMul", "x x", "y")], {"x": random(2, 3)})
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    done = karat_command("compile", tmp_path / "model.onnx", "-o", tmp_path / "m.karat", status=2)
    assert "MatMul" in done.stderr
    assert not (tmp_path / "m.karat").exists()


def test_the_version_1_fixture_still_opens(mode):
    fixture = ROOT / "tests/data/compiled/version_1.karat"
    assert all(sections(fixture.read_bytes(), kind) for kind in range(GRAPH, PACKED + 1))
    karat_command("verify", fixture)
    stored = np.load(fixture.with_suffix(".npz"))
    assert_near_peak(run(fixture, {"x": stored["x"]}, mode=mode)[0], stored["y"])
