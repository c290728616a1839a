"""The page with which a training ends: one HTML file that needs no script and no network."""

import math
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path

from wootz import _files
from wootz._images import charts, page_tables
from wootz._images.charts import COLORS, Curve
from wootz._images.examples import Skipped, Task
from wootz._images.markup import Content, Markup, image, name, tag
from wootz._images.page_tables import remark
from wootz._images.phrases import counted, duration_text, metric_name, score_text
from wootz._images.results import Evaluation, Mistake, Training
from wootz._images.thumbnails import thumbnail

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_MOST_MISTAKES: dict[Task, int] = {"classifier": 24, "detector": 12}


def write(training: Training) -> None:
    """Writes `training.report`. A failure leaves the file that was there."""
    with _files.replacing(training.report) as draft:
        draft.write_text(_page(training), encoding="utf-8")


def _page(training: Training) -> str:
    split, evaluation = ("test", training.test) if training.test else ("validation", training.validation)
    style = resources.files("wootz._images").joinpath("page.css").read_text(encoding="utf-8")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{training.model.name}: training report"),
        tag("style", Markup(style)),
    )
    body = tag(
        "body",
        _summary(training),
        _section("Training", _history(training)),
        _section(f"Classes, on the {split} images", _classes(evaluation)),
        _section(f"Worst mistakes, on the {split} images", _mistakes(evaluation)),
        _skipped(training.skipped),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en').source}\n"


def _section(heading: str, content: Content) -> Markup:
    return tag("section", tag("h2", heading), content)


def _summary(training: Training) -> Markup:
    validation, test = training.validation, training.test
    last = (training.rounds or [training.best])[-1]
    kind = "Image classifier" if validation.task == "classifier" else "Object detector"
    facts: dict[str, Content] = {
        "Network": name(training.network),
        "Device": name(training.device),
        "Trained on": counted(training.images, "image"),
        "Time": duration_text(last.seconds),
        "Best step": f"{training.best.step:,} of {last.step:,}",
        "Stopped early": "yes" if training.stopped_early else "no",
    }
    return tag(
        "header",
        tag("h1", name(training.model.name)),
        remark(f"{kind} of {counted(len(validation.classes), 'class', 'classes')}"),
        tag(
            "div",
            _headline("Test", test, "unseen by training and early stopping") if test else None,
            _headline("Validation", validation, "which chose the best step"),
            tag("dl", ((tag("dt", key), tag("dd", value)) for key, value in facts.items()), class_="card"),
            class_="summary",
        ),
    )


def _headline(split: str, evaluation: Evaluation, role: str) -> Markup:
    return tag(
        "div",
        tag("h3", f"{split} {metric_name(evaluation.metric)}"),
        tag("strong", score_text(evaluation.metric, evaluation.score)),
        remark(f"on {counted(evaluation.images, 'image')}, {role}"),
        class_="card headline",
    )


def _history(training: Training) -> Markup:
    rounds, best, metric = training.rounds, training.best.step, training.validation.metric
    steps = [each.step for each in rounds]
    losses = {
        "training": Curve([each.loss for each in rounds], COLORS[0]),
        "validation": Curve([each.validation_loss for each in rounds], COLORS[1]),
    }
    score = Curve([each.score for each in rounds], COLORS[1])
    best_key = tag("li", "best step", class_="best")
    has_gaps = not all(math.isfinite(each.loss + each.validation_loss) for each in rounds)
    return tag(
        "div",
        _chart(
            "Loss",
            charts.losses(steps, list(losses.values()), best),
            [*(_key(curve.color, split) for split, curve in losses.items()), best_key],
            "Losses that were not finite are left out." if has_gaps else None,
        ),
        _chart(
            f"Validation {metric_name(metric)}",
            charts.scores(steps, score, best, as_percent=metric == "accuracy"),
            [_key(score.color, "validation"), best_key],
        ),
        class_="pair",
    )


def _chart(title: str, svg: str, keys: Iterable[Markup], explanation: str | None = None) -> Markup:
    return tag(
        "div",
        tag("h3", title),
        explanation and remark(explanation),
        image("image/svg+xml", svg.encode(), f"Chart: {title}"),
        tag("ul", keys, class_="legend"),
        class_="card chart",
    )


def _key(color: str, label: str) -> Markup:
    return tag("li", name(label), style=f"--color:{color}")


def _classes(evaluation: Evaluation) -> Markup:
    if evaluation.confusion is None:
        overview = _precision_by_recall(evaluation)
    else:
        matrix = page_tables.confusion(evaluation.confusion, [each.label for each in evaluation.classes])
        overview = tag("div", tag("h3", "Confusion matrix"), matrix, class_="card matrix")
    figures = tag("div", tag("h3", "Each class"), page_tables.classes(evaluation), class_="card")
    return tag("div", overview, figures, class_="pair")


def _precision_by_recall(evaluation: Evaluation) -> Markup:
    classes, explanation = evaluation.classes, None
    shown = [index for index, each in enumerate(classes) if each.count]
    if len(shown) > len(COLORS):
        explanation = f"The {len(COLORS)} weakest of {len(shown):,} classes."
        shown.sort(key=lambda index: page_tables.weakness(classes[index]))
    colors = dict(zip(shown, COLORS, strict=False))
    curves = [Curve(evaluation.curves[index], color) for index, color in colors.items()]
    keys = [_key(color, classes[index].label) for index, color in colors.items()]
    return _chart("Precision and recall", charts.precision_by_recall(curves), keys, explanation)


def _mistakes(evaluation: Evaluation) -> Content:
    task = evaluation.task
    if not evaluation.mistakes:
        return remark("There were none.")
    labels = [each.label for each in evaluation.classes]
    pictures = (_mistake(each, task, labels) for each in evaluation.mistakes[: _MOST_MISTAKES[task]])
    key = remark("Solid boxes are predicted. Dashed ones are true, and have a white tag if missed.")
    return key if task == "detector" else None, tag("div", pictures, class_=f"mistakes {task}")


def _mistake(mistake: Mistake, task: Task, labels: Sequence[str]) -> Markup:
    file, jpeg = Path(mistake.path).name, thumbnail(mistake, task, labels)
    picture = image("image/jpeg", jpeg, file) if jpeg else tag("div", "No longer readable", class_="gone")
    lines: list[Content]
    if task == "detector":
        lines = [f"{counted(len(mistake.truth), 'true box', 'true boxes')}, {len(mistake.found):,} predicted"]
    else:
        lines = [tag("b", name(each.label)) for each in mistake.truth[:1]]
        for guess in mistake.found[:1]:
            lines += [("taken for ", tag("b", name(guess.label))), f"{guess.confidence:.0%} sure"]
    caption = (tag("p", each) for each in lines), tag("p", name(file), class_="file", title=mistake.path)
    return tag("figure", picture, tag("figcaption", caption), class_="card")


def _skipped(items: Sequence[Skipped]) -> Content:
    if not items:
        return None
    table = tag("div", page_tables.skipped(items), class_="card")
    return _section(f"Skipped: {counted(len(items), 'item')}", table)
