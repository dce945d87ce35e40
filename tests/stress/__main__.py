"""Stress taufit, print each failure, and exit with 1 if there is any."""

import argparse
import sys
import warnings

from stress import changing, features, pauses, real, runs

parser = argparse.ArgumentParser(prog="stress", description=__doc__)
parser.add_argument(
    "run", choices=["problems", "real", "concurrency", "repetition", "capped", "changing", "pauses"]
)
parser.add_argument("--features", nargs="+", help="names in features.py or real_checks.py")
parser.add_argument("--count", type=int, default=100_000, help="problems, or repeated calls")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--first", type=int, default=0, help="the number of the first problem")
parser.add_argument("--tied", action="store_true", help="cap calls on dummies and counts")
parser.add_argument("--sets", nargs="+", help="real data, such as MASS/Boston; by default all")
given = parser.parse_args()

warnings.simplefilter("ignore")
names = given.features or list(features.FEATURES)
arguments = {
    "problems": (given.count, given.seed, given.first),
    "real": (given.sets, given.features, given.seed),
    "concurrency": (names,),
    "repetition": (names, given.count),
    "capped": (names, given.tied),
    "changing": (given.features or list(changing.CALLS), given.count // 100, given.seed),
    "pauses": (given.features or list(pauses.LARGE),),
}
module = {"changing": changing, "pauses": pauses, "real": real}.get(given.run, runs)
failures = 0
for failure in getattr(module, given.run)(*arguments[given.run]):
    failures += 1
    print("FAILED", failure, flush=True)
print(f"{failures} failures")
sys.exit(failures > 0)
