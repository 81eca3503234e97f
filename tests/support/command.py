"""Runs the karat command."""

import json
import os
import subprocess

from support.paths import BUILD

SANITIZER_OPTIONS = "detect_leaks=1:allocator_may_return_null=1:exitcode=99"


def karat_command(*arguments, status=0, timeout=300, **options):
    """The finished process, with text in .stdout and .stderr. Any other exit status than `status`
    fails the test; None accepts all. `options` go to subprocess.run."""
    command = [str(BUILD / "karat"), *map(str, arguments)]
    options = {"capture_output": True, "text": True, "errors": "backslashreplace"} | options
    # Under AddressSanitizer the search for leaks is off for Python's sake, but not for the command.
    options["env"] = options.get("env", os.environ) | {"ASAN_OPTIONS": SANITIZER_OPTIONS}
    done = subprocess.run(command, timeout=timeout, check=False, **options)
    assert status in (None, done.returncode), (
        f"{command} exited with {done.returncode}, not {status}\n{done.stdout}{done.stderr}"
    )
    return done


def karat_json(*arguments, **options):
    """What the command prints under --json, parsed."""
    return json.loads(karat_command(*arguments, "--json", **options).stdout)
