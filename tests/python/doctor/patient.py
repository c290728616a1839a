"""An installation for the doctor to examine, which a test may damage."""

import importlib.util
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from support import TIMEOUT_SECONDS, environment

from wootz import _library

VULKAN = "libvulkan.1.dylib" if sys.platform == "darwin" else "libvulkan.so.1"

_NEEDED = ("numpy", "rich", "pygments", "markdown_it", "mdurl", "nanobind_backend")


class Patient:
    """An environment with Wootz and what it requires, and no TensorFlow, in a user's home folder."""

    def __init__(self, home):
        self.home = home
        venv.create(home / "my env", symlinks=True)
        self.python = home / "my env/bin/python"
        self.site = Path(sysconfig.get_path("purelib", vars={"base": home / "my env"}))
        for name in _NEEDED:
            (self.site / name).symlink_to(Path(importlib.util.find_spec(name).origin).parent)
        package = _library.LIBRARY_PATH.parent
        shutil.copytree(package, self.site / "wootz")
        shutil.copy(package.parent / "wootz.pth", self.site)
        self.plugins = self.site / "tensorflow-plugins"
        self.plugins.mkdir()
        shutil.copy(_library.PLUGIN_PATH, self.plugins)
        self.engine = self.site / "wootz" / _library.LIBRARY_PATH.name

    def wootz(self, *arguments, **settings):
        return wootz(self.python, *arguments, **{"HOME": self.home, "WOOTZ_DEVICE": "cpu"} | settings)


def wootz(python, *arguments, **settings):
    variables = environment(**settings)
    if "_WOOTZ_GPU" not in settings:
        variables.pop("_WOOTZ_GPU", None)
    command = [python, "-m", "wootz", *arguments]
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def findings(done, kind):
    """Each "Problem" or "Note", with its cure. The exit status must agree."""
    assert done.stderr == ""
    assert done.returncode == ("\nProblem: " in done.stdout)
    return [paragraph for paragraph in done.stdout.split("\n\n") if paragraph.startswith(kind)]


def install(site, name, version, **files):
    """As pip would, but with files that only have the right names."""
    for path, content in files.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(content)
    metadata = site / f"{name.replace('-', '_')}-{version}.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (metadata / "RECORD").write_text("".join(f"{path},,\n" for path in files))


def compile_library(path, on_load):
    """A library that runs a statement of C as it is loaded."""
    source = f"""
        #include <stdlib.h>
        #include <unistd.h>
        __attribute__((constructor)) static void load(void) {{ {on_load}; }}
    """
    path.parent.mkdir(exist_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
