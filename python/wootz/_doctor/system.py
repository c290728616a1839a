"""Python, the operating system and the processor."""

import contextlib
import ctypes
import platform
import re
import sys
from pathlib import Path

import wootz
from wootz._doctor.remarks import Fact, Problem, Remarks


def examine() -> Remarks[None]:
    yield Fact("Wootz", f"{wootz.__version__}, in {Path(wootz.__file__).parent}")
    yield Fact("Python", f"{platform.python_version()}, {sys.executable}")
    yield Fact("System", _system())
    yield Fact("Processor", _processor())
    if any(_sysctl("sysctl.proc_translated")):
        yield Problem(
            "this Python is built for Intel, and runs under Rosetta: slowly, and with no recent TensorFlow",
            "Make a new environment with a Python for arm64, as from python.org or /opt/homebrew, "
            "in a terminal that is not itself opened with Rosetta.",
        )


def _system() -> str:
    try:
        return f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {platform.platform()}"
    except OSError:
        return platform.platform()


def _processor() -> str:
    if brand := _sysctl("machdep.cpu.brand_string"):
        return brand.rstrip(b"\0").decode(errors="replace")
    with contextlib.suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text(errors="replace")):
            return model[1]
    return platform.machine()


def _sysctl(name: str) -> bytes:
    """Returns nothing if the system has no such value. The `sysctl` command would speak of itself."""
    read = getattr(ctypes.CDLL(None), "sysctlbyname", None)
    value = ctypes.create_string_buffer(256)
    size = ctypes.c_size_t(len(value))
    if read is None or read(name.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0)) != 0:
        return b""
    return value.raw[: size.value]
