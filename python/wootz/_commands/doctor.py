"""Checks this installation and each device, gives the cure for what is wrong, and prints a bug report."""

import argparse
import sys

from wootz._commands.terminal import say
from wootz._doctor import devices, frameworks, packages, settings, system
from wootz._doctor.remarks import Fact, Finding, Problem, Remarks, without_home


def describe(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if there is a problem. A note is none."


def run(arguments: argparse.Namespace) -> int:
    findings: list[Finding] = []
    for remark in _examine():
        if isinstance(remark, Fact):
            _say(f"{remark.subject:<12}{remark.text}")
        else:
            findings.append(remark)

    for finding in sorted(findings, key=lambda each: not isinstance(each, Problem)):
        _say("")
        _say(f"{type(finding).__name__}: {finding.text.rstrip('.')}.")
        _say(f"  {finding.cure}")

    problems = sum(isinstance(each, Problem) for each in findings)
    _say("")
    _say(f"{problems or 'No'} problem{'s' * (problems != 1)} found. To report a bug, include all of this.")
    return int(problems > 0)


def _examine() -> Remarks[None]:
    yield from system.examine()
    plugins = packages.other_plugins()
    has_tensorflow = yield from packages.examine(plugins)
    yield from settings.examine()
    sound_devices = yield from devices.examine()
    if has_tensorflow and sound_devices is not None:
        yield from frameworks.examine(sound_devices, plugins)


def _say(line: str) -> None:
    say(without_home(line))
    sys.stdout.flush()  # The next check may take a while.
