"""Builds libkarat and the shim with make, and puts them in the wheel with all that they need."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

SONAME = "libkarat.so.0"
SHIM = "onnxruntime/capi/libonnxruntime.so"
WINDOWS = os.environ.get("KARAT_WINDOWS")  # from `make windows-wheel`: the folder with karat.dll
CC = os.environ.get("CC", "cc")
COMPILE = f"{CC} -fopenmp -fsyntax-only -x c /dev/null -include"

# For each Debian package that the build needs, a command that succeeds only if it is there.
PROBES = {
    "make": "make --version",
    "gcc": f"{COMPILE} omp.h",
    "pkg-config": "pkg-config --version",
    "protobuf-c-compiler": "command -v protoc-c",
    "libprotobuf-c-dev": f"{COMPILE} protobuf-c/protobuf-c.h",
    "libopenblas-openmp-dev": 'test "$BLAS" = 0 || pkg-config openblas',
}


def check_system() -> None:
    missing = [
        package
        for package, probe in PROBES.items()
        if subprocess.run(probe, shell=True, capture_output=True, check=False).returncode
    ]
    if missing:
        sys.exit(
            "Karat cannot be built without these system packages. On Debian or Ubuntu:\n"
            f"    sudo apt-get install {' '.join(missing)}"
        )


def copy_notices(folder: Path) -> None:
    """The licences of the libraries that the wheel carries, from where Debian keeps them."""
    folder.mkdir(exist_ok=True)
    others = ["mingw-w64-common"] if WINDOWS else ["libopenblas0-openmp", "libgfortran5"]
    for package in ("libprotobuf-c1", "libgomp1", *others):
        if (notice := Path("/usr/share/doc", package, "copyright")).exists():
            shutil.copyfile(notice, folder / f"{package}.txt")


class BuildWithLibrary(build_py):
    def run(self) -> None:
        if WINDOWS:
            super().run()
            shutil.copy(Path(WINDOWS, "karat.dll"), Path(self.build_lib, "karat"))
            copy_notices(Path(self.build_lib, "karat/notices"))
            return
        check_system()
        # An editable install loads the library from the checkout's own build.
        folder = "build" if self.editable_mode else "build/wheel"
        libraries = {f"{folder}/{SONAME}": SONAME, f"{folder}/{SHIM}": f"switch/{SHIM}"}
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        subprocess.run(["make", jobs, f"BUILD={folder}", *libraries], check=True)
        super().run()
        if not self.editable_mode:
            package = Path(self.build_lib, "karat")
            for built, place in libraries.items():
                (packaged := package / place).parent.mkdir(exist_ok=True)
                subprocess.run(["strip", "--strip-unneeded", built, "-o", packaged], check=True)
            copy_notices(package / "notices")


class SelfContainedWheel(bdist_wheel):
    dist_dir: str

    def get_tag(self) -> tuple[str, str, str]:
        """ctypes needs no particular Python, so only the platform matters."""
        return "py3", "none", "win_amd64" if WINDOWS else super().get_tag()[2]

    def run(self) -> None:
        """auditwheel copies in the libraries, and tags the wheel with the glibc that they need."""
        if WINDOWS:  # the DLL holds them already
            super().run()
            return
        destination = self.dist_dir
        with tempfile.TemporaryDirectory() as self.dist_dir:
            super().run()
            (bare,) = Path(self.dist_dir).glob("*.whl")
            repair = ["-m", "auditwheel", "repair", "--wheel-dir", destination, str(bare)]
            subprocess.run([sys.executable, *repair], check=True)


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(
    distclass=PlatformDistribution,
    options={"build": {"build_base": f"{WINDOWS}/wheel"}} if WINDOWS else {},
    cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": SelfContainedWheel},
)
