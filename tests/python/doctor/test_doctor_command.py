"""`wootz doctor` as users run it, on sound and on broken installations."""

import re
import sys

import pytest
from patient import VULKAN, Patient, compile_library, findings, install, wootz


@pytest.fixture
def patient(tmp_path):
    return Patient(tmp_path / "ada")


def with_tensorflow(patient, code):
    install(patient.site, "tensorflow", "2.21.0", **{"tensorflow/__init__.py": code})


def test_every_device_passes_through_tensorflow_and_an_unknown_keras_is_named(tmp_path):
    (tmp_path / "tf_keras.py").touch()  # It has nothing that the hooks look for.
    report = tmp_path / "report.json"
    done = wootz(
        sys.executable,
        "doctor",
        PYTHONPATH=tmp_path,
        WOOTZ="off",
        WOOTZ_DEVICE="auto",
        WOOTZ_REPORT=report,
        TF_CPP_MIN_LOG_LEVEL=3,
        _WOOTZ_GPU="hardware",
    )
    (problem,) = findings(done, "Problem")
    assert re.search("differs from those we know, so fit.*tf_keras.*\n  Install a newer Wootz", problem)
    notes = "".join(findings(done, "Note"))
    assert "WOOTZ=off leaves" in notes
    assert "unset _WOOTZ_GPU" in notes
    assert not report.exists()

    for subject in ("Wootz", "Python", "TensorFlow", "Keras", "tf-keras", "numpy"):
        assert re.search(rf"^{subject} +\d+\.\d+", done.stdout, re.MULTILINE)
    assert re.search(r"^CPU +(AVX-512|AVX2|SSE4|NEON), \d+ thread", done.stdout, re.MULTILINE)
    devices = ["CPU", "GPU"] if re.search(r"Vulkan 1\.\d; .*in use", done.stdout) else ["CPU"]
    passed = re.findall(r"Self-test +(\w+), (.*): passed", done.stdout)
    assert passed == [(device, way) for way in ("native", "through TensorFlow") for device in devices]


def test_no_tensorflow_and_bad_settings_are_no_problem_and_nothing_secret_is_shown(patient):
    done = patient.wootz(
        "doctor",
        WOOTZ="0",
        WOOTZ_THREADS="\x1b[2J",
        WOOTZ_REPORT=patient.home / "no folder/report.json",
        WOOTZ_TOKEN="hunter2",
        HF_TOKEN="hunter2",
        TF_CPP_MIN_LOG_LEVEL=3,
    )
    assert findings(done, "Problem") == []
    notes = "".join(findings(done, "Note"))
    for words in (
        "WOOTZ=0 is ignored: it should be on or off",
        r"WOOTZ_THREADS=\x1b[2J is ignored",
        "WOOTZ_DEVICE=cpu keeps",
        "WOOTZ_REPORT cannot be written",
        "WOOTZ_TOKEN is no setting",
    ):
        assert words in notes
    assert "CPU, native: passed" in done.stdout
    assert "~/my env/bin/python" in done.stdout
    assert [each for each in ("hunter2", "HF_TOKEN", "\x1b", str(patient.home)) if each in done.stdout] == []


def test_the_command_starts_where_the_engine_does_not_load(patient):
    patient.engine.write_bytes(b"not a library")
    (problem,) = findings(patient.wootz("doctor"), "Problem")
    assert re.search(r"loading the engine failed: .*~/my env/.*libwootz.*\n  Install Wootz again", problem)
    assert patient.wootz("--help").returncode == 0
    assert "`wootz doctor`" in patient.wootz("inspect", "model.wootz").stderr


def test_an_engine_that_crashes_as_it_loads(patient):
    compile_library(patient.engine, "abort()")
    (problem,) = findings(patient.wootz("doctor"), "Problem")
    assert "loading the engine crashed (Abort" in problem


def test_the_vulkan_inside_the_package_is_tried_first_and_its_crash_spares_the_cpu(patient):
    compile_library(patient.engine.with_name(VULKAN), "abort()")
    done = patient.wootz("doctor", WOOTZ_DEVICE="gpu")
    (problem,) = findings(done, "Problem")
    assert re.search(r"starting Vulkan crashed \(Abort.*\n.*export WOOTZ_DEVICE=cpu", problem)
    assert "CPU, native: passed" in done.stdout


def test_an_import_that_another_plugin_aborts_and_a_path_file_that_is_not_run(patient):
    with_tensorflow(patient, "import os; os.write(2, b'F0000 registered twice'); os.abort()")
    install(patient.site, "zentf", "5.0", **{"tensorflow-plugins/libzen.so": ""})
    (patient.site / "wootz.pth").unlink()
    path_file, abort = findings(patient.wootz("doctor"), "Problem")
    assert re.search("does not run wootz.pth.*\n.*import wootz", path_file)
    assert re.search(r"also with WOOTZ=off, importing TensorFlow crashed .*twice.\n.*uninstall zentf", abort)


def test_an_extension_that_does_not_load_and_an_import_that_only_wootz_breaks(patient):
    (patient.site / "nanobind_backend").unlink()
    with_tensorflow(patient, "import os\nif os.environ['WOOTZ'] != 'off': os._exit(0)")
    extension, problem = findings(patient.wootz("doctor"), "Problem")
    assert "importing the native library failed" in extension
    assert "Run: ~/'my env/bin/python' -m pip install --force-reinstall nanobind-backend" in extension
    assert re.search("importing TensorFlow ended the process with status 0.\n.*export WOOTZ=off", problem)


def test_a_rival_graph_optimizer(patient):
    # As the engine says it in plugin/test_loading.py.
    reason = f"TensorFlow allows one graph optimizer for the CPU, and {patient.plugins}/libzen.so is one"
    warning = f"Wootz: {reason}. TensorFlow runs as it does without Wootz."
    with_tensorflow(patient, f"import sys; print({warning!r}, file=sys.stderr)")
    install(patient.site, "zentf", "5.0", **{"tensorflow-plugins/libzen.so": ""})
    plugin, keras = findings(patient.wootz("doctor"), "Problem")
    assert re.search("the plugin is off: TensorFlow allows one .*\n.*uninstall zentf", plugin)
    assert re.search("importing Keras failed.*\n  Install Keras again", keras)
