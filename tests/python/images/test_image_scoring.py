"""Suppression and scoring, against figures worked out on paper and against plain loops."""

import numpy as np
import pytest

from wootz._images import scoring, suppression
from wootz._images.examples import Boxes, Example
from wootz._images.results import ClassFigures, Finding

SIDE = 128  # A power of two, so that a box's fractions are exact.
A, B, C, ELSEWHERE = (0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10), (60, 60, 70, 70)


def outputs_of(detections, classes=3):
    """Each detection is a class, a score and a box, and gets a cell of its own."""
    scores = np.zeros((len(detections), classes), np.float32)
    for cell, (index, score, _) in enumerate(detections):
        scores[cell, index] = score
    return scores, np.array([box for _, _, box in detections], np.float32).reshape(-1, 4) / SIDE


def detect(detections, confidence=0.3, size=(SIDE, SIDE)):
    found = suppression.detect(*outputs_of(detections), size, confidence).findings("abc")
    return [(each.label, each.box) for each in found]


def score(*images):
    """Each image is its truth, as a class, a box and whether it is ignored, and its detections."""
    scorer = scoring.scorer("detector", ["a", "b", "c"])
    for number, (truth, detections) in enumerate(images):
        boxes = Boxes(
            np.array([each[1] for each in truth], np.float32).reshape(-1, 4),
            np.array([each[0] for each in truth], np.int32),
            np.array([each[2] for each in truth], bool),
        )
        example = Example(str(number), SIDE, SIDE, False, boxes=boxes)
        scorer.add([example], [output[None] for output in outputs_of(detections)])
    return scorer.result([])


def test_suppression_is_greedy_and_within_a_class():
    # Neighbours overlap by 7/13, and the first and the third by 4/16.
    first, second, third = ((left, 0, left + 10, 10) for left in (0, 3, 6))
    detections = [(0, 0.7, third), (0, 0.9, first), (0, 0.8, second), (1, 0.6, first), (2, 0.29, B)]
    assert detect(detections) == [("a", first), ("a", third), ("b", first)]


def test_boxes_are_scaled_and_clipped_and_empty_ones_dropped():
    useless = [(130, 0, 140, 10), (10, 10, 5, 20), (np.nan, 0, 10, 10)]
    detections = [(0, 0.9, (-8, 64, 64, np.inf)), (0, np.nan, A), *((1, 0.8, box) for box in useless)]
    assert detect(detections, size=(400, 100)) == [("a", (0, 50, 200, 100))]


def test_a_cell_that_is_no_peak_is_never_a_detection():
    assert detect([(0, 0.001, A), (0, 0, B)], confidence=0) == [("a", A)]


def test_only_the_most_confident_detections_are_kept():
    boxes = [(x, y, x + 1, y + 1) for x in range(40) for y in range(40)]
    found = detect([(0, 1 - place / 4000, box) for place, box in enumerate(boxes)])
    assert found == [("a", box) for box in boxes[: suppression.MOST_DETECTIONS]]


def test_average_precision_is_the_area_under_the_best_precisions():
    # Right, wrong, wrong, right, right, of 4 boxes. The precisions at the hits are 1, 2/4 and 3/5, and the
    # second is raised to the third: (1 + 0.6 + 0.6) / 4.
    result = score(
        ([(0, A, False), (0, B, False)], [(0, 0.9, A), (0, 0.7, ELSEWHERE), (0, 0.2, B)]),
        ([(0, A, False), (0, C, False)], [(0, 0.6, A)]),
        ([], [(0, 0.8, A)]),
    )
    assert (result.images, result.score) == (3, pytest.approx(0.55))
    assert result.classes[0] == ClassFigures("a", 4, 2 / 4, 2 / 4, pytest.approx(0.55))
    np.testing.assert_allclose(result.curves[0], [1] * 26 + [0.6] * 50 + [0] * 25)
    assert [mistake.path for mistake in result.mistakes] == ["0", "1", "2"]
    assert result.mistakes[0].truth == [Finding("a", 1, A), Finding("a", 1, B)]
    assert [each.box for each in result.mistakes[0].found] == [A, ELSEWHERE]


def test_a_box_is_found_once_by_half_its_area_and_in_its_own_class():
    halves = [(0, 0.9, (0, 0, 5, 10)), (0, 0.8, (5, 0, 10, 10))]
    result = score(([(0, A, False), (1, B, False)], [*halves, (1, 0.9, (20, 0, 24.9, 10)), (2, 0.9, B)]))
    assert result.classes == [("a", 1, 0.5, 1, 1), ("b", 1, 0, 0, 0), ("c", 0, 0, None, None)]
    assert result.score == 0.5  # The class that has no boxes is no part of the mean.


def test_an_ignored_box_is_neither_right_nor_wrong():
    result = score(([(0, A, True), (0, B, False), (0, C, True)], [(0, 0.9, A), (0, 0.8, B)]))
    assert (result.classes[0], result.mistakes) == (("a", 1, 1, 1, 1), [])


@pytest.mark.parametrize("order", [1, -1])
def test_equal_confidences_count_together(order):
    images = [([(0, A, False)], [(0, 0.5, A)]), ([], [(0, 0.5, A)])]
    assert score(*images[::order]).score == 0.5


def test_finding_nothing_scores_zero():
    result = score(([(0, A, False)], []))
    assert (result.score, result.classes[0], result.curves[0].max()) == (0, ("a", 1, None, 0, 0), 0)


def plain_iou(a, b):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def plain_average_precision(images, index):
    verdicts, count = [], 0
    for truth, detections in images:
        boxes = [each for each in truth if each[0] == index]
        count += sum(not ignored for _, _, ignored in boxes)
        kept, taken = [], set()
        for _, confidence, box in sorted((each for each in detections if each[0] == index), reverse=True):
            if any(plain_iou(box, other) > 0.5 for other in kept):
                continue
            kept.append(box)
            overlaps = [plain_iou(box, each[1]) for each in boxes]
            if max(overlaps, default=0) < 0.5:
                verdicts.append((confidence, False))
            elif not boxes[best := np.argmax(overlaps)][2]:
                verdicts.append((confidence, best not in taken))
                taken.add(best)
    hits = [is_hit for _, is_hit in sorted(verdicts, reverse=True)]
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return sum(precisions[rank:].max() for rank in np.flatnonzero(hits)) / count


def test_crowded_images_score_as_by_plain_loops():
    random = np.random.default_rng(0)
    confidences = iter(0.02 + random.permutation(970) / 1000)

    def crowd(count):
        starts = random.integers(14, size=(count, 2))
        corners = np.hstack([starts, starts + random.integers(10, 20, size=(count, 2))])
        return zip(random.integers(3, size=count), corners.tolist(), strict=True)

    images = [
        (
            [(index, box, random.random() < 0.2) for index, box in crowd(8)],
            [(index, next(confidences), box) for index, box in crowd(30)],
        )
        for _ in range(30)
    ]
    result = score(*images)
    expected = [plain_average_precision(images, index) for index in range(3)]
    assert [each.ap50 for each in result.classes] == pytest.approx(expected)
    assert min(expected) > 0.05
    assert len(result.mistakes) == scoring.MOST_MISTAKES


def classify(labels, probabilities):
    scorer = scoring.scorer("classifier", ["a", "b", "c"])
    examples = [Example(str(number), 1, 1, False, label) for number, label in enumerate(labels)]
    for batch in (slice(2), slice(2, None)):
        scorer.add(examples[batch], [np.array(probabilities[batch], np.float32)])
    return scorer.result([])


def test_a_classifier_has_a_row_for_each_true_class():
    result = classify([0, 0, 0, 1], [[1, 0, 0], [0.25, 0.75, 0], [0, 1, 0], [0, 1, 0]])
    assert (result.images, result.score) == (4, 0.5)
    assert result.confusion.tolist() == [[1, 2, 0], [0, 1, 0], [0, 0, 0]]
    assert [each[:4] for each in result.classes] == [
        ("a", 3, 1, 1 / 3),
        ("b", 1, 1 / 3, 1),
        ("c", 0, None, None),
    ]
    truth = [Finding("a", 1)]
    assert result.mistakes == [("2", truth, [Finding("b", 1)]), ("1", truth, [Finding("b", 0.75)])]


def test_only_the_most_confident_mistakes_are_kept():
    confidences = 0.6 + np.random.default_rng(0).permutation(100) / 1000
    result = classify([0] * 100, [[1 - each, each, 0] for each in confidences])
    worst = np.argsort(-confidences)[: scoring.MOST_MISTAKES]
    assert [int(mistake.path) for mistake in result.mistakes] == worst.tolist()
