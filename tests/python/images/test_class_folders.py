"""A classifier's folder, as people have it."""

import os
from pathlib import Path

import pytest
from picture_files import png_claiming, put, put_images

from wootz._images import decoding, folders


def read(folder):
    """Returns each split's (label, file name) pairs, and the reason for each name that was skipped."""
    dataset = folders.read_for_training(folder, "classifier")
    splits = {
        split: [(dataset.labels[each.label], Path(each.path).name) for each in examples]
        for split, examples in dataset.splits.items()
    }
    return splits, {Path(path).name: reason for path, reason in dataset.skipped}


def test_clutter_is_passed_over_and_the_rest_is_used_or_named(tmp_path):
    put_images(
        tmp_path, "cafe\u0301/10.JPG", "cafe\u0301/2.png", "猫 cat/deep/er/a b.Jpeg", "猫 cat/download"
    )
    put_images(tmp_path, "loose.png", ".thumbnails/a.png", "猫 cat/.cache/a.png", "__MACOSX/猫 cat/a.png")
    for name in (".DS_Store", "猫 cat/._a.jpg", "猫 cat/Thumbs.db", "猫 cat/notes.txt", "LICENSE"):
        put(tmp_path / name, "BMW is not a bitmap")
    put(tmp_path / "猫 cat/broken.jpg", "<html>")
    put(tmp_path / "猫 cat/logo.svg", "<svg/>")
    (tmp_path / "猫 cat/gone.jpg").symlink_to("nowhere")
    os.mkfifo(tmp_path / "猫 cat/pipe.png")
    os.mkfifo(tmp_path / "猫 cat/pipe")

    splits, skipped = read(tmp_path)
    assert splits == {
        "train": [("café", "2.png"), ("café", "10.JPG"), ("猫 cat", "download"), ("猫 cat", "a b.Jpeg")]
    }
    assert list(skipped) == ["loose.png", "broken.jpg", "gone.jpg", "logo.svg", "pipe.png"]
    assert skipped["loose.png"] == "it is in no class's folder"


@pytest.mark.parametrize(
    "names",
    [("train", "val", "test"), ("Training", "VALID", "Testing"), ("seg_train", "validation", "test_set")],
)
def test_splits_are_known_by_their_names(tmp_path, names):
    train, validation, test = names
    put_images(tmp_path, f"{train}/a/1.png", f"{train}/b/2.png", f"{validation}/b/3.png", f"{test}/a/4.png")
    put_images(tmp_path, "runs/plot.png", f"{test}/unlabelled.png")
    assert read(tmp_path) == (
        {"train": [("a", "1.png"), ("b", "2.png")], "validation": [("b", "3.png")], "test": [("a", "4.png")]},
        {"plot.png": "it is in no split's folder", "unlabelled.png": "it is in no class's folder"},
    )


def test_a_train_may_be_a_class(tmp_path):
    put_images(tmp_path, "bus/1.png", "train/2.png", "train/steam/3.png")
    assert read(tmp_path) == ({"train": [("bus", "1.png"), ("train", "2.png"), ("train", "3.png")]}, {})


def test_links_are_followed_but_not_in_circles(tmp_path):
    put_images(tmp_path, "set/a/1.png", "elsewhere/2.png")
    links = {"set/b": "../elsewhere", "set/a/up": "..", "set/self": ".", "elsewhere/back": "../set"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    assert read(tmp_path / "set") == ({"train": [("a", "1.png"), ("b", "2.png")]}, {})


@pytest.mark.parametrize(
    ("images", "others", "cause"),
    [
        ([], ["a/notes.txt"], "has no images"),
        (["1.png"], [], "needs a subfolder for each class"),
        (["a/1.png"], [], "a single class, 'a'"),
        (["pets/a/1.png", "pets/b/1.png"], [], "If the classes are in '.*pets', give that folder"),
        (["a/1.png", "b/1.png"], ["c/.DS_Store"], "an empty class, 'c'"),
        (["a/1.png", "b/1.png"], ["c/1.png"], "an empty class, 'c'.* Skipped '.*c/1.png': it is not a JPEG"),
        (["train/a/1.png", "train/b/1.png", "val/c/1.png"], [], "an empty class, 'c'.* in the train split"),
        (["test/a/1.png", "test/b/1.png"], [], "no images to train on, only a test split"),
        (["train/1.png", "valid/1.png"], [], "has the splits 'train', 'valid', but no folders of classes"),
        (["train/a/1.png", "train/b/1.png", "extra/1.png"], [], "may be a split or, like '.*extra', a class"),
        (["a/" + "d/" * 33 + "1.png"], [], "more than 32 folders deep"),
    ],
)
def test_a_set_that_cannot_be_learned_is_refused_with_the_cause(tmp_path, images, others, cause):
    put_images(tmp_path, *images)
    for name in others:
        put(tmp_path / name, "text")
    with pytest.raises(ValueError, match=cause):
        read(tmp_path)


@pytest.mark.parametrize("task", ["classifier", "detector"])
def test_a_missing_folder_is_refused(tmp_path, task):
    with pytest.raises(FileNotFoundError, match="absent"):
        folders.read_for_training(tmp_path / "absent", task)


def test_an_image_past_the_limit_is_refused_and_not_skipped(tmp_path):
    put_images(tmp_path, "a/1.png", "b/1.png")
    put(tmp_path / "b/vast.png", png_claiming(20000, 20000))
    with pytest.raises(decoding.TooLarge, match="vast"):
        read(tmp_path)


def test_a_single_class_can_be_evaluated(tmp_path):
    put_images(tmp_path, "test/a/1.png")
    dataset = folders.read(tmp_path, "classifier")
    assert (dataset.labels, list(dataset.splits)) == (["a"], ["test"])


def test_images_are_found_in_natural_order(tmp_path):
    undecodable = os.fsdecode(b"f/\xff.png") if os.uname().sysname == "Linux" else "f/z.png"
    found = ["f/a2.png", "f/a10.png", "f/B.PNG", undecodable, "f/sub/a.png"]
    put_images(tmp_path, *found, "f/._a2.png")
    paths = folders.find_images([tmp_path / "given.txt", tmp_path / "f"])
    assert paths == [str(tmp_path / name) for name in ["given.txt", *found]]
