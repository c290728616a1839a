"""Runs clang-tidy on each source of a CMake build once, in parallel.

The kernels are compiled once for each instruction set, and clang-tidy alone would check them as often.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

# Clang refuses the switches of GCC's own optimization passes, and its precompiled headers.
GCC_ONLY = re.compile(r" -f(no-)?(tree|ipa|schedule|pch)-\S+| -include \S+cmake_pch\S+")
# Older versions also search the system's headers, and take twice as long.
CLANG_TIDY = shutil.which("clang-tidy-22") or "clang-tidy"
# The same version, which can parse the common headers once for all sources. That saves a third of the time.
CLANG = shutil.which("clang++-22") if CLANG_TIDY.endswith("-22") else None
# clang-tidy walks all of a precompiled header for each source, so it holds only what most of them include.
COMMON_HEADERS = "algorithm array cmath map memory optional span sstream string variant vector"
ROOT = Path(__file__).resolve().parents[1]
# The engine's headers are left out for their own folders, where the checks of directives then see them.
USES_ENGINE = re.compile(r"src/(?!(base|ir)/\w+\.cc)|tests/cpp/(engine|tensorflow)/")
# Huge pages for glibc's malloc save a twelfth of the time.
ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"} | os.environ
# These must agree with a precompiled header's, and change no finding.
CODE_GENERATION = re.compile(
    r" -(O\w|fPI[CE]|f(no-)?(pie|sanitize|stack-protector|trapping-math|omit-frame)\S*)"
)


def headers_for(source: Path) -> tuple[str, ...]:
    headers = COMMON_HEADERS.split()
    if USES_ENGINE.match(os.path.relpath(source.resolve(), ROOT)):
        headers += ["base/error.h", "ir/builder.h"]
    if source.name.endswith("_test.cc"):
        headers.append("gtest/gtest.h" if source.parent.name == "engine" else "gmock/gmock.h")
    return tuple(headers)


@cache
def precompile(headers: tuple[str, ...], folder: Path) -> Path:
    assert CLANG
    source = Path(tempfile.mkdtemp(dir=folder), "common.h")
    source.write_text("".join(f"#include <{header}>\n" for header in headers))
    path = source.with_suffix(".pch")
    flags = ["-std=c++20", "-DNDEBUG", "-ffp-contract=off", "-fpch-instantiate-templates", "-xc++-header"]
    subprocess.run([CLANG, *flags, "-I", ROOT / "src", source, "-o", path], check=True)
    return path


def use_precompiled_headers(commands: dict[str, dict[str, str]], folder: Path) -> None:
    for source, entry in commands.items():
        if " -std=c++20 " in entry["command"]:
            header = shlex.quote(str(precompile(headers_for(Path(source)), folder)))
            # A name such as x86_64-linux-gnu-g++ would imply another target than the header's.
            _, arguments = CODE_GENERATION.sub("", entry["command"]).split(" ", 1)
            entry["command"] = f"{CLANG} {arguments} -include-pch {header}"


def check(database_folder: str, source: str) -> bool:
    """Prints the findings in `source`, and returns whether there were none."""
    command = [
        CLANG_TIDY,
        "--quiet",
        "-p",
        database_folder,
        "--extra-arg=-Wno-unknown-warning-option",
        source,
    ]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=ENVIRONMENT
    )
    if done.returncode:
        print(done.stdout, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("paths", nargs="*", type=Path, default=[Path()], help="check only the sources here")
    arguments = parser.parse_args()

    commands = {
        entry["file"]: entry | {"command": GCC_ONLY.sub("", entry["command"])}
        for entry in json.loads((arguments.build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).resolve().is_relative_to(path.resolve()) for path in arguments.paths)
        and not Path(entry["file"]).resolve().is_relative_to(arguments.build.resolve())  # Generated.
    }
    if not commands:
        parser.error(f"{arguments.build} compiles no source under {', '.join(map(str, arguments.paths))}")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        if CLANG:
            use_precompiled_headers(commands, Path(folder))
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        failures = list(pool.map(partial(check, folder), commands)).count(False)
    print(f"clang-tidy: findings in {failures} of {len(commands)} sources")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
