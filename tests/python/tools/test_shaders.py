import shutil
import subprocess

import pytest


def test_every_shader_translates_to_metal(pytestconfig, tmp_path):
    """MoltenVK does this with the same library, and refuses some of what Vulkan allows."""
    if not (shutil.which("glslangValidator") and shutil.which("spirv-cross")):
        pytest.skip("glslangValidator and spirv-cross are not both installed")
    shaders = sorted((pytestconfig.rootpath / "src/vulkan/shaders").glob("*.comp"))
    assert shaders
    compiled = tmp_path / "shader.spv"
    for shader in shaders:
        for command in (
            ["glslangValidator", "--target-env", "vulkan1.2", "-o", compiled, shader],
            ["spirv-cross", "--msl", "--msl-version", "20300", compiled],
        ):
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, f"{shader.name}: {done.stdout[-2000:]}{done.stderr}"
