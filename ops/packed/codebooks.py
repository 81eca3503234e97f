"""Writes codebooks.h from the tables in onnx 1.24 or later: python codebooks.py > codebooks.h"""

import importlib

import numpy as np

HEAD = """\
/* The codebooks of GGUF's IQ formats. Written by codebooks.py.
 *
 * An entry chooses a level for each of 8 weights (2 bits each) or, in iq3, for each of 4 (4 bits
 * each), from its low bits up. The numbers define the formats, and ONNX publishes them with
 * DequantizePacked. They come from ggml: copyright 2023-2026 the ggml authors, MIT licence. */
#ifndef KARAT_OPS_PACKED_CODEBOOKS_H
#define KARAT_OPS_PACKED_CODEBOOKS_H

#include <stdint.h>

/* clang-format off */"""
FORMATS = ("iq1_s", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s")
ENTRIES_PER_LINE = 12


def main() -> None:
    tables = importlib.import_module("onnx.reference.ops._gguf_codebooks").CODEBOOKS
    print(HEAD)
    for name in FORMATS:
        *_, text = tables[name.replace("_", "") + "_grid"]
        entries = [f"0x{entry:04x}," for entry in np.frombuffer(bytes.fromhex(text), "<u2")]
        print(f"static const uint16_t {name}_codebook[{len(entries)}] = {{")
        for start in range(0, len(entries), ENTRIES_PER_LINE):
            print("   ", *entries[start : start + ENTRIES_PER_LINE])
        print("};")
    print("/* clang-format on */\n\n#endif")


if __name__ == "__main__":
    main()
