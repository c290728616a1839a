"""The set-up script, against stand-ins for the package managers that only note what they are asked."""

import os
import shutil
import subprocess

import pytest

NOTE = 'echo "${0##*/} $*" >> "$LOG"'
APT = {
    "dpkg-query": '[[ " $MISSING " == *" $3 "* ]] && exit 1; echo installed',
    "apt-get": NOTE,
    "sudo": f'{NOTE}; "$@"',
}
BREW = {"brew": f'if [[ $1 == list ]]; then [[ " $MISSING " != *" $3 "* ]]; else {NOTE}; fi'}


@pytest.fixture
def install(pytestconfig, tmp_path):
    """Runs the script with only these tools on the path, and returns the commands that they noted."""

    def run(tools, missing):
        for name in ("bash", "env"):
            (tmp_path / name).symlink_to(shutil.which(name))
        for name, body in tools.items():
            (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
            (tmp_path / name).chmod(0o755)
        log = tmp_path / "log"
        log.touch()
        script = pytestconfig.rootpath / "scripts/install-system-packages"
        subprocess.run([script], env={"PATH": str(tmp_path), "LOG": str(log), "MISSING": missing}, check=True)
        return log.read_text().splitlines()

    return run


@pytest.mark.parametrize("tools", [APT, BREW], ids=["apt", "brew"])
def test_a_complete_system_is_left_alone(install, tools):
    assert install(tools, missing="") == []


def test_apt_installs_only_what_is_missing_with_sudo_unless_root(install):
    commands = install(APT, missing="g++ libhwy-dev")
    assert [command for command in commands if command.startswith("apt-get")] == [
        "apt-get update",
        "apt-get install --yes --no-install-recommends g++ libhwy-dev",
    ]
    assert any(command.startswith("sudo") for command in commands) == (os.geteuid() != 0)


def test_homebrew_installs_only_what_is_missing(install):
    assert install(BREW, missing="highway ninja") == ["brew install highway ninja"]
