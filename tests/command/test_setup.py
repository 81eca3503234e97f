"""tools/setup.sh, on mock systems whose PATH has no compiler and no real package manager."""

import shutil
import subprocess

import pytest

from support import ROOT


def mock_system(folder, **scripts):
    """Each script also logs its calls."""
    for name in ("cat", "env", "grep", "sort", "xargs", "echo"):
        (folder / name).symlink_to(shutil.which(name))
    for name, body in scripts.items():
        script = folder / name.replace("_", "-")
        script.write_text(f'#!/bin/sh\necho {script.name} "$@" >> "{folder}/log"\n{body}\n')
        script.chmod(0o755)
    (folder / "log").touch()


def debian(folder, lacking, user=0, **more):
    query = f'case "$4" in {lacking}) exit 1;; esac; echo installed'
    mock_system(folder, dpkg_query=query, id=f"echo {user}", **{"apt_get": ""} | more)


def call(folder, *command):
    """The exit status, all that was said, and the calls that would have installed something."""
    done = subprocess.run(command, env={"PATH": folder}, cwd=ROOT, capture_output=True, text=True)
    log = (folder / "log").read_text().splitlines()
    return done.returncode, done.stdout + done.stderr, [line for line in log if " install " in line]


def test_it_says_what_it_installs_and_installs_no_more(tmp_path):
    debian(tmp_path, "libopenblas-openmp-dev|libcmocka-dev|qemu-user")
    status, said, (install,) = call(tmp_path, "tools/setup.sh")
    assert (status, said) == (0, "Installing with apt-get: libcmocka-dev libopenblas-openmp-dev\n")
    assert install.endswith("--no-install-recommends libcmocka-dev libopenblas-openmp-dev")


def test_it_is_silent_when_nothing_is_missing(tmp_path):
    debian(tmp_path, "none")
    assert call(tmp_path, "tools/setup.sh") == (0, "", [])


def test_a_user_goes_through_sudo(tmp_path):
    debian(tmp_path, "libzip-dev", user=1000, sudo="")
    status, _, (install,) = call(tmp_path, "tools/setup.sh")
    assert (status, install.split()[0]) == (0, "sudo")


def test_a_user_without_sudo_is_given_the_command(tmp_path):
    debian(tmp_path, "libzip-dev", user=1000)
    status, said, installs = call(tmp_path, "tools/setup.sh")
    assert (status, installs) == (2, [])
    assert "apt-get install libzip-dev" in said


def test_on_another_system_it_names_the_packages(tmp_path):
    mock_system(tmp_path, pkg_config='[ "$1" != openblas ]')
    status, said, _ = call(tmp_path, "tools/setup.sh")
    assert status == 2
    assert "libopenblas-openmp-dev" in said
    assert "libzip-dev" not in said


@pytest.mark.parametrize(
    ("goal", "sets_up"),
    [("test", True), ("demo", True), ("all", False), ("test -n", False), ("test SETUP=0", False)],
)
def test_only_some_goals_of_make_install_anything(tmp_path, goal, sets_up):
    debian(tmp_path, "libzip-dev")
    rules = "--eval=test demo all: ; @echo built"
    done = call(tmp_path, shutil.which("make"), "-f", "mk/setup.mk", "-B", rules, *goal.split())
    assert (done[0], "built" in done[1], bool(done[2])) == (0, True, sets_up)
