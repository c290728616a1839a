"""MoltenVK translates shaders with SPIRV-Cross, and Metal then refuses some of what Vulkan allows."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

SHADERS = sorted((Path(__file__).parents[3] / "src/vulkan/shaders").glob("*.comp"))
# Metal binds 31 buffers, and MoltenVK keeps the last four for its own tables.
MOST_BUFFERS = 27

pytestmark = pytest.mark.skipif(
    not (shutil.which("glslangValidator") and shutil.which("spirv-cross")),
    reason="glslangValidator and spirv-cross are not both installed",
)


def metal_of(shader, folder):
    """One source serves all of a shader's variants, which differ only in their specialisation constants."""
    compiled = folder / "shader.spv"
    for command in (
        ["glslangValidator", "--target-env", "vulkan1.2", "-o", compiled, shader],
        ["spirv-cross", "--msl", "--msl-version", "20300", compiled],
    ):
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, f"{done.stdout[-2000:]}{done.stderr}"
    return done.stdout


def objections_to(source):
    """What SPIRV-Cross writes out without complaint, and Metal does not compile."""
    # Function constants get their values after the source is compiled, and so do those made from them.
    late = set(re.findall(r"(\w+) \[\[function_constant", source))
    for name, value in re.findall(r"^constant \w+ (\w+)[^=\n]* = (.*);", source, re.MULTILINE):
        if late.intersection(re.findall(r"\w+", value)):
            late.add(name)
    lengths = re.findall(r", (\w+)>", source) + re.findall(r"\w \w+\[(\w+)\][\[;]", source)
    objections = []
    if late.intersection(lengths):
        objections.append("an array is sized by a function constant")
    if source.count("[[buffer(") > MOST_BUFFERS:
        objections.append("too many buffers")
    if re.search(r"\bdouble", source):
        objections.append("doubles")
    return objections


@pytest.mark.parametrize("shader", SHADERS, ids=lambda path: path.stem)
def test_a_shader_translates_to_metal_within_its_limits(shader, tmp_path):
    source = metal_of(shader, tmp_path)
    assert "kernel void" in source
    assert objections_to(source) == []


def test_what_metal_refuses_is_noticed(tmp_path):
    assert SHADERS
    shader = tmp_path / "faulty.comp"
    shader.write_text("""#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Numbers { float at[]; } numbers[32];
shared double staged[gl_WorkGroupSize.x];
void main() { numbers[1].at[0] = float(staged[gl_LocalInvocationID.x]); }
""")
    assert objections_to(metal_of(shader, tmp_path)) == [
        "an array is sized by a function constant",
        "too many buffers",
        "doubles",
    ]
