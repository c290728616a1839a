"""What the wheel holds, and what its libraries need and export."""

import email
import re
import subprocess
import sys
import zipfile

import pytest
from packaging.requirements import Requirement

MACOS = sys.platform == "darwin"
SUFFIX = "dylib" if MACOS else "so"
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|System)\.|ld-linux)")


@pytest.fixture(scope="module")
def unpacked(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def engine(unpacked):
    return unpacked / f"wootz/libwootz.{SUFFIX}"


@pytest.fixture(scope="module")
def stub(unpacked):
    (library,) = (unpacked / "tensorflow-plugins").iterdir()
    return library


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def symbols(library, which):
    """Returns the library's dynamic symbols that are "defined" or "undefined"."""
    listing = output_of("nm", "--extern-only" if MACOS else "--dynamic", f"--{which}-only", library)
    names = {line.split()[-1] for line in listing.splitlines()}
    return {name.removeprefix("_") for name in names} if MACOS else names


def needed_libraries(library):
    if MACOS:
        lines = output_of("otool", "-L", library).splitlines()[1:]
        return {line.split()[0].rpartition("/")[2] for line in lines} - {library.name}
    return set(re.findall(r"NEEDED\s+(\S+)", output_of("objdump", "--private-headers", library)))


def test_one_wheel_serves_every_python_of_a_platform(wheel):
    assert re.fullmatch(r"wootz-[^-]+-cp310-abi3-(linux|macosx)_\w+\.whl", wheel.name)


def test_it_holds_the_package_the_stub_the_path_file_and_the_licence(unpacked):
    (metadata,) = unpacked.glob("wootz-*.dist-info")
    top_level = {path.name for path in unpacked.iterdir()}
    assert top_level == {"wootz", "wootz.pth", "tensorflow-plugins", metadata.name}
    assert "Apache License" in (metadata / "licenses/LICENSE").read_text()


def test_it_holds_the_licence_of_each_library_that_the_notice_names(unpacked):
    (licences,) = unpacked.glob("wootz-*.dist-info/licenses")
    named = re.findall(r"^(\S+) .* https://", (licences / "NOTICE").read_text(), re.MULTILINE)
    held = {text.parent.name for text in licences.glob("*/*") if text.stat().st_size > 500}
    assert held - {"MoltenVK"} == {name.lower().replace("-", "_") for name in named}
    assert "Permission is hereby granted" in next(licences.glob("volk/*")).read_text()


def test_the_libraries_need_only_the_system(engine, stub):
    for library in (engine, stub):
        needed = needed_libraries(library)
        assert needed
        assert [name for name in needed if not SYSTEM_LIBRARY.match(name)] == []
        foreign = re.compile(r"^T[FP]_|hwy|protozero|protobuf|tensorflow")
        assert [name for name in symbols(library, "undefined") if foreign.search(name)] == []


def test_the_libraries_export_only_their_entry_points(engine, stub):
    assert symbols(stub, "defined") == {"TF_InitGraph"}
    exported = symbols(engine, "defined")
    assert "wootz_private_report" in exported
    assert [name for name in exported if not name.startswith("wootz_")] == []


def test_tensorflow_is_an_extra_and_all_leaves_it_out(unpacked):
    (path,) = unpacked.glob("wootz-*.dist-info/METADATA")
    metadata = email.message_from_string(path.read_text())
    requirements = [Requirement(line) for line in metadata.get_all("Requires-Dist")]

    def installed_by(extra):
        wanted = [each for each in requirements if not each.marker or each.marker.evaluate({"extra": extra})]
        own_extras = [name for each in wanted if each.name == "wootz" for name in each.extras]
        return {each.name for each in wanted if each.name != "wootz"}.union(*map(installed_by, own_extras))

    assert metadata["Requires-Python"] == ">=3.10"
    assert installed_by("") == {"nanobind-backend", "numpy", "rich"}
    assert "tensorflow" in installed_by("tensorflow")
    assert "tf-keras" in installed_by("tf-keras")
    extras = set(metadata.get_all("Provides-Extra"))
    assert "all" in extras
    others = [installed_by(extra) for extra in extras - {"all", "tensorflow", "tf-keras"}]
    assert installed_by("all") == installed_by("").union(*others)
    assert not installed_by("all") & {"tensorflow", "tf-keras", "keras"}
