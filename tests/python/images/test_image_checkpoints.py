"""A run that is stopped goes on as if it had not been."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import made_up
import numpy as np
import pytest

import wootz
from wootz import images
from wootz._images import feature_file, feeding, page, progress
from wootz._images.checkpoint import Checkpoint

OPTIONS = {"steps": 40, "device": "cpu", "quiet": True}


@pytest.fixture
def folder(tmp_path):
    return made_up.stripes(tmp_path / "set", 6)


def interrupt(folder, output, step, **options):
    def at_step(self, number, *rest):
        if number == step:
            signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress.Progress, "step", at_step)
        images.train_classifier(folder, output, **OPTIONS, **options)
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


def assert_same(one, other):
    assert [each[:4] for each in one.rounds] == [each[:4] for each in other.rounds]
    a, b = wootz.load(one.model), wootz.load(other.model)
    for weight in a.weights:
        np.testing.assert_array_equal(a.get_weight(weight.name), b.get_weight(weight.name))


@pytest.mark.parametrize("is_pretrained", [False, True])
def test_ctrl_c_loses_no_step(folder, tmp_path, is_pretrained):
    options = {"backbone": made_up.backbone(tmp_path / "net")} if is_pretrained else {}
    whole = images.train_classifier(folder, tmp_path / "whole.wootz", **OPTIONS, **options)
    output = tmp_path / "m.wootz"
    interrupt(folder, output, 1, **options)
    interrupt(folder, output, 10, resume=True, **options)
    interrupt(folder, output, 25, resume=True, **options)
    kept = sorted(each.suffix for each in (tmp_path / "m.wootz.checkpoint").iterdir())
    assert kept == [""] * is_pretrained + [".npz", ".wootz"]

    moved = folder.rename(tmp_path / "moved")
    assert_same(images.train_classifier(moved, output, resume=True, **OPTIONS, **options), whole)
    assert not (tmp_path / "m.wootz.checkpoint").exists()


def test_the_weights_do_not_depend_on_how_early_batches_are_prepared(folder, tmp_path, monkeypatch):
    def late(prepare, jobs):
        yield from map(prepare, jobs)

    def early(prepare, jobs):
        yield from list(map(prepare, jobs))

    def counted(self, row, features, write=feature_file.FeatureFile.write):
        written.append(row)
        write(self, row, features)

    options = OPTIONS | {"backbone": made_up.backbone(tmp_path / "net")}
    monkeypatch.setattr(feature_file.FeatureFile, "write", counted)
    runs, extracted = [], []
    for ahead in (late, early):
        monkeypatch.setattr(feeding, "ahead", ahead)
        extracted.append(written := [])
        runs.append(images.train_classifier(folder, tmp_path / f"{ahead.__name__}.wootz", **options))
    assert_same(*runs)
    assert extracted[0] == extracted[1] != []


def test_a_run_that_failed_after_its_last_step_only_writes_its_files(folder, tmp_path):
    whole = images.train_classifier(folder, tmp_path / "whole.wootz", **OPTIONS)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(page, "write", lambda training: 1 / 0)
        images.train_classifier(folder, tmp_path / "m.wootz", **OPTIONS)
    resumed = images.train_classifier(folder, tmp_path / "m.wootz", resume=True, **OPTIONS)
    assert_same(resumed, whole)
    assert (resumed.validation.classes, resumed.device) == (whole.validation.classes, "cpu")


def test_the_output_may_lie_among_the_classes(folder):
    interrupt(folder, folder / "m.wootz", 5)
    resumed = images.train_classifier(folder, folder / "m.wootz", resume=True, **OPTIONS)
    assert (len(resumed.validation.classes), resumed.skipped) == (2, [])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_goes_on_from_its_checkpoint(folder, tmp_path, number, capsys):
    script = f"""import os, sys
from wootz import images
from wootz._images import loop, progress
loop.CHECKPOINT_SECONDS = {0 if number == signal.SIGKILL else 1000}
progress.Progress.step = lambda self, step, *rest: step == 7 and os.kill(os.getpid(), {number:d})
images.train_classifier(*sys.argv[1:], **{OPTIONS})"""
    assert subprocess.run([sys.executable, "-c", script, folder, tmp_path / "m.wootz"]).returncode == -number
    resumed = images.train_classifier(folder, tmp_path / "m.wootz", resume=True, **OPTIONS | {"quiet": False})
    assert f"from step {6 if number == signal.SIGKILL else 7}." in capsys.readouterr().err
    assert_same(resumed, images.train_classifier(folder, tmp_path / "whole.wootz", resume=True, **OPTIONS))


def test_a_checkpoint_is_neither_dropped_nor_misused_unasked(folder, tmp_path):
    output, kept = tmp_path / "m.wootz", tmp_path / "m.wootz.checkpoint"

    def refused(cause, source=folder, **options):
        before = {each: each.read_bytes() for each in kept.iterdir()}
        with pytest.raises(ValueError, match=cause):
            images.train_classifier(source, output, **OPTIONS | options)
        assert {each: each.read_bytes() for each in kept.iterdir()} == before

    interrupt(folder, output, 5)
    refused("holds a run that was stopped")
    refused("have changed: the steps", resume=True, steps=41)
    fewer = shutil.copytree(folder, tmp_path / "fewer", ignore=shutil.ignore_patterns("0.png"))
    refused("have changed: the images", fewer, resume=True)
    with Checkpoint(kept, {}).held():
        refused("another run is using", restart=True)
    for pattern in ("best-*", "latest.wootz"):
        next(kept.glob(pattern)).write_bytes(b"PK")
        refused("cannot be read.*--restart", resume=True)
    assert images.train_classifier(folder, output, restart=True, **OPTIONS).rounds[-1].step == 40


def test_features_that_are_missing_or_torn_read_as_absent(tmp_path):
    file = feature_file.FeatureFile(tmp_path / "features", 3)
    for row in (1, 2):
        file.write(row, np.float32([row, 0, 0]))
    with (tmp_path / "features").open("r+b") as raw:
        raw.seek(2 * 16 + 5)
        raw.write(b"\1")
    assert [file.read(row) is None for row in range(4)] == [True, False, True, True]
    assert file.read(1).tolist() == [1, 0, 0]
    file.close()


def test_a_checkpoint_of_version_1_still_resumes(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options = OPTIONS | {"backbone": made_up.backbone(Path("net")), "quiet": False}
    shutil.copytree(Path(__file__).with_name("files") / "version_1.checkpoint", "m.wootz.checkpoint")
    resumed = images.train_classifier(folder, "m.wootz", resume=True, **options)
    assert "from step 25." in capsys.readouterr().err
    assert [each.step for each in resumed.rounds] == list(range(2, 41, 2))
    assert resumed.rounds[12].validation_loss == pytest.approx(resumed.rounds[11].validation_loss, abs=0.01)
    assert resumed.rounds[12].validation_loss < resumed.rounds[0].validation_loss
