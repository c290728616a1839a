"""Each finding of the doctor's appears when it should, and the self-test can fail."""

import ctypes
import os
import sys
import types

import numpy as np
import pytest
from patient import VULKAN, compile_library, install

from wootz import _library
from wootz._doctor import devices, frameworks, packages, probing, system
from wootz._doctor.child import cases, native_models, numpy_models
from wootz._doctor.child.progress import IMPORTING_TENSORFLOW, IMPORTING_TF_KERAS, SelfTestError
from wootz._doctor.remarks import Finding, without_home

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs Vulkan's loader and lavapipe")


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("WOOTZ", "WOOTZ_DEVICE", "WOOTZ_THREADS", "KERAS_BACKEND", "_WOOTZ_GPU", "_WOOTZ_CBLAS"):
        monkeypatch.setenv(name, "")  # So that it is put back, whoever sets it.
        monkeypatch.delenv(name)


def findings_of(remarks):
    return [
        f"{type(each).__name__}: {each.text} | {each.cure}" for each in remarks if isinstance(each, Finding)
    ]


def assert_found(findings, *expected):
    """Each of `expected` is the words of one finding, with "..." for the rest."""
    assert len(findings) == len(expected), findings
    for finding, pattern in zip(findings, expected, strict=True):
        assert [words for words in pattern.split(" ... ") if words not in finding] == [], finding


# ---- Packages


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site-packages"


@pytest.fixture
def examine_packages(site, monkeypatch):
    def examine():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(site)])
            patch.setenv("KERAS_HOME", str(site))
            patch.delitem(sys.modules, "tensorflow", raising=False)
            return findings_of(packages.examine(packages.other_plugins()))

    return examine


TENSORFLOW = {"tensorflow/__init__.py": ""}
METAL = {"tensorflow-plugins/libmetal_plugin.dylib": ""}
SOUND = ("tensorflow", "2.16.0rc0", TENSORFLOW)

INSTALLATIONS = {
    "sound": ([SOUND, ("keras", "3.10.0", {"tensorflow-plugins/notes.txt": ""})], []),
    "old": ([("tensorflow-cpu", "2.9.1", TENSORFLOW)], ["Problem: tensorflow-cpu 2.9.1 is older ... >=2.16"]),
    "macos": ([("tensorflow-macos", "2.15.0", TENSORFLOW)], ["Problem ... uninstall tensorflow-macos && "]),
    "macos shim": ([SOUND, ("tensorflow-macos", "2.16.2", {})], ["Note: tensorflow-macos is no longer"]),
    "gutted": ([("tensorflow", "2.21.0", {"tensorflow/left.txt": ""})], ["Problem ... --force-reinstall"]),
    "metal": ([SOUND, ("tensorflow-metal", "1.2.0", METAL)], ["Problem ... uninstall tensorflow-metal"]),
    "metal alone": ([("tensorflow-metal", "1.2.0", METAL)], ["Note ... uninstall tensorflow-metal"]),
    "other plugin": (
        [SOUND, ("zentf", "5.0", {"tensorflow-plugins/libzen.so.5": ""})],
        ["Note ... libzen.so.5 ... uninstall zentf"],
    ),
    "second copy": (
        [SOUND, ("wootz", "0.1.0", {f"tensorflow-plugins/{_library.PLUGIN_PATH.name}": ""})],
        ["Note: a second copy"],
    ),
    "old keras": ([SOUND, ("keras", "3.4.1", {})], ["Note: Keras 3.4.1 is older ... --upgrade keras"]),
    "jax": (
        [SOUND, ("keras", "3.5.0", {"keras.json": '{"backend": "jax"}'})],
        ["Note: Keras is set to run on jax ... KERAS_BACKEND=tensorflow"],
    ),
    "damaged keras.json": ([SOUND, ("keras", "3.5.0", {"keras.json": "["})], []),
}


@pytest.mark.parametrize(("installed", "expected"), INSTALLATIONS.values(), ids=INSTALLATIONS)
def test_what_is_installed(site, examine_packages, installed, expected):
    for name, version, files in installed:
        install(site, name, version, **files)
    assert_found(examine_packages(), *expected)


def test_a_file_that_tensorflow_metal_left_behind(site, examine_packages):
    install(site, "tensorflow", "2.21.0", **TENSORFLOW)
    leftover = site / "tensorflow-plugins/libmetal_plugin.dylib"
    leftover.parent.mkdir()
    leftover.touch()
    assert_found(examine_packages(), "Problem: tensorflow-metal has left ... Run: rm ... libmetal_plugin")


def test_the_variable_overrules_keras_json(site, examine_packages, monkeypatch):
    install(site, "tensorflow", "2.21.0", **TENSORFLOW)
    install(site, "keras", "3.5.0", **{"keras.json": '{"backend": "jax"}'})
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    assert_found(examine_packages(), "Note: Keras is set to run on torch")


# ---- The system


@pytest.mark.parametrize(
    ("translated", "expected"), [(1, ["Problem ... Rosetta ... arm64"]), (0, []), (None, [])]
)
def test_rosetta(monkeypatch, translated, expected):
    """An Intel Mac has no such value."""
    pointer, size_type = ctypes.c_void_p, ctypes.c_size_t

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, pointer, pointer, pointer, size_type)
    def sysctlbyname(name, value, size, new_value, new_size):
        if name != b"sysctl.proc_translated" or translated is None:
            return -1
        ctypes.c_int.from_address(value).value = translated
        size_type.from_address(size).value = ctypes.sizeof(ctypes.c_int)
        return 0

    monkeypatch.setattr(ctypes, "CDLL", lambda name: types.SimpleNamespace(sysctlbyname=sysctlbyname))
    assert_found(findings_of(system.examine()), *expected)


def test_only_the_home_folder_is_shortened(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada/")
    others = "/home/adam /home/ada.old /mnt/home/ada/x"
    assert without_home(f"'/home/ada/x' in /home/ada. {others}") == f"'~/x' in ~. {others}"
    monkeypatch.setenv("HOME", "/")
    assert without_home("/usr/lib") == "/usr/lib"


# ---- The GPU

HAS_DEVICE_FILES = any(os.access(path, os.F_OK) for path in ("/dev/dri", "/dev/nvidiactl", "/dev/dxg"))
NO_DRIVER = {"VK_DRIVER_FILES": "/nowhere.json", "VK_ICD_FILENAMES": "/nowhere.json"}

MACHINES = {
    "no loader": ({"_WOOTZ_GPU": "hardware,absent"}, "Note ... Vulkan is not installed ... libvulkan1"),
    "no driver": (
        {"_WOOTZ_GPU": "hardware"} | NO_DRIVER,
        "Note ... Vulkan has no driver ... Install the GPU's",
    ),
    "demanded": ({"WOOTZ_DEVICE": "gpu"} | NO_DRIVER, "Problem: WOOTZ_DEVICE=gpu ... unset WOOTZ_DEVICE"),
    "wrong at once": (
        {"_WOOTZ_GPU": "hardware,corrupt=1"},
        "Problem: products on the GPU failed: it ran on the CPU instead ... is off by ... WOOTZ_DEVICE=cpu",
    ),
    "wrong later": (
        {"_WOOTZ_GPU": "hardware,corrupt=2"},
        "Problem: products on the GPU ... differs from numpy",
    ),
}


@pytest.fixture
def only_the_gpu(monkeypatch):
    """Spares each test the CPU's self-test."""

    def probe(name, tested=()):
        return probing.Outcome() if tested == ["cpu"] else probing.probe(name, tested)

    monkeypatch.setattr(devices, "probe", probe)


@linux_only
@pytest.mark.parametrize(("settings", "expected"), MACHINES.values(), ids=MACHINES)
def test_a_gpu_that_is_missing_or_faulty(monkeypatch, only_the_gpu, settings, expected):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert_found(findings_of(devices.examine()), expected)


@linux_only
@pytest.mark.skipif(HAS_DEVICE_FILES, reason="this machine may have a real GPU")
def test_a_software_driver_is_not_used_so_its_failure_is_no_problem(monkeypatch, only_the_gpu):
    monkeypatch.setenv("_WOOTZ_GPU", "lose=1")
    expected = ["Note ... Vulkan has only a software device ... /dev/dri", "Note: products ... was lost"]
    assert_found(findings_of(devices.examine()), *expected)


@linux_only
def test_a_driver_that_hangs(monkeypatch, only_the_gpu, tmp_path):
    compile_library(tmp_path / "lib" / VULKAN, "for (;;) pause()")
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path))
    monkeypatch.setenv("_WOOTZ_GPU", "hardware")
    monkeypatch.setitem(probing.SECONDS, "gpus", 0.5)
    assert_found(findings_of(devices.examine()), "Problem ... did not end within 0.5 ... WOOTZ_DEVICE=cpu")


# ---- TensorFlow, from what its probe tells: each import of it would take seconds

WRONG = {"last_step": "an LSTM", "failure": "an LSTM failed"}
LACK = "this TensorFlow lacks the function TF_SetOutput. TensorFlow runs as it does without Wootz."
ENDINGS = {
    "too new": (
        {"is_plugin_on": False},
        {"warnings": {IMPORTING_TENSORFLOW: [LACK]}},
        ["Problem: the plugin is off ... TF_SetOutput ... older TensorFlow"],
    ),
    "second copy": ({"is_plugin_on": False}, {}, ["Problem: the plugin is off: another copy"]),
    "sound": ({"tested": ["cpu"], "cpu_error": 0.0}, {}, []),
    "wrong on the CPU": ({"tested": ["cpu"]}, WRONG, ["Problem: an LSTM failed ... report this as a bug"]),
    "wrong on the GPU": ({"tested": ["cpu", "gpu"]}, WRONG, ["Problem: an LSTM failed ... WOOTZ_DEVICE=cpu"]),
    "CUDA": ({"has_own_gpu": True}, {}, ["Note: TensorFlow drives a GPU of its own"]),
    "tf-keras": ({}, {"last_step": IMPORTING_TF_KERAS, "failure": "no"}, ["Note ... --upgrade tf-keras"]),
}


@pytest.mark.parametrize(("facts", "ending", "expected"), ENDINGS.values(), ids=ENDINGS)
def test_what_happens_after_the_import(monkeypatch, facts, ending, expected):
    outcome = probing.Outcome({"is_plugin_on": True} | facts, **ending)
    monkeypatch.setattr(frameworks, "probe", lambda *arguments, **settings: outcome)
    assert_found(findings_of(frameworks.examine(["cpu", "gpu"], [])), *expected)


# ---- The self-test


@pytest.mark.parametrize("factor", [1.001, np.nan])
@pytest.mark.parametrize("model", ["products", "convolution", "lstm", "train_step"])
def test_each_model_of_the_self_test_can_fail(monkeypatch, model, factor):
    build = getattr(native_models, model)

    def spoilt(*weights):
        run = build(*weights)
        return lambda *batch: [result * factor for result in run(*batch)]

    monkeypatch.setattr(native_models, model, spoilt)
    with pytest.raises(SelfTestError, match="differs from numpy's"):
        cases.check(native_models, ["cpu"])


def test_right_results_from_elsewhere_do_not_pass():
    with pytest.raises(SelfTestError, match="Wootz did not run it"):
        cases.check(numpy_models, ["cpu"])
