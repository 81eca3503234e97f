"""Points the karat package at the build under test, and runs tests in each mode and ISA."""

import os
import re

import pytest

pytest.register_assert_rewrite("support")

import support  # noqa: E402

os.environ["KARAT_LIBRARY"] = str(support.BUILD / "libkarat.so.0")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports its use over the network


@pytest.fixture(scope="session")
def plain_build():
    """Skips under a sanitizer, which needs terabytes of address space and its own link flags."""
    if b"san_init" in (support.BUILD / "libkarat.so.0").read_bytes():
        pytest.skip("this build has a sanitizer")


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if count := sum(str(support.paths.SHARED) in str(report.longrepr) for report in skipped):
        terminalreporter.write_line(
            f"Skipped {count} tests of pretrained models, which the repository does not hold.\n"
            "`make zoo` downloads other pretrained models, and tests those."
        )


def pytest_addoption(parser):
    parser.addoption(
        "--models", default="", help="more folders for tests/models, such as the full-size models"
    )


def pytest_generate_tests(metafunc):
    """A test with an argument `mode` runs in each mode; one with `isa`, on each instruction set
    that this CPU has. A test that parametrises the argument itself is left alone."""
    given = " ".join(str(mark.args[0]) for mark in metafunc.definition.iter_markers("parametrize"))
    for name, values in (("mode", lambda: support.MODES), ("isa", support.available_isas)):
        if name in metafunc.fixturenames and name not in re.findall(r"\w+", given):
            metafunc.parametrize(name, values())
