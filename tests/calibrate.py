"""Judge the zoo over many seeds, and measure how far sound and faulty layers lie apart.

python -m tests.calibrate --seeds 20
"""

import argparse
import statistics
import sys
from collections import defaultdict

from conformance.core.policies import MIXED_POLICIES
from conformance.results.cells import FAIL
from tests.support import grading
from tests.zoo.keras2 import ENTRIES, SOUND, discontinuous, kinds


class Separation:
    """Parity's worst error over budget in each cell, by group of layers and policy."""

    def __init__(self):
        self._ratios = defaultdict(list)

    def add(self, group, target, found, policies=MIXED_POLICIES):
        for policy in policies:
            parity = found["parity", policy]
            tensors = parity.measurements.get("tensors", [])
            # In a failed cell, the first tensor is the worst of those whose excess recurred.
            ratios = [_ratio(t) for t in (tensors[:1] if parity.status == FAIL else tensors)]
            if ratios:
                self._ratios[group, policy].append((max(ratios), target.name))

    def rows(self):
        yield "| Layers | Policy | Cells | Least | Median | Most | Above 1 | Nearest the line |"
        yield "|---|---|---|---|---|---|---|---|"
        for (group, policy), cells in sorted(self._ratios.items()):
            ratios = sorted(ratio for ratio, _ in cells)
            figures = (f"{x:.3g}" for x in (ratios[0], statistics.median(ratios), ratios[-1]))
            nearest = (min if group.startswith("faulty") else max)(cells)[1]
            above = sum(ratio > 1 for ratio in ratios)
            columns = (group, policy, len(cells), *figures, above, nearest)
            yield f"| {' | '.join(map(str, columns))} |"


def _ratio(tensor):
    error, budget = tensor["error"], tensor["budget"]
    return error / budget if budget else float("inf") if error else 0.0


def mistakes_at(seed, entries, sound, separation):
    for entry in entries:
        which = ", not a layer" if entry in kinds.ENTRIES else ""
        found = grading.judged(entry.faulty, seed, entry.check)
        yield from grading.faulty_mistakes(entry, found)
        if entry.check == "parity":
            separation.add(f"faulty{which}", entry.faulty, found, entry.policies)
        found = grading.judged(entry.twin, seed, entry.check)
        yield from grading.twin_mistakes(entry, found)
        separation.add(f"sound{which}", entry.twin, found)
    for target in sound:
        found = grading.judged(target, seed)
        yield from grading.false_alarms(target, found)
        jumps = target in discontinuous.TARGETS
        separation.add("sound, with jumps" if jumps else "sound", target, found)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20, help="how many seeds, counting from 0")
    parser.add_argument("-k", default="", help="only the layers whose name contains this")
    options = parser.parse_args(arguments)
    entries = [entry for entry in ENTRIES if options.k in entry.name]
    sound = [target for target in SOUND if options.k in target.name]
    if options.seeds < 1 or not (entries or sound):
        parser.error("there is nothing to judge")
    separation, count = Separation(), 0
    for seed in range(options.seeds):
        mistakes = list(mistakes_at(seed, entries, sound, separation))
        count += len(mistakes)
        print(f"seed {seed}: {len(mistakes)} wrong", *mistakes, sep="\n  ", flush=True)
    print(
        f"\n{len(entries)} faulty layers, their twins and {len(sound)} more sound layers, "
        f"on {options.seeds} seeds: {count} wrong verdicts.\n\nError over budget in parity:\n",
        *separation.rows(),
        sep="\n",
    )
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
