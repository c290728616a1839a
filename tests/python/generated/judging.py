"""Decides whether two outcomes of a case agree, with tolerances that follow from its conditioning."""

import enum

import numpy as np

ULP = 2.0**-23
# A few runs with jitter show the size of the rounding noise, but not its tail.
NOISE_MARGIN = 16
# A result that rounding may move by more than this share of its size proves nothing.
LARGEST_USEFUL_TOLERANCE = 1e-2


class Verdict(enum.Enum):
    """From the best to the worst."""

    SAME = "same values"
    SAME_ERROR = "same class of error"
    ILL_CONDITIONED = "too ill-conditioned to judge"
    LIKE_OTHER_STOCK = "stock disagrees with itself"
    STOCK_LACKS = "stock has no kernel for it"
    STOCK_BROKE = "stock crashed or hung"
    DIFFERENT = "DIFFERENT"
    BROKE = "CRASHED OR HUNG"

    @property
    def is_failure(self):
        return self in (Verdict.DIFFERENT, Verdict.BROKE)


def judge(ours, stock, jittered=()):
    """Gives a verdict and its reason. `jittered` holds outcomes of stock, which widen the tolerances."""
    if ours.error != stock.error:
        reason = f"{ours.error or 'no error'}, but on stock {stock.error or 'no error'}"
        return Verdict.DIFFERENT, f"{reason}\n{ours.details}{stock.details}"
    if stock.error:
        return Verdict.SAME_ERROR, stock.details
    if ours.results.keys() != stock.results.keys() or not stock.results:
        return Verdict.DIFFERENT, f"only here: {_extra(ours, stock)}; only on stock: {_extra(stock, ours)}"
    reasons = {Verdict.DIFFERENT: [], Verdict.ILL_CONDITIONED: [], Verdict.SAME: []}
    for name, expected in stock.results.items():
        others = [outcome.results.get(name) for outcome in jittered]
        verdict, reason = _judge_array(ours.results[name], expected, others)
        reasons[verdict].append(f"{name}: {reason}")
    for verdict in (Verdict.DIFFERENT, Verdict.ILL_CONDITIONED):
        if reasons[verdict]:
            return verdict, "\n".join(reasons[verdict][:4])
    has_error = any(result.dtype.kind == "U" for result in stock.results.values())
    return Verdict.SAME_ERROR if has_error else Verdict.SAME, ""


def _extra(outcome, other):
    extra = {name: array for name, array in outcome.results.items() if name not in other.results}
    return [f"{name}: {array}" if array.dtype.kind == "U" else name for name, array in extra.items()][:3]


def _is_like(array, expected):
    return array is not None and (array.dtype, array.shape) == (expected.dtype, expected.shape)


def _judge_array(actual, expected, jittered):
    if not all(_is_like(other, expected) for other in jittered):
        return Verdict.ILL_CONDITIONED, "jitter changes its shape"
    if not _is_like(actual, expected):
        ours, stock = (a if a.dtype.kind == "U" else f"{a.dtype}{list(a.shape)}" for a in (actual, expected))
        return Verdict.DIFFERENT, f"{ours}, but on stock {stock}"
    error, size = _distance(actual, expected), _size(expected)
    # Some roundings of the element or of a usual one, and a few of a term near 1.
    tight = 32 * ULP * size + 4 * ULP
    if (error <= tight).all():
        return Verdict.SAME, ""
    noise = np.max([np.zeros(error.shape), *(_distance(other, expected) for other in jittered)], axis=0)
    tolerance = tight + NOISE_MARGIN * np.maximum(noise, noise.mean())
    if (error > tolerance).any():
        return Verdict.DIFFERENT, _first(error > tolerance, actual, expected)
    unjudged = (error > tight) & (tolerance > tight + LARGEST_USEFUL_TOLERANCE * size)
    if unjudged.any():
        return Verdict.ILL_CONDITIONED, _first(unjudged, actual, expected)
    return Verdict.SAME, ""


def _distance(actual, expected):
    """Is infinite where integers differ, or where NaN or infinity is on one side only."""
    if expected.dtype.kind != "f":
        return np.where(actual == expected, 0, np.inf)
    with np.errstate(invalid="ignore"):
        distance = np.abs(actual.astype("float64") - expected)
    is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(is_same, 0, np.where(np.isnan(distance), np.inf, distance))


def _size(array):
    """Each element's magnitude plus the median one, since the error of a sum follows its terms."""
    if array.dtype.kind != "f":
        return np.zeros(array.shape)
    magnitude = np.where(np.isfinite(array), np.abs(array), 0).astype("float64")
    return magnitude + (np.median(magnitude[magnitude > 0]) if magnitude.any() else 0)


def _first(is_wrong, actual, expected):
    index = tuple(int(i) for i in np.argwhere(is_wrong)[0])
    return (
        f"{is_wrong.sum()} of {list(expected.shape)} differ; "
        f"at {list(index)} is {actual[index]!s}, but on stock {expected[index]!s}"
    )
