"""Includes point one way: tools -> api -> {onnx, ops} -> core."""

import re

import pytest

from support import ROOT

COMMAND_LIBRARIES = r"jansson|zip\.h|jpeglib|png\.h|libexif|ft2build|freetype|nettle"

# Of the project's headers, the files in a folder may include only these.
ALLOWED = {
    "core": ("core/",),
    "onnx": ("core/", "onnx/"),
    "ops": ("core/", "ops/"),
    "api": ("core/", "onnx/", "ops/", "api/", "karat/"),
    "tools": ("tools/",),
}


def includes(folder):
    """(file, header, whether it is in quotes), for each #include."""
    found = [
        (str(path.relative_to(ROOT)), header, mark == '"')
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in (".c", ".h", ".def")
        for mark, header in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', path.read_text(), re.M)
    ]
    assert found
    return found


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_includes_only_itself_and_those_below_it(folder):
    assert not [
        (file, header)
        for file, header, quoted in includes(folder)
        if (quoted or (ROOT / header).exists())
        and (".." in header or not header.startswith(ALLOWED[folder]))
    ]


def test_only_the_api_and_the_command_see_the_public_header():
    found = includes("core") + includes("onnx") + includes("ops")
    assert not [each for each in found if each[1].startswith("karat")]


def test_the_command_reaches_the_library_through_karat_h_alone():
    headers = {header for _, header, _ in includes("tools") if (ROOT / "api" / header).exists()}
    assert headers == {"karat.h"}


def test_reference_operators_include_nothing_from_the_fast_path():
    assert not [
        (file, header)
        for file, header, _ in includes("ops")
        if header.startswith("ops/fast/") and not file.startswith("ops/fast/")
    ]


def test_the_core_and_the_operators_know_no_protobuf():
    assert not [each for each in includes("core") + includes("ops") if "protobuf" in each[1]]


@pytest.mark.parametrize("folder", ["core", "onnx", "ops", "api"])
def test_image_zip_and_json_libraries_belong_to_the_command(folder):
    assert not [each for each in includes(folder) if re.match(COMMAND_LIBRARIES, each[1])]
