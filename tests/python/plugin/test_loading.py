"""`import tensorflow` never fails because of the plugin, and its settings are heeded."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import TIMEOUT_SECONDS, environment, our_lines, run_python

from wootz import _library

# Prints the result of a function that the plugin would compile, and how often the engine has run.
SCRIPT = """
import tensorflow as tf
import wootz
function = tf.function(lambda x: (x * x + x) * (x - 1) / 2)
results = {float(function(tf.constant(3.0))) for _ in range(3)}
print(*results, sum(program["calls"] for program in wootz.report()["programs"]))
"""
ON, STOCK = "12.0 3\n", "12.0 0\n"


class Installation:
    """An environment of its own, with TensorFlow linked in and a copy of Wootz that a test may damage."""

    def __init__(self, root):
        venv.create(root, symlinks=True)
        self.python = root / "bin/python"
        self.site = Path(sysconfig.get_path("purelib", vars={"base": root}))
        for package in Path(find_spec("tensorflow").origin).parents[1].iterdir():
            if "wootz" not in package.name and package.name != "tensorflow-plugins":
                (self.site / package.name).symlink_to(package)
        self.library = self.add_wootz(self.site)

    @staticmethod
    def add_wootz(site):
        shutil.copytree(Path(_library.__file__).parent, site / "wootz")
        (site / "tensorflow-plugins").mkdir()
        shutil.copy(_library.PLUGIN_PATH, site / "tensorflow-plugins")
        return Path(shutil.copy(_library.LIBRARY_PATH, site / "wootz"))

    def run(self, **settings):
        command = [self.python, "-c", SCRIPT]
        done = subprocess.run(
            command, env=environment(**settings), capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
        assert done.returncode == 0, done.stderr
        return done


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path / "environment")


def test_banner_threads_and_report(tmp_path):
    done = run_python(
        SCRIPT, TF_NUM_INTRAOP_THREADS=3, WOOTZ_REPORT=tmp_path / "report.json", WOOTZ_DEVICE="cpu"
    )
    (banner,) = our_lines(done)
    assert "CPU" in banner
    assert "3 threads" in banner
    (program,) = json.loads((tmp_path / "report.json").read_text())["programs"]
    assert (program["device"], program["calls"], program["ops"], program["compilations"]) == ("cpu", 3, 5, 1)


def test_off_is_stock():
    check = "from tensorflow.python.framework.op_def_registry import get\nassert not get('WootzRecurrent')"
    done = run_python(SCRIPT + check, WOOTZ="off")
    assert (done.stdout, our_lines(done)) == (STOCK, [])


def test_loading_twice_and_a_second_copy_are_harmless_and_the_log_level_silences(installation, tmp_path):
    linked, copied = tmp_path / "linked/site-packages", tmp_path / "copied/site-packages"
    linked.parent.mkdir()
    linked.symlink_to(installation.site)
    Installation.add_wootz(copied)
    report = tmp_path / "report.json"
    done = installation.run(PYTHONPATH=f"{linked}:{copied}", TF_CPP_MIN_LOG_LEVEL=1, WOOTZ_REPORT=report)
    assert (done.stdout.split()[0], our_lines(done)) == ("12.0", [])
    assert [program["calls"] for program in json.loads(report.read_text())["programs"]] == [3]


def test_tf_81987_a_tensorflow_that_lacks_a_function(installation):
    # To ask for a function that TensorFlow never had is the same as to miss one that it has dropped.
    original = installation.library.read_bytes()
    installation.library.write_bytes(original.replace(b"TF_SetOutput\0", b"TF_Withdrawn\0"))
    if sys.platform == "darwin":
        subprocess.run(["codesign", "--force", "--sign", "-", installation.library], check=True)
    done = installation.run()
    (warning,) = our_lines(done)
    assert "lacks the function TF_Withdrawn" in warning
    assert done.stdout == STOCK


def test_a_damaged_library(installation):
    installation.library.write_bytes(b"not a library")
    done = installation.run()
    (warning,) = our_lines(done)
    assert installation.library.name in warning
    assert done.stdout == STOCK


OTHER_PLUGIN = """
#include "tensorflow/binding/abi.h"
using namespace wootz::tensorflow;
extern "C" void TF_InitGraph(TP_OptimizerRegistrationParams* registration, TF_Status*) {
  registration->device_type = DEVICE;
  registration->optimizer->optimize_func = [](auto, auto graph, auto, TF_Buffer* result, auto) {
    *result = {graph->data, graph->length, nullptr};
  };
}
"""


@pytest.mark.parametrize(("device", "expected"), [("CPU", STOCK), ("GPU", ON)], ids=["cpu", "gpu"])
def test_another_plugin_with_a_graph_optimizer(installation, device, expected):
    plugin = installation.site / "tensorflow-plugins/libother.so"
    sources = Path(__file__).parents[3] / "src"
    command = ["c++", "-std=c++17", "-shared", "-fPIC", f'-DDEVICE="{device}"', f"-I{sources}", "-xc++", "-"]
    subprocess.run([*command, "-o", plugin], input=OTHER_PLUGIN, text=True, check=True)
    done = installation.run()
    (line,) = our_lines(done)
    assert ("libother.so" in line) == (device == "CPU")
    assert done.stdout == expected
