"""Trains on two cores among more busy processes than that. Exits with 1 if Wootz is slower than stock."""

import argparse
import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from contenders import STOCK, WOOTZ, WORKLOADS, Server, add_rounds_option, require_wootz

CORES = 2
# The trainings, which are all stock's or all Wootz's, and the busy loops beside them.
CROWDS = {"4 busy loops": (1, 4), "3 trainings": (3, 0)}

# It ends with its parent, however that ends.
BUSY_LOOP = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"


@contextlib.contextmanager
def busy_loops(count: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY_LOOP])).kill)
        yield


def step_ms(servers: Sequence[Server], name: str, is_wootz: bool) -> float:
    """Has the servers train at once, and returns the time of a step at their mean pace."""
    with ThreadPoolExecutor(len(servers)) as executor:
        runs = list(executor.map(lambda server: server.measure(name), servers))
    if is_wootz and not all(run.engine_calls for run in runs):
        sys.exit("the engine did not run")
    return len(runs) / sum(1 / run.ms for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="models of workloads/endurance/timed_models.py")
    add_rounds_option(parser, default=1)
    arguments = parser.parse_args()
    require_wootz()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    script, most_trainings = WORKLOADS / "endurance/timed_models.py", max(CROWDS.values())[0]
    failed = False
    contenders = [STOCK] * most_trainings + [WOOTZ.with_settings(WOOTZ_DEVICE="cpu")] * most_trainings
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(CORES) as executor:
        servers = list(
            executor.map(lambda contender: stack.enter_context(contender.serve(script)), contenders)
        )
        stock, wootz = servers[:most_trainings], servers[most_trainings:]
        print(f"{'model':14} {'crowd':14} {'stock ms':>9} {'wootz ms':>9} {'speed-up':>9}")
        for name in wootz[0].choose(arguments.names):
            step_ms(servers, name, False)  # They trace and compile.
            for crowd, (trainings, loops) in CROWDS.items():
                with busy_loops(loops):
                    turns = [
                        (step_ms(stock[:trainings], name, False), step_ms(wootz[:trainings], name, True))
                        for _ in range(arguments.rounds)
                    ]
                theirs, ours = map(min, zip(*turns, strict=True))
                verdict = "ok" if ours <= theirs else "MISSED"
                print(
                    f"{name:14} {crowd:14} {theirs:9.2f} {ours:9.2f} {theirs / ours:8.2f}x  {verdict}",
                    flush=True,
                )
                failed |= ours > theirs
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
