"""How many planted bugs `verify.check` catches with default settings, and whether it alarms on correct code.

python tests/benchmarks/planted_bugs.py [--seeds N] [--only bugs|correct]
"""

import argparse
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from bugs import PLANTED
from implementations import CORRECT, CORRECT_BUT_SLOW

from regretlab import verify


def failures(subjects, seeds):
    """How many runs failed, and how many there were."""
    failed = 0
    for name, (function, family, stated) in subjects.items():
        for seed in range(seeds):
            began = time.perf_counter()
            result = verify.check(function, family, seed=seed, **stated)
            found = (
                ", ".join(f"{each.check} {each.case.losses.shape}" for each in result.failures) or "passed"
            )
            print(
                f"{name:<45} {time.perf_counter() - began:5.1f} s {result.cases:4} cases  {found}", flush=True
            )
            failed += bool(result.failures)
    return failed, len(subjects) * seeds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", choices=["bugs", "correct"])
    options = parser.parse_args()
    correct = {
        " ".join([each[0].__name__, *map(str, each[2].values())]): each for each in CORRECT + CORRECT_BUT_SLOW
    }
    caught, planted = failures({} if options.only == "correct" else PLANTED, options.seeds)
    alarms, sound = failures({} if options.only == "bugs" else correct, options.seeds)
    print(f"Caught {caught} of {planted} bugs; {alarms} false alarms in {sound} runs on correct code.")
    return int(caught < planted or alarms > 0)


if __name__ == "__main__":
    sys.exit(main())
