"""Training, from a folder to a model that others can run."""

import json
import subprocess
import sys

import made_up
import numpy as np
import onnxruntime
import pytest
from known_models import truncated
from PIL import Image

import wootz
from wootz import images
from wootz._commands import main
from wootz._images import batches, evaluation, folders, loop, preparation, splitting
from wootz._images.description import Description
from wootz._images.examples import Boxes, Dataset, Example
from wootz._images.results import Round


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    made_up.stripes(folder / "set" / "train")
    made_up.stripes(folder / "set" / "test", count=10, seed=1)
    return images.train_classifier(folder / "set", folder / "m.wootz", device="cpu")


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    return images.train_detector(
        made_up.patches(folder / "set", 40), folder / "m.wootz", steps=80, device="cpu"
    )


def assert_the_file_gives_the_validation(training, folder):
    task, reported = training.validation.task, training.validation
    _, held_out = splitting.split(folders.read(folder, task), task, seed=0)
    again = evaluation.evaluate_examples(wootz.load(training.model, "cpu"), held_out)
    assert (again.images, again.classes, again.skipped) == (
        reported.images,
        reported.classes,
        reported.skipped,
    )
    ours, theirs = (
        [found.confidence for each in result.mistakes for found in each.found] for result in (again, reported)
    )
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_a_classifier_learns_and_carries_its_labels(classifier):
    assert (classifier.images, classifier.validation.images, classifier.test.images) == (40, 8, 20)
    assert classifier.test.score == 1
    assert classifier.network == "a small net, from scratch, at 16x16"
    assert sorted(each.name for each in classifier.model.parent.iterdir()) == ["m.html", "m.wootz", "set"]
    assert "down &lt;b&gt;" in classifier.report.read_text()

    model = wootz.load(classifier.model)
    assert json.loads(model.get_metadata("labels")) == ["across", "down <b>"]
    assert json.loads(model.get_metadata("preprocessing"))["width"] == 16
    ((finding,),) = images.predict(model, classifier.model.parent / "set/test/across/0.png")
    assert finding.label == "across"


def test_a_detector_finds_boxes_in_new_images(detector, tmp_path):
    assert images.evaluate(detector.model, made_up.patches(tmp_path / "new", seed=1)).score > 0.95
    image = Image.new("RGB", (128, 96), "grey")
    image.paste("red", (72, 20, 120, 64))
    image.paste("blue", (4, 40, 52, 88))
    image.save(tmp_path / "large.png")
    (found,) = images.predict(detector.model, tmp_path / "large.png", top=2)
    boxes = {each.label: each.box for each in found}
    np.testing.assert_allclose([boxes["red"], boxes["blue"]], [(72, 20, 120, 64), (4, 40, 52, 88)], atol=8)


@pytest.mark.parametrize("task", ["classifier", "detector"])
def test_a_model_converts_to_onnx_and_core_ml(task, request, tmp_path):
    training = request.getfixturevalue(task)
    model, folder = wootz.load(training.model, "cpu"), training.model.parent / "set"
    pixels = np.random.default_rng(0).uniform(0, 255, (3, *model.inputs[0].shape[1:])).astype(np.float32)
    model.save(tmp_path / "m.onnx")
    theirs = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"image": pixels})
    ours = model.predict(pixels)
    np.testing.assert_allclose(theirs[-1], ours[-1] if task == "detector" else ours, atol=1e-4)

    model.save(tmp_path / "m.mlpackage")
    score = images.evaluate(model, folder).score
    for name in ("m.onnx", "m.mlpackage"):
        assert images.evaluate(tmp_path / name, folder).score == pytest.approx(score, abs=1e-3)


@pytest.mark.parametrize("task", ["classifier", "detector"])
def test_only_fine_tuning_changes_the_backbone(task, tmp_path):
    folder = (
        made_up.stripes(tmp_path / "set", 4) if task == "classifier" else made_up.patches(tmp_path / "set", 8)
    )
    weights, train = made_up.resnet_weights(), getattr(images, f"train_{task}")
    options = {"backbone": made_up.backbone(tmp_path / "net"), "steps": 6, "device": "cpu"}

    def changes(model, layer):
        kernel = weights[f"{layer}.weight"].transpose(2, 3, 1, 0)
        (name,) = (
            each.name for each in model.weights if each.name.removeprefix("backbone/") == f"{layer}/kernel"
        )
        return not np.allclose(model.get_weight(name), kernel / kernel.std(), atol=1e-6)

    for fine_tune in (False, True):
        training = train(folder, tmp_path / "m.wootz", fine_tune=fine_tune, **options)
        model = wootz.load(training.model)
        assert training.rounds[-1].loss < training.rounds[0].loss
        assert (changes(model, "conv1"), changes(model, "layer3.0.conv1")) == (False, fine_tune)
        assert_the_file_gives_the_validation(training, folder)


def test_ants_and_bees_with_the_default_backbone(real_data, tmp_path):
    folder = real_data / "hymenoptera"
    training = images.train_classifier(folder / "train", tmp_path / "m.wootz")
    assert images.evaluate(training.model, folder / "val").score >= 0.9


def test_the_gpu_trains_as_the_cpu_does(tmp_path):
    if wootz.gpu_name() is None:
        pytest.skip("there is no Vulkan device")
    folder = made_up.stripes(tmp_path / "set", 8, size=8)
    cpu, gpu = (
        images.train_classifier(folder, tmp_path / "m.wootz", steps=3, device=each) for each in ("cpu", "gpu")
    )
    assert (cpu.device, gpu.device) == ("cpu", "gpu")
    assert [each.loss for each in gpu.rounds] == pytest.approx([each.loss for each in cpu.rounds], rel=1e-3)


def test_the_command_needs_no_framework_and_names_what_it_skips(tmp_path):
    folder = made_up.stripes(tmp_path / "set", 8, size=40)
    (folder / "across" / "text.jpg").write_text("no image")
    (folder / "across" / "cut.png").write_bytes((folder / "across" / "0.png").read_bytes()[:200])
    script = """import sys
sys.modules.update(tensorflow=None, keras=None, torch=None)
from wootz._commands import main
sys.exit(main())"""
    command = [
        sys.executable,
        "-c",
        script,
        "train",
        "classifier",
        folder,
        "-o",
        tmp_path / "m.wootz",
        "--epochs=3",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Skipped: 2." in done.stdout
    for name in ("text.jpg", "cut.png"):
        assert name in done.stderr
        assert name in (tmp_path / "m.html").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "m.onnx"], "must end in .wootz"),
        (["-o", "nowhere/m.wootz"], "'nowhere' does not exist"),
        (["-o", "m.wootz", "--steps", "0"], "'steps' is 0"),
        (["-o", "m.wootz", "--steps", "1", "--epochs", "1"], "not both"),
        (["-o", "m.wootz"], "a class needs at least two"),
    ],
)
def test_what_cannot_work_is_refused_before_training(flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    made_up.stripes(tmp_path / "set", 1)
    assert main(["train", "classifier", "set", *flags]) == 1
    assert cause in capsys.readouterr().err
    assert [each.name for each in tmp_path.iterdir()] == ["set"]


def test_a_run_that_learns_only_noise_stops_early_with_its_best_weights(tmp_path):
    generator = np.random.default_rng(0)
    for index in range(60):
        (tmp_path / "set" / str(index % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, (12, 12), np.uint8)).save(
            tmp_path / f"set/{index % 2}/{index}.png"
        )
    training = images.train_classifier(tmp_path / "set", tmp_path / "m.wootz", device="cpu")
    assert training.stopped_early
    assert training.best == min(training.rounds, key=lambda each: each.validation_loss) != training.rounds[-1]
    assert training.validation.score == training.best.score
    assert_the_file_gives_the_validation(training, tmp_path / "set")


def test_a_better_score_or_loss_renews_patience():
    def rounds(last_loss, last_score):
        return [Round(0, 1, 1, 0.5, 0)] * loop.PATIENCE + [Round(0, 1, last_loss, last_score, 0)]

    assert [loop.has_stalled(rounds(*each)) for each in [(1, 0.5), (0.9, 0.5), (1, 0.6)]] == [
        True,
        False,
        False,
    ]


def test_validation_takes_a_part_of_each_class_and_leaves_the_last_image():
    examples = [Example(str(at), 1, 1, False, label) for at, label in enumerate([0] * 40 + [1] * 2 + [2])]
    training, validation = splitting.split(Dataset(list("abc"), {"train": examples}), "classifier", 0)
    assert [each.label for each in validation] == [0] * 6 + [1]
    assert sorted(each.path for each in training + validation) == sorted(each.path for each in examples)


@pytest.mark.parametrize("contents", [["a", "a?", "b", "b", "b"], ["a", "ac", "b", "bc", "d", "d"]])
def test_a_detector_keeps_a_box_of_each_class_to_train_on(contents):
    """A letter is a box of that class, and a question mark makes the image's boxes difficult."""

    def example(letters):
        classes = np.int32(["abcd".index(each) for each in letters.rstrip("?")])
        boxes = Boxes(np.ones((len(classes), 4)), classes, np.full(len(classes), "?" in letters))
        return Example(letters, 1, 1, False, boxes=boxes)

    def taught(examples):
        return {index for each in examples for index in each.wanted_classes()}

    examples = list(map(example, contents))
    for seed in range(30):
        training, _ = splitting.split(Dataset(list("abcd"), {"train": examples}), "detector", seed)
        assert taught(training) == taught(examples)


def test_options_may_be_numpys_and_a_damaged_validation_image_is_named(tmp_path):
    made_up.stripes(tmp_path / "set/train", 2)
    made_up.stripes(tmp_path / "set/val", 1)
    truncated(cut := tmp_path / "set/val/across/cut.png")
    options = {"steps": np.int64(2), "seed": np.int64(1), "flip": np.False_, "device": "cpu"}
    training = images.train_classifier(tmp_path / "set", tmp_path / "m.wootz", **options)
    assert training.rounds[-1].step == 2
    assert (
        [each.path for each in training.validation.skipped]
        == [each.path for each in training.skipped]
        == [str(cut)]
    )


@pytest.mark.parametrize("seed", range(8))
def test_boxes_follow_their_pixels_through_augmentation(seed, tmp_path):
    image = Image.new("L", (300, 200))
    image.paste(255, (90, 80, 150, 120))
    image.save(tmp_path / "a.png")
    view = preparation.Augmentation((0.8, 1.5), 0.2, 0.05, 0, flips=True).draw(seed)
    pixels = preparation.viewed(str(tmp_path / "a.png"), Description("detector", ["a"], 96, 64, 1), view)
    (box,) = view.place(np.array([[0.3, 0.4, 0.5, 0.6]])) * [96, 64, 96, 64]
    np.testing.assert_allclose(Image.fromarray(pixels[..., 0] > 127).getbbox(), box, atol=0.6)


def test_only_a_few_batches_are_prepared_ahead():
    jobs = iter(range(1000))
    prepared = batches.ahead(str, jobs)
    assert [next(prepared), next(prepared)] == ["0", "1"]
    prepared.close()
    assert next(jobs) < 10
