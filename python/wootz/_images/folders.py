"""From a folder to a `Dataset`, or to the reason why it makes none."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from wootz._images import class_folders, decoding, listing, split_names
from wootz._images.annotations import detection
from wootz._images.examples import Dataset, Skipped, Task
from wootz._images.phrases import listed


def find_images(paths: Iterable[Path]) -> list[str]:
    """Files stay as they are given. A folder gives its images, at any depth, in natural order."""
    found: list[str] = []
    for path in paths:
        found += filter(decoding.is_image, listing.walk(str(path))) if path.is_dir() else [str(path)]
    return found


def read(folder: Path, task: Task) -> Dataset:
    """Returns at least one example, and the labels in natural order."""
    dataset = class_folders.read(str(folder)) if task == "classifier" else detection.read(str(folder))
    if not dataset.splits:
        raise _refusal(folder, task, _why_empty(folder, task), dataset.skipped)
    labels = dataset.labels
    if task == "classifier" and len(labels) > 1 and all(each.lower() in split_names.WORDS for each in labels):
        raise _refusal(folder, task, f"has the splits {listed(labels)}, but no folders of classes in them")
    return dataset


def read_for_training(folder: Path, task: Task) -> Dataset:
    """Also refuses a set in which some class could not be learned."""
    dataset = read(folder, task)
    if "train" not in dataset.splits:
        cause = f"has no images to train on, only a {' and a '.join(dataset.splits)} split"
        raise _refusal(folder, task, cause, dataset.skipped)
    if not dataset.labels:
        raise _refusal(folder, task, "has no usable box in its annotations", dataset.skipped)

    taught = {index for example in dataset.splits["train"] for index in example.wanted_classes()}
    if empty := [label for index, label in enumerate(dataset.labels) if index not in taught]:
        needed = "readable image" if task == "classifier" else "box that is not marked difficult or crowd"
        where = " in the train split" if len(dataset.splits) > 1 else ""
        classes = "an empty class" if len(empty) == 1 else f"{len(empty)} empty classes"
        related = [
            each for each in dataset.skipped if empty[0] in Path(listing.composed(each.path)).parent.parts
        ]
        raise _refusal(folder, task, f"has {classes}, {listed(empty)}, with no {needed}{where}", related)

    if task == "classifier" and len(dataset.labels) == 1:
        cause = f"has a single class, {listed(dataset.labels)}, but a classifier needs two or more"
        subfolders = listing.contents(str(folder))[1]
        if len(subfolders) == 1 and len(listing.contents(subfolders[0])[1]) > 1:
            cause += f". If the classes are in '{subfolders[0]}', give that folder"
        raise _refusal(folder, task, cause)
    return dataset


def _why_empty(folder: Path, task: Task) -> str:
    if not any(map(decoding.is_image, listing.walk(str(folder)))):
        return f"has no images ({decoding.FORMATS})"
    if task == "classifier":
        return "has no readable images in subfolders, and a classifier needs a subfolder for each class"
    return "has no readable images with annotations in Create ML JSON, Pascal VOC XML or COCO JSON"


def _refusal(folder: Path, task: Task, cause: str, skipped: Sequence[Skipped] = ()) -> ValueError:
    sentences = [f"'{folder}' {cause}"]
    if skipped:
        more = f" (and {len(skipped) - 1} more)" if len(skipped) > 1 else ""
        sentences.append(f"Skipped '{skipped[0].path}'{more}: {skipped[0].reason}")
    is_annotated = detection.is_annotated(str(folder))
    if task == "classifier" and is_annotated:
        sentences.append("It has annotations of boxes, so it may be meant for a detector")
    elif task == "detector" and not is_annotated and _has_class_folders(folder):
        sentences.append("It has subfolders of images, so it may be meant for a classifier")
    return ValueError(". ".join(sentences))


def _has_class_folders(folder: Path) -> bool:
    parents = {Path(path).parent.name for path in find_images([folder])}
    return sum(split_names.of_folder(name) is None for name in parents) > 1
