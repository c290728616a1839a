"""Times two slow-downs that users of TensorFlow have reported. Exits with 1 if Wootz has either.

tensorflow/tensorflow#38236: recurrent dropout makes an LSTM 25 times slower.
tensorflow/tensorflow#55455: a tiny GRU under a gradient tape is slower traced than eager.
"""

import argparse
import sys

from contenders import WORKLOADS, add_rounds_option, take_turns

# The most that recurrent dropout may multiply the time of a step by.
DROPOUT_COST = 1.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_rounds_option(parser, default=1)
    results = take_turns(WORKLOADS / "synthetic/fault_models.py", [], parser.parse_args().rounds)
    stock = {theirs.name: theirs.ms for theirs, _ in results}
    wootz = {ours.name: ours.ms for _, ours in results}

    print(f"{'model':18} {'stock ms':>9} {'wootz ms':>9}")
    for name in stock:
        print(f"{name:18} {stock[name]:9.3f} {wootz[name]:9.3f}")
    cost = wootz["recurrent_dropout"] / wootz["plain_lstm"]
    checks = {
        f"recurrent dropout takes {cost:.2f} times as long (at most {DROPOUT_COST})": cost <= DROPOUT_COST,
        "the traced GRU beats the eager one": wootz["traced_gru"] < wootz["eager_gru"],
        "the traced GRU beats stock's": wootz["traced_gru"] < stock["traced_gru"],
    }
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'MISSED':6} {claim}")
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
