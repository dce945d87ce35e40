"""Stress taufit, print each failure, and exit with 1 if there is any."""

import argparse
import os
import sys
import warnings

parser = argparse.ArgumentParser(prog="stress", description=__doc__)
parser.add_argument("run", choices=["problems", "concurrency", "repetition", "capped", "real"])
parser.add_argument("--features", nargs="+", help="names in features.py or real_checks.py")
parser.add_argument("--count", type=int, default=100_000, help="problems, or repeated calls")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--first", type=int, default=0, help="the number of the first problem")
parser.add_argument("--tied", action="store_true", help="cap calls on dummies and counts")
parser.add_argument("--sets", nargs="+", help="real data, such as MASS/Boston; by default all")
given = parser.parse_args()

if given.run == "capped":
    # The core's allocator would reserve a gigabyte on import, in which no later cap is felt.
    os.environ["MIMALLOC_ARENA_RESERVE"] = "64MiB"

from stress import features, real, runs  # noqa: E402

warnings.simplefilter("ignore")
names = given.features or list(features.FEATURES)
RUNS = {
    "problems": lambda: runs.problems(given.count, given.seed, given.first),
    "concurrency": lambda: runs.concurrency(names),
    "repetition": lambda: runs.repetition(names, given.count),
    "capped": lambda: runs.capped(names, given.tied),
    "real": lambda: real.at_every_level(given.sets, given.features, given.seed),
}
failures = 0
for failure in RUNS[given.run]():
    failures += 1
    print("FAILED", failure, flush=True)
print(f"{failures} failures")
sys.exit(failures > 0)
