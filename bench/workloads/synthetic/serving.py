"""Lets a sweep, or a person, choose which of a script's models it measures."""

import collections
import json
import sys

import keras


def serve(cases, measure_case):
    """Measures the cases named as arguments. With none, lists them and takes names from standard input."""
    if not sys.argv[1:]:
        print(json.dumps({"models": list(cases)}), flush=True)
    for name in sys.argv[1:] or map(str.strip, sys.stdin):
        keras.utils.clear_session()
        keras.utils.set_random_seed(1)
        before = count_declined()
        measure_case(name, cases[name]())
        declined = collections.defaultdict(list)
        for reason, op in sorted(count_declined() - before):
            declined[reason].append(op)
        print(json.dumps({"declined": declined}), flush=True)


def count_declined():
    rows = sys.modules["wootz"].report()["left_to_tensorflow"] if "wootz" in sys.modules else []
    return collections.Counter({(row["reason"], row["op"]): row["count"] for row in rows})
