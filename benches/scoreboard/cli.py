"""The command line."""

import argparse
import re
import time

from . import machine
from .page import IMAGES, write_block
from .runner import Runner
from .suites import SUITES


def _parse() -> argparse.Namespace:
    names = [suite.name for suite in SUITES]
    parser = argparse.ArgumentParser(
        prog="python -m benches.scoreboard",
        description="Time taufit beside its peers, check the losses and compare with the targets.",
    )
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument(
        "--rows", default="", metavar="REGEX", help="run only the rows whose names match"
    )
    parser.add_argument("--no-peers", action="store_true", help="time only us and least squares")
    parser.add_argument("--write", action="store_true", help="update the pages in docs/benchmarks")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in names]:
        parser.error(f"unknown suite {unknown[0]!r}: choose from {', '.join(names)}")
    if options.write and (options.rows or options.no_peers):
        parser.error("--write needs whole suites with their peers")
    try:
        options.pattern = re.compile(options.rows)
    except re.error as error:
        parser.error(f"--rows is not a regular expression: {error}")
    return options


def main() -> int:
    """Run the scoreboard. A wrong answer of ours is a failure; a missed target is not."""
    options = _parse()
    start = time.perf_counter()
    runner = Runner(options.pattern, not options.no_peers, IMAGES if options.write else None)
    if options.write:
        write_block("machine", machine.describe())
    ran = False
    for suite in SUITES:
        if options.suites and suite.name not in options.suites:
            continue
        if markdown := suite.run(runner):
            ran = True
            print(f"\n## {suite.title}\n\n{markdown}\n", flush=True)
            if options.write:
                write_block(suite.name, markdown)
    verdicts = runner.verdicts
    if not ran:
        print(f"No row matches {options.rows!r}.")
        return 2
    print(
        f"Targets met: {verdicts['met']}. Missed: {verdicts['missed']}. "
        f"Wrong or failed in taufit: {verdicts['WRONG']}. Took {time.perf_counter() - start:.0f} s."
    )
    return 1 if verdicts["WRONG"] else 0
