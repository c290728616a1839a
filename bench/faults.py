"""Times the slow-downs that users of TensorFlow have reported. Exits with 1 if Wootz has any.

tensorflow/tensorflow#38236: recurrent dropout makes an LSTM 25 times slower.
tensorflow/tensorflow#55455: a tiny GRU under a gradient tape is slower traced than eager.
Apple's forums: the legacy Adam has no kernel for float64; an epoch on constant tensors takes hours.
"""

import argparse
import sys

from contenders import WORKLOADS, add_rounds_option, conclude, drifts, take_turns

# The most that recurrent dropout may multiply the time of a step by.
DROPOUT_COST = 1.5
# What rounding may do to a loss, in float32 and in float64.
DRIFT, FLOAT64_DRIFT = 1e-3, 1e-12

# The last needs a process of its own, since it turns eager execution off and its memory counts.
SCRIPTS = ["fault_models.py", "constant_tensors.py"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_rounds_option(parser, default=1)
    rounds = parser.parse_args().rounds
    results = [
        pair for script in SCRIPTS for pair in take_turns(WORKLOADS / "synthetic" / script, [], rounds)
    ]
    stock = {theirs.name: theirs for theirs, _ in results}
    wootz = {ours.name: ours for _, ours in results}

    print(f"{'model':18} {'stock ms':>9} {'wootz ms':>9}")
    for theirs, ours in results:
        print(f"{ours.name:18} {theirs.ms:9.3f} {ours.ms:9.3f}")

    def follows_stock(name: str, drift: float) -> bool:
        return all(actual <= drift for actual in drifts(wootz[name], stock[name]))

    cost = wootz["recurrent_dropout"].ms / wootz["plain_lstm"].ms
    our_mb, their_mb = wootz["constant_tensors"].peak_mb, stock["constant_tensors"].peak_mb
    checks = {
        f"recurrent dropout takes {cost:.2f} times as long (at most {DROPOUT_COST})": cost <= DROPOUT_COST,
        "the traced GRU beats the eager one": wootz["traced_gru"].ms < wootz["eager_gru"].ms,
        "the traced GRU beats stock's": wootz["traced_gru"].ms < stock["traced_gru"].ms,
        "the float64 Adam gives stock's losses": follows_stock("float64_adam", FLOAT64_DRIFT),
        "the float64 Adam is as fast as stock's": wootz["float64_adam"].ms <= stock["float64_adam"].ms,
        "constant tensors give stock's losses": follows_stock("constant_tensors", DRIFT),
        f"constant tensors take {our_mb:.0f} MB (at most stock's {their_mb:.0f})": our_mb <= their_mb,
    }
    return conclude(checks)


if __name__ == "__main__":
    sys.exit(main())
