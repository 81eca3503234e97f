"""Derives the constants of the elementary functions with mpmath.

python ops/math/coefficients.py | clang-format > ops/math/coefficients.h
"""

from collections.abc import Callable, Iterable
from typing import Any

import mpmath as mp

mp.mp.dps = 500

HEADER = """\
/* The constants of the elementary functions, as coefficients.py derives them. A *_TERMS array is a
 * polynomial, lowest power first, that interpolates its function at Chebyshev points. */
#ifndef KARAT_OPS_MATH_COEFFICIENTS_H
#define KARAT_OPS_MATH_COEFFICIENTS_H

#include <stdint.h>
"""


def print_array(comment: str, declaration: str, items: Iterable[str]) -> None:
    print(f"/* {comment} */\nstatic const {declaration}[] = {{{', '.join(items)}}};\n")


def print_parts(name: str, comment: str, value: Any, high: float | None = None) -> None:
    high = float(value) if high is None else high
    low = float(value - high)
    print(f"/* {comment} */")
    print(f"static const double {name}_HIGH = {high.hex()}, {name}_LOW = {low.hex()};\n")


def print_fit(name: str, comment: str, f: Callable[[Any], Any], span: list[Any], n: int) -> None:
    with mp.workdps(80):
        terms = reversed(mp.chebyfit(f, span, n))
        print_array(comment, f"double {name}_TERMS", (float(term).hex() for term in terms))


def print_fit_in_square(name: str, comment: str, f: Callable[[Any], Any], top: Any, n: int) -> None:
    comment = f"{comment} in x^2, for |x| <= {top}"
    print_fit(name, comment, lambda square: f(mp.sqrt(square)), [0, top * top], n)


def erfc_exponent(t: Any) -> Any:
    x = 1 / (t + 0.25) - 1
    return mp.log(x * mp.erfc(x)) + x * x + 0.625


def main() -> None:
    print(HEADER)
    print_parts("PI", "pi, as the sum of two doubles", +mp.pi)
    ln2 = mp.log(2)
    short = float(mp.nint(ln2 * 2**40) / 2**40)
    print_parts("LN2", "log(2). The high part times any exponent is exact.", ln2, short)

    print_fit(
        "EXP",
        "(exp(x) - 1 - x) / x^2, for |x| <= log(2) / 2",
        lambda x: (mp.expm1(x) - x) / x**2,
        [-0.3467, 0.3467],
        12,
    )
    for name, comment, f, top, count in [
        (
            "LOG",
            "(atanh(x) - x - x^3 / 3) / x^5",
            lambda x: (mp.atanh(x) - x - x**3 / 3) / x**5,
            0.172,
            8,
        ),
        ("TANH", "(tanh(x) - x) / x^3", lambda x: (mp.tanh(x) - x) / x**3, 0.75, 14),
        ("ERF", "(erf(x) - x) / x", lambda x: (mp.erf(x) - x) / x, 0.75, 12),
        (
            "SIN",
            "(sin(x) - x + x^3 / 6) / x^5",
            lambda x: (mp.sin(x) - x + x**3 / 6) / x**5,
            0.786,
            6,
        ),
        (
            "COS",
            "(cos(x) - 1 + x^2 / 2) / x^4",
            lambda x: (mp.cos(x) - 1 + x**2 / 2) / x**4,
            0.786,
            8,
        ),
        ("ATAN", "(atan(x) - x) / x^3", lambda x: (mp.atan(x) - x) / x**3, 0.1, 6),
    ]:
        print_fit_in_square(name, comment, f, top, count)
    print_fit(
        "ERFC",
        "log(x erfc(x)) + x^2 + 5/8 in 1 / (1 + x) - 1/4, for 3/4 <= x <= 28",
        erfc_exponent,
        [1 / 29 - 0.25, 1 / 1.75 - 0.25],
        26,
    )

    words = 40
    bits = int(2 / mp.pi * 2 ** (32 * (words - 2)))
    print_array(
        "The bits of 2 / pi, from 64 before the binary point",
        "uint32_t TWO_OVER_PI",
        (f"0x{bits >> 32 * i & 0xFFFFFFFF:08x}" for i in reversed(range(words))),
    )
    print("#endif")


if __name__ == "__main__":
    main()
