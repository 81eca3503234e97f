"""Includes point one way, {tools, shim} -> api -> {onnx, ops} -> core; each job has one folder."""

import re

import pytest

from support import ROOT, karat_command

COMMAND_LIBRARIES = r"jansson|zip\.h|jpeglib|png\.h|libexif|ft2build|freetype|nettle"

# Of the project's headers, the files in a folder may include only these.
ALLOWED = {
    "core": ("core/",),
    "onnx": ("core/", "onnx/"),
    "ops": ("core/", "ops/"),
    "api": ("core/", "onnx/", "ops/", "api/", "karat/"),
    "tools": ("tools/",),
    "shim": ("shim/",),
}

LIBRARY = ("core", "onnx", "ops", "api")

# All the headers from outside that the library may include beyond core/system/.
PLAIN_HEADERS = (
    r"(assert|complex|ctype|errno|fenv|float|inttypes|limits|locale|math|std[a-z]+|strings?)\.h$"
    r"|(\w+intrin|arm_neon|wasm_simd128|cblas|omp)\.h$|protobuf-c/"
)
# What reaches the system even through those.
SYSTEM_CALLS = r"\b((?:f|fd|fre|p)open|tmpfile|remove|rename(?:at2?)?|realpath|mk[ds]temp|system)\("


def sources(folder):
    """(file, its text without comments), for each C file."""
    return [
        (str(path.relative_to(ROOT)), re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S))
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in (".c", ".h", ".def")
    ]


def includes(folder):
    """(file, header, whether it is in quotes), for each #include."""
    found = [
        (file, header, mark == '"')
        for file, text in sources(folder)
        for mark, header in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', text, re.M)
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


@pytest.mark.parametrize("folder", ["tools", "shim"])
def test_the_command_and_the_shim_reach_the_library_through_karat_h_alone(folder):
    headers = {header for _, header, _ in includes(folder) if (ROOT / "api" / header).exists()}
    assert headers == {"karat.h"}


def test_reference_operators_and_their_twins_include_nothing_from_the_fast_path():
    assert includes("ops/twins")
    assert not [
        (file, header)
        for file, header, _ in includes("ops")
        if header.startswith("ops/fast/") and not file.startswith("ops/fast/")
    ]


@pytest.mark.parametrize("folder", ["core", "ops", "api", "tools"])
def test_all_protobuf_code_is_in_onnx(folder):
    protobuf = r"(?i)\bonnx__|protobuf_?-?c|\.pb-c\."
    assert not [file for file, text in sources(folder) if re.search(protobuf, text)]


@pytest.mark.parametrize("folder", [*LIBRARY, "shim"])
def test_the_operating_system_is_reached_from_one_place(folder):
    headers = [
        (file, header)
        for file, header, quoted in includes(folder)
        if not quoted and header != "karat.h" and not re.match(PLAIN_HEADERS, header)
    ]
    calls = [
        (file, call) for file, text in sources(folder) for call in re.findall(SYSTEM_CALLS, text)
    ]
    places = ("core/system/", "shim/system.c")
    assert not [each for each in headers + calls if not each[0].startswith(places)]


def test_the_handles_of_the_api_include_nothing_that_is_built_on_them():
    assert not [
        (file, header)
        for file, header, _ in includes("api")
        if file.count("/") == 1 and re.match(r"api/(diff|golden|vision)/", header)
    ]


def test_each_command_has_its_file_in_tools_commands():
    names = re.findall(r"^  ([a-z]+)  ", karat_command("--help").stdout, re.M)
    defined = {
        name: file
        for file, text in sources("tools")
        for name in re.findall(r"\bCommand (\w+)_command = ", text)
    }
    assert defined == {name: f"tools/commands/{name}.c" for name in names}


@pytest.mark.parametrize("folder", LIBRARY)
def test_image_zip_and_json_libraries_belong_to_the_command(folder):
    assert not [each for each in includes(folder) if re.match(COMMAND_LIBRARIES, each[1])]
