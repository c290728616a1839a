"""TensorFlow and Mesa each bring an LLVM. The driver must keep to its own, whichever comes first."""

import pytest
from support import run_python

PREDICT = """
x = wootz.Graph().input("x", (None, 3))
model = wootz.Model(x, x * 2 + 1, "gpu")
print(model.predict(numpy.ones((1, 3), "float32")), model.device)
"""


@pytest.mark.parametrize(
    "start", ["import tensorflow; wootz.gpu_name()", "wootz.gpu_name(); import tensorflow"]
)
def test_the_driver_compiles_shaders_beside_tensorflow(gpu_settings, start):
    script = f"import numpy, wootz; {start}{PREDICT}"
    done = run_python(script, **gpu_settings, MESA_SHADER_CACHE_DISABLE="true")
    assert done.stdout == "[[3. 3. 3.]] gpu\n"
