"""`wootz evaluate`, and `wootz predict` on images."""

import csv
import json
import shlex
from pathlib import Path

import known_models
import numpy as np
import pytest
from known_models import plain, quartered, truncated
from PIL import ExifTags, Image

import wootz
from wootz._commands import main
from wootz._images import evaluation, prediction
from wootz._images.description import Description
from wootz._images.examples import Skipped

RED, GREEN, BLUE, ORANGE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (150, 50, 0)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known_models.classifier().save("colors.wootz")
    known_models.detector().save("quarters.wootz")
    plain(Path("orange.png"), ORANGE)
    plain(Path("blue.png"), BLUE)
    quartered(Path("scene.png"), {1: RED, 2: (0, 0, 102)})


@pytest.fixture
def run(capfd):
    """Returns what the command prints on stdout and on stderr."""

    def command(line, fails=False):
        status = main(shlex.split(line))
        printed = capfd.readouterr()
        assert status == fails, printed.err
        return printed

    return command


def rows_of(table):
    return [line.split() for line in table.splitlines()]


def names_in(folder):
    return sorted(each.name for each in Path(folder).iterdir())


def annotate(folder, **images):
    """Writes Create ML's JSON. An image has a label for each of some quarters."""

    def box(quarter, label):
        centre = {"x": 50 + 100 * (quarter % 2), "y": 25 + 50 * (quarter // 2)}
        return {"label": label, "coordinates": {**centre, "width": 100, "height": 50}}

    entries = [
        {"image": f"{name}.png", "annotations": [box(*each) for each in labels.items()]}
        for name, labels in images.items()
    ]
    Path(folder, "annotations.json").write_text(json.dumps(entries))


# ---- evaluate


def test_a_classifier_is_measured_by_the_names_of_the_classes(run):
    for name, color in {"red/1": RED, "red/2": ORANGE, "red/3": BLUE, "blue/1": BLUE}.items():
        plain(Path(f"set/{name}.png"), color)
    truncated(Path("set/blue/cut.png"))
    Path("set/red/text.png").write_text("no image")

    printed = run("evaluate colors.wootz set --json")
    facts = json.loads(printed.out)
    assert sorted(Path(each["path"]).name for each in facts.pop("skipped")) == ["cut.png", "text.png"]
    assert "cut.png" in printed.err and "text.png" in printed.err
    assert facts == {
        "accuracy": 0.75,
        "images": 4,
        "split": "all",
        "classes": [
            {"label": "red", "count": 3, "precision": 1, "recall": 2 / 3},
            {"label": "green", "count": 0, "precision": None, "recall": None},
            {"label": "blue", "count": 1, "precision": 0.5, "recall": 1},
        ],
        "confusion": [[2, 0, 1], [0, 0, 0], [0, 0, 1]],
    }
    table = run("evaluate colors.wootz set").out
    assert ["red", "3", "100.0%", "66.7%"] in rows_of(table)
    assert "Accuracy: 75.00%, on 4 images (the whole folder).\nSkipped: 2." in table


def test_a_detector_is_measured(run):
    quartered(Path("set/a.png"), {0: RED, 3: BLUE})
    quartered(Path("set/b.png"), {1: (0, 0, 200)})
    annotate("set", a={0: "red", 3: "blue"}, b={2: "blue"})
    facts = json.loads(run("evaluate quarters.wootz set --json").out)
    assert (facts["map50"], facts["images"]) == (0.75, 2)
    assert facts["classes"][2] == {"label": "blue", "count": 2, "precision": 0.5, "recall": 0.5, "ap50": 0.5}
    table = run("evaluate quarters.wootz set").out
    assert ["green", "0", "-", "-", "-"] in rows_of(table)
    assert "mAP@0.5: 0.750" in table


def test_the_split_is_the_one_that_training_saw_least_of(run):
    def measured(options=""):
        facts = json.loads(run(f"evaluate colors.wootz set --json {options}").out)
        return facts["split"], facts["accuracy"]

    plain(Path("set/train/red/1.png"), RED)
    plain(Path("set/val/red/1.png"), BLUE)
    assert measured() == ("validation", 0)
    assert "has no test images: it has train" in run("evaluate colors.wootz set --split test", fails=True).err
    plain(Path("set/test/green/1.png"), GREEN)
    assert (measured(), measured("--split train")) == (("test", 1), ("train", 1))
    assert "on 1 image (the test split)" in run("evaluate colors.wootz set").out


def test_accents_match_however_they_are_composed():
    plain(Path("set/ros\u00e9/1.png"), GREEN)
    assert evaluation.evaluate(known_models.classifier(["a", "rose\u0301", "b"]), Path("set")).score == 1


def test_what_cannot_be_measured_is_refused(run):
    plain(Path("set/pink/1.png"), RED)
    assert (
        "the model lacks: 'pink'. The model's are 'red'," in run("evaluate colors.wootz set", fails=True).err
    )
    truncated(Path("cut/red/1.png"))
    assert "1.png" in run("evaluate colors.wootz cut", fails=True).err
    with pytest.raises(ValueError, match="'split' is 'val', but must be"):
        evaluation.evaluate(known_models.classifier(), Path("set"), "val")


# ---- predict


def test_labels_are_a_table_or_json(run):
    assert rows_of(run("predict colors.wootz orange.png blue.png").out) == [
        ["image", "label", "confidence"],
        ["orange.png", "red", "75.0%"],
        ["blue.png", "blue", "100.0%"],
    ]
    best = [{"label": "red", "confidence": 0.75}, {"label": "green", "confidence": 0.25}]
    for options in ("--top 2", "--top 9 --confidence 0.1"):
        printed = run(f"predict colors.wootz orange.png --json {options}")
        assert (json.loads(printed.out), printed.err) == ([{"image": "orange.png", "findings": best}], "")


def test_boxes_are_in_the_pixels_of_the_image(run):
    rows = rows_of(run("predict quarters.wootz scene.png").out)
    assert [row[1:2] + row[3:] for row in rows[1:]] == [
        ["red", "100", "0", "200", "50"],
        ["blue", "0", "50", "100", "100"],
    ]
    for options in ("--confidence 0.5", "--top 1"):
        (image,) = json.loads(run(f"predict quarters.wootz scene.png --json {options}").out)
        assert [each["box"] for each in image["findings"]] == [[100, 0, 200, 50]]
    assert "(nothing)" in run("predict quarters.wootz scene.png --confidence 1").out


def test_boxes_and_pictures_are_upright(run):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # A quarter turn clockwise.
    quartered(Path("turned.jpg"), {0: RED}, exif=exif)
    (image,) = json.loads(run("predict quarters.wootz turned.jpg --json --draw").out)
    assert [each["box"] for each in image["findings"]] == [[50, 0, 100, 100]]
    with Image.open("predictions/turned.predicted.jpg") as picture:
        assert (picture.size, dict(picture.getexif())) == ((200, 400), {})


def test_findings_go_to_a_file(run):
    quartered(Path("dark.png"), {})
    run("predict quarters.wootz scene.png dark.png --top 1 -o out.csv")
    headings, found, nothing = csv.reader(Path("out.csv").read_text().splitlines())
    assert headings == ["image", "label", "confidence", "left", "top", "right", "bottom"]
    assert (found[:2], list(map(float, found[3:]))) == (["scene.png", "red"], [100, 0, 200, 50])
    assert nothing == ["dark.png", *[""] * 6]
    run("predict colors.wootz blue.png -o out.json")
    assert Path("out.json").read_text() == run("predict colors.wootz blue.png --json").out


def test_an_unreadable_image_is_named_and_the_rest_go_on(run):
    truncated(Path("cut.png"))
    printed = run("predict colors.wootz cut.png blue.png gone.png orange.png --json --draw", fails=True)
    assert ["findings" in each for each in json.loads(printed.out)] == [False, True, False, True]
    for words in ("skipped 'cut.png'", "skipped 'gone.png'", "2 of 4 images could not be read"):
        assert words in printed.err
    assert names_in("predictions") == ["blue.predicted.png", "orange.predicted.png"]


def test_order_is_kept_over_batches_of_which_some_are_unreadable():
    paths = ["gone.png"] * 300 + ["blue.png", "gone.png", "orange.png"] * 80
    outcomes = prediction.predict(known_models.classifier(), paths)
    answers = [(path, None if isinstance(found, Skipped) else found[0].label) for path, found in outcomes]
    assert answers == [(path, {"blue.png": "blue", "orange.png": "red"}.get(path)) for path in paths]


@pytest.mark.parametrize(
    ("words", "folder"),
    [
        ("colors.wootz photos/a.png --draw", "predictions"),
        ("colors.wootz --draw photos/a.png", "predictions"),
        ("colors.wootz --draw photos", "predictions"),
        ("--draw colors.wootz photos/a.png", "predictions"),
        ("colors.wootz --draw new/out photos/a.png", "new/out"),
        ("colors.wootz photos --draw out", "out"),
    ],
)
def test_draw_may_stand_anywhere(words, folder, run):
    plain(Path("photos/a.png"), RED)
    assert rows_of(run(f"predict {words}").out)[1:] == [["photos/a.png", "red", "100.0%"]]
    assert names_in(folder) == ["a.predicted.png"]


def test_draw_does_not_swallow_the_first_of_several_images(run):
    rows = rows_of(run("predict colors.wootz --draw orange.png blue.png").out)
    assert [row[0] for row in rows[1:]] == ["orange.png", "blue.png"]


def test_pictures_overwrite_neither_inputs_nor_each_other(run):
    inputs = ["photos/a.png", "photos/more/A.png", "photos/a-2.png", "photos/a.predicted.png"]
    for each in inputs:
        plain(Path(each), RED)
    run(f"predict colors.wootz {' '.join(inputs)} --draw photos")
    assert len({Path(each).read_bytes() for each in inputs}) == 1
    assert len({str(each).lower() for each in Path("photos").rglob("*.png")}) == 2 * len(inputs)


def test_pictures_are_not_drawn_on_again(run):
    first, second = (run("predict colors.wootz . --draw").out for _ in range(2))
    assert (second, len(names_in("predictions"))) == (first, 3)


def test_names_and_labels_stay_text(run):
    known_models.classifier(["\x1b[31m[bold]", "b", "c"]).save("odd.wootz")
    plain(Path("odd/猫 " + "x" * 245 + ".PNG"), RED)
    table = run("predict odd.wootz odd --draw").out
    assert "猫 x" in table and "\\x1b[31m[bold]" in table
    assert len(names_in("predictions")) == 1


@pytest.mark.parametrize("converted", ["colors.onnx", "quarters.onnx"])
def test_converted_models_answer_alike(converted, run):
    original = Path(converted).with_suffix(".wootz")
    run(f"convert {original} -o {converted}")
    assert run(f"predict {converted} scene.png").out == run(f"predict {original} scene.png").out


def test_a_trained_model_still_takes_arrays(run):
    np.save("pixels.npy", np.broadcast_to(BLUE, (1, 8, 8, 3)))
    assert json.loads(run("predict colors.wootz pixels.npy --json").out) == {"probabilities": [[0, 0, 1]]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict bare.wootz blue.png", "only those of `wootz train` do"),
        ("evaluate bare.wootz empty", "only those of `wootz train` do"),
        ("predict mislabelled.wootz blue.png", "a detector must give [batch, cells, classes]"),
        ("predict colors.wootz black.png", "the model gives NaN for 'black.png'"),
        ("predict colors.wootz empty", "'empty' has no images"),
        ("predict colors.wootz --draw", "required: INPUT"),
        ("predict colors.wootz blue.png --top 0", "must be at least 1"),
        ("predict colors.wootz blue.png --confidence 30", "must be from 0 to 1"),
        ("predict colors.wootz blue.png --confidence nan", "must be from 0 to 1"),
        ("predict colors.wootz blue.png -o out.npy", "use .json or .csv"),
        ("predict colors.wootz rows.npy --draw", "--draw serves only images"),
    ],
)
def test_a_bad_request_is_told_the_cause(line, cause, run):
    image = wootz.Graph().input("image", (None, 8, 8, 3))
    model = wootz.Model(image, image * 2)
    model.save("bare.wootz")
    Description("detector", list("abc"), 8, 8, 3).store_in(model)
    model.save("mislabelled.wootz")
    plain(Path("black.png"), (0, 0, 0))
    Path("empty").mkdir()
    assert cause in run(line, fails=True).err
