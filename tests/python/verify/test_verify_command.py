"""`wootz verify`, as a user runs it. A run with TensorFlow takes seconds, so each serves many tests."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import TIMEOUT_SECONDS, environment

import wootz
from wootz._verify import script

SCRIPTS = Path(__file__).parent / "scripts"


def start(folder, *words, **settings):
    (folder / "temporary").mkdir(exist_ok=True)
    return subprocess.Popen(
        [sys.executable, "-m", "wootz", "verify", *map(str, words)],
        env=environment(**{"TMPDIR": folder / "temporary", "WOOTZ_DEVICE": "cpu"} | settings),
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,  # A script may send Ctrl-C to its group, as a terminal does.
    )


def verify(folder, *words, typed="", **settings):
    process = start(folder, *words, **settings)
    output, errors = process.communicate(typed, TIMEOUT_SECONDS)
    assert not list((folder / "temporary").glob("wootz*"))
    return subprocess.CompletedProcess(words, process.returncode, output, errors)


def written(folder, code, name="script.py"):
    (folder / name).write_text(code)
    return name


def notebook(*cells, language="python"):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    text = {"cell_type": "markdown", "source": ["raise"]}
    return json.dumps(
        {"nbformat": 4, "metadata": {"kernelspec": {"language": language}}, "cells": [text, *code]}
    )


def programs(done):
    """Returns what is said of each program."""
    return [
        paragraph
        for paragraph in done.stdout.split("\n\n")
        if re.match(r".* calls? on the .PU\)\n", paragraph)
    ]


def only(done, pattern):
    (found,) = (paragraph for paragraph in programs(done) if re.search(pattern, paragraph))
    return found


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return verify(tmp_path_factory.mktemp("sound"), SCRIPTS / "sound.py")


def test_right_answers_agree_and_are_timed_after_ctrl_c(sound):
    assert sound.returncode == 0, sound.stdout + sound.stderr
    assert "The script was stopped" in sound.stdout
    assert len(programs(sound)) == 7
    for paragraph in programs(sound):
        assert re.search(r"agrees: the largest difference is \d.*\n  speed-up [\d.]+x", paragraph)


@pytest.mark.parametrize("program", ["/fit/", "^Log "])
def test_rounding_explains_adams_first_steps_and_ties(sound, program):
    difference = re.search(r"difference is (\S+), which rounding explains", only(sound, program))
    assert float(difference[1]) > 1e-4


@pytest.mark.parametrize(
    ("program", "calls"),
    [("/fit/", 3), ("^WootzRecurrent ", 3), ("^WootzRecurrentGrad", 3), ("^scan/while", 4)],
)
def test_first_calls_and_new_shapes_are_recorded(sound, program, calls):
    assert f" {calls} calls on the CPU" in only(sound, program)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    kernels = "convolution,resample,attention,scan_middle,locate_extreme,pool,recurrent_gradient"
    return verify(tmp_path_factory.mktemp("faulty"), SCRIPTS / "faulty.py", _WOOTZ_SPOIL=kernels)


@pytest.mark.parametrize(
    "culprit",
    [
        r"'convolution' \(Conv2D\): ",
        r"'resize' \(ResizeBilinear\): ",
        r"'attended' \(BatchMatMulV2\), when compiled together with the ops before it: ",
        r"'\S+/running' \(Cumsum\), at step 1 of '\S+' \(While\): ",
        r"'largest' \(ArgMax\): .* 3 of 3 elements differ",
        r"'\w+' \(WootzRecurrentGrad\): ",
    ],
)
def test_a_spoiled_kernel_is_caught_and_named(faulty, culprit):
    assert faulty.returncode == 1
    assert "DISAGREES" in only(faulty, f"the first op that differs is {culprit}")


def test_sound_programs_agree_beside_faulty_ones_and_in_a_forked_child(faulty):
    assert "  agrees" in only(faulty, "^sound ")
    assert "  agrees" in only(faulty, "^WootzRecurrent ")
    assert "DISAGREES with stock TensorFlow in 6 of 9 programs" in faulty.stdout


def test_a_difference_where_stock_has_no_one_answer_is_no_verdict(faulty):
    paragraph = only(faulty, r"not checked: recorded call 1: 'pooled' \(MaxPool\) got NaN or infinity")
    assert "agrees" not in paragraph.lower()


@pytest.mark.parametrize(
    ("program", "reason"),
    [("past_the_bytes", "over 8 GB"), ("unwritten", "File too large"), ("past_the_count", "only 2000 calls")],
)
def test_a_failure_to_record_is_told_and_does_no_harm(faulty, program, reason):
    assert f"{program} is unharmed (100, 100)" in faulty.stdout
    assert re.search(f"Not checked: {program}, .*{reason}", faulty.stdout)


def test_calls_are_checked_though_the_script_failed(faulty):
    assert "Not checked: the rest of the script, which exited with status 3." in faulty.stdout


TRAINING = """
model = keras.Sequential([keras.layers.Dense(2, name="trained")])
model.compile("adam", "mse")
model.fit(x, x, batch_size=4, epochs=10**9, verbose=0)
"""


def test_a_notebook_is_held_to_what_the_gpu_really_gave(tmp_path):
    """The GPU passes the check of its first run, and goes wrong only once the weights stay on it."""
    pytest.importorskip("IPython")
    if wootz.gpu_name() is None:
        pytest.skip("there is no Vulkan device")
    cells = "%%capture\nimport keras, numpy as np", "%time x = np.linspace(0, 1, 32).reshape(16, 2)", TRAINING
    name = written(tmp_path, notebook(*cells), "train.ipynb")
    done = verify(
        tmp_path, "--stop-after", 1, name, WOOTZ_DEVICE="gpu", _WOOTZ_GPU="corrupt=3", XDG_CACHE_HOME=tmp_path
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert "The script was stopped" in done.stdout
    assert "Not checked" not in done.stdout
    assert "3 calls on the GPU)\n  DISAGREES" in done.stdout


def test_arguments_and_standard_input_go_to_the_script(tmp_path):
    code = "import sys; print(sys.argv, input(), __name__)"
    words = [written(tmp_path, code, "-odd.py"), "--", "--help", "--stop-after", "x", "--version"]
    done = verify(tmp_path, "--", *words, typed="typed\n")
    assert f"{words} typed __main__" in done.stdout
    assert done.returncode == 2
    assert "ran no program that Wootz compiled" in done.stdout
    assert done.stdout.endswith("Nothing was checked.\n")


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("raise KeyError", "exited with status 1"),
        ("import os; os.kill(os.getpid(), 9)", "was ended by signal 9"),
        (
            notebook("!echo from a shell", "import sys; sys.exit(4)", "sys.exit(5)"),
            "(?s)from a shell.*status 4",
        ),
    ],
)
def test_a_script_that_fails_is_no_agreement(tmp_path, code, said):
    done = verify(tmp_path, written(tmp_path, code, "a.ipynb" if code.startswith("{") else "a.py"))
    assert done.returncode == 2
    assert re.search(said, done.stdout)


def test_a_record_that_cannot_be_replayed_is_no_agreement(tmp_path):
    """The replaying process dies, since what it imports as TensorFlow is this file."""
    written(tmp_path, "raise SystemExit('out of order')", "tensorflow.py")
    code = "import os; open(os.environ['_WOOTZ_DUMP'] + '/1-0-0.pb', 'w')"
    done = verify(tmp_path, written(tmp_path, code), PYTHONPATH=tmp_path)
    assert done.returncode == 2
    assert "Not checked: 1 of 1 call: the replay exited with status 1: out of order." in done.stdout


@pytest.mark.parametrize(
    ("words", "settings", "said"),
    [
        ([], {}, "there is no script to run"),
        (["missing.py"], {}, "'missing.py': No such file or directory"),
        (["--stop-after", "soon", "a.py"], {}, "invalid float value"),
        (["--stop-after", "nan", "a.py"], {}, "must be a positive number"),
        (["a.py"], {"WOOTZ": "off"}, "WOOTZ=off is set"),
        (["list.ipynb"], {}, "'list.ipynb' is not a notebook"),
        (["julia.ipynb"], {}, "in julia, not in Python"),
    ],
)
def test_a_wrong_command_is_not_taken_for_a_disagreement(tmp_path, words, settings, said):
    written(tmp_path, "[]", "list.ipynb")
    written(tmp_path, notebook(language="julia"), "julia.ipynb")
    done = verify(tmp_path, *words, **settings)
    assert done.returncode == 2
    assert said in done.stderr


def test_termination_ends_the_script_and_removes_the_private_folder(tmp_path):
    code = "import os, signal; print(os.getpid(), flush=True); signal.pause()"
    with start(tmp_path, written(tmp_path, code)) as process:
        child = int(process.stdout.readline())
        (folder,) = (tmp_path / "temporary").iterdir()
        assert folder.stat().st_mode & 0o077 == 0
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == 128 + signal.SIGTERM
    assert not folder.exists()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_a_script_that_ignores_the_interrupt_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(script, "_GRACE_SECONDS", 0.1)
    code = """import os, signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
open(os.environ["_WOOTZ_DUMP"] + "/1-0-2.pb", "w")
signal.pause()"""
    ending = script.run(tmp_path / written(tmp_path, code), [], tmp_path, stop_after=0.1)
    assert ending == script.Ending(-signal.SIGKILL, was_stopped=True)
