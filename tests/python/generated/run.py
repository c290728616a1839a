"""Compares generated cases on stock TensorFlow and on both of Wootz's back ends.

    python tests/python/generated/run.py --kind graphs --seeds 0:500

It exits with 1 if a case differs, crashes or hangs. `cases.py` says what a case is.
"""

import argparse
import collections
import functools
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import cases
from judging import Verdict, judge
from support import Worker

KINDS = {"graphs": "graph_cases", "models": "model_cases"}
DEVICES = ("cpu", "gpu")
JITTERS = [cases.Jitter(salt, moves_round_numbers=salt > 3) for salt in range(1, 7)]
SETTINGS = {
    "stock": {"WOOTZ": "off"},
    "onednn": {"WOOTZ": "off", "TF_ENABLE_ONEDNN_OPTS": 1},
    "plain": {"WOOTZ": "off", "TF_ENABLE_ONEDNN_OPTS": 0, "_WOOTZ_TEST_PLAIN": 1},
    "cpu": {"WOOTZ": "on", "WOOTZ_DEVICE": "cpu"},
    "gpu": {"WOOTZ": "on", "WOOTZ_DEVICE": "gpu"},
}
# Asked only after a difference: where stock disagrees with itself, TensorFlow leaves the answer open.
SECOND_OPINIONS = {"onednn": "stock with oneDNN", "plain": "stock without oneDNN and Grappler"}
# The engine checks the GPU's first results itself, and would hide a fault by going on with the CPU's.
GPU_FAULTS = ("differ from the CPU's", "was lost")


class Runner:
    """Runs the cases of one module in long-lived workers, and counts the verdicts for each device."""

    def __init__(self, module, devices=DEVICES, timeout=300, second_opinions=SECOND_OPINIONS, **settings):
        self._module, self.timeout, self._second_opinions = module, timeout, second_opinions
        self._logs = tempfile.TemporaryDirectory()
        self._workers = {
            name: Worker(TF_CPP_MIN_LOG_LEVEL=1, **own, **settings) for name, own in SETTINGS.items()
        }
        if "gpu" in devices and not self._workers["gpu"].run(cases.has_gpu):
            devices = [device for device in devices if device != "gpu"]
        self.verdicts = {device: collections.Counter() for device in devices}
        # Only the cases in which the engine ran on that device, and so could have been wrong.
        self.engine_verdicts = {device: collections.Counter() for device in devices}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self._workers.values():
            worker.close()
        self._logs.cleanup()

    def check(self, seed):
        """Gives a verdict and its reason for each device."""
        names = ["stock", *self.verdicts]
        for name in names:
            self._submit(name, seed)
        outcomes = {name: self._outcome(name) for name in names}
        again = functools.cache(lambda name, jitter: self._submit(name, seed, jitter) or self._outcome(name))
        findings = {device: self._judge(device, outcomes, again) for device in self.verdicts}
        for device, (verdict, _) in findings.items():
            self.verdicts[device][verdict] += 1
            if isinstance(outcomes[device], cases.Outcome) and outcomes[device].calls[device]:
                self.engine_verdicts[device][verdict] += 1
        return findings

    def describe(self, seed):
        return self._workers["stock"].run(cases.describe, self._module, seed)

    def summary(self):
        lines = []
        for device, verdicts in self.verdicts.items():
            ran = self.engine_verdicts[device]
            lines.append(f"{device}: {verdicts.total()} cases; the engine ran there in {ran.total()}")
            lines += [f"  {verdicts[v]:6} {v.value} ({ran[v]} in the engine)" for v in Verdict if verdicts[v]]
        return "\n".join(lines)

    def _log(self, name):
        return Path(self._logs.name, name)

    def _submit(self, name, seed, jitter=None):
        self._log(name).write_text("")
        self._workers[name].submit(cases.perform, self._module, seed, self._log(name), jitter)

    def _outcome(self, name):
        """Gives an Outcome, or else the last words of the worker, which starts again for the next case."""
        try:
            return self._workers[name].result(self.timeout)
        except TimeoutError:
            return f"no answer in {self.timeout} seconds"
        except (EOFError, ConnectionError):
            return f"the process died\n{self._log(name).read_text(errors='replace')[:1500]}"

    def _judge(self, device, outcomes, again):
        ours, stock = outcomes[device], outcomes["stock"]
        if isinstance(stock, str):
            return Verdict.STOCK_BROKE, stock
        if isinstance(ours, str):
            return Verdict.BROKE, ours
        for line in self._log(device).read_text(errors="replace").splitlines():
            if any(words in line for words in GPU_FAULTS):
                return Verdict.DIFFERENT, line
        verdict, reason = _judge_with_jitter(ours, stock, JITTERS, functools.partial(again, "stock"))
        for name, words in self._second_opinions.items():
            if verdict is Verdict.DIFFERENT and not isinstance(other := again(name, None), str):
                opinion, _ = _judge_with_jitter(ours, other, JITTERS[::3], functools.partial(again, name))
                if opinion is not Verdict.DIFFERENT:
                    return Verdict.LIKE_OTHER_STOCK, f"{reason}\nAgainst {words}: {opinion.value}"
        if stock.error == NotImplementedError.__name__ and not ours.error:
            return Verdict.STOCK_LACKS, stock.details
        return verdict, reason


def _judge_with_jitter(ours, stock, jitters, run_with):
    """Runs stock again only while the outcomes differ in their values."""
    verdict, reason = judge(ours, stock)
    jittered = []
    for jitter in jitters:
        if (
            verdict is not Verdict.DIFFERENT
            or not stock.results
            or ours.results.keys() != stock.results.keys()
        ):
            break
        outcome = run_with(jitter)
        if isinstance(outcome, str) or outcome.error:
            return verdict, f"{reason}\nand stock fails with jitter: {getattr(outcome, 'details', outcome)}"
        jittered.append(outcome)
        verdict, reason = judge(ours, stock, jittered)
    return verdict, reason


def seeds_of(text):
    seeds = []
    for part in text.split(","):
        first, _, end = part.partition(":")
        seeds += range(int(first), int(end) if end else int(first) + 1)
    return seeds


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kind", choices=KINDS, required=True)
    parser.add_argument("--seeds", type=seeds_of, required=True, help="such as 0:500 or 7,12,30:40")
    parser.add_argument("--devices", choices=DEVICES, nargs="+", default=DEVICES)
    parser.add_argument("--timeout", type=float, default=300, help="seconds after which a case has hung")
    parser.add_argument("--verbose", action="store_true", help="describe every case, not only the failures")
    options = parser.parse_args(arguments)
    failed = []
    with Runner(KINDS[options.kind], options.devices, options.timeout) as runner:
        if not runner.verdicts:
            parser.error("there is no Vulkan device")
        for count, seed in enumerate(options.seeds, 1):
            findings = runner.check(seed)
            for device, (verdict, reason) in findings.items():
                if options.verbose or verdict not in (Verdict.SAME, Verdict.SAME_ERROR):
                    print(f"seed {seed} on {device}: {verdict.value}\n{reason}".rstrip(), flush=True)
            has_failed = any(verdict.is_failure for verdict, _ in findings.values())
            if has_failed or options.verbose:
                print(runner.describe(seed), end="\n\n", flush=True)
            if has_failed:
                failed.append(seed)
            if count % 100 == 0:
                print(f"{count} of {len(options.seeds)} done, {len(failed)} failed", flush=True)
        print(runner.summary())
    if failed:
        seeds = ",".join(map(str, failed))
        print(f"To repeat the failures: python {__file__} --kind {options.kind} --seeds {seeds}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
