"""The HTML page with which a training ends."""

import base64
import io
import math
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image

from wootz._images import charts, page
from wootz._images.examples import Skipped
from wootz._images.results import ClassFigures, Evaluation, Finding, Mistake, Round, Training
from wootz._images.thumbnails import thumbnail

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

ROUNDS = [Round(10, 0.9, 0.8, 0.6, 30), Round(20, 0.4, 0.5, 0.75, 60), Round(30, 0.2, 0.6, 0.7, 95)]
ODD = {
    "<script>alert(1)</script>": "<script>alert(1)</script>",
    '"><b onclick="x">&amp;': '"><b onclick="x">&amp;',
    r"$\x$ {a} %s": r"$\x$ {a} %s",
    "נמלה 蜂": "נמלה 蜂",
    "\u202eab\udcff\0": r"\u202eab\udcff\x00",
}


class Page(HTMLParser):
    def __init__(self, training):
        super().__init__()
        self.tags, self.texts = [], []
        page.write(training)
        self.feed(training.report.read_text(encoding="utf-8"))
        self.text = "|".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def embedded(self, media_type):
        parts = (attributes["src"].split(",") for tag, attributes in self.tags if tag == "img")
        return [base64.b64decode(data) for kind, data in parts if kind == f"data:{media_type};base64"]


def classified(labels=("ant", "bee"), confusion=((3, 1), (0, 4)), mistakes=()):
    confusion = np.array(confusion)
    totals, right = confusion.sum(axis=1), confusion.diagonal()
    classes = [ClassFigures(label, totals[i], None, right[i] / totals[i]) for i, label in enumerate(labels)]
    return Evaluation(
        "classifier", totals.sum(), right.sum() / totals.sum(), classes, confusion, [], list(mistakes), []
    )


def detected(labels, mistakes=()):
    classes = [ClassFigures(label, 5, 0.5, 0.25, 1 / (index + 1)) for index, label in enumerate(labels)]
    classes.append(ClassFigures("absent", 0, None, None, None))
    curves = [np.linspace(1, 0, 101, dtype=np.float32)] * len(classes)
    return Evaluation("detector", 7, 0.8125, classes, None, curves, list(mistakes), [])


@pytest.fixture
def training(tmp_path):
    model, report = tmp_path / "m.wootz", tmp_path / "m.html"
    return Training(
        model, report, "a small net", "cpu", 1234, ROUNDS, ROUNDS[1], True, classified(), None, []
    )


@pytest.fixture
def no_charts(monkeypatch):
    """They take most of the time."""
    monkeypatch.setattr(charts, "losses", lambda *_, **__: "")
    monkeypatch.setattr(charts, "scores", lambda *_, **__: "")


def mistake_in(path, size=(28, 28), truth="ant", found="bee"):
    image = Image.new("L", size)
    image.paste(255, (size[0] // 2, 0, *size))
    image.save(path, "PNG")
    return Mistake(str(path), [Finding(truth, 1, (2, 2, 12, 20))], [Finding(found, 0.97, (15, 9, 26, 26))])


def test_a_classifiers_page_is_whole_and_self_contained(training, tmp_path):
    validation = classified(mistakes=[mistake_in(tmp_path / "a.png")])
    with matplotlib.rc_context({"text.usetex": True, "svg.hashsalt": "mine"}):
        settings = dict(matplotlib.rcParams.copy().find_all("^(?!backend)"))
        shown = Page(replace(training, validation=validation))
        assert dict(matplotlib.rcParams.find_all("^(?!backend)")) == settings
    for fact in (
        "Validation accuracy|87.50%|on 8 images",
        "a small net|Device|cpu|Trained on|1,234 images|Time|1 min 35 s",
        "Best step|20 of 30|Stopped early|yes",
        "ant|bee|ant|3|1|bee|0|4",
        "ant|4|n/a|75.0%",
        "ant|taken for |bee|97% sure|a.png",
    ):
        assert fact in shown.text
    assert "Test" not in shown.text and "Skipped" not in shown.text
    (policy,) = (each["content"] for _, each in shown.tags if "http-equiv" in each)
    assert policy.startswith("default-src 'none';")
    assert all(each.get("src", "data:").startswith("data:") and "href" not in each for _, each in shown.tags)
    assert [ElementTree.fromstring(each).tag[-3:] for each in shown.embedded("image/svg+xml")] == ["svg"] * 2
    assert len(shown.embedded("image/jpeg")) == 1


def test_the_details_are_the_test_splits_if_there_is_one(training, no_charts):
    text = Page(replace(training, test=classified(confusion=[[5, 5], [7, 3]]))).text
    assert "Test accuracy|40.00%" in text and "Validation accuracy|87.50%" in text
    assert "Classes, on the test images" in text and "ant|5|5|bee|7|3" in text


def test_a_detectors_page_shows_the_weakest_curves(training, tmp_path, no_charts):
    validation = detected("abcdefghij", [mistake_in(tmp_path / "a.png")] * 13)
    shown = Page(replace(training, validation=validation))
    assert "Validation mAP@0.5|0.812" in shown.text
    assert "The 8 weakest of 10 classes.|j|i|h|g|f|e|d|c|Each class" in shown.text
    assert "b|5|50.0%|25.0%|0.500" in shown.text and "absent|0|n/a|n/a|n/a" in shown.text
    pictures = shown.embedded("image/jpeg")
    assert len(pictures) == 12
    assert np.ptp(np.asarray(Image.open(io.BytesIO(pictures[0]))), axis=2).max() > 60  # Boxes, in color.


@pytest.mark.parametrize("task", ["classifier", "detector"])
def test_names_stay_text(training, tmp_path, no_charts, task):
    mistakes = [mistake_in(tmp_path / "a.png", truth=each, found=each) for each in ODD]
    mistakes += [Mistake(each, [], []) for each in ODD]
    is_classifier = task == "classifier"
    validation = classified(ODD, np.ones((5, 5), int), mistakes) if is_classifier else detected(ODD, mistakes)
    odd, skipped = "".join(ODD), [Skipped(each, each) for each in ODD]
    names = {"model": tmp_path / odd.replace("/", ""), "network": odd, "device": odd}
    shown = Page(replace(training, validation=validation, skipped=skipped, **names))
    assert all(tag != "script" and "onclick" not in attributes for tag, attributes in shown.tags)
    assert all(shown.texts.count(each) >= 4 for each in ODD.values())


def test_a_thousand_classes_and_many_skipped_files_give_a_small_page(training, no_charts):
    confusion = np.eye(1000, dtype=int) * 50 + np.eye(1000, k=1, dtype=int)
    confusion[700, 30] = 40
    validation = classified([f"class {each}" for each in range(1000)], confusion)
    skipped = [Skipped(f"{each}.jpg", "it is empty") for each in range(5000)]
    text = Page(replace(training, validation=validation, skipped=skipped)).text
    assert "20 most confused of 1,000 classes.|class 700|class 30|" in text
    assert "others|class 700|50|40|" + "0|" * 18 + "1|class 30" in text
    assert "Recall|class 700|91|" in text
    assert "Skipped: 5,000 items|The first 1,000 of 5,000." in text
    assert training.report.stat().st_size < 150_000


def test_many_classes_and_no_mistake(training, no_charts):
    text = Page(replace(training, validation=classified(["x" * 100_000] * 30, np.eye(30, dtype=int)))).text
    assert "None of the 30 classes was taken for another." in text and "There were none." in text
    assert training.report.stat().st_size < 30_000


@pytest.mark.parametrize(
    "figures",
    [[(0, 0, 1)], [(math.nan,) * 3], [(3e38, math.inf, 0), (math.nan, 1e-9, 0), (0.1, 0.2, 0)]],
    ids=["one round", "all NaN", "wild"],
)
def test_any_losses_can_be_drawn(training, figures):
    rounds = [Round(step, *each, 1) for step, each in enumerate(figures, 1)]
    shown = Page(replace(training, rounds=rounds, best=rounds[0]))
    assert [b"nan" in each for each in shown.embedded("image/svg+xml")] == [False, False]
    assert ("not finite" in shown.text) == (not np.isfinite(figures).all())


@pytest.mark.parametrize(
    ("size", "expected"), [((28, 28), (252, 252)), ((1024, 512), (256, 128)), ((2000, 1), (256, 1))]
)
def test_thumbnails_keep_their_shape_and_sharp_edges(tmp_path, size, expected):
    picture = Image.open(io.BytesIO(thumbnail(mistake_in(tmp_path / "a.png", size), "classifier")))
    assert picture.size == expected
    row = np.asarray(picture)[0, :, 0]
    assert not ((row > 50) & (row < 205)).any()


def test_images_that_have_gone_or_broken_keep_their_captions(training, tmp_path, no_charts):
    mistakes = [mistake_in(tmp_path / name) for name in ("gone.png", "broken.png")]
    (tmp_path / "gone.png").unlink()
    (tmp_path / "broken.png").write_bytes(b"\x89PNG")
    text = Page(replace(training, validation=classified(mistakes=mistakes))).text
    assert text.count("No longer readable|ant|taken for |bee") == 2


def test_the_page_is_replaced_whole_or_not_at_all(training, tmp_path, no_charts):
    training.report.write_text("old")
    mode = training.report.stat().st_mode
    with training.report.open() as reader:
        page.write(training)
        assert reader.read() == "old"
    assert training.report.stat().st_mode == mode
    (taken := tmp_path / "taken").mkdir()
    with pytest.raises(OSError) as refusal:
        page.write(replace(training, report=taken))
    assert refusal.value.filename == str(taken)
    assert sorted(tmp_path.iterdir()) == [training.report, taken]
