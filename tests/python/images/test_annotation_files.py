"""A detector's folder, as people have it. Unless a test says otherwise, images are 40x20."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from picture_files import encoded, exif, png_claiming, put, put_images
from PIL import Image

from wootz._images import decoding, folders
from wootz._images.annotations import documents

pytestmark = pytest.mark.filterwarnings("error")

CAT = ("cat", 4, 2, 14, 10)
DOG = ("dog", 20, 5, 30, 15)


def voc(name, boxes, size=(40, 20), extra=""):
    objects = "".join(
        f"<object>\n<name>{label}</name>{extra}<bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>\n"
        for label, left, top, right, bottom in boxes
    )
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation>\n<filename>{name}</filename>{stated}\n{objects}</annotation>\n"


def create_ml(name, boxes, image_key="image", boxes_key="annotations"):
    listed = [
        {"label": label, "coordinates": {"x": (a + c) / 2, "y": (b + d) / 2, "width": c - a, "height": d - b}}
        for label, a, b, c, d in boxes
    ]
    return json.dumps([{image_key: name, boxes_key: listed}], indent=1, ensure_ascii=False)


def coco(name, boxes, size=(40, 20), **extra):
    document = {
        "images": [{"id": 7, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": id_, "name": box[0]} for id_, box in enumerate([("unused",), *boxes])],
        "annotations": [
            {"image_id": 7, "category_id": id_, "bbox": [a, b, c - a, d - b], **extra}
            for id_, (_, a, b, c, d) in enumerate(boxes, 1)
        ],
    }
    return json.dumps(document, indent=1, ensure_ascii=False)


def annotate(stem, write, *arguments, **options):
    put(Path(f"{stem}.xml" if write is voc else f"{stem}.json"), write(*arguments, **options))


def read(folder):
    """Returns the split and the boxes of each image, and a line for each thing that was skipped."""
    dataset = folders.read(folder, "detector")
    images = {}
    for split, examples in dataset.splits.items():
        for each in examples:
            pairs = zip(each.boxes.classes, each.boxes.corners.round(3).tolist(), strict=True)
            boxes = [(dataset.labels[index], *corners) for index, corners in pairs]
            images[str(Path(each.path).relative_to(folder))] = (split, boxes)
    return images, [f"{Path(path).name}: {reason}" for path, reason in dataset.skipped]


each_format = pytest.mark.parametrize("write", [voc, create_ml, coco])


@each_format
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_byte_order_marks_and_windows_line_ends(tmp_path, write, encoding):
    boxes = [("猫 1", 4.5, 2, 14, 10.25), DOG]
    put_images(tmp_path, "图 1.PNG")
    text = write("图 1.PNG", boxes).replace("\n", "\r\n")
    put(tmp_path / ("x.XML" if write is voc else "x.JSON"), text.encode(encoding))
    assert read(tmp_path) == ({"图 1.PNG": ("train", boxes)}, [])
    assert folders.read_for_training(tmp_path, "detector").labels == ["dog", "猫 1"]


@pytest.mark.parametrize(
    ("declared", "actual", "label"),
    [
        ("GBK", "gbk", "猫"),
        ("Shift_JIS", "sjis", "猫"),
        ("ISO-8859-1", "latin-1", "é"),
        ("utf-16", "utf-8", "é"),
    ],
)
def test_xml_in_other_encodings(tmp_path, declared, actual, label):
    put_images(tmp_path, "a.png")
    text = f'<?xml version="1.0" encoding="{declared}"?>' + voc("a.png", [(label, 1, 2, 3, 4)])
    put(tmp_path / "a.xml", text.encode(actual))
    assert read(tmp_path) == ({"a.png": ("train", [(label, 1, 2, 3, 4)])}, [])


def test_stray_bytes_matter_only_in_a_label(tmp_path):
    put_images(tmp_path, "a.png")
    put(tmp_path / "a.xml", voc("é.png", [CAT, ("bébé", 1, 2, 3, 4)]).encode("latin-1"))
    images, (skipped,) = read(tmp_path)
    assert images == {"a.png": ("train", [CAT])}
    assert "is garbled: save the file as UTF-8" in skipped


@each_format
@pytest.mark.parametrize(
    ("on_disk", "written"),
    [
        ("cafe\u0301.png", "café.png"),
        ("café.png", "cafe\u0301.png"),
        ("IMG_1.JPG", "img_1.jpg"),
        ("a.png", "a.heic"),
        ("a.png", "C:\\Users\\Zoë\\a.png"),
        ("a.png", "/home/zoe/a.png"),
        ("a.png", "../outside/a.png"),
    ],
)
def test_names_are_found_as_written_and_never_outside(tmp_path, write, on_disk, written):
    put_images(tmp_path, f"set/{on_disk}", "outside/a.png")
    annotate(tmp_path / "set/x", write, written, [CAT])
    assert read(tmp_path / "set") == ({on_disk: ("train", [CAT])}, [])


@each_format
@pytest.mark.parametrize(
    "layout",
    [
        {"annotations/a": ("images/a.png", "train")},
        {"VOCdevkit/VOC2007/Annotations/a": ("VOCdevkit/VOC2007/JPEGImages/a.png", "train")},
        {f"Annotations/day{n}/a": (f"JPEGImages/day{n}/a.png", "train") for n in (1, 2)},
        {"train/_a.coco": ("train/a.png", "train"), "valid/_a.coco": ("valid/a.png", "validation")},
        {f"{split}/labels/a": (f"{split}/images/a.png", split) for split in ("train", "test")},
        {f"labels/{split}/a": (f"images/{split}/a.png", split) for split in ("train", "test")},
        {f"annotations/instances_{split}2017": (f"{split}2017/a.png", split) for split in ("train", "test")},
        {
            f"annotations/instances_{each}2017": (f"images/{each}2017/a.png", each)
            for each in ("train", "test")
        },
        {"train": ("images/a.png", "train"), "val": ("images/b.png", "validation")},
        {"test_1": ("test_1.png", "train"), "test_2.png": ("test_2.png", "train")},
    ],
)
def test_usual_layouts(tmp_path, write, layout):
    expected = {}
    for label, (source, (image, split)) in enumerate(layout.items()):
        put_images(tmp_path, image)
        annotate(tmp_path / source, write, Path(image).name, [(label, 1, 2, 3, 4)])
        expected[image] = (split, [(str(label), 1, 2, 3, 4)])
    assert read(tmp_path) == (expected, [])


def test_a_name_is_never_guessed(tmp_path):
    put_images(tmp_path, "train/1.png", "val/2.png", "day1/3.png", "day2/3.png")
    for stem, name in (("train/1", "1.png"), ("train/2", "2.png"), ("x", "3.png"), ("y", "day2\\3.png")):
        annotate(tmp_path / stem, create_ml, name, [CAT])
    images, skipped = read(tmp_path)
    assert list(images) == ["day2/3.png", "train/1.png"]
    assert skipped[0].startswith("x.json: '3.png' may mean")
    assert skipped[1:] == [
        "2.json: the image '2.png' is missing",
        "3.png: it has no annotations",
        "2.png: it has no annotations",
    ]


def test_voc_pairs_by_stem_when_the_filename_is_wrong(tmp_path):
    put_images(tmp_path, "1.png", "2.png", "3.png")
    for stem, name, box in (("1", "2.png", CAT), ("2", "", DOG), ("3", "old.jpg", CAT)):
        annotate(tmp_path / stem, voc, name, [box])
    assert read(tmp_path) == (
        {"1.png": ("train", [CAT]), "2.png": ("train", [DOG]), "3.png": ("train", [CAT])},
        [],
    )


def test_voc_lists_are_the_splits(tmp_path):
    for stem in ("a 1", "b", "c", "d", "e"):
        put_images(tmp_path, f"JPEGImages/{stem}.jpg", f"SegmentationClass/{stem}.png")
        annotate(tmp_path / "Annotations" / stem, voc, "", [CAT])
    lists = {
        "train": "\ufeffa 1\r\n\r\ngone\r\n",
        "val": "b.jpg",
        "trainval": "a 1\nb\nc\ngone",
        "test": "d\n",
    }
    for name, text in (lists | {"cat_test": "b 1"}).items():
        put(tmp_path / f"ImageSets/Main/{name}.txt", text)
    images, skipped = read(tmp_path)
    splits = {"a 1": "train", "c": "train", "b": "validation", "d": "test"}
    assert images == {f"JPEGImages/{stem}.jpg": (split, [CAT]) for stem, split in splits.items()}
    assert skipped[:2] == [
        "train.txt: the image 'gone' is missing",
        "e.jpg: it is in none of the lists in ImageSets",
    ]


@pytest.mark.parametrize("keys", [("imagefilename", "annotation"), ("imageFilename", "annotations")])
def test_create_ml_in_its_other_spellings(tmp_path, keys):
    put_images(tmp_path, "a.png", "b.png", "c.png")
    entries = [
        json.loads(create_ml(*each, *keys))[0] for each in [("a.png", [CAT]), ("a.png", [DOG]), ("b.png", [])]
    ]
    put(tmp_path / "all.json", json.dumps([*entries, None]))
    put(tmp_path / "c.json", json.dumps({keys[1]: entries[0][keys[1]]}))
    assert read(tmp_path) == (
        {"a.png": ("train", [CAT, DOG]), "b.png": ("train", []), "c.png": ("train", [CAT])},
        ["all.json: entry 4 lacks its image's name or its annotations"],
    )


def test_coco_background_and_broken_rows(tmp_path):
    put_images(tmp_path, "a.png", "empty.png")
    document = json.loads(coco("a.png", [CAT]))
    document["images"] += [
        {"id": 8, "file_name": "empty.png"},
        *({"id": 9, "file_name": name} for name in "xy"),
    ]
    row = document["annotations"][0]
    changes = [{"image_id": "7"}, {"image_id": 1}, {"category_id": [5]}, {"bbox": [1, 2]}]
    document["annotations"] = [row | change for change in changes]
    put(tmp_path / "coco.json", json.dumps(document))
    images, skipped = read(tmp_path)
    assert images == {"a.png": ("train", [CAT]), "empty.png": ("train", [])}
    causes = [
        "shares its id",
        "shares its id",
        "unknown image, id '1'",
        "unknown category",
        "is missing or not",
    ]
    assert all(cause in line for cause, line in zip(causes, skipped, strict=True))


def test_difficult_and_crowd_boxes_are_marked(tmp_path):
    put_images(tmp_path, "a.png", "b.png", "c.png", "d.png")
    annotate(tmp_path / "a", voc, "a.png", [CAT], extra="<difficult>1</difficult>")
    annotate(tmp_path / "b", voc, "b.png", [CAT], extra="<difficult>Unspecified</difficult>")
    annotate(tmp_path / "c", coco, "c.png", [CAT], iscrowd=1)
    annotate(tmp_path / "d", coco, "d.png", [CAT], iscrowd=0)
    examples = folders.read_for_training(tmp_path, "detector").splits["train"]
    assert [each.boxes.ignored.tolist() for each in examples] == [[True], [False], [True], [False]]


@each_format
def test_boxes_are_clipped_and_useless_ones_are_named(tmp_path, write):
    put_images(tmp_path, "a.png", "b.png")
    useless = [
        ("dot", 5, 5, 5, 5),
        ("back", 9, 1, 3, 5),
        ("far", 50, 0, 60, 9),
        ("nan", np.nan, 1, 2, 3),
        ("", 1, 1, 5, 5),
    ]
    annotate(tmp_path / "a", write, "a.png", [("cat", -3, 2, 45, 10), *useless])
    annotate(tmp_path / "b", write, "b.png", useless[:1])
    images, skipped = read(tmp_path)
    assert images == {"a.png": ("train", [("cat", 0, 2, 40, 10)])}
    causes = [
        "not a number",
        "no label",
        "(5, 5) is empty",
        "is empty",
        "covers no pixel",
        "is empty",
        "none of its",
    ]
    assert all(cause in line for cause, line in zip(causes, skipped, strict=True))
    assert folders.read(tmp_path, "detector").labels == ["cat"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn_on", ["upright", "stored", "stored and doubled", "upright and doubled"])
def test_boxes_follow_the_pixels_of_a_turned_image(tmp_path, orientation, drawn_on):
    stored = Image.new("L", (40, 20))
    stored.paste(255, CAT[1:])
    upright = decoding.decode(put(tmp_path / "a.png", encoded(stored, exif=exif(orientation))), "L")
    seen, scale = stored if "stored" in drawn_on else upright, 2 if "doubled" in drawn_on else 1
    box = ("cat", *(scale * each for each in seen.getbbox()))
    annotate(tmp_path / "a", voc, "a.png", [box], size=(scale * seen.width, scale * seen.height))
    assert read(tmp_path) == ({"a.png": ("train", [("cat", *upright.getbbox())])}, [])


@pytest.mark.parametrize(
    ("size", "box"), [((100, 100), ("dog", 50, 25, 75, 75)), ((0, 0), DOG), ((1, 1), DOG), ((20, 40), DOG)]
)
def test_a_stated_size_is_believed_unless_the_boxes_belie_it(tmp_path, size, box):
    put_images(tmp_path, "a.png")
    annotate(tmp_path / "a", coco, "a.png", [box], size=size)
    assert read(tmp_path) == ({"a.png": ("train", [DOG])}, [])


def test_an_image_annotated_twice_is_used_once(tmp_path):
    put_images(tmp_path, "a.png")
    annotate(tmp_path / "a", voc, "a.png", [CAT, DOG])
    annotate(tmp_path / "annotations/val", coco, "a.png", [CAT, DOG])
    assert read(tmp_path) == ({"a.png": ("validation", [CAT, DOG])}, [])
    annotate(tmp_path / "old", create_ml, "a.png", [CAT])
    images, (skipped,) = read(tmp_path)
    assert images == {"a.png": ("validation", [CAT, DOG])}
    assert skipped.startswith("old.json: 'a.png' is annotated in")


@pytest.fixture
def folder(tmp_path):
    """Has one good image."""
    put_images(tmp_path, "a.png")
    annotate(tmp_path / "a", voc, "a.png", [CAT])
    return tmp_path


def test_unrelated_files_are_passed_over(folder):
    unrelated = [
        {"map50": 0.5, "images": 3, "classes": []},
        [{"image": "a.png", "findings": [{"label": "dog", "box": [1, 2, 3, 4]}]}],
        {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"image_id": 1, "caption": "A cat"}]},
        ['\\"' + "[" * 100, "\\", 1],
        None,
    ]
    for index, document in enumerate(unrelated):
        put(folder / f"{index}.json", json.dumps(document))
    put(folder / "pom.xml", "<project><object/></project>")
    put(folder / "._a.xml", b"\0\5\x16\7")
    assert read(folder) == ({"a.png": ("train", [CAT])}, [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.json", '[{"image": ', "not valid JSON"),
        ("b.json", "", "not valid JSON"),
        ("b.json", "[" * 65 + "]" * 65, "limit of 64 levels"),
        ("b.xml", "<annotation><object>", "not valid XML"),
        ("b.xml", "<a>" * 65, "limit of 64 levels"),
        ("b.xml", '<!DOCTYPE annotation [<!ENTITY e "cat">]><annotation/>', "declares the entity 'e'"),
        ("b.xml", '<?xml version="1.0" encoding="elvish"?><annotation/>', "elvish, is unknown"),
        ("b.xml", voc("b.png", [CAT]), "the image 'b.png' is missing"),
        ("b.xml", documents.MAX_TEXT_BYTES + 1, "limit of 16 MB"),
        ("b.json", documents.MAX_JSON_BYTES + 1, "limit of 512 MB"),
        ("b.json", None, "Not a regular file"),
        ("b.png", "", "it has no annotations"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(folder, name, content, cause):
    if content is None:
        os.mkfifo(folder / name)
    elif isinstance(content, int):
        os.truncate(put(folder / name, ""), content)  # Sparse, so nothing is written.
    else:
        put(folder / name, content)
    images, (skipped,) = read(folder)
    assert list(images) == ["a.png"]
    assert skipped.startswith(name)
    assert cause in skipped


def test_an_image_is_skipped_if_unreadable_or_turned_unknowably_but_refused_if_too_large(folder):
    annotate(folder / "b", voc, "b.png", [CAT])
    put(folder / "b.png", "")
    assert read(folder)[1] == ["b.png: the file is empty"]
    put_images(folder, "b.png", size=(20, 40))
    assert "it is 20x40, but its boxes were drawn at 40x20" in read(folder)[1][0]
    put(folder / "b.png", png_claiming(20000, 20000))
    with pytest.raises(decoding.TooLarge):
        read(folder)


def test_a_set_that_cannot_be_learned_is_refused_with_the_cause(folder):
    put_images(folder, "val/b.png")
    annotate(folder / "val/b", voc, "b.png", [DOG])
    with pytest.raises(ValueError, match=r"an empty class, 'dog'.* in the train split"):
        folders.read_for_training(folder, "detector")
    annotate(folder / "val/b", voc, "b.png", [])
    with pytest.raises(ValueError, match="no usable box"):
        folders.read_for_training(folder / "val", "detector")
    put(folder / "val/b.xml", "<annotation>")
    with pytest.raises(ValueError, match=r"no readable images with annotations.*b.xml': it is not valid XML"):
        folders.read_for_training(folder / "val", "detector")


def test_a_folder_of_the_wrong_kind_gets_a_hint(folder):
    put_images(folder, "pets/cat/1.png", "pets/dog/1.png")
    with pytest.raises(ValueError, match="meant for a detector"):
        folders.read_for_training(folder, "classifier")
    with pytest.raises(ValueError, match="meant for a classifier"):
        folders.read_for_training(folder / "pets", "detector")


def test_bccd_has_its_own_splits_and_two_empty_boxes(real_data):
    dataset = folders.read_for_training(real_data / "bccd", "detector")
    assert dataset.labels == ["Platelets", "RBC", "WBC"]
    assert [len(dataset.splits[each]) for each in ("train", "validation", "test")] == [205, 87, 72]
    assert [Path(path).stem[-3:] for path, reason in dataset.skipped if "is empty" in reason] == [
        "338",
        "343",
    ]
    assert len(dataset.skipped) == 2
