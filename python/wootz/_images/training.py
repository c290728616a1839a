"""A run from a folder to a model and its report."""

import contextlib
import dataclasses
import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

from wootz._images import evaluation, folders, network, page, pretrained, splitting
from wootz._images.backbones import Backbone, SmallNet
from wootz._images.checkpoint import Checkpoint, State
from wootz._images.classifier import Classifier
from wootz._images.detector import Detector
from wootz._images.examples import Example, Task
from wootz._images.feature_file import FeatureFile
from wootz._images.feeding import Feeder
from wootz._images.loop import Loop
from wootz._images.options import NO_BACKBONE, USUAL_BACKBONE, Options
from wootz._images.progress import Progress
from wootz._images.recipe import SMALL_SIDE, Method, Recipe, typical_size
from wootz._images.resnet import ResNet
from wootz._images.results import Training, metric_of


@dataclasses.dataclass(frozen=True)
class _Plan:
    training: list[Example]
    validation: list[Example]
    recipe: Recipe
    backbone: Backbone
    method: Method
    steps: int

    def network_in_words(self) -> str:
        size = self.recipe.description
        return f"{self.backbone.name}, {self.method.value}, at {size.width}x{size.height}"


def train(task: Task, folder: Path, output: Path, options: Options) -> Training:
    _check_output(output)
    with Progress(options.quiet) as progress, contextlib.ExitStack() as held:
        dataset = folders.read_for_training(folder, task)
        progress.skipped(dataset.skipped)
        plan = _plan(task, dataset.labels, *splitting.split(dataset, task, options.seed), options)
        progress.note(
            f"{len(plan.training):,} images to train on and {len(plan.validation):,} to validate, "
            f"with {len(dataset.labels):,} labels. The network is {plan.network_in_words()}."
        )

        checkpoint = Checkpoint(
            output.with_name(f"{output.name}.checkpoint"), _settings(plan, folder, options)
        )
        held.enter_context(checkpoint.held())
        net, state = _start(plan, options, checkpoint, progress)
        features = None
        if net.extractor and plan.recipe.kept_views:
            features = FeatureFile(checkpoint.features, net.extractor.outputs[0].shape[-1] or 0)
            held.callback(features.close)

        feeder = Feeder(plan.recipe, plan.training, plan.validation, options.seed, net.extractor, features)
        loop = Loop(plan.recipe, net.trainee, feeder, state, checkpoint, progress)
        progress.begin(
            metric_of(task), plan.steps, state.position, len(plan.training) / plan.recipe.batch_size
        )
        validation = loop.run(plan.steps, stops_early=options.steps is None and options.epochs is None)
        assert state.best is not None

        model = net.joined(plan.recipe.description, options.device)
        model.save(output)
        unseen = dataset.splits.get("test")
        test = evaluation.evaluate_examples(model, unseen) if unseen else None
        found_late = [*feeder.unreadable.values(), *(test.skipped if test else [])]
        progress.skipped(found_late)
        training = Training(
            model=output,
            report=output.with_suffix(".html"),
            network=plan.network_in_words(),
            device=net.trainee.device,
            images=len(plan.training),
            rounds=state.rounds,
            best=state.best[0],
            stopped_early=state.position < plan.steps,
            validation=validation,
            test=test,
            skipped=[*dataset.skipped, *found_late],
        )
        page.write(training)
        checkpoint.clear()
    return training


def _check_output(output: Path) -> None:
    """Now, and not after an hour."""
    if output.suffix.lower() != ".wootz":
        raise ValueError(
            f"the output '{output}' must end in .wootz. `wootz convert` makes other formats of it"
        )
    if not output.absolute().parent.is_dir():
        raise ValueError(f"the output's folder '{output.parent}' does not exist")
    for path in (output, output.with_suffix(".html")):
        if path.is_dir():
            raise ValueError(f"'{path}' is a folder, and cannot be written: name another output")


def _plan(
    task: Task, labels: list[str], training: list[Example], validation: list[Example], options: Options
) -> _Plan:
    is_small = max(typical_size(training)) <= SMALL_SIDE
    name = options.backbone or (NO_BACKBONE if is_small else USUAL_BACKBONE)
    if name == NO_BACKBONE:
        method = Method.FROM_SCRATCH
    else:
        method = Method.FINE_TUNED if options.fine_tune else Method.FROZEN
    recipe: Recipe = (Classifier if task == "classifier" else Detector)(labels, training, method)
    if not options.flip:
        recipe.augmentation = recipe.augmentation._replace(flips=False)
    backbone = SmallNet(recipe.stages) if name == NO_BACKBONE else ResNet(pretrained.find(os.fspath(name)))
    steps = math.ceil(options.epochs * len(training) / recipe.batch_size) if options.epochs else options.steps
    return _Plan(training, validation, recipe, backbone, method, steps or recipe.steps)


def _start(
    plan: _Plan, options: Options, checkpoint: Checkpoint, progress: Progress
) -> tuple[network.Network, State]:
    if checkpoint.exists() and not (options.resume or options.restart):
        raise ValueError(
            f"'{checkpoint.folder}' holds a run that was stopped: `--resume` goes on with it, "
            "and `--restart` drops it"
        )
    net = network.build(plan.recipe, plan.backbone, plan.method, plan.steps, options.seed, options.device)
    if options.resume and checkpoint.exists():
        trainee, state = checkpoint.load(options.device)
        progress.note(f"Going on from step {state.position}.")
        return net._replace(trainee=trainee), state
    if options.resume:
        progress.note("There is no checkpoint, so this starts from the beginning.")
    checkpoint.clear()
    return net, State()


def _settings(plan: _Plan, folder: Path, options: Options) -> dict[str, object]:
    return {
        "the images": _digest([*plan.training, *plan.validation], folder),
        "the labels": plan.recipe.description.labels,
        "the network": plan.network_in_words(),
        "the steps": plan.steps,
        "the seed": options.seed,
        "the flips": options.flip,
    }


def _digest(examples: Sequence[Example], folder: Path) -> int:
    """Of names within the folder, so that it may move."""
    digest, root = 0, os.fspath(folder)
    for each in examples:
        facts = each.path.removeprefix(root).lstrip(os.sep), each.width, each.height, each.label
        boxes = b"".join(part.tobytes() for part in each.boxes or ())
        digest = zlib.crc32(ascii(facts).encode() + boxes, digest)
    return digest
