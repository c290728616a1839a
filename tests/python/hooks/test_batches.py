"""`fit` gives a step the batches that stock Keras does: their rows, order, types and nesting."""

import collections
import warnings
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from recording import dense_model, error_class, numbers

ROWS = np.arange(22, dtype="float32")[:, None]
Pair = collections.namedtuple("Pair", "left right")


class Spy(keras.Model):
    """Does nothing with its batches but keep them."""

    def __init__(self, **options):
        super().__init__()
        self.seen = seen = collections.deque()
        self.keep = lambda layout, *leaves: seen.append((layout, [np.array(leaf) for leaf in leaves]))
        self.compile(**options)

    def train_step(self, data):
        layout = repr(tf.nest.map_structure(lambda leaf: None if leaf is None else leaf.dtype.name, data))
        tf.numpy_function(self.keep, [layout, *(x for x in tf.nest.flatten(data) if x is not None)], [])
        return {"loss": tf.constant(0.0)}

    test_step = train_step


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return ROWS[index * 8 : index * 8 + 8], ROWS[index * 8 : index * 8 + 8] * 2


def _pandas_case():
    import pandas as pd

    return {"x": pd.DataFrame({"a": ROWS[:, 0].astype("float64"), "b": range(22)}), "y": pd.Series(range(22))}


CASES = {
    "in order": lambda: {"x": ROWS, "y": -ROWS, "shuffle": False},
    "shuffled": lambda: {"x": ROWS, "y": -ROWS},
    "shuffled in batches": lambda: {"x": ROWS, "shuffle": "batch"},
    "whole batches": lambda: {"x": ROWS[:20], "y": ROWS[:20]},
    "many batches": lambda: {"x": [numbers(421, 3), numbers(421) > 0], "batch_size": 6, "epochs": 1},
    "many in order": lambda: {"x": {"a": np.arange(135, dtype="uint16")}, "batch_size": 2, "shuffle": False},
    "one short batch": lambda: {"x": ROWS[:3], "y": ROWS[:3]},
    "nested": lambda: {
        "x": {"b": ROWS, "a": [ROWS + 1, ROWS + 2]},
        "y": [ROWS, -ROWS],
        "sample_weight": ROWS,
    },
    "list": lambda: {"x": [ROWS, -ROWS]},
    "named tuple": lambda: {"x": Pair(ROWS, -ROWS), "y": ROWS},
    "ordered dictionary": lambda: {"x": collections.OrderedDict(b=ROWS, a=-ROWS), "y": ROWS},
    "None": lambda: {"x": [ROWS, None], "y": ROWS},
    "types": lambda: {"x": [ROWS.astype(kind) for kind in ("float64", "float16", "int64", "uint8", "bool")]},
    "strided": lambda: {"x": np.asfortranarray(numbers(44, 3))[::-2], "y": np.broadcast_to(1, (22, 2))},
    "tensors": lambda: {"x": tf.constant(ROWS, tf.float64), "y": tf.range(22)},
    "text": lambda: {"x": np.array([str(row) for row in range(22)], object), "y": ROWS},
    "pandas": _pandas_case,
    "class weights": lambda: {"x": ROWS, "y": np.arange(22) % 2, "class_weight": {0: 0.5, 1: 3.0}},
    "few steps": lambda: {"x": ROWS, "steps_per_epoch": 2},
    "too many steps": lambda: {"x": ROWS, "steps_per_epoch": 7},
    "size from steps": lambda: {"x": ROWS, "batch_size": None, "steps_per_epoch": 3},
    "late start": lambda: {"x": ROWS, "initial_epoch": 2},
    "validation split": lambda: {"x": ROWS, "y": -ROWS, "validation_split": 0.3, "validation_freq": 2},
    "validation data": lambda: {
        "x": ROWS,
        "validation_data": (ROWS, -ROWS, ROWS),
        "validation_batch_size": 3,
        "validation_steps": 2,
    },
    "dataset": lambda: {"x": tf.data.Dataset.from_tensor_slices((ROWS, ROWS)).shuffle(22).batch(5)},
    "dataset of unknown size": lambda: {"x": tf.data.Dataset.range(22).filter(lambda x: x > 3).batch(5)},
    "generator": lambda: {
        "x": ((ROWS[: n % 4 + 1], -ROWS[: n % 4 + 1]) for n in range(9)),
        "steps_per_epoch": 3,
    },
    "PyDataset": lambda: {"x": Batches()},
}


def batches_seen(case, **compile_options):
    model = Spy(**compile_options)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        for _ in range(2):
            model.fit(**{"batch_size": 5, "epochs": 3, "verbose": 0} | CASES[case]())
    said = [str(warning.message) for warning in caught if warning.category is UserWarning]
    later_draws = [tf.random.uniform([2]).numpy(), keras.random.normal([2]).numpy(), np.random.rand(2)]
    return list(model.seen), said, later_draws


@pytest.mark.parametrize("case", CASES)
def test_batches_are_those_of_stock(twins, case):
    if case == "pandas":
        pytest.importorskip("pandas")
    if case == "None" and not hasattr(keras.Model, "_autoconvert_optionals"):
        pytest.skip("this Keras refuses None among the inputs")
    seen, _, _ = twins.compare(batches_seen, case, tolerance=0)
    assert seen


def order_after_reseeding():
    model = Spy()
    for seed in (1, 2, 1):
        keras.utils.set_random_seed(seed)
        model.fit(ROWS, batch_size=22, epochs=2, verbose=0)
    return list(model.seen)


def test_the_order_follows_a_new_seed(twins):
    twins.compare(order_after_reseeding, tolerance=0)


def unseeded_orders():
    tf.random.set_seed(None)
    model = Spy()
    for _ in range(2):
        model.fit(ROWS, batch_size=22, epochs=2, verbose=0)
    orders = [tuple(leaves[0].ravel()) for _, leaves in model.seen]
    return len(set(orders)), [sorted(order) for order in orders]


def test_without_a_seed_the_order_changes_as_often_as_on_stock(twins):
    twins.compare(unseeded_orders, tolerance=0)


def batches_while_a_callback_writes():
    model, rows = Spy(), ROWS.copy()
    spoil = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: rows.fill(0))
    model.fit(rows, None, 11, 2, 0, [spoil], shuffle=False)
    return list(model.seen)


def test_writing_to_the_arrays_does_not_reach_a_running_fit(twins):
    twins.compare(batches_while_a_callback_writes, tolerance=0)


def pipelines_started():
    model = dense_model()
    with mock.patch.object(tf.data.Dataset, "zip", wraps=tf.data.Dataset.zip) as zip_datasets:
        model.fit(ROWS, ROWS, validation_split=0.5, shuffle=False, verbose=0)
        model.evaluate(ROWS, ROWS, verbose=0)
        model.predict(ROWS, verbose=0)
    return zip_datasets.call_count


def test_arrays_need_no_pipeline(twins):
    assert twins.run(pipelines_started) == (4, 0)


def errors_for_bad_data():
    def fit(*args, **kwargs):
        return error_class(lambda: dense_model().fit(*args, verbose=0, **kwargs))

    def failing():
        yield from [(ROWS, ROWS)] * 3
        raise KeyError("no more")

    return [
        fit(ROWS, ROWS[:5]),
        fit(ROWS, ROWS, batch_size=2.5),
        fit(ROWS, np.array([object()] * 22)),
        fit(ROWS, ROWS, sample_weight=ROWS, class_weight={0: 1.0}),
        fit("rows"),
        fit(failing()),
        error_class(lambda: dense_model().predict(ROWS[:0], verbose=0)),
    ]


def test_bad_data_raise_what_they_do_on_stock(twins):
    twins.compare(errors_for_bad_data)
