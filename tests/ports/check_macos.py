"""Reads the Mach-O file in $KARAT_PORT, which nothing here can run."""

import os
import re
import struct
from pathlib import Path

from support import ROOT

ARM64, DYLIB = 0x100000C, 6
SYMBOLS, LOADS, IS_NAMED = 0x2, 0xC, 0xD
DEFINED_AND_PUBLIC = 0x0F

IMAGE = Path(os.environ["KARAT_PORT"], "libkarat.dylib").read_bytes()


def text_at(offset):
    return IMAGE[offset : IMAGE.index(0, offset)].decode()


def commands(wanted):
    """The offset of each load command of one kind."""
    offset = 32
    for _ in range(*struct.unpack_from("<I", IMAGE, 16)):
        kind, size = struct.unpack_from("<II", IMAGE, offset)
        if kind == wanted:
            yield offset
        offset += size


def libraries(kind):
    return [text_at(at + struct.unpack_from("<I", IMAGE, at + 8)[0]) for at in commands(kind)]


def symbols():
    (command,) = commands(SYMBOLS)
    table, count, names = struct.unpack_from("<III", IMAGE, command + 8)
    entries = struct.iter_unpack("<IB11x", IMAGE[table : table + 16 * count])
    return {text_at(names + name): kind for name, kind in entries}


def test_it_is_a_library_for_arm_that_needs_only_the_system():
    assert struct.unpack_from("<II4xI", IMAGE) == (0xFEEDFACF, ARM64, DYLIB)
    assert libraries(IS_NAMED) == ["@rpath/libkarat.0.dylib"]
    assert libraries(LOADS) == ["/usr/lib/libSystem.B.dylib"]


def test_it_exports_each_public_function_and_has_the_neon_kernels():
    headers = "".join(path.read_text() for path in ROOT.glob("api/**/*.h"))
    public = {f"_{name}" for name in re.findall(r"^KARAT_API [^(]*?(\w+)\(", headers, re.M)}
    exported = {name for name, kind in symbols().items() if kind == DEFINED_AND_PUBLIC}
    assert {name for name in exported if not name.startswith("__")} == public
    assert {"_kernels_neon", "_add_quad_kernels_neon", "_neon_twins"} <= set(symbols())
