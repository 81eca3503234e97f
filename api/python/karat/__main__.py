"""usage: python -m karat SCRIPT [ARGUMENT...]
       python -m karat -m MODULE [ARGUMENT...]
       python -m karat -c CODE [ARGUMENT...]

Runs a Python program as `python` would, with Karat in the place of ONNX Runtime.
"""

import os
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from karat import switch


def refuse(message: str) -> NoReturn:
    print(f"karat: {message}", file=sys.stderr)
    sys.exit(2)


def switch_over() -> None:
    """The Python programs that this one starts are switched too."""
    switch.replace_onnxruntime()
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [switch.FOLDER, inherited]))


def run_script(script: str, arguments: list[str]) -> None:
    if not os.path.exists(script):
        refuse(f"there is no script {script!r}")
    if not getattr(sys.flags, "safe_path", False):  # the first entry is then the working folder
        sys.path[0] = str(Path(script).resolve().parent)
    switch_over()
    sys.argv[:] = [script, *arguments]
    runpy.run_path(script, run_name="__main__")


def run_module(name: str, arguments: list[str]) -> None:
    switch_over()
    sys.argv[:] = ["-m", *arguments]
    if not find_spec(name.partition(".")[0]):
        refuse(f"there is no module {name!r}")
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def run_code(code: str, arguments: list[str]) -> None:
    switch_over()
    sys.argv[:] = ["-c", *arguments]
    sys.modules["__main__"] = program = ModuleType("__main__")
    exec(code, vars(program))


def main() -> None:
    match sys.argv[1:]:
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case ["-m", name, *arguments]:
            run_module(name, arguments)
        case ["-c", code, *arguments]:
            run_code(code, arguments)
        case [script, *arguments] if not script.startswith("-"):
            run_script(script, arguments)
        case _:
            refuse(f"expected a script, -m MODULE or -c CODE\n{__doc__}")


if __name__ == "__main__":
    main()
